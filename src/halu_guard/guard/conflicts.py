"""Score a retrieved passage by how it conflicts with the other passages and with chat memory."""

from collections.abc import Sequence
from typing import Any

from halu_guard.annotate.claims import find_claims
from halu_guard.schema.protocol import AnyDetector
from halu_guard.telemetry import unrecorded
from halu_guard.text.words import stems

# Comparing every sentence of every passage would take many times as long as checking the answer.
_SENTENCES_PER_PASSAGE = 3


def passage_conflicts(
    passages: Sequence[tuple[str, str]], query: str, memory: Sequence[Any], detector: AnyDetector
) -> list[dict[str, Any]]:
    """For each id and text, plain JSON: status, score, whether it is flagged, and its conflicts."""
    detector = detector.with_signals(["history"])
    ids, texts = [id_ for id_, _ in passages], [text for _, text in passages]
    scores = []
    for place, text in enumerate(texts):
        others = [index for index in range(len(texts)) if index != place]
        turns = [{"role": "assistant", "content": texts[index]} for index in others]
        sources = ["memory"] * len(memory) + [ids[index] for index in others]
        try:
            with unrecorded():
                report = detector.check(_nearest(text, query), history=[*memory, *turns])
        except Exception as error:  # Retrieval goes on, and the passage shows that it is unchecked.
            report = detector.error_report(error)
        conflicts = [
            {
                "text": one.text,
                "with": "facts" if evidence.origin == "fact" else sources[evidence.index],
                "evidence": evidence.text,
            }
            for one in report.sentences
            for evidence in one.evidence[: one.flagged]
        ]
        fields = report.model_dump(mode="json", include={"status", "error", "score", "flagged"})
        scores.append(fields | {"conflicts": conflicts})
    return scores


def _nearest(text: str, query: str) -> str:
    asked = stems(query)
    claims = sorted(find_claims(text), key=lambda claim: -len(stems(claim.text) & asked))
    chosen = sorted(claims[:_SENTENCES_PER_PASSAGE], key=lambda claim: claim.start)
    return "\n\n".join(claim.text for claim in chosen)
