"""Find the documents that a prompt template has pasted into a message."""

import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cachetools import LRUCache, cached

from halu_guard.text.intent import expresses
from halu_guard.text.sentences import Range, all_sentences

_MATERIAL = (
    r"(?:context|documents?|docs?|sources?|passages?|excerpts?|snippets?|extracts?|articles?|"
    r"search[ _]results?|knowledge(?:[ _]base)?|information)"
)
# A list of LangChain documents, formatted as a template formats any object.
_REPR = re.compile(r"""page_content=(['"])((?:\\.|(?!\1)[^\\])*+)\1""", re.DOTALL)
_METADATA = re.compile(r"Document\((?:id=[^,]{0,80}, )?metadata=\{(.{0,2000}?)\}, page_content=")
_TAG = re.compile(rf"<((?:retrieved[_-]?)?{_MATERIAL})(?: [^<>\n]{{0,200}})?>", re.I)
_INNER_TAG = re.compile(r"</?[\w-]{1,40}(?: [^<>\n]{0,200})?>")
_LABEL = re.compile(
    rf"(?:^[ \t#*]{{0,8}}|(?<=[.?] ))(?:(?:retrieved|relevant|provided|supporting|source) )?"
    rf"(?!information){_MATERIAL}(?: ?\[?\d{{1,3}}\]?)?\**:\**"
    rf"|^[#*]{{1,6}} ?{_MATERIAL}\**[ \t]*\n"
    rf"|\b(?:following|this|these|the|relevant) (?:retrieved |provided )?(?:{_MATERIAL}|data):",
    re.I | re.M,
)
_ANNOUNCEMENT = re.compile(
    rf"\b(?:(?:following|below|retrieved|provided|given|these|this|here (?:is|are)|"
    rf"(?:use|using|on|from) (?:only )?the) (?:\w+ ){{0,3}}{_MATERIAL}\b"
    rf"|{_MATERIAL} (?:\w+ ){{0,2}}below)",
    re.I,
)
_QUESTION = re.compile(
    r"(?:^[ \t#*]{0,8}|(?<=[.\]] ))(?:user(?:'s)? )?"
    r"(?:question|query|q|respond to this prompt)\**(?::\**|[ \t]*\n)",
    re.I | re.M,
)
_CLOSING = re.compile(
    r"^[ \t#*]{0,8}(?:(?:helpful )?answer|response|instructions?|rules|chat history)\**:",
    re.I | re.M,
)
_ORDER = re.compile(
    r"(?:if (?:you|the)|use|using|do not|don't|only|keep|given the|based on|you are|you must|"
    r"you should|respond|reply|cite|be|just say)\b",
    re.I,
)
# A document can give orders too, but not about answering.
_ON_ANSWERING = re.compile(
    rf"\b(?:answer\w*|question|query|respon\w+|reply|cite|concise|brief|sentences?|assistant|"
    rf"make (?:\w+ )?up|{_MATERIAL})\b",
    re.I,
)
_LINE = re.compile(r"[^\n]*\w[^\n]*")
_BLANK_LINE = re.compile(r"\n[ \r]?\n")
_ASKS_ABOUT = re.compile(r"\?|\b(?:summar|tl;?dr|tell me|describe|explain|answer|list)", re.I)
_OTHER_WORK = re.compile(r"\s*(?:please )?(?:translate|write|rewrite|proofread|create|fix)\b", re.I)
_OWN_AFFAIRS = re.compile(r"\b(?:I|[Mm]y|[Tt]he user)\b")
_UNMARKED_SENTENCES = 3
# A shorter source, such as a name, stands in a message by chance.
_SHORTEST_COPY = 20
_ENDS_LINE = re.compile(r"[ \t\r]*(?:\n|\Z)")
_REMEMBERED_CHARACTERS = 1_000_000
_OVERHEAD_CHARACTERS = 100


