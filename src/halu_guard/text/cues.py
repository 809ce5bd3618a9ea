"""Wordings by which a speaker takes something back, asks for a change or holds back."""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b".replace("'", "['’]"), re.I)


_CHANGED = (
    r"(?:has|have|had|was|were|been|got|'ve|'s|just|i|they) (?:\w+ )?(?:changed|updated|"
    r"rescheduled|postponed|switched|cancell?ed|revised|amended|extended|delayed|corrected)"
)
_SLIP = r"(?:mistake|error|confusion|oversight|mix-?up|misunderstanding|typo|inaccuracy)s?"

# The assistant says openly that something it said no longer holds.
CORRECTION = _any_of(
    rf"(?:apolog\w+|sorry) (?:\w+ ){{0,5}}{_SLIP}",
    rf"my (?:\w+ )?(?:{_SLIP}|bad)|made an? (?:\w+ )?{_SLIP}",
    r"i (?:was|got (?:\w+ ){1,2}?) ?(?:wrong|mistaken|incorrect)",
    r"i (?:misspoke|misread|miscalculated|misunderstood|meant|stand corrected)",
    r"i take (?:that|it) back",
    r"(?:that|earlier|previous(?:ly)?|before|i said|i told you)\b[^.!?]{0,40} "
    r"(?:was|is) (?:wrong|incorrect|mistaken|out of date|outdated)",
    r"correction|(?:to|let me|i must|i should) correct|scratch that|on second thoughts?",
    r"changed my mind|contrary to what i|than i (?:first |originally )?(?:said|told)",
    r"not [^.!?]{1,30} as i (?:\w+ )?(?:said|told|stated|wrote|mentioned)",
)
# Either side says that the facts themselves have moved.
CHANGE = _any_of(
    _CHANGED,
    r"(?:been|was|were|has|have|'ve) (?:\w+ )?(?:moved|pushed|brought forward)",
    r"(?:is|are) now|no longer|not any ?more|since then|in the meantime",
)
# The user wants something other than before, or disputes it.
REVISION = _any_of(
    r"actually|instead|rather|after all|on second thoughts?|changed? (?:my mind|of plans?)",
    r"make (?:it|that)|change|switch|move|moved|reschedule|cancel|update|swap|replace|remove",
    r"i (?:meant|was wrong|misspoke|made a mistake)|my mistake|correction|scratch that|never ?mind",
    r"turns out|no longer|any ?more|what if|suppose|assum(?:e|ing)",
)
DISPUTE = _any_of(
    r"are you sure|(?:that|this)(?:'s| is) (?:wrong|incorrect|not (?:right|true|correct))",
    r"you(?:'re| are) (?:wrong|mistaken)|you (?:just |earlier )?(?:said|told|mentioned)|i thought",
    r"double.check|check again|(?:doesn't|does not) (?:seem|sound|make sense|add up)",
)
WISH = _any_of(
    r"(?:i|we)(?:'d| would)? (?:\w+ )?(?:want|need|prefer)|(?:i|we)(?:'d| would) like",
    r"(?:can|could|would|will) you|(?:can|could|may) (?:i|we)|please|let's|looking for",
)
# The assistant says that it cannot do as it was asked.
REGRET = _any_of(
    r"unfortunately|sorry|afraid|apolog\w+|unable|cannot|can't|couldn't|unavailable|instead",
    r"not (?:\w+ )?(?:available|possible)|fully booked|sold out|closest|nearest|alternativel?y?",
)
HEARSAY = _any_of(
    r"i(?:'ve| have)? (?:\w+ )?(?:think|thought|believe|heard|read|guess|wonder|assume|suppose)",
    r"i(?:'m| am| was) (?:not sure|told|curious|wondering)|i (?:understand|know|remember|recall)",
)
# A question that carries the last one over to another subject.
FOLLOW_UP = re.compile(r"\W*(?:(?:ok(?:ay)?|thanks|so)\W+)?(?:and|what about|how about)\b", re.I)
HEDGE = _any_of(r"would|could|might|may|maybe|perhaps|if|someday|hope|wish|'d|usually|sometimes")
ADDITION = _any_of(r"also|another|other|too|as well|additionally|alternatively|besides|or")
DIRECTIVE = _any_of(r"must|should|shall|always|never|do not|don't|your (?:task|job|goal|role)")
# These ask for anything, for something other, or for work on material: no topic to stray from.
OPEN_ENDED = _any_of(
    r"summar\w+|translat\w+|rewrite|rephrase|proofread|overview|jokes?|riddle|story|poem",
    r"trivia|random|surprise me|something|anything|another|go on|continue|(?:a|some|fun) facts?",
    r"others?|else|alternatives?|than|similar",
    r"(?:the|this|these|following|given|above) (?:text|document|article|passage|data|file|news)s?",
)
