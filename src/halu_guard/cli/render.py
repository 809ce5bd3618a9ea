"""A report as people read it. Marks carry the verdict too, so that it survives without colour."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from halu_guard.cli.terminal import one_line, safe
from halu_guard.page.calls import shown_call
from halu_guard.page.left_out import unchecked
from halu_guard.page.standing import standing
from halu_guard.schema.report import Call, Evidence, Report, Sentence

LEGEND = "✗ flagged   ✓ supported   ? unverified"


def render(report: Report, title: str, response: str | None) -> RenderableType:
    """A heading, then each claim and call; a flagged one with its kind, words and evidence."""
    body = Table.grid(padding=(0, 1))
    body.add_column(width=3, justify="right")
    body.add_column(overflow="fold")
    claims = (_lines(sentence, report.root_of(sentence)) for sentence in report.sentences)
    for lines in (*claims, *map(_call_lines, report.tool_calls)):
        for mark, text in lines:
            body.add_row(mark, text)
    if left_out := unchecked(report, response):
        body.add_row(Text("–", "dim"), Text(f"not checked: {left_out}", "dim"))
    if report.error:
        body.add_row("", Text(one_line(report.error.message)))
    return Group(Text.assemble((one_line(title), "bold"), "  ", _verdict(report)), body, "")


def _verdict(report: Report) -> Text:
    if report.error:
        return Text("NOT CHECKED", "bold red")
    if report.score is None:
        return Text("no claims to check", "dim")
    basis = " and ".join(report.basis) or "no evidence"
    scale = "" if report.calibrated else ", uncalibrated"
    detail = f"  score {report.score:.2f}, threshold {report.threshold:.2f}, on {basis}{scale}"
    if report.flagged:
        return Text.assemble((f"FLAGGED {report.kind}", "bold red"), (detail, "dim"))
    return Text.assemble(("not flagged", "green" if report.basis else "yellow"), (detail, "dim"))


def _lines(sentence: Sentence, root: Sentence | None) -> Iterator[tuple[Text, Text]]:
    if not sentence.flagged:
        mark, colour = ("✓", "green") if sentence.supported else ("?", "yellow")
        yield Text(mark, colour), Text(safe(sentence.text), colour)
        if sentence.decided_by == "reviewer":
            yield Text(), Text("decided by the reviewer", "dim")
            yield from _evidence_lines(sentence.evidence[:1], closest=not sentence.supported)
            return
        for call in filter(None, (evidence.call for evidence in sentence.evidence[:1])):
            yield (
                Text(),
                Text(f"{'from' if sentence.supported else 'closest:'} {one_line(call)}", "dim"),
            )
        return
    text = Text(safe(sentence.text), "red")
    places = [(span.start - sentence.start, span.end - sentence.start) for span in sentence.spans]
    for start, end in places:
        text.stylize("bold underline", start, end)
    yield Text("✗", "bold red"), text
    words = ", ".join(f'"{safe(sentence.text[start:end])}"' for start, end in places)
    how = (
        "decided by the reviewer" if sentence.decided_by == "reviewer" else f"{sentence.score:.2f}"
    )
    yield Text(), Text(f"{sentence.kind}, {how}" + (f": {words}" if words else ""))
    if root:
        yield Text(), Text.assemble(("builds on: ", "dim"), (one_line(root.text), "red"))
    for calculation in sentence.calculations:
        yield Text(), Text.assemble(("calculated: ", "dim"), (one_line(calculation), "cyan"))
    yield from _evidence_lines(sentence.evidence[:2], closest=sentence.kind == "unsupported")


def _evidence_lines(cited: list[Evidence], *, closest: bool) -> Iterator[tuple[Text, Text]]:
    for evidence in cited:
        label = _label(evidence, closest=closest)
        yield Text(), Text.assemble((label, "dim"), (one_line(evidence.text), "cyan"))


def _call_lines(call: Call) -> Iterator[tuple[Text, Text]]:
    marks = {"flagged": ("✗", "red"), "supported": ("✓", "green"), "unverified": ("?", "yellow")}
    (mark, colour), shown = marks[standing(call)], shown_call(call)
    yield Text(mark, colour), Text.assemble(("calls ", "dim"), (one_line(shown.text), colour))
    for reason in filter(None, [shown.faults, *(a.reason for a in shown.arguments if a.flagged)]):
        yield Text(), Text(f"{call.kind}: {safe(' '.join(reason.split()))}")


def _label(evidence: Evidence, *, closest: bool) -> str:
    name = evidence.index if evidence.source_id is None else one_line(str(evidence.source_id))
    place = (
        evidence.origin
        if evidence.origin in ("prompt", "response")
        else f"{evidence.origin} {name}"
    )
    place += f", from {one_line(evidence.call)}" if evidence.call else ""
    return f"closest, {place}: " if closest else f"{place}: "
