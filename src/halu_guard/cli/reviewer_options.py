"""The options that give a detector a reviewer."""

import json
from typing import Annotated

from typer import Option

from halu_guard.cli.options import given, pairs
from halu_guard.review.openai import KEY_VARIABLE, OpenAIReviewer
from halu_guard.schema.errors import InputError

_PANEL = "Reviewer"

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


def reviewer_at(
    url: str | None, model: str | None, timeout: float | None, fields: list[str] | None
) -> OpenAIReviewer | None:
    """None if no option asks for one."""
    if url is None and model is None and timeout is None and not fields:
        return None
    if url is None or model is None:
        raise InputError("A reviewer needs both --reviewer URL and --reviewer-model NAME.")
    options = {name: _value(one) for name, one in pairs("--reviewer-option", fields).items()}
    return OpenAIReviewer(url, model, options=options, **given(timeout=timeout))


def _value(written: str) -> object:
    try:
        return json.loads(written)
    except ValueError:
        return written
