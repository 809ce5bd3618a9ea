"""Write to a terminal. Users' text goes through `safe` and `Text`, so that it stays text."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

Item = TypeVar("Item")

# Control codes, marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Output(Console):
    """Standard output. A closed pipe ends the run as a shell expects, not with "flagged"."""

    def on_broken_pipe(self) -> None:
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(141)

    def write_line(self, line: str) -> None:
        """Write a line exactly as it is, at once."""
        try:
            print(line, flush=True)
        except BrokenPipeError:
            self.on_broken_pipe()


def safe(text: str) -> str:
    """Show each unsafe character as U+FFFD, which keeps every offset."""
    return _UNSAFE.sub("\ufffd", text.replace("\r", " "))


def complain(message: str) -> None:
    """Print an error to standard error."""
    text = Text.assemble(("Error: ", "bold red"), safe(message))
    Console(stderr=True).print(text, soft_wrap=True)


def with_progress(
    items: Iterable[Item],
    label: str,
    *,
    count: Callable[[], int | None] | None = None,
    beside: Console | None = None,
) -> Iterator[Item]:
    """Show a bar on standard error, if that is a terminal, below what `beside` prints.

    `count` gives the length of a stream, and is called only if there is a bar to draw.
    """
    console = beside if beside and beside.is_terminal else Console(stderr=True)
    total = count() if count and console.is_terminal else None
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as progress:
        yield from progress.track(items, total=total, description=label)
