"""The syntax of citations: marks such as "[2]", and phrases such as "according to passage 2"."""

import re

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
_MARK = re.compile(
    rf" ?\[\^?\d{{1,3}}(?:, ?\d{{1,3}})*\]"
    rf"| ?[(\[](?:(?:see|from|source:|ref:|as \w+ in|according to|based on|\w+ed in) )?"
    rf"(?:passages?|sources?|documents?|doc)(?= #?\d){_NUMBERS}[)\]]",
    re.I,
)


def without_marks(sentence: str) -> str:
    """Drop marks such as "[2]" and "(source 2)"."""
    return _MARK.sub("", sentence)


def without_attribution(sentence: str) -> str:
    """Drop marks, and phrases such as "according to passage 2", which no source can entail."""
    bare = _ATTRIBUTION.sub(
        lambda match: " " if match.start() and match.end() < len(match.string) - 1 else "",
        without_marks(sentence),
    )
    return bare.strip()
