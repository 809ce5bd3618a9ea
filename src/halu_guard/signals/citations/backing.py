"""How well some sources, taken alone, back a claim."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.judged import locale_for
from halu_guard.evidence.citable import Citable
from halu_guard.evidence.index import Index
from halu_guard.evidence.items import Item
from halu_guard.evidence.matching import UNBACKED, Mark, Match, match_claim
from halu_guard.evidence.naming import Catalogue
from halu_guard.evidence.questions import for_plain_model, question_of
from halu_guard.models.judge import Judge, Judgement
from halu_guard.schema.report import Evidence
from halu_guard.signals.citations.scope import Cited
from halu_guard.text.sentences import Range
from halu_guard.text.words import find_words, vocabulary

_RIVALS = 3
_SHOWN_PASSAGES = 2
_WEIGHT_OF_VALUES = 2
_GIVEN = (Mark.VALUE_IN_BEST, Mark.VALUE_IN_OTHER, Mark.VALUE_DERIVED, Mark.VALUE_PERHAPS_DERIVED)


@dataclass(frozen=True, eq=False)
class Backing:
    """A claim beside `sources`, the conversation, and no other document."""

    sources: frozenset[Citable]
    index: Index
    match: Match
    judge: Judge | None

    @cached_property
    def terms(self) -> dict[Range, int]:
        """The weight of each word and value of the claim."""
        marks = self.match.marks
        return {(a, b): _WEIGHT_OF_VALUES if m >= Mark.VALUE_IN_BEST else 1 for a, b, m in marks}

    @cached_property
    def held(self) -> set[Range]:
        """The words and values that stand in what was read of the sources."""
        stems = {stem for place in self._read for stem in self.index.entries[place].passage.stems}
        words = {(w.start, w.end) for w in find_words(self.match.statement) if w.stem in stems}
        return (words & self.terms.keys()) | set(self.match.marked(*_GIVEN) if self._read else ())

    @property
    def share(self) -> float:
        """How much of the claim is `held`."""
        return self.share_of(self.held)

    def share_of(self, terms: set[Range]) -> float:
        """How much of the claim these words and values are."""
        return sum(self.terms.get(one, 0) for one in terms) / (sum(self.terms.values()) or 1)

    @property
    def lacking(self) -> set[Range]:
        """The values that nothing here gives."""
        return set(self.match.marked(*UNBACKED))

    @cached_property
    def judgement(self) -> Judgement | None:
        """The judge is asked only when this is wanted."""
        if self.judge is None:
            return None
        match = self.match if self.judge.adapter else for_plain_model(self.match, self.index)
        return self.judge.judge([question_of(match, self.index)])[0]

    @property
    def evidence(self) -> list[Evidence]:
        """The best passage, and another if it holds more of the claim."""
        stems = {word.stem for word in find_words(self.match.statement) if word.content}
        shown: list[Evidence] = []
        for entry in (self.index.entries[place] for place in self._read):
            if stems & entry.passage.stems or not shown:
                shown.append(entry.evidence())
                stems -= entry.passage.stems
        return shown[:_SHOWN_PASSAGES]

    @cached_property
    def _read(self) -> list[int]:
        own = {id(item) for source in self.sources for item in source.items}
        entries = self.index.entries
        return [
            p for p in self.match.read if id(entries[p].item) in own and entries[p].role != "call"
        ]


class Backings:
    """Those of one reply. Each is worked out once."""

    def __init__(self, analysis: Analysis, catalogue: Catalogue) -> None:
        self._models, self._catalogue = analysis.models, catalogue
        self._question = analysis.evidence.question or ""
        self._locale = locale_for(analysis.answer, analysis.evidence, self._models)
        self._indexes: dict[frozenset[Citable], Index] = {}
        self._known: dict[tuple[Cited, frozenset[Citable]], Backing] = {}

    def of(self, cited: Cited, sources: frozenset[Citable]) -> Backing:
        """What these sources have for these words."""
        if (cited, sources) not in self._known:
            index, said = self._index(sources), cited.statement
            match = match_claim(index, said, said, cited.context, self._question)
            judge = self._models.judges[0] if self._models.judges else None
            self._known[cited, sources] = Backing(sources, index, match, judge)
        return self._known[cited, sources]

    def rival(self, cited: Cited, sources: frozenset[Citable]) -> Backing | None:
        """Of the other sources, the one that holds most of the words and values."""
        stems = {word.stem for word in find_words(cited.statement)}
        others = [one for one in self._catalogue.listed if one not in sources]
        others.sort(key=lambda one: -len(stems & self._stems[one]))
        found = (self.of(cited, frozenset([one])) for one in others[:_RIVALS])
        return max(found, key=lambda one: one.share, default=None)

    def _index(self, sources: frozenset[Citable]) -> Index:
        if sources not in self._indexes:
            own = [item for one in self._catalogue.listed if one in sources for item in one.items]
            embedder = self._models.embedder if self._models.judges else None
            self._indexes[sources] = Index(
                [*self._conversation, *own], embedder, None, self._locale
            )
        return self._indexes[sources]

    @cached_property
    def _stems(self) -> dict[Citable, set[str]]:
        return {one: vocabulary(one.text) for one in self._catalogue.listed}

    @cached_property
    def _conversation(self) -> list[Item]:
        """A claim may join a document to what the user or a tool said."""
        listed = [item for one in self._catalogue.listed for item in one.items]
        given = (item for item in self._catalogue.evidence.items if item.standing != "earlier_turn")
        return [part for item in given for part in _outside(item, listed)]


def _outside(item: Item, parts: Sequence[Item]) -> Iterator[Item]:
    """What stands before the first of the documents that were cut from an item."""
    starts = [
        one.start - item.start
        for one in parts
        if (one.origin, one.index) == (item.origin, item.index)
        and 0 <= one.start - item.start < len(item.text)
    ]
    if not starts:
        yield item
    elif item.form == "text" and item.text[: min(starts)].strip():
        yield replace(item, text=item.text[: min(starts)])