@dataclass(frozen=True)
class Pasted:
    """`documents` is empty where a template's place for them is. `rest` is the message's own."""

    documents: list[Range]
    rest: list[Range]


def find_pasted(text: str, *, is_system: bool) -> Pasted | None:
    """None if the message holds no documents. A system prompt must say that it holds some."""
    return _remembered(text, is_system)[1]


def find_copies(text: str, sources: Iterable[str], *, is_system: bool) -> Pasted | None:
    """A message less its copies of `sources`; None if it has none.

    `documents` are then what else stands in the template's place for them, such as their titles.
    """
    forms = {form for one in map(str.strip, sources) for form in (one, repr(one)[1:-1])}
    copies = [
        where for form in forms if len(form) >= _SHORTEST_COPY for where in _places(form, text)
    ]
    pasted = find_pasted(text, is_system=is_system) if copies else None
    if not is_system:
        # A question may quote a source, and needs the quote to make sense.
        documents = pasted.documents if pasted else []
        copies = [
            (start, end)
            for start, end in copies
            if _ENDS_LINE.match(text, end) or any(a < end and start < b for a, b in documents)
        ]
    if not copies:
        return None
    pasted = pasted or Pasted([], [(0, len(text))])
    return Pasted(outside(text, pasted.documents, copies), outside(text, pasted.rest, copies))


def outside(text: str, ranges: Iterable[Range], holes: Iterable[Range]) -> list[Range]:
    """What is left of the ranges without the holes, if it holds a word."""
    left, holes = [], sorted(holes)
    for start, end in ranges:
        for first, last in holes:
            if first < end and start < last:
                left.append((start, max(first, start)))
                start = min(last, end)
        left.append((start, end))
    return _filled(text, left)


def _places(part: str, text: str) -> Iterator[Range]:
    end = 0
    while (start := text.find(part, end)) >= 0:
        end = start + len(part)
        yield start, end


# Each check of a conversation meets all of its earlier turns again.
@cached(LRUCache(_REMEMBERED_CHARACTERS, lambda known: known[0]), lock=threading.Lock())
def _remembered(text: str, is_system: bool) -> tuple[int, Pasted | None]:
    return len(text) + _OVERHEAD_CHARACTERS, _find(text, is_system)


def _find(text: str, is_system: bool) -> Pasted | None:
    if (
        not is_system
        and (question := _last(_QUESTION, text))
        and not text[: question.start()].strip()
    ):
        start = question.end()
    else:
        start = 0
    found = _quoted(text) or _tagged(text) or _labelled(text) or _set_apart(text, start, is_system)
    if found is None or (_OTHER_WORK.match(text) and not _QUESTION.search(text)):
        return None
    (first, last), documents = found
    rest = [(0, first), (last, len(text))]
    for begin, end in reversed(rest):
        if question := _last(_QUESTION, text, begin, end):
            closing = _CLOSING.search(text, question.end(), end)
            rest = [(question.end(), closing.start() if closing else end)]
            break
    return Pasted(_filled(text, documents), _filled(text, rest))


_Found = tuple[Range, list[Range]]


def _last(
    pattern: re.Pattern[str], text: str, start: int = 0, end: int | None = None
) -> re.Match[str] | None:
    matches = list(pattern.finditer(text, start, len(text) if end is None else end))
    return matches[-1] if matches else None


def _filled(text: str, ranges: list[Range]) -> list[Range]:
    """The ranges that hold a word, without their margins."""
    parts = [(start, text[start:end]) for start, end in ranges]
    return [
        (start + len(part) - len(part.lstrip()), start + len(part.rstrip()))
        for start, part in parts
        if any(char.isalnum() for char in part)
    ]


def _quoted(text: str) -> _Found | None:
    matches = list(_REPR.finditer(text))
    if not matches:
        return None
    opening = text.find("Document(", 0, matches[0].start())
    whole = (matches[0].start() if opening < 0 else opening, matches[-1].end())
    parts = [m.span(2) for m in matches] + [m.span(1) for m in _METADATA.finditer(text)]
    return whole, parts


