"""Reports as an HTML file."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from halu_guard.audit.checking import Checked
from halu_guard.schema.errors import HaluGuardError, InputError
from halu_guard.schema.files import has_content, replacing


def with_page(path: Path, title: str, checked: Checked, *, labels: bool = True) -> Checked:
    """Pass the pairs on, and write `path` after the last.

    A run that stops gets a page that says so, unless that would replace an older one.
    """
    from halu_guard.page.document import Page

    page = Page(title, labels=labels)
    try:
        for line, report in checked:
            page.add(report, line.value, line.where)
            yield line, report
    except (HaluGuardError, KeyboardInterrupt) as error:
        if page and not has_content(path):
            with suppress(InputError):  # The first error is the one to tell.
                _write(path, page.chunks(stopped=str(error) or "It was interrupted."))
        raise
    if page:
        _write(path, page.chunks())


def _write(path: Path, chunks: Iterable[str]) -> None:
    with replacing(path, "page") as file:
        file.writelines(chunk.encode() for chunk in chunks)
