"""Read the files that `--facts` names."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from halu_guard.schema.errors import InputError


def read_facts(paths: list[Path] | None) -> list[dict[str, str]] | None:
    """A file stays one text, so that its headings still apply."""
    return [{"id": path.name, "text": _text(path)} for path in paths] if paths else None


def _text(path: Path) -> str:
    cure = "Give --facts a text or JSON file that states them."
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {cure}") from error
    text = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if not (raw and text and text.strip()) or "\0" in text:
        raise InputError(f"{path} holds no text. {cure}")
    return text
