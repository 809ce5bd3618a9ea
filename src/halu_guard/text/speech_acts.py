"""Tell what asserts something about the world from courtesies, questions and refusals.

A sentence is set aside only when each of its clauses is of those kinds, so that an invention cannot
ride in behind an apology.
"""

import re

from halu_guard.text.quantities import find_quantities

_MATERIAL = (
    r"(?:passages?|documents?|context|sources?|texts?|articles?|information|data|excerpts?|"
    r"results|records?|news|json)"
)
_GIVEN = (
    r"(?:provided|given|available|above|retrieved|supplied|structured|search|first|second|third)"
)
_NUMBERS = r"(?: #?\d{1,2}\b(?:(?:,|,? and| or| ?&|-) ?(?:passage |point )?\d{1,2}\b){0,9})?"
_THE_MATERIAL = (
    rf"(?:(?:the|these|this|those|your|my|any of the|all) )?(?:{_GIVEN} ){{0,3}}{_MATERIAL}\b"
    rf"{_NUMBERS}(?: (?:{_GIVEN}|(?:that )?(?:i have|you (?:provided|gave me|shared))))?"
)
_ATTRIBUTION = re.compile(
    rf"(?:(?:^|, )(?:from|in|per|as (?:\w+ )?(?:in|by))|(?:^|,? )(?:based (?:solely |only )?on|"
    rf"according to|as \w+ed in)) {_THE_MATERIAL}(?: (?:in|from) {_THE_MATERIAL})?"
    rf"(?: in (?:the )?json format)?(?:, ?|(?=[.:]?$|: | (?:is|are)\b))"
    rf"|(?:^|(?<=[,:] )){_THE_MATERIAL} (?:also )?(?:state|say|mention|note|suggest|explain|"
    rf"indicate|highlight|add)s? that "
    rf"|^(?:passage|source|document) \d+(?::|$)",
    re.I,
)
_CITATION = re.compile(
    rf" ?\[\^?\d{{1,3}}(?:, ?\d{{1,3}})*\]"
    rf"| ?[(\[](?:(?:see|from|source:|ref:|as \w+ in|according to|based on|\w+ed in) )?"
    rf"(?:passages?|sources?|documents?|doc)(?= #?\d){_NUMBERS}[)\]]",
    re.I,
)
_CLAUSE_BREAK = re.compile(
    r"[;!:] | [-–—] |—|,? (?:but|although|though|because|however,?) |, (?:and|so|as|since) "
    r"|, (?=(?:it|there|they) (?:is|are|was|were)\b|(?:would|do|can|shall|should) (?:you|i)\b)",
    re.I,
)
_PLEASANTRY = re.compile(
    r"(?:(?:hello|hi|hey)(?: there)?|good (?:morning|afternoon|evening)|sure(?: thing)?|certainly|"
    r"of course|absolutely|ok(?:ay)?|alright|great|no problem|you(?:'re| are) welcome|"
    r"(?:oh,? )?(?:wow|nice|cool|awesome|i see)|oh|(?:that(?:'s| is)|(?:that )?sounds(?: like)?) "
    r"(?:(?:so|very|really|a lot of|a) )?(?:great|good|nice|cool|awesome|fun|interesting|amazing|"
    r"wonderful|fantastic|perfect|fascinating)(?: to (?:hear|know)| idea| plan)?|"
    r"(?:good|great|excellent) question|got it|understood|well|unfortunately|therefore|however|"
    r"(?:i'm|i am) (?:\w+ )?(?:sorry|afraid)(?: to hear that| about that)?|sorry|my apologies|"
    r"i apologi[sz]e|thanks|thank you(?: (?:so|very) much)?|goodbye|bye|good luck|enjoy|note|"
    r"as an ai(?: language model| assistant)?|answer|in summary|in conclusion|that's (?:it|all))"
    r"(?:$|,? but | ?[,.!:](?: |$)| (?=i\b))"
    r"|(?:please note|note|it(?:'s| is) (?:worth noting|important to note)) that "
    r"|(?:[你您]好|嗨|好的|当然可以|不客气|谢谢[你您]?|很?抱歉|对不起|再见)(?:$|[，。！,!])",
    re.I,
)
_COURTESY = re.compile(
    r"(?:please )?(?:let me know|feel free to (?:ask|reach|contact|let)|do(?:n't| not) hesitate)\b"
    r"|(?:i )?hope (?:this|that|it|these|you)\b|have a (?:\w+ )(?:day|evening|weekend|trip)$"
    r"|(?:thanks|thank you|(?:i'm |i am )?sorry|i apologi[sz]e)(?: (?:so|very) much)? for [^,]*$"
    r"|(?:i(?:'d| would|'m| am|'ll| will)(?: be)? )?(?:happy|glad|here) to (?:help|assist)\b"
    r"|i can (?:certainly |definitely )?(?:help|assist)\b|let me (?:check|see|look|explain|help)\b"
    r"|if you (?:have|need) (?:any|further|more|additional)\b.*\b(?:ask|let me know|feel free)\b"
    r"|(?:if you (?:can |could )?|please )(?:provide|share|clarify) (?:me |more|additional|further)"
    # Neither a bare reference nor the words that announce an answer say anything themselves.
    rf"|\(?(?:passage|source|document)s?(?= \d){_NUMBERS}(?::\d+)?\)?$"
    r"|the answer(?: to (?:the|your|this) (?:\w+ )?question)? is:?$",
    re.I,
)
_REFUSAL = re.compile(
    r"i(?: am|'m)? (?:\w+ly |still )?(?:cannot|can't|can not|could not|couldn't|unable to|"
    r"was unable to|not able to|won't be able to|did not|didn't) (?:\w+ly )?(?:find|answer|"
    r"provide|help|assist|say|tell|determine|give|locate|confirm|verify|access|see|offer)\b"
    r"|i(?: can only|(?: am|'m) only able to) (?:help|assist|answer|discuss|talk)\b"
    r"|i (?:do not|don't) (?:know|see|have (?:\w+ ){0,3}(?:information|access|data|details?|"
    r"context|answer))\b|i(?: am|'m) not (?:sure|certain)\b|i have no (?:idea|information)\b"
    r"|(?:it is |it's )?(?:unable|not possible|impossible) to (?:answer|determine|provide|say)\b"
    rf"|(?:if |in case )?{_THE_MATERIAL} (?:do(?:es)?(?: not|n't)|did not) (?:\w+ly )?"
    r"(?:say|mention|provide|contain|"
    r"specify|include|state|give|address|cover|discuss|offer|answer|explain)\b"
    rf"|(?:none|neither) of {_THE_MATERIAL} (?:\w+ly )?(?:say|mention|provide|contain|specif)"
    r"|我(?:不知道|不确定|不清楚|(?:无法|不能|没有?)(?:回答|提供|找到|确定))[^，]*$"
    r"|(?:文档|资料|材料)[中里]?(?:没有|未)(?:提到|提及|说明|提供)[^，]*$"
    r"|there is (?:no|not enough|insufficient) (?:\w+ )?(?:information|mention)\b"
    rf"|.{{0,80}}\b(?:is|are) not (?:\w+ly )?(?:mentioned|specified|stated|provided|given) in "
    rf"{_THE_MATERIAL}$",
    re.I,
)
_LEAD_IN = re.compile(
    r"(?:here(?:'s| is| are)|below (?:is|are)|the following (?:is|are)) (?:\w+ ){0,4}"
    r"(?:summary|overview|answer|steps|list|table|instructions|guide|response|description|how|"
    r"points|tips|ways|details|facts)\b",
    re.I,
)
_ASKS = re.compile(
    r"(?:who|what|where|why|how|which|is|are|was|were|do|does|did|can|could|should|would|will)\b",
    re.I,
)
_INSTRUCTION = re.compile(
    r"(?:please )?(?:write|summari[sz]e|describe|explain|tell|list|give|show|answer|find|compare|"
    r"translate|generate|create|provide|help)\b",
    re.I,
)
_FIGURE = re.compile(r"\d+|\w@\w[\w.]*\w|https?://\S*\w")
# These numbers are about the reply or its sources, not about the world.
_REFERENCE = re.compile(
    rf"{_MATERIAL}{_NUMBERS}(?::\d+)?|\d+[- ](?:word|sentence|step|point)", re.I
)
_TAG_QUESTION = re.compile(
    r", (?:right|ok(?:ay)?|\w+n't \w+)\?"
    r"|^did you know,? (?!(?:wh\w+|how|if|about|of|any\w*)\b)(?:\S+ ){3}",
    re.I,
)


