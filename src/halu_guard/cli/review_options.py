"""The options that give a detector the application's facts, and a reviewer."""

import json
from pathlib import Path
from typing import Annotated, Any

from bs4.dammit import UnicodeDammit
from typer import Option

from halu_guard.cli.options import given, pairs
from halu_guard.review.openai import KEY_VARIABLE, OpenAIReviewer
from halu_guard.schema.errors import InputError

_PANEL = "Reviewer"

Facts = Annotated[
    list[Path] | None,
    Option(help="A text or JSON file of what is always true for your app. Repeatable."),
]
Url = Annotated[
    str | None,
    Option(
        metavar="URL",
        help="An OpenAI-compatible server, such as http://127.0.0.1:8000/v1, which is sent the "
        f"unsure claims and their evidence. Its key is read from {KEY_VARIABLE}.",
        rich_help_panel=_PANEL,
    ),
]
Model = Annotated[
    str | None, Option(metavar="NAME", help="The model to ask there.", rich_help_panel=_PANEL)
]
Timeout = Annotated[
    float | None, Option(help="Seconds to wait for it; 60 by default.", rich_help_panel=_PANEL)
]
Fields = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=VALUE",
        help="A field of its requests, such as temperature=0. Repeatable.",
        rich_help_panel=_PANEL,
    ),
]


def facts_in(paths: list[Path] | None) -> dict[str, Any]:
    """The detector's argument, if any. A file stays one text, so that its headings still apply."""
    return {"facts": [{"id": path.name, "text": _text(path)} for path in paths]} if paths else {}


def reviewer_at(
    url: str | None, model: str | None, timeout: float | None, fields: list[str] | None
) -> dict[str, Any]:
    """The detector's argument, if any."""
    if url is None and model is None and timeout is None and not fields:
        return {}
    if url is None or model is None:
        raise InputError("A reviewer needs both --reviewer URL and --reviewer-model NAME.")
    options = {name: _value(one) for name, one in pairs("--reviewer-option", fields).items()}
    return {"reviewer": OpenAIReviewer(url, model, options=options, **given(timeout=timeout))}


def deciding_of(arguments: dict[str, Any]) -> dict[str, Any]:
    """What of these arguments decides a report. Neither the key nor the timeout does."""
    reviewer = arguments.get("reviewer")
    about = reviewer and [reviewer.url, reviewer.model, sorted(reviewer.options.items())]
    return given(facts=arguments.get("facts"), reviewer=about)


def _value(written: str) -> object:
    try:
        return json.loads(written)
    except ValueError:
        return written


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
