"""Score a retrieved node by how it conflicts with the other nodes and with chat memory."""

from typing import Any

from llama_index.core.schema import NodeWithScore

from halu_guard import Detector

# Comparing every sentence of every node would take many times as long as checking the answer.
_SENTENCES_PER_NODE = 3


def node_conflicts(
    nodes: list[NodeWithScore], query: str, memory: list[dict[str, str]], detector: Detector
) -> list[dict[str, Any]]:
    """For each node, plain JSON: its status, score, whether it is flagged, and its conflicts."""
    texts = [one.node.get_content() for one in nodes]
    scores = []
    for place, text in enumerate(texts):
        others = [index for index in range(len(nodes)) if index != place]
        turns = [{"role": "assistant", "content": texts[index]} for index in others]
        sources = ["memory"] * len(memory) + [nodes[index].node.node_id for index in others]
        try:
            report = detector.check(_nearest(text, query), history=[*memory, *turns])
        except Exception as error:  # Retrieval goes on, and the node shows that it is unchecked.
            report = detector.error_report(error)
        conflicts = [
            {"text": one.text, "with": sources[evidence.index], "evidence": evidence.text}
            for one in report.sentences
            for evidence in one.evidence[: one.flagged]
        ]
        fields = report.model_dump(mode="json", include={"status", "error", "score", "flagged"})
        scores.append(fields | {"conflicts": conflicts})
    return scores


def _nearest(text: str, query: str) -> str:
    from halu_guard.annotate.claims import find_claims
    from halu_guard.annotate.graph.mentions import stems

    asked = stems(query)
    claims = sorted(find_claims(text), key=lambda claim: -len(stems(claim.text) & asked))
    chosen = sorted(claims[:_SENTENCES_PER_NODE], key=lambda claim: claim.start)
    return "\n\n".join(claim.text for claim in chosen)