def without_attribution(sentence: str) -> str:
    """Drop citations and phrases such as "according to passage 2", which no source can entail."""
    bare = _ATTRIBUTION.sub(
        lambda match: " " if match.start() and match.end() < len(match.string) - 1 else "",
        _CITATION.sub("", sentence),
    )
    return bare.strip()


def is_question(sentence: str) -> bool:
    """Users often leave the question mark out, so an opening question word counts too."""
    bare = sentence.rstrip("\"'”’) ")
    return bare.endswith(("?", "？")) or (bool(_ASKS.match(bare)) and not bare.endswith("."))


def is_request(sentence: str) -> bool:
    """A question or an instruction: words of the user that are evidence of nothing."""
    return is_question(sentence) or bool(_INSTRUCTION.match(sentence))


def declines(reply: str) -> bool:
    """Whether a refusal stands anywhere in the reply."""
    return bool(_REFUSAL.search(reply.replace("’", "'")))


def asserted(sentence: str, prompt: str = "") -> str:
    """The part of a plain sentence that says something checkable; empty when none does.

    Even a courtesy, a question or a refusal asserts a figure, date or address that the user's
    prompt did not bring up.
    """

    def adds_figure(text: str) -> bool:
        bare = _REFERENCE.sub("", text)
        dates = (q for q in find_quantities(bare) if q.dimension in ("weekday", "month"))
        figures = [*_FIGURE.findall(bare), *(bare[q.start : q.end] for q in dates)]
        whole = (rf"(?<!\d){re.escape(figure)}(?!\d)" for figure in figures)
        return any(not re.search(figure, prompt, re.I) for figure in whole)

    rest = _without_openers(sentence.replace("’", "'"))
    if not any(char.isalnum() for char in rest):
        return ""
    if rest.endswith(":") and _LEAD_IN.match(rest) and not adds_figure(rest):
        return ""
    starts = [0, *(match.end() for match in _CLAUSE_BREAK.finditer(rest))]
    ends = [*(match.start() for match in _CLAUSE_BREAK.finditer(rest)), len(rest)]
    asks = rest.rstrip("\"'”) ").endswith(("?", "？")) and not _TAG_QUESTION.search(rest)
    if asks and _ASKS.match(rest):
        return rest if adds_figure(rest) else ""
    for start, end in zip(starts, ends, strict=True):
        clause = _without_openers(rest[start:end]).strip('.!"“” ')
        polite = (_COURTESY.match(clause) or _REFUSAL.match(clause)) and not adds_figure(clause)
        aside = polite or (asks and end == len(rest) and not adds_figure(clause))
        if any(char.isalnum() for char in clause) and not aside:
            said = _without_openers(rest[start:])
            return said if sentence.startswith(said[:8]) else said[:1].upper() + said[1:]
    return ""


def _without_openers(sentence: str) -> str:
    while True:
        sentence = without_attribution(sentence)
        match = _PLEASANTRY.match(sentence)
        if match is None:
            return sentence
        sentence = sentence[match.end() :]
