"""The documents that the examples share, and how they print a report."""

from typing import Any

PAGES = {
    "tickets.md": "An adult ticket for the Kessa ferry costs 14 euros. Children travel free.",
    "timetable.md": "The Kessa ferry leaves Port Alder at 8:30 am. The crossing takes 50 minutes.",
    "on-board.md": "The ferry has a small cafe. It carries bicycles, but no cars.",
}
# The pages answer the first question. On the second, a small model is tempted to invent.
QUESTIONS = ["How much is an adult ticket?", "Who built the ferry, and when?"]
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


def show(question: str, answer: str, report: dict[str, Any]) -> None:
    """`report` is what every integration puts under the key "halu_guard"."""
    verdict = "passed" if report["passed"] else "NOT PASSED"
    print(f"\nQ: {question}\nA: {answer!r}")
    print(f"halu-guard: {verdict} ({report['outcome']} after {report['attempts']} attempt(s))")
    for sentence in report["sentences"]:
        if sentence["flagged"]:
            print(f"  {sentence['kind']}, {sentence['score']:.2f}: {sentence['text']!r}")
            print(f"    evidence: {[evidence['text'] for evidence in sentence['evidence']]}")
