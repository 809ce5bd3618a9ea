"""`halu-guard download`, the training commands and `schema`: what prepares for checking."""

import json
from pathlib import Path
from typing import Annotated

import typer

from halu_guard.cli import options
from halu_guard.cli.facts_files import read_facts
from halu_guard.cli.terminal import safe, with_progress
from halu_guard.detector import Detector
from halu_guard.schema.errors import InputError, ModelError
from halu_guard.schema.facts import parse_facts
from halu_guard.schema.files import require_apart, require_replaceable, write_whole
from halu_guard.schema.limits import Limits
from halu_guard.schema.report import Report
from halu_guard.schema.settings import resolve
from halu_guard.verdict.weights import load_weights


def download(
    preset: options.Preset = "default",
    language: Annotated[
        str, typer.Option(help='"en", or "zh" or "other" for the multilingual models.')
    ] = "en",
    proxy: options.Proxy = None,
    nli: options.Nli = None,
) -> None:
    """Fetch a preset's models and make sure that they load. Checking then works offline."""
    from halu_guard.models.pipeline import Pipeline

    changes = options.given(proxy=proxy, nli=nli, language=language)
    Detector(preset=preset, device="cpu", **changes).load()
    if language != "other" and not (pipeline := Pipeline(language=language)).has_parser:
        raise ModelError(f"The models are ready, but spaCy's pipeline is missing. {pipeline.cure}")
    print(f'The models of the "{preset}" preset are ready.')


def train(
    data: Annotated[
        list[Path],
        typer.Argument(
            help="Your labelled files, or the folder of public sets (docs/training.md)."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The weights file to write, for --calibration.")],
    preset: options.Preset = "default",
    adapters: Annotated[
        Path | None, typer.Option(help="With the public sets: a folder for the trained adapters.")
    ] = None,
    everyday: Annotated[
        Path, typer.Option(help="With the public sets: the checkout's everyday scenarios.")
    ] = Path("data/everyday"),
    judge_only: Annotated[
        bool, typer.Option(help="With the public sets: train just the judge and its head.")
    ] = False,
    facts: options.Facts = None,
    cache: options.Cache = None,
    device: options.Device = None,
    proxy: options.Proxy = None,
    nli: options.Nli = None,
) -> None:
    """Train the verdict and its thresholds. With --cache, a stopped run resumes."""
    from halu_guard.models.bundle import Models
    from halu_guard.training.recipe import gather
    from halu_guard.training.shipped import rebuild
    from halu_guard.training.training import train_weights

    require_apart(out, [*data, *(facts or ())])
    require_replaceable(out, "weights file")
    load_weights(preset)
    is_public = len(data) == 1 and data[0].is_dir()
    if any(path.is_dir() for path in data) != bool(adapters) or (adapters and not is_public):
        raise InputError(
            "The folder of public sets and --adapters FOLDER go together, with no other file. "
            "Give both or neither; docs/training.md has the command."
        )
    if adapters and facts:
        raise InputError("--facts are about your own rows. Leave them out with the public sets.")
    known = parse_facts(read_facts(facts), Limits())
    sets = [] if adapters and judge_only else gather(data, known)
    models = Models(resolve(preset, options.given(cache=cache, proxy=proxy, nli=nli)), device)
    if adapters:
        weights = rebuild(preset, data[0], everyday, sets, adapters, models, with_progress)
    else:
        weights = train_weights(preset, sets, models, with_progress)
    weights.save(out)
    print(safe(f"Wrote {out}. Out-of-fold figures at reply level:"))
    _print_figures(weights.validation)


def train_dialogue(
    data: Annotated[
        list[Path],
        typer.Argument(
            help="Labelled dialogues (docs/false-alarms.md), or the folder of public sets."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The safetensors file to write, for --dialogue.")],
    cache: options.Cache = None,
    device: options.Device = None,
    proxy: options.Proxy = None,
    nli: options.Nli = None,
    everyday: Annotated[
        Path, typer.Option(help="With the public sets: the checkout's everyday scenarios.")
    ] = Path("data/everyday"),
) -> None:
    """Train the temporal graph network. With --cache, a stopped run resumes."""
    from halu_guard.models.bundle import Models
    from halu_guard.training.dialogue.everyday import REAL, everyday_dialogues
    from halu_guard.training.dialogue.labelled import read_dialogues
    from halu_guard.training.dialogue.training import train_network
    from halu_guard.training.recipe import DIAHALU

    require_apart(out, data)
    require_replaceable(out, "network")
    dialogues, real = [], None
    for path in data:
        dialogues += read_dialogues(path / DIAHALU if path.is_dir() else path)
        if path.is_dir():
            dialogues, real = [*dialogues, *everyday_dialogues(path, everyday)], REAL
    # The proxy would be half of the work on the public sets, so the shipped network does without.
    changes = ({"proxy": None} if real else {}) | options.given(cache=cache, proxy=proxy, nli=nli)
    models = Models(resolve("default", changes), device)
    model, figures = train_network(dialogues, models, with_progress, real)
    write_whole(out, model.to_bytes())
    print(safe(f"Wrote {out}. Out-of-fold AUROC per round, where a constant has 0.5:"))
    _print_figures(figures)


def _print_figures(by_set: dict[str, dict[str, float]]) -> None:
    for name, figures in by_set.items():
        print(safe(f"  {name}: " + ", ".join(f"{key} {value:g}" for key, value in figures.items())))


def schema() -> None:
    """Print the JSON Schema of a report."""
    print(json.dumps(Report.model_json_schema(mode="serialization"), indent=2))
