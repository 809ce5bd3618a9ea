"""The `halu-guard` command. Exit status: 0 done, 1 flagged under --fail-on-flag, 2 an error."""

import io
import os
import sys

import typer

from halu_guard.cli.calibrate import calibrate
from halu_guard.cli.check import check
from halu_guard.cli.evaluate import evaluate
from halu_guard.cli.serve import serve
from halu_guard.cli.setup import download, schema, train, train_dialogue
from halu_guard.cli.terminal import complain
from halu_guard.schema.errors import HaluGuardError

app = typer.Typer(
    help="Find the hallucinated sentences in an LLM's replies.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(check)
app.command()(serve)
app.command("eval")(evaluate)
app.command()(calibrate)
app.command()(train)
app.command("train-dialogue")(train_dialogue)
app.command()(download)
app.command()(schema)


def main() -> None:
    """Run the command line; one of our errors is one message, with no traceback."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that cannot show a character must not end the run.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="halu-guard")
    except HaluGuardError as error:
        complain(str(error))
        sys.exit(2)
