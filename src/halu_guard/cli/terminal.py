"""Write to a terminal. Users' text goes through `safe` and `Text`, so that it stays text."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console, RenderableType
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from halu_guard.schema.errors import InputError
from halu_guard.text.printable import safe as safe

Item = TypeVar("Item")


class Output(Console):
    """Standard output. A closed pipe ends the run as a shell expects, not with "flagged"."""

    def on_broken_pipe(self) -> None:
        self._close()
        raise SystemExit(141)

    def show(self, renderable: RenderableType) -> None:
        """`print`, where a full disk is one of our errors."""
        with self._writing():
            self.print(renderable)

    def write_line(self, line: str) -> None:
        """Write a line exactly as it is, at once."""
        with self._writing():
            print(line, file=self.file, flush=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            self.on_broken_pipe()
        except OSError as error:
            self._close()
            raise InputError(
                f"Cannot write to standard output: {error.strerror}. Make room and run again; "
                "with --out FILE, a run resumes where it stopped."
            ) from error

    def _close(self) -> None:
        """Else Python tries the unwritten rest again as it exits, and complains."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def one_line(text: str) -> str:
    """`safe` for a name, whose line break could pass for a line of ours."""
    return " ".join(safe(text).split())


def complain(message: str) -> None:
    """Print an error to standard error."""
    text = Text.assemble(("Error: ", "bold red"), one_line(message))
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
