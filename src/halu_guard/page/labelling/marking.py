"""What can be marked on a card, and which of `calibrate`'s counts the mark adds to."""

from halu_guard.page.labelling.groups import document_texts
from halu_guard.page.passages import Unchecked, passages
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import Report
from halu_guard.verdict.reply_kinds import title_of


def can_be_marked(report: Report, exchange: Exchange) -> bool:
    """`eval` stops at a row that cannot be checked."""
    is_own = all(exchange.response[s.start : s.end] == s.text for s in report.sentences)
    return is_own and report.error is None


def part_names(report: Report, response: str) -> list[str | None]:
    """For each passage on the card its code points, as "12-40", and then "call 0" and so on.

    A passage that does not stand in the reply as it is shown has None.
    """
    names: list[str | None] = []
    done = 0
    for passage in passages(report, response):
        if isinstance(passage, Unchecked):
            start = response.find(passage.text, done)
        else:
            start = passage.start
        names.append(None if start < 0 else f"{start}-{start + len(passage.text)}")
        done = done if start < 0 else start + len(passage.text)
    return [*names, *(f"call {place}" for place in range(len(report.tool_calls)))]


def reply_kind(report: Report, exchange: Exchange) -> str | None:
    """The title under which `calibrate` will count it. It leaves out a reply without claims."""
    if not report.sentences:
        return None
    # This pulls in spaCy, which a log of broken rows need not wait for.
    from halu_guard.text.language import language_of

    read = {*report.signals, *(name for one in report.sentences for name in one.signals)}
    is_later = any(one.role == "assistant" and one.text for one in exchange.history or ())
    heads = ["grounding", "consistency", "logprobs"]
    heads += [*["dialogue"] * is_later, "uncertainty", "dialogue"]
    language = language_of(exchange.response, exchange.question, document_texts(exchange))
    return title_of(next((head for head in heads if head in read), ""), language)
