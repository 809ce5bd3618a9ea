"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from halu_guard.schema.errors import InputError

_MODELS = "Models"

Preset = Annotated[
    str, Option(help='"default", "fast", "accurate", or "paper" for the published method alone.')
]
Threshold = Annotated[
    float | None, Option(help="Flag from this score, 0 to 1, in place of the trained threshold.")
]
Calibration = Annotated[Path | None, Option(help="A file from `halu-guard calibrate` or `train`.")]
Facts = Annotated[
    list[Path] | None,
    Option(help="A text or JSON file of what is always true for your app. Repeatable."),
]
Dialogue = Annotated[Path | None, Option(help="Weights written by `halu-guard train-dialogue`.")]
Cache = Annotated[
    Path | None, Option(help="Keep model outputs in this folder, so that a second run is quick.")
]
Device = Annotated[str | None, Option(help='Such as "cpu" or "cuda".', rich_help_panel=_MODELS)]
Proxy = Annotated[
    str | None, Option(help="A causal model: hub name or folder.", rich_help_panel=_MODELS)
]
Nli = Annotated[
    str | None, Option(help="An NLI model: hub name or folder.", rich_help_panel=_MODELS)
]
Amr = Annotated[
    Path | None, Option(help="An amrlib model's folder, for AMR triples.", rich_help_panel=_MODELS)
]


def given(**options: Any) -> dict[str, Any]:
    """The options that were set, so that the preset decides the others."""
    return {name: value for name, value in options.items() if value is not None}


Map = Annotated[
    list[str] | None,
    Option(
        "--map",
        metavar="KEY=COLUMN",
        help="Read a key from a column of another name, or a path such as reply.text. Repeatable.",
    ),
]
Limit = Annotated[
    list[str] | None,
    Option(
        "--limit",
        metavar="NAME=N",
        help="Change a limit: reply, sources, history, items, row or nesting. Repeatable.",
    ),
]
Workers = Annotated[
    int | None, Option(min=1, help="Run this many detectors on Ray. Needs the ray extra.")
]
RayAddress = Annotated[
    str | None, Option(help='A cluster for --workers, as HOST:PORT or "auto"; else Ray runs here.')
]


def pairs(option: str, values: list[str] | None) -> dict[str, str]:
    """The NAME=VALUE arguments of a repeated option."""
    split = [value.partition("=") for value in values or ()]
    if not all(name.strip() and value.strip() for name, _, value in split):
        raise InputError(f"{option} takes NAME=VALUE. See `halu-guard check --help`.")
    return {name.strip(): value.strip() for name, _, value in split}
