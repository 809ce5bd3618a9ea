"""The syntax of citations: marks such as "[2]", and phrases such as "according to passage 2"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

# A "mark" follows the words that it is for, and a "phrase" may stand anywhere among them. An
# "aside" in brackets and a "link" are citations only if they turn out to name a source.
Form = Literal["mark", "phrase", "aside", "link"]

KIND_OF_SOURCE = (
    r"(?:passage|source|document|doc|context|excerpt|snippet|chunk|reference|ref|citation|cite"
    r"|search[ _]result|文档|资料|来源)s?"
)
_NUMBER = r"\^?\d{1,3}(?![\d%]|[.,]\d{3}|\.\d)\^?"
_ONE = rf"(?:{KIND_OF_SOURCE}(?:[ _]id)?[ _:#-]{{0,2}})?{_NUMBER}"
_LIST = rf"{_ONE}(?:(?: ?[,;&，、–-] ?|,? (?:and|or) ){_ONE}){{0,19}}"
_PLACE = r"(?:pp?\.|pages?|sec\.|section|§|para\.|paragraph|lines?|step|point|chapter) ?\d[\d.–-]*"
_CUE = r"(?:(?:see(?: also)?|from|per|via|cf\.|according to|based on|(?:as )?\w+ed in) )"
_TARGET = r"\((?:[^\s()]|\([^\s()]{0,100}\)){1,2000}+(?: \"[^\"\n]{0,200}\")?\)"
_FILE = r"\w[\w ./-]{0,100}\.(?:md|mdx|rst|txt|pdf|docx?|html?|csv|pptx?|xlsx?)"
_MARK = "|".join(
    (
        rf"(?:<sup>)?\[\[?{_CUE}?{_LIST}(?:, {_PLACE})?\]\]?(?:{_TARGET})?(?:</sup>)?",
        rf"【(?:{_LIST}|[\d:]{{1,12}}†[^】\n]{{0,200}})】",
        rf"[(（]{_CUE}?(?={KIND_OF_SOURCE}){_LIST}(?:, {_PLACE})?[)）]",
        rf"\({_CUE}?(?:\[{_LIST}\],? ?){{1,10}}\)",
        rf"[(（](?:sources?|citation|来源)[:：] ?(?:[^()（）\n]|{_TARGET}){{1,300}}+[)）]",
        r"\[(?:sources?|citation|cite)[:：] ?[^\[\]\n]{1,300}\]",
        rf"\[{_FILE}(?:(?:, ?|#)[^\[\]\n]{{1,100}})?\](?!\()",
        rf"\[(?:source|ref|reference)\]{_TARGET}",
        rf"\((?:\[[^\[\]\n]{{1,200}}\]{_TARGET},? ?){{1,10}}\)",
    )
)
# What may follow a full stop and still belong to its sentence.
CLOSING_MARKS = rf"(?: ?(?i:{_MARK})(?:,(?= ?\[))?)*+"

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
_REPORTS = r"(?:also )?(?:state|say|mention|note|suggest|explain|indicate|highlight|add)s? that "
_ATTRIBUTION = re.compile(
    rf"(?:(?:^|, )(?:from|in|per|as (?:\w+ )?(?:in|by))|(?:^|,? )(?:based (?:solely |only )?on|"
    rf"according to|as \w+ed in)) {_THE_MATERIAL}(?: (?:in|from) {_THE_MATERIAL})?"
    rf"(?: in (?:the )?json format)?(?:, ?|(?=[.:]?$|: | (?:is|are)\b))"
    rf"|(?:^|(?<=[,:] )){_THE_MATERIAL} {_REPORTS}"
    rf"|^(?:passage|source|document) \d+(?::|$)",
    re.I,
)
_NUMBERED = rf"\**(?:(?={KIND_OF_SOURCE}){_LIST}|(?:{KIND_OF_SOURCE} )?(?:\[{_LIST}\]){{1,10}})\**"
_PHRASE = (
    r"(?:(?:^|, )(?:from|in|per|as (?:\w+ )?(?:in|by))|(?:,? |^)(?:based on|according to|as \w+ed "
    rf"in)) {_NUMBERED}(?:, ?|(?=[.:]?$|: | (?:is|are)\b))"
    rf"|(?<![^ ]){_NUMBERED} {_REPORTS}"
    rf"|^\**(?={KIND_OF_SOURCE}){_LIST}\**:\** ?"
)
_CITATION = re.compile(
    r"`[^`\n]{1,300}`|!\[[^\[\]\n]{0,200}\]"
    rf"|(?P<phrase>{_PHRASE})|(?P<mark>{_MARK})"
    rf"|(?P<link>\[[^\[\]\n]{{1,200}}\]{_TARGET})"
    r"|(?P<aside>\[[^\[\]\n]{2,200}\]|\([^()\[\]\n]{2,200}\))",
    re.I,
)
_LINK = re.compile(r"\[+([^\[\]\n]*)\]+\(([^\s]*?)(?: \"[^\"\n]*\")?\)(?=[\s,)\]<]|$)")
_ONLY_NUMBERS = re.compile(rf"[\[(【（*]*{_CUE}?{_LIST}(?:, {_PLACE})?[\])】）*]*", re.I)
_MENTION = re.compile(rf"\b{KIND_OF_SOURCE} #?{_NUMBER}", re.I)
_OPENING = re.compile(rf"{_CUE}|{KIND_OF_SOURCE} ?[:：] ?|\^", re.I)
_LOCATOR = re.compile(rf",? {_PLACE}|#.*", re.I)
_RANGE = re.compile(r"(\d+)(?: ?[–-] ?(\d+))?")
_LONGEST_RANGE = 20
_BARE = re.compile(r"\[[\d ,;–-]+\]")
# After these a bracket is a part of the sentence, as in "the result is [1, 2]".
_WANTS_OPERAND = re.compile(
    r"(?:[=→∈+]|\b(?:is|are|was|were|be|an?|the|of|and|or|like|than|between|returns?|equals?"
    r"|range|interval|scale|list|array|shape|[Pp]ress|[Oo]ption)) $"
)
_INDEXED = re.compile(r"(?:(?<![\w'’])[A-Za-z]{1,2}|\w[_.][a-z]\w*|[a-z][A-Z][a-z]+)$")
_ENDS_CLAUSE = re.compile(
    r"[*_]*(?:[^\w\s=\[](?![a-z])| \(| ?\[\d+\](?!\.[a-z])|\s*$)|[\u3400-\u9fff]"
)
# "(reference 482)" names a complaint or a booking. No reply has so many sources.
_CASE_NUMBER = re.compile(r"\(ref(?:erence)?[ :#]{1,3}(?:[2-9]\d|\d{3})\)", re.I)
_LOOK_BACK = 30
_JOINTS = ("", " ", ",", ", ", "; ", " and ", "-", "–")


@dataclass(frozen=True)
class Citation:
    """A citation from `start` to `end`. A target is a number, a name or a link.

    Unless it `is_sure`, it may be something else if it names no source.
    """

    start: int
    end: int
    form: Form
    targets: tuple[str, ...]
    is_sure: bool = True


def find_citations(sentence: str) -> list[Citation]:
    """Each in order. The sentence may still have its Markdown."""
    found: list[Citation] = []
    for match in _CITATION.finditer(sentence):
        start, end = match.span()
        if match["phrase"]:
            found.append(Citation(start, end, "phrase", tuple(_numbers(match[0]))))
        elif match["link"]:
            found.append(Citation(start, end, "link", targets_of(match[0]), is_sure=False))
        elif match["aside"] and _may_name(match):
            found.append(Citation(start, end, "aside", targets_of(match[0][1:-1]), is_sure=False))
        elif match["mark"]:
            last = found[-1] if found and found[-1].form == "mark" else None
            found += _as_mark(match, last)
    return found


def targets_of(written: str) -> tuple[str, ...]:
    """The numbers, names or links in what a citation or a list of references says."""
    if links := _LINK.findall(written):
        return tuple(target for _, target in links)
    written = written.strip("*_ ")
    if _ONLY_NUMBERS.fullmatch(written):
        return tuple(_numbers(_LOCATOR.sub("", written.replace("#", ""))))
    opening = _OPENING.match(written)
    names = re.split(r"[,;] |\] ?\[", _LOCATOR.sub("", written[opening.end() if opening else 0 :]))
    found: list[str] = []
    for name in (one.strip("*_`\"'“”<>[]. ") for one in names):
        found += _numbers(name) if _ONLY_NUMBERS.fullmatch(name) else [name] * bool(name)
    return tuple(found)


def mentions_source(statement: str) -> bool:
    """Whether a numbered source is a part of what is said, as in "passage 2 is about fees"."""
    return bool(_MENTION.search(statement))


def without_marks(sentence: str) -> str:
    """Drop marks, and the phrases that name a source by its number."""
    kept, done = "", 0
    for one in find_citations(sentence):
        if one.form == "mark":
            between = sentence[done : one.start]
            kept += "" if done and between in _JOINTS else between.rstrip()
            done = one.end
        elif one.form == "phrase":
            kept += sentence[done : one.start].rstrip() + " " * bool(
                sentence[one.end :].strip(".:")
            )
            done = one.end
    if not done:
        return sentence
    bare = (kept + sentence[done:]).strip()
    return bare if kept.strip() else bare[:1].upper() + bare[1:]


def without_attribution(sentence: str) -> str:
    """Drop citations, and phrases such as "based on the documents", which no source can entail."""
    bare = _ATTRIBUTION.sub(
        lambda match: " " if match.start() and match.end() < len(match.string) - 1 else "",
        without_marks(sentence),
    )
    return bare.strip()


def _as_mark(match: re.Match[str], last: Citation | None) -> Iterator[Citation]:
    """Nothing for an index, as in "a[2]", or for a list that the sentence speaks of."""
    text, (start, end) = match.string, match.span()
    written = re.sub(r"</?sup>", "", match[0])
    if "†" in written:
        # The numbers are the provider's own, and mean nothing outside its annotations.
        name = written[:-1].partition("†")[2]
        yield Citation(start, end, "mark", (name,) if re.fullmatch(_FILE, name) else ())
        return
    is_wrapped = not _LINK.match(written) and not _ONLY_NUMBERS.fullmatch(written)
    mark = Citation(start, end, "mark", targets_of(written[1:-1] if is_wrapped else written))
    before = text[max(start - _LOOK_BACK, 0) : start]
    if _CASE_NUMBER.fullmatch(match[0]):
        return
    if not _BARE.fullmatch(match[0]):
        yield mark
    elif last and text[last.end : start] in _JOINTS:
        yield replace(mark, is_sure=last.is_sure)
    elif before.endswith("]") or _WANTS_OPERAND.search(before):
        return
    elif not re.search(r"[a-z_]$", before):
        yield replace(mark, is_sure=bool(before.strip()) or not text[end:].strip(" .[],0123456789"))
    elif not _INDEXED.search(before) and _ENDS_CLAUSE.match(text, end):
        yield replace(mark, is_sure=mark.targets != ("0",))


def _may_name(match: re.Match[str]) -> bool:
    """One plain word in round brackets is a remark, and "[database] section" is a name in use."""
    if match[0][0] == "(":
        return not match[0][1:-1].isalpha()
    is_index = match.string[max(match.start() - 1, 0) : match.start()].isalnum()
    return not is_index and bool(_ENDS_CLAUSE.match(match.string, match.end()))


def _numbers(written: str) -> Iterator[str]:
    for first, last in _RANGE.findall(written):
        low, high = int(first), int(last or first)
        is_range = low <= high <= low + _LONGEST_RANGE
        yield from map(str, range(low, high + 1) if is_range else (low, high))
