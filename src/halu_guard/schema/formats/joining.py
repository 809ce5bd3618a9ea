"""Put together a text that a provider cut into blocks."""

import re
from dataclasses import replace
from itertools import groupby

from halu_guard.schema.formats.parts import Parts, Quote
from halu_guard.schema.messages import Citation, Document, Part, Text, ToolResult, Unread

_ENDS_SENTENCE = re.compile(r"""[.!?]["'”’)\]*]*\Z""")
_GOES_ON = (".", ",", ";", ":", "!", "?", ")", "。", "，", "、")


def joined(parts: Parts) -> list[Part]:
    """The parts with each run of split text as one `Text`, and then what the provider quotes."""
    found: list[Part] = []
    plain = [part for part in parts if not isinstance(part, Quote)]
    for is_text, group in groupby(plain, lambda part: isinstance(part, Text)):
        run = list(group)
        found += _texts([one for one in run if isinstance(one, Text)]) if is_text else run
    quoted = dict.fromkeys(part.document for part in parts if isinstance(part, Quote))
    results = [one for part in found if isinstance(part, ToolResult) for one in part.parts]
    if quoted and not any(isinstance(part, Unread) for part in found + results):
        # The quotes alone must not pass for all that the model read.
        found.append(Unread("the uncited parts of a web page or a PDF"))
    return [*found, *quoted]


def _texts(blocks: list[Text]) -> list[Text | Document]:
    texts: list[Text] = []
    alone: list[Document] = []
    for block in blocks:
        if block.text:
            texts.append(block)
        elif texts:
            notes = [replace(one, end=len(texts[-1].text)) for one in block.citations]
            texts[-1] = replace(texts[-1], citations=(*texts[-1].citations, *notes))
        else:
            alone += [Document(c.cited_text, id=c.source) for c in block.citations if c.cited_text]
    runs: list[list[Text]] = []
    for text in texts:
        if runs and _continues(runs[-1][-1], text):
            runs[-1].append(text)
        else:
            runs.append([text])
    return [*alone, *map(_as_one, runs)]


def _continues(left: Text, right: Text) -> bool:
    """A citation ends a block anywhere. Without one, only the seam itself shows a cut."""
    is_spaced = left.text[-1].isspace() or right.text[0].isspace()
    if left.citations or right.citations:
        return is_spaced or not (_ENDS_SENTENCE.search(left.text[-8:]) and right.text[0].isalnum())
    before, after = left.text.rstrip(" "), right.text.lstrip(" ")
    if before.endswith("\n") or _ENDS_SENTENCE.search(before[-8:]):
        return False
    return after.startswith(_GOES_ON) or (is_spaced and not after[:1].isupper())


def _as_one(run: list[Text]) -> Text:
    citations: list[Citation] = []
    shift = 0
    for text in run:
        citations += [replace(c, start=c.start + shift, end=c.end + shift) for c in text.citations]
        shift += len(text.text)
    return Text("".join(text.text for text in run), tuple(citations))
