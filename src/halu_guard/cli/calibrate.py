"""`halu-guard calibrate`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from halu_guard.audit.logs import Columns
from halu_guard.cli import options
from halu_guard.cli.arguments import detector_arguments
from halu_guard.cli.terminal import safe, with_progress
from halu_guard.detector import Detector
from halu_guard.schema.errors import InputError
from halu_guard.schema.files import require_apart, require_replaceable
from halu_guard.verdict.weights import load_weights

if TYPE_CHECKING:
    from halu_guard.training.calibration import Fitted

_STEADY_ROWS = 200
_FIGURES = {
    "false_alarms": "clean replies flagged",
    "recall": "hallucinations caught",
    "precision": "flags that are right",
    "ece": "calibration error",
    "auroc": "AUROC",
}


def calibrate(
    file: Annotated[Path, typer.Argument(help='A few hundred exchanges, each with a "label".')],
    out: Annotated[Path, typer.Option(help="The file to write, for --calibration.")] = Path(
        "calibration.json"
    ),
    false_alarms: Annotated[
        float, typer.Option(help="The share of clean replies that may be flagged.")
    ] = 0.05,
    mapped: options.Map = None,
    preset: options.Preset = "default",
    calibration: options.Calibration = None,
    facts: options.Facts = None,
    dialogue: options.Dialogue = None,
    cache: options.Cache = None,
    device: options.Device = None,
    proxy: options.Proxy = None,
    nli: options.Nli = None,
) -> None:
    """Fit the scores to your own labelled replies, and pick the threshold."""
    from halu_guard.training import calibration as lab
    from halu_guard.training.rows import read_rows

    require_apart(out, [file, calibration, dialogue, *(facts or ())])
    require_replaceable(out, "weights file")
    detector = Detector(**detector_arguments(locals()))
    weights = load_weights(preset, calibration)
    fitted = lab.calibrate(
        with_progress(read_rows(file, Columns(options.pairs("--map", mapped))), "Checking"),
        detector,
        false_alarms,
    )
    console = Console(highlight=False, markup=False)
    for one in fitted:
        problem = f"{one.title} ({one.rows}) stay as they were: {one.problem}."
        console.print(_table(one) if one.scaling else problem)
    new = [one.scaling for one in fitted if one.scaling]
    if not new:
        raise InputError("Nothing could be calibrated, for the reasons above. No file was written.")
    replaced = [(one.head, one.trained_with) for one in new]
    kept = [one for one in weights.scalings if (one.head, one.trained_with) not in replaced]
    weights.model_copy(update={"scalings": new + kept}).save(out)
    console.print('"After" is measured on rows that were held out of the fit, in five folds.')
    console.print("Scores are rescaled too, so the threshold does not compare with the old one.")
    if any(one.scaling and one.rows < _STEADY_ROWS for one in fitted):
        console.print(f"With fewer than {_STEADY_ROWS} rows, one reply moves these figures a lot.")
    console.print(safe(f"Wrote {out}. Pass it as --calibration, or as Detector(calibration=...)."))


def _table(fitted: "Fitted") -> Table:
    assert fitted.scaling and fitted.before and fitted.after
    title = f"{fitted.title} ({fitted.rows}): threshold {fitted.scaling.threshold:g}"
    table = Table("", "before", "after", title=title, box=box.SIMPLE_HEAD, min_width=len(title))
    for key, name in _FIGURES.items():
        values = (fitted.before[key], fitted.after[key])
        table.add_row(name, *("-" if math.isnan(value) else f"{value:.3f}" for value in values))
    return table
