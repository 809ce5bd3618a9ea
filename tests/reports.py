"""Reports made up for the tests of the page, so that no model loads."""

from halu_guard import Report
from halu_guard.schema.report import Evidence, Notice, Sentence, Span, Triple


def span(text, words, start=0):
    at = start + text.index(words)
    return Span(start=at, end=at + len(words))


def evidence(text, origin="source", index=0, **more):
    return Evidence(origin=origin, index=index, start=0, end=len(text), text=text, **more)


def claim(text, *, start=0, wrong=None, triple=(), score=0.1, **more):
    """`wrong` are the words at fault, and `triple` those of a subject, a verb and an object."""
    fields = {"flagged": False, "supported": False}
    if wrong is not None:
        fields |= {"flagged": True, "kind": "contradicts_source"}
        fields |= {"spans": [span(text, wrong, start)]}
    if triple:
        subject, verb, target = (span(text, words, start) for words in triple)
        fields["triples"] = [Triple(subject=subject, verb=verb, object=target)]
    return Sentence(start=start, end=start + len(text), text=text, score=score, **fields | more)


def checked(*sentences, **more):
    kind = next((sentence.kind for sentence in sentences if sentence.flagged), None)
    fields = {"status": "checked", "score": max(one.score for one in sentences), "kind": kind}
    fields |= {"flagged": bool(kind), "passed": not kind, "sentences": sentences}
    return Report(**{"threshold": 0.5, "detector": "test/1"} | fields | more)


def flagged(score=0.9, kind="contradicts_source", **more):
    sentence = claim(
        "The ferry holds 210 people.",
        wrong="210",
        triple=("ferry", "holds", "210"),
        score=score,
        kind=kind,
        evidence=[evidence("The ferry holds 120 people.")],
        signals={"uncertainty": 4.2},
    )
    return checked(sentence, basis=["sources"], **more)


def supported(text="Bicycles travel free.", **more):
    return checked(claim(text, supported=True, evidence=[evidence(text)]), **more)


def unverified(text="A captain founded the café.", **more):
    return checked(claim(text, score=0.3), **more)


def unscored(message=None, **more):
    """An error with that message, or else a reply without claims."""
    error = message and Notice(code="bad_input", message=message)
    status = "error" if error else "no_claims"
    return Report(
        status=status, error=error, passed=not error, threshold=0.5, detector="test/1", **more
    )
