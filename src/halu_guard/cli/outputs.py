"""Keep what `halu-guard check` writes apart from what it reads."""

from pathlib import Path

from halu_guard.audit.logs import STDIN
from halu_guard.audit.logs.files import log_files
from halu_guard.schema.errors import InputError
from halu_guard.schema.files import (
    kind_of_file,
    require_apart,
    require_replaceable,
    require_room,
)


def require_writable(
    logs: Path, read: list[Path | None], *, out: Path | None, csv: Path | None, html: Path | None
) -> None:
    """Refuse, before any row is checked, an output that would cost the user a file."""
    if out and out.suffix.lower() in (".csv", ".tsv", ".gz", ".html"):
        raise InputError("--out is plain JSON Lines, so name it .jsonl. --csv writes a table.")
    written = [path for path in (out, csv, html) if path]
    # Standard input may be a file too.
    taken = [*read, Path("/dev/stdin") if logs == STDIN else logs]
    in_folder = [file for file in _files_in(logs) if not kind_of_file(file)]
    for place, path in enumerate(written):
        require_apart(path, [*taken, *written[:place]])
        if path.is_file() and any(file.is_file() and path.samefile(file) for file in in_folder):
            raise InputError(
                f"{path} is one of the logs in {logs}, and would be written over. Name another."
            )
        require_room(path)
    if csv:
        require_replaceable(csv, "table")
    if html:
        require_replaceable(html, "page")


def earlier_outputs(logs: Path) -> list[Path]:
    """Our own files in a folder of logs. A table of ours would pass for replies without sources."""
    return [file for file in _files_in(logs) if kind_of_file(file)]


def _files_in(logs: Path) -> list[Path]:
    return log_files(logs) if logs != STDIN and logs.is_dir() else []
