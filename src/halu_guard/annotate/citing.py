"""What a reply cites, sentence by sentence. It takes no model."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from halu_guard.annotate.claims import Claim
from halu_guard.evidence.items import EvidenceList
from halu_guard.evidence.naming import Catalogue, is_number
from halu_guard.text.citations import Citation, find_citations, without_marks
from halu_guard.text.markdown import blocks, plain
from halu_guard.text.references import Reference, find_references, is_heading
from halu_guard.text.sentences import Range, sentences
from halu_guard.text.words import find_words, spaced

_FILE_OR_LINK = re.compile(r"https?://\S+|[\w./-]+\.[a-z]{2,4}")
_WORD_BEFORE = re.compile(r"\w+\W{0,3}$")


@dataclass(frozen=True)
class Citing:
    """The citations of a reply, as far as the evidence bears out that they are citations."""

    reply: str
    evidence: EvidenceList

    @cached_property
    def catalogue(self) -> Catalogue:
        """What the reply can cite."""
        return Catalogue(self.evidence)

    @cached_property
    def references(self) -> list[Reference]:
        """The entries of its lists of sources."""
        return find_references(self.reply)

    @cached_property
    def entries(self) -> dict[str, Reference]:
        """The references that have a number, by it."""
        return {one.label: one for one in self.references if one.label}

    def citations(self, start: int, end: int) -> list[Citation]:
        """Those in a sentence of the reply, with their offsets in the reply."""
        text = self.reply[start:end]
        return [
            replace(one, start=start + one.start, end=start + one.end)
            for one in find_citations(text)
            if self._cites(one, text)
        ]

    def worded(self, claims: Iterable[Claim]) -> list[Claim]:
        """The claims that do more than name sources, with no citation left in their statements."""
        return [
            self._worded(claim)
            for claim in claims
            if not overlaps((claim.start, claim.end), self.names_only)
            and not (self.references and is_heading(claim.text))
        ]

    def beside(self, claims: Sequence[Claim]) -> Iterator[Claim]:
        """The rest of the reply. What only names sources has no statement."""
        for start, end in self.names_only:
            yield Claim(start, end, self.reply[start:end], "", is_item=True)
        taken = sorted([*((one.start, one.end) for one in claims), *self.names_only])
        for start, end in self._sentences:
            if not overlaps((start, end), taken):
                text = self.reply[start:end]
                yield self._worded(Claim(start, end, text, plain(without_marks(text))))

    def is_citing(self, claim: Claim) -> bool:
        """Whether it surely points at a source."""
        is_name = overlaps((claim.start, claim.end), self.names_only)
        return is_name or any(one.is_sure for one in self.citations(claim.start, claim.end))

    @cached_property
    def names_only(self) -> list[Range]:
        """The lines, sentences and fields that name sources, and say nothing else."""
        found = [(one.start, one.end) for one in self.references if self._only_names(one)]
        listed = [(one.start, one.end) for one in self.references]
        for start, end in self._sentences:
            cited = [one for one in self.citations(start, end) if one.form != "link"]
            edges = [start, *(edge for one in cited for edge in (one.start, one.end)), end]
            rest = "".join(self.reply[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
            if cited and not any(map(str.isalnum, rest)) and not overlaps((start, end), listed):
                found.append((start, end))
        return sorted(found)

    def _worded(self, claim: Claim) -> Claim:
        statement = claim.statement
        for one in self.citations(claim.start, claim.end):
            if one.form == "aside":
                written = spaced(plain(self.reply[one.start : one.end]))
                statement = statement.replace(f" {written}", "").replace(written, "")
        return replace(claim, statement=statement)

    @cached_property
    def _sentences(self) -> list[Range]:
        """All of the reply's sentences outside code and JSON, whether or not they have words."""
        said = (one for one in blocks(self.reply) if one.form not in ("code", "record"))
        return [where for one in said for where in sentences(self.reply, one.start, one.end)]

    def _cites(self, citation: Citation, sentence: str) -> bool:
        if citation.form in ("aside", "link"):
            names = [one for one in citation.targets if not is_number(one)]
            is_all = len(names) == len(citation.targets) > 0
            return is_all and all(map(self.catalogue.named, names))
        return citation.form == "phrase" or not self._is_copied(citation, sentence)

    def _is_copied(self, mark: Citation, sentence: str) -> bool:
        """An encyclopedia's footnote comes along with the word that it follows."""
        before = _WORD_BEFORE.search(sentence, max(mark.start - 40, 0), mark.start)
        word = before[0].strip(" .,;:*") if before else ""
        written = sentence[mark.start : mark.end]
        holders = [item.text for item in self.evidence.backing if word and written in item.text]
        copy = rf"{re.escape(word)}[.,;:\"”*]{{0,2}} ?(?:\[\d+\]){{0,5}}{re.escape(written)}"
        labels = {one.label for one in self.catalogue.sources} if holders else set()
        # In "It ends here. [2] The next document", the mark is a label.
        return labels.isdisjoint(mark.targets) and any(re.search(copy, text) for text in holders)

    def _only_names(self, reference: Reference) -> bool:
        if not (reference.targets and self.catalogue.listed):
            return False
        if all(is_number(one) or _FILE_OR_LINK.fullmatch(one) for one in reference.targets):
            rest = _FILE_OR_LINK.sub("", re.sub(r"\[[^\[\]]*\]", "", reference.text))
            if not _stems(without_marks(f"({rest})")):
                return True
        named = [s for one in reference.targets for s in self.catalogue.named(one, loosely=True)]
        names = [name for one in named for name in (*one.names, one.label or "", one.title or "")]
        rest = _FILE_OR_LINK.sub("", plain(reference.text))
        known = _stems(" ".join([*names, "page section"]))
        return bool(named) and _stems(rest) <= known


def overlaps(where: Range, ranges: Sequence[Range]) -> bool:
    """Whether the range shares a character with one of the others, which are in order."""
    before = bisect_left(ranges, (where[1], 0))
    return before > 0 and ranges[before - 1][1] > where[0]


def _stems(text: str) -> set[str]:
    return {word.stem for word in find_words(text) if word.content}
