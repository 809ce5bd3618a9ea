"""Read the examples in `data/everyday/within`. Each file's first lines give its format."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from halu_guard.annotate.claims import Claim
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import Sentence
from halu_guard.training.examples import fold_of

_EDIT = re.compile(r"\{\{(.*?)>>(.*?)\}\}", re.DOTALL)
_MARK = re.compile(r"[\^~!](?=\w)")
_HELD_OUT = 3


@dataclass(frozen=True)
class Written:
    """An example of the file's section `kind`. `marks` are offsets in the reply, with their signs.

    In a reply that contradicts itself, "!" is where the edit begins.
    """

    kind: str
    group: str
    exchange: Exchange
    marks: dict[int, str]

    @property
    def is_held_out(self) -> bool:
        """One group in three fits nothing."""
        return fold_of(self.group, _HELD_OUT) == 0

    def signs_in(self, claim: Claim | Sentence) -> str:
        """The marks that a claim has."""
        return "".join(sign for at, sign in self.marks.items() if claim.start <= at < claim.end)


def contradictions(everyday: Path) -> Iterator[Written]:
    """Each true reply, and after it the copy that contradicts itself, if there is one."""
    for kind, (prompt, marked) in _entries(everyday / "within" / "contradictions.toml"):
        true, _ = _unmarked(_EDIT.sub(r"\1", marked))
        yield Written(kind, prompt, Exchange.parse({"response": true, "prompt": prompt}), {})
        if _EDIT.search(marked):
            false, marks = _unmarked(_EDIT.sub(r"!\2", marked).replace("!$", "$!"))
            exchange = Exchange.parse({"response": false, "prompt": prompt})
            yield Written(kind, prompt, exchange, marks)


def consequences(everyday: Path) -> Iterator[Written]:
    """Replies with a fault, and mostly with claims that build on it."""
    for kind, (source, prompt, marked) in _entries(everyday / "within" / "consequences.toml"):
        reply, marks = _unmarked(marked)
        exchange = Exchange.parse({"response": reply, "prompt": prompt, "sources": [source]})
        yield Written(kind, source, exchange, marks)


def _entries(path: Path) -> Iterator[tuple[str, list[str]]]:
    for kind, entries in tomllib.loads(path.read_text("utf-8")).items():
        yield from ((kind, entry) for entry in entries)


def _unmarked(marked: str) -> tuple[str, dict[int, str]]:
    marks = {one.start() - count: one[0] for count, one in enumerate(_MARK.finditer(marked))}
    return _MARK.sub("", marked), marks
