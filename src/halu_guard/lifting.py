"""Treat documents that were pasted into this turn's messages as its sources."""

from dataclasses import dataclass

from halu_guard.annotate.pasted import find_pasted
from halu_guard.schema.exchange import Exchange, Source
from halu_guard.schema.messages import Message
from halu_guard.schema.report import Evidence, Origin, Report
from halu_guard.text.sentences import Range


@dataclass(frozen=True)
class _Excerpt:
    """Parts of one message, joined by line breaks."""

    origin: Origin
    index: int
    whole: str
    parts: list[Range]

    @property
    def text(self) -> str:
        return "\n".join(self.whole[start:end] for start, end in self.parts)

    def restore(self, evidence: Evidence) -> Evidence:
        start, end = self._offset(evidence.start), self._offset(evidence.end)
        text = self.whole[start:end]
        return Evidence(origin=self.origin, index=self.index, start=start, end=end, text=text)

    def _offset(self, offset: int) -> int:
        for start, end in self.parts:
            if offset <= end - start:
                return start + offset
            offset -= end - start + 1
        return len(self.whole)


class Lifted:
    """`exchange` is the one to check. Sources that were given are taken to be all there are."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self._excerpts: dict[tuple[Origin, int], _Excerpt] = {}
        if exchange.sources is not None:
            return
        turns = [turn for turn in exchange.turns if turn.role == "system"]
        # A template may give the documents and the question a message each.
        for turn in reversed([turn for turn in exchange.turns if turn.role != "system"]):
            if turn.role == "user":
                turns.append(turn)
            elif turns and turns[-1].role == "user":
                break
        history, prompt = list(exchange.history or ()), exchange.prompt
        sources: list[Source] = []
        for turn in turns:
            pasted = find_pasted(turn.text, is_system=turn.role == "system")
            if pasted is None:
                continue
            for part in pasted.documents:
                document = _Excerpt(turn.origin, turn.index, turn.text, [part])
                self._excerpts["source", len(sources)] = document
                # A document that was pasted as its repr has escaped line breaks.
                sources.append(Source(text=document.text.replace("\\n", " \n")))
            rest = _Excerpt(turn.origin, turn.index, turn.text, pasted.rest)
            self._excerpts[turn.origin, turn.index] = rest
            if turn.origin == "prompt":
                prompt = rest.text
            else:
                history[turn.index] = Message.of(turn.role, rest.text)
                prompt = rest.text if prompt == turn.text else prompt
        if self._excerpts:
            changes = {"history": tuple(history), "prompt": prompt, "sources": tuple(sources)}
            self.exchange = exchange.model_copy(update=changes)

    def restore(self, report: Report) -> Report:
        """Point each piece of evidence at the message as it was given."""
        sentences = [
            sentence.model_copy(update={"evidence": list(map(self._restored, sentence.evidence))})
            for sentence in report.sentences
        ]
        return report.model_copy(update={"sentences": sentences})

    def _restored(self, evidence: Evidence) -> Evidence:
        excerpt = self._excerpts.get((evidence.origin, evidence.index))
        return excerpt.restore(evidence) if excerpt else evidence
