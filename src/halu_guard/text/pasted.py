"""Find the documents that a prompt template has pasted into a message."""

import re
from dataclasses import dataclass

from halu_guard.text.persons import persons
from halu_guard.text.sentences import Range, all_sentences
from halu_guard.text.speech_acts import is_question, is_request

_MATERIAL = (
    r"(?:context|documents?|docs?|sources?|passages?|excerpts?|snippets?|extracts?|articles?|"
    r"(?:search[ _])?results?|references?|knowledge(?:[ _]base)?|information)"
)
# A list of LangChain documents, formatted as a template formats any object.
_REPR = re.compile(r"""page_content=(['"])((?:\\.|(?!\1)[^\\])*+)\1""", re.DOTALL)
_TAG = re.compile(rf"<((?:retrieved[_-]?)?{_MATERIAL})(?: [^<>\n]{{0,200}})?>", re.I)
_INNER_TAG = re.compile(r"</?[\w-]{1,40}(?: [^<>\n]{0,200})?>")
_LABEL = re.compile(
    rf"(?:^[ \t#*]{{0,8}}|(?<=[.?] ))(?:(?:retrieved|relevant|provided|supporting|source) )?"
    rf"(?!information){_MATERIAL}(?: ?\[?\d{{1,3}}\]?)?\**(?::\**|[ \t]*\n)"
    rf"|\b(?:following|this|these|the) (?:retrieved |provided )?(?!information){_MATERIAL}:",
    re.I | re.M,
)
_ANNOUNCEMENT = re.compile(
    rf"\b(?:(?:following|below|retrieved|provided|given|these|this|here (?:is|are)|"
    rf"(?:use|using|on|from) (?:only )?the) (?:\w+ ){{0,3}}{_MATERIAL}\b"
    rf"|{_MATERIAL} (?:\w+ ){{0,2}}below)",
    re.I,
)
_QUESTION = re.compile(
    r"(?:^[ \t#*]{0,8}|(?<=[.\]] ))(?:user(?:'s)? )?(?:question|query|q)\**(?::\**|[ \t]*\n)",
    re.I | re.M,
)
_CLOSING = re.compile(
    r"^[ \t#*]{0,8}(?:(?:helpful )?answer|response|instructions?|rules|chat history)\**:",
    re.I | re.M,
)
_ORDER = re.compile(
    r"(?:if (?:you|the (?:answer|context))|use|using|do not|don't|only|keep|given the|based on|"
    r"you are|you must|you should|respond|reply|cite|be (?:brief|concise)|just say)\b",
    re.I,
)
_LINE = re.compile(r"[^\n]*\w[^\n]*")
_BLANK_LINE = re.compile(r"\n[ \r]?\n")
_ASKS_ABOUT = re.compile(r"\?|\b(?:summar|tl;?dr|tell me|describe|explain|answer|list)", re.I)
_UNMARKED_WORDS = 6


@dataclass(frozen=True)
class Pasted:
    """`documents` is empty where a template's place for them is. `rest` is the message's own."""

    documents: list[Range]
    rest: list[Range]


def find_pasted(text: str, *, is_system: bool) -> Pasted | None:
    """None if the message holds no documents. A system prompt must say that it holds some."""
    if (
        not is_system
        and (question := _last(_QUESTION, text))
        and not text[: question.start()].strip()
    ):
        start = question.end()
    else:
        start = 0
    found = _quoted(text) or _tagged(text) or _labelled(text) or _set_apart(text, start, is_system)
    if found is None:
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
    return whole, [match.span(2) for match in matches]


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
    # "Context: I run a bakery" is how people describe their own situation.
    if not _QUESTION.search(text) and "speaker" in persons(text[label.end() : end][:80]):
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
    body = text[first:last]
    is_asked_about = bool(question or _ASKS_ABOUT.search(around))
    is_prose = len(body.split()) >= _UNMARKED_WORDS and "```" not in text and "." in body
    # A sum that is set as a puzzle has its question on the next line, not in a paragraph.
    is_prose &= bool(_BLANK_LINE.search(f"{text[:first][-4:]}.{text[last : last + 4]}"))
    is_unmarked = is_asked_about and is_prose and not persons(body[:200]) and not is_system
    return ((first, last), [(first, last)]) if is_announced or is_unmarked else None


def _is_wording_of_template(line: str, *, asks: bool) -> bool:
    """With `asks`, a question counts too: there is no label that marks it elsewhere."""
    first, *others = [line[a:b] for a, b in all_sentences(line)] or [line]
    is_order = _ORDER.match(first) or (is_request(first) and not is_question(first))
    is_frame = _CLOSING.match(line) or (_ANNOUNCEMENT.search(first) and len(first.split()) < 30)
    is_asked = asks and len(others) < 2 and is_question([first, *others][-1])
    return bool(is_order or is_frame or is_asked)