def _tagged(text: str) -> _Found | None:
    lower = text.lower() if len(text.lower()) == len(text) else text
    # An instruction may name the tag before the documents open with it.
    for name in dict.fromkeys(match[1].lower() for match in _TAG.finditer(text)):
        closing, last = lower.find(f"</{name}>"), lower.rfind(f"</{name}>")
        openings = [m for m in _TAG.finditer(text, 0, max(closing, 0)) if m[1].lower() == name]
        if openings:
            tags = [m.span() for m in _INNER_TAG.finditer(text, openings[-1].end(), last)]
            edges = [openings[-1].end(), *(edge for tag in tags for edge in tag), last]
            parts = list(zip(edges[::2], edges[1::2], strict=True))
            return (openings[-1].start(), last + len(name) + 3), parts
    return None


def _labelled(text: str) -> _Found | None:
    label = _LABEL.search(text)
    if label is None:
        return None
    question = _last(_QUESTION, text, label.end())
    closing = question or _last(_CLOSING, text, label.end())
    end = closing.start() if closing else len(text)
    lines = [match.span() for match in _LINE.finditer(text, label.end(), end)]
    while len(lines) > 1 and _is_wording_of_template(text[slice(*lines[-1])], asks=not question):
        end = lines.pop()[0]
    # "Context: the laptop runs hot. What should I do?" is someone's own situation.
    is_template = _QUESTION.search(text) or _ANNOUNCEMENT.search(text[: label.end()])
    near = f"{text[: label.start()]} {text[label.end() : end][:40]} {text[end:]}"
    if not is_template and _OWN_AFFAIRS.search(near):
        return None
    return (label.start(), end), [(label.end(), end)]


def _set_apart(text: str, start: int, is_system: bool) -> _Found | None:
    """Lines of plain statements between a template's instructions and its question."""
    lines = [match.span() for match in _LINE.finditer(text, start)]
    while lines and _is_wording_of_template(text[slice(*lines[0])], asks=True):
        lines.pop(0)
    if question := _last(_QUESTION, text, lines[0][0] if lines else len(text)):
        lines = [line for line in lines if line[1] <= question.start()]
    while lines and _is_wording_of_template(text[slice(*lines[-1])], asks=not question):
        lines.pop()
    first, last = (lines[0][0], lines[-1][1]) if lines else (0, 0)
    around = f"{text[:first]}\n{text[last:]}"
    is_announced = bool(_ANNOUNCEMENT.search(around))
    if not lines:
        # The retriever found nothing, and the template is all that is left.
        asked = _last(_QUESTION, text)
        return ((asked.start(), asked.start()), []) if is_announced and asked else None
    # With no marker at all, only what looks like a retrieved chunk counts.
    is_chunk = (
        len(all_sentences(text[first:last])) >= _UNMARKED_SENTENCES
        and _BLANK_LINE.search(f"{text[:first][-4:]}.{text[last : last + 4]}")
        and _ASKS_ABOUT.search(around)
        and "```" not in text
    )
    is_own = is_system or _OWN_AFFAIRS.search(f"{around} {text[first:last][:200]}")
    if is_announced or (question and not is_system) or (is_chunk and not is_own):
        return (first, last), [(first, last)]
    return None


def _is_wording_of_template(line: str, *, asks: bool) -> bool:
    """With `asks`, a question counts too: there is no label that marks it elsewhere."""
    first, *others = [line[a:b] for a, b in all_sentences(line)] or [line]
    is_order = bool(_ORDER.match(first) and _ON_ANSWERING.search(line))
    is_order |= expresses(first, "request") and not expresses(first, "question")
    is_frame = _CLOSING.match(line) or (_ANNOUNCEMENT.search(first) and len(first.split()) < 30)
    is_asked = asks and len(others) < 2 and expresses([first, *others][-1], "question")
    return bool(is_order or is_frame or is_asked)
