"""Reports as an HTML file."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from halu_guard.audit.checking import Checked
from halu_guard.schema.errors import HaluGuardError, InputError


def with_page(path: Path, title: str, checked: Checked) -> Checked:
    """Pass the pairs on, and write `path` after the last. A run that stops gets a page too."""
    from halu_guard.page.document import Page

    page = Page(title)
    try:
        for line, report in checked:
            page.add(report, line.value, line.where)
            yield line, report
    except (HaluGuardError, KeyboardInterrupt) as error:
        if page:
            with suppress(InputError):  # The first error is the one to tell.
                _write(path, page.chunks(stopped=str(error) or "It was interrupted."))
        raise
    if page:
        _write(path, page.chunks())


def _write(path: Path, chunks: Iterable[str]) -> None:
    """Whole or not at all, since half a page would pass for a shorter run."""
    is_device = path.exists() and not path.is_file()
    target = path if is_device else path.resolve()
    draft = target if is_device else target.with_name(f"{target.name}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.writelines(chunks)
        if not is_device:
            draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Make room, or name another file. "
            "With --out FILE, a second run makes the page without checking again."
        ) from error
    finally:
        if not is_device:
            with suppress(OSError):
                draft.unlink()
