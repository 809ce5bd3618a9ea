"""What a report left unchecked, in the words that the terminal, the table and the page share."""

from halu_guard.schema.report import Report


def unchecked(report: Report, response: str | None) -> str:
    """Such as "2 lines of code, reasoning". Courtesies count only if nothing was checked."""
    reasons = [one.reason for one in report.left_out]
    parts = []
    if code := [one for one in report.left_out if one.reason == "code"]:
        lines = [line for one in code for line in (response or "")[one.start : one.end].split("\n")]
        count = sum(bool(line.strip()) for line in lines)
        parts.append(
            f"{_counted(count, 'line') if count else _counted(len(code), 'block')} of code"
        )
    if "reasoning" in reasons:
        parts.append("the model's reasoning")
    if not report.sentences and (count := reasons.count("no_assertion")):
        parts.append(f"{_counted(count, 'sentence')} without a claim")
    return ", ".join(parts)


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
