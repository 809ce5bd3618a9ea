"""Fill the templates. Every value that they print is made safe, and then escaped."""

from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.ext import Extension
from markupsafe import Markup

from halu_guard.page.calls import as_json, shown_call
from halu_guard.page.context import Context
from halu_guard.page.left_out import unchecked
from halu_guard.page.passages import excerpt, passages, pieces
from halu_guard.page.semantic_graph import semantic_graph
from halu_guard.page.standing import KINDS, STANDINGS, badness, standing
from halu_guard.page.turn_graph import turn_graph
from halu_guard.schema.report import ConversationReport, Report
from halu_guard.text.printable import safe


def notebook(report: Report | ConversationReport) -> str:
    """The card with its own styles, which touch nothing else. It needs no script."""
    template = templates().get_template("notebook.html")
    common = {"report": report, "context": Context(), "style": asset("card.css")}
    if isinstance(report, Report):
        return template.render(common, turns=None)
    turns = {turn.id: turn for turn in report.turns if isinstance(turn.id, int)}
    return template.render(common, turns=turns, worst=max(report.turns, key=badness, default=None))


def asset(name: str) -> Markup:
    """A style sheet or a script of ours."""
    return Markup((files("halu_guard.page") / "templates" / name).read_text(encoding="utf-8"))


@cache
def templates() -> Environment:
    """The templates, with the functions that they call."""
    environment = Environment(
        loader=PackageLoader("halu_guard.page"),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        auto_reload=False,
        extensions=[_Unindent],
    )
    functions = (excerpt, passages, pieces, semantic_graph, standing, turn_graph, unchecked)
    environment.globals |= {function.__name__: function for function in functions}
    environment.globals |= {"as_json": as_json, "shown_call": shown_call}
    environment.globals |= {"KINDS": KINDS, "STANDINGS": STANDINGS}
    environment.filters |= {"thousands": "{:,}".format, "score": "{:.2f}".format}
    environment.filters |= {"percent": "{:.0%}".format, "share": "{:.1%}".format}
    return environment


class _Unindent(Extension):
    """Drop the templates' own line breaks and indents, which would be a third of a large page."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return "".join(line.strip() for line in source.splitlines())


def _printable(value: object) -> object:
    return safe(value) if isinstance(value, str) and not isinstance(value, Markup) else value
