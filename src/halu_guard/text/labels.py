"""How a prompt or a search tool labels its documents: "[3]", "Source 3:", `<doc id="a">`."""

import re
from dataclasses import dataclass
from itertools import pairwise

from halu_guard.text.citations import KIND_OF_SOURCE
from halu_guard.text.trees import Node, read_trees

_OPENS_LINE = r"(?:^[ \t#*=-]{0,8}|(?<=: )|(?<=>)|(?<=\\n))"
_KIND = rf"(?:{KIND_OF_SOURCE}|result|article[ _]id)"
_NAMING_KEY = (
    r"(?:(?:doc|document|source|chunk|article|file|page)[ _]?)?"
    r"(?:id|index|name|title|url|uri|link|href|path|source|file|slug)"
)
_STYLES = (
    rf"{_OPENS_LINE}(?P<bracket>(?:{_KIND} ?)?[\[【](?:{_KIND}[ _:#-]{{0,2}}|id[:=] ?|\^)?"
    r"(?P<bracket_name>\d+|(?=[\w./-]{0,80}[\d._-])\w[\w./-]{0,80})[\]】])(?!\()",
    rf"{_OPENS_LINE}(?P<word>(?:{_KIND}(?:[ _]id)?[ _:#]{{0,2}}|id: ?)\(?(?P<word_name>\d+)\)?)"
    r"(?=\**(?:[:：]|\.\s| [-–—(=]|[ \t]*(?:\r?\n|\\n)))",
    r"(?P<tag><(?:doc|document|source|passage|chunk|result|search_result|article|excerpt|snippet)"
    r"(?: [^<>\n]{0,600})?>|<context [^<>\n]{1,600}>)",
    r"(?P<object>Document\((?=id=|metadata=|page_content=))",
    r"^[ \t#*]{0,8}(?P<field>source|title|url|file|file_?name|document)\**: ?(?=\S)",
)
_LABEL = re.compile("|".join(_STYLES), re.I | re.M)
_FIELD = re.compile(
    rf"""(?:^[ \t#*]{{0,8}}|(?<=[{{(, ])['"]|(?<=[ (])(?=\w+=))(?P<key>{_NAMING_KEY})['"*]{{0,2}}"""
    r"""(?:: ?|=)\**(?:"(?P<a>[^"\n]{1,500})"|'(?P<b>[^'\n]{1,500})'|(?P<c>\d+)(?=[,} >])"""
    r"""|(?P<d>[^\s{\[][^\n]{0,300}))"""
    rf"|<(?P<tag>{_NAMING_KEY})>\s*(?P<e>[^<>\n]{{1,300}})\s*</",
    re.I | re.M,
)
_HEADER = re.compile(r"(?:\s*+[\w ]{1,40}: [^\n]{0,500}\n){0,20}?[\s#*=-]*+")
_TITLE = re.compile(
    r"[\s:：*\]).–—-]*+(?:(?P<link>https?://\S+)|#{1,6} +(?P<heading>[^\n]{1,120})"
    r"|\(?(?P<words>(?:(?![.:!?)] | [-–—] )[^\n<{]){1,80})(?=[.:)] | [-–—] |\n))"
)
_TEXT_KEY = re.compile(r"text|content|snippet|body|passage|chunk|excerpt|summary|abstract", re.I)
# Names stand at the beginning of a document, or in the metadata after it.
_EDGE = 700
_SHORTEST_TEXT = 6


@dataclass(frozen=True)
class Section:
    """One document, from its label at `start`. Its own text begins at `body`."""

    start: int
    body: int
    end: int
    label: str | None = None


def find_sections(text: str, start: int = 0, end: int | None = None) -> list[Section]:
    """The documents that reach into text[start:end], by the style of the first label.

    The first label may stand just before `start`. Where names close their documents, as in
    "Content: ... Source: a.md", each document ends with its name's line.
    """
    end = len(text) if end is None else end
    labels = [one for one in _LABEL.finditer(text, 0, end) if _reaches(one, start)]
    # A number often comes after fields of metadata, and says more.
    first = next((one for one in labels if not one["field"]), None)
    if first is None or (labels[0]["field"] and not is_header(text[start : first.start()])):
        first = labels[0] if labels else None
    if first is None:
        return []
    same = [one for one in labels if _style(one) == _style(first)]
    if first["field"] and text[start : first.start()].strip():
        ends = [_line_end(text, one.end(), end) for one in same]
        if not text[ends[-1] : end].strip():
            return [Section(a, a, b) for a, b in pairwise([start, *ends])]
    ends = [*(one.start() for one in same[1:]), end]
    return [
        Section(one.start(), one.end(), last, one["bracket_name"] or one["word_name"])
        for one, last in zip(same, ends, strict=True)
    ]


def find_results(text: str) -> list[Section]:
    """The hits of a search tool that answers in JSON: a list of texts, or of records with one."""
    trees = read_trees(text) or []
    lists = [node.children for tree in trees for node in tree.walk() if node.form == "list"]
    hits = next((nodes for nodes in (trees[1:] and trees, *lists) if _are_hits(nodes)), [])
    return [Section(node.value_start, node.value_start, node.end) for node in hits]


def is_header(text: str) -> bool:
    """Whether it is blank, or only lines of metadata such as "file_name: a.md"."""
    return bool(_HEADER.fullmatch(text))


def find_names(text: str) -> list[str]:
    """A document's ids, titles and links, as its fields and attributes give them."""
    edges = text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}"
    return [
        name.strip()
        for field in _FIELD.finditer(edges)
        for name in field.group("a", "b", "c", "d", "e")
        if name
    ]


def find_title(body: str) -> str | None:
    """The link, the heading or the few words that a document opens with."""
    title = _TITLE.match(body)
    return (title["link"] or title["heading"] or title["words"]) if title else None


def _reaches(label: re.Match[str], start: int) -> bool:
    """Whether it lies after `start`, or only markup and metadata stand between them."""
    if label.end() >= start:
        return True
    if start - label.end() > _EDGE:
        return False
    between = label.string[label.end() : start]
    if label["tag"] or label["object"]:
        return not re.search(rf"</{re.escape(_style(label))}>|Document\(", between, re.I)
    own_line, _, rest = between.partition("\n")
    return len(own_line) < _EDGE // 4 and is_header(rest) and "\n\n" not in between.rstrip()


def _style(label: re.Match[str]) -> str:
    if label["tag"]:
        return re.split(r"[ >]", label["tag"][1:])[0].lower()
    if label["bracket"]:
        return "[0]" if label["bracket_name"].isdigit() else "[a]"
    return re.sub(r"[\W\d]", "", label["word"] or label["object"] or label["field"]).lower() + ":"


def _line_end(text: str, start: int, end: int) -> int:
    found = text.find("\n", start, end)
    return end if found < 0 else found


def _are_hits(nodes: list[Node]) -> bool:
    def has_text(hit: Node) -> bool:
        texts = (one.value for one in hit.walk() if one is hit or _TEXT_KEY.search(one.key))
        least = _SHORTEST_TEXT if hit.form == "scalar" else 1
        return any(isinstance(one, str) and len(one.split()) >= least for one in texts)

    return bool(nodes) and all(map(has_text, nodes))
