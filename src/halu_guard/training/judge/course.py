"""Train a judge in stages, resumably."""

import random
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from halu_guard.models.adapter import Adapter, read_adapter
from halu_guard.models.bundle import Models
from halu_guard.models.nli import Classifier
from halu_guard.models.precision import pick_dtype
from halu_guard.schema.files import write_whole
from halu_guard.schema.settings import BASE_NLI
from halu_guard.training.judge.examples import Example, deed_examples, examples
from halu_guard.training.judge.fitting import Trainer, new_weights
from halu_guard.training.judge.mix import (
    STAGES,
    deed_evidences,
    evidences,
    is_held_out,
    training_rows,
)

Progress = Callable[[list[Any], str], Iterable[Any]]

_DEEDS = 2
_WARM_UP = 25
_SAVED_EVERY = 20
_KEPT_EVERY = 320


@dataclass(frozen=True)
class Course:
    """How the adapter called `name` is taught to `model`, from nothing or from a `start`.

    For each stage, `rates` has the first and last share of the full rate of learning, and
    `examples` gives what it teaches, in order.
    """

    name: str
    model: str
    rates: Sequence[tuple[float, float]]
    examples: Callable[[int], list[Example]]
    start: Adapter | None = None
    batch: int = 32


def follow(course: Course, folder: Path, device: str, progress: Progress) -> Adapter:
    """`folder` gets the adapter, its state every few steps, and a copy at wider intervals."""
    final = folder / f"{course.name}.safetensors"
    if final.is_file():
        return read_adapter(final)
    folder.mkdir(parents=True, exist_ok=True)
    classifier = Classifier(course.model, device, pick_dtype("auto", device), learns=True)
    first = course.start.tensors if course.start else new_weights(classifier)
    trainer, reached = Trainer(classifier, first, device), (0, 0)
    if (state := folder / f"{course.name}-state.safetensors").is_file():
        stored = dict(read_adapter(state).tensors)
        stage, step = stored.pop("reached").tolist()
        trainer.restore(stored)
        reached = (stage, step)

    def save(stage: int, step: int) -> None:
        tensors = trainer.state() | {"reached": torch.tensor((stage, step))}
        write_whole(state, Adapter(course.model, tensors).to_bytes())

    def keep(path: Path) -> None:
        tensors = {name: one.detach().half().cpu() for name, one in trainer.weights.items()}
        write_whole(path, Adapter(course.model, tensors).to_bytes())

    # Small matrices gain more from a pass on each core than from sharing one pass between them.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(threads if device == "cpu" else 1) as pool:
            for stage in range(reached[0], len(course.rates)):
                every = course.examples(stage)
                steps = list(range(-(-len(every) // course.batch)))
                for step in progress(steps[reached[1] :], f"{course.name}, stage {stage + 1}"):
                    rate = _rate(course.rates[stage], step, len(steps), trainer.steps)
                    trainer.step(every[step * course.batch : (step + 1) * course.batch], rate, pool)
                    if (step + 1) % _SAVED_EVERY == 0:
                        save(stage, step + 1)
                    if (step + 1) % _KEPT_EVERY == 0 or step == steps[-1]:
                        keep(
                            folder
                            / f"{course.name}-after-{trainer.steps * course.batch}.safetensors"
                        )
                save(*(reached := (stage + 1, 0)))
    finally:
        torch.set_num_threads(threads)
    keep(final)
    return read_adapter(final)


def train_judge(
    data: Path, everyday: Path, folder: Path, models: Models, progress: Progress
) -> Adapter:
    """The judge for English sources."""

    def of_stage(stage: int) -> list[Example]:
        return stage_examples(stage, data, everyday, models, progress)

    course = Course("judge", BASE_NLI, [stage.rates for stage in STAGES], of_stage)
    return follow(course, folder, models.device, progress)


def stage_examples(
    stage: int, data: Path, everyday: Path, models: Models, progress: Progress
) -> list[Example]:
    """In the order of training. A fault stays beside the sentence that it was made from."""
    groups = []
    for name, (count, *most) in progress(list(STAGES[stage].shares.items()), "Examples"):
        chance = random.Random(f"{name} {stage}")
        rows = [row for row in training_rows(name, data, everyday) if not is_held_out(row)]
        chosen = evidences(name, rows, count, chance)
        groups += [examples(own, (most[0], most[1]), chance, models.embedder) for own in chosen]
        if name in STAGES[stage].deeds:
            groups += [deed_examples(own, _DEEDS, chance) for own in deed_evidences(rows, chance)]
    random.Random(stage).shuffle(groups)
    return [example for group in groups for example in group][: STAGES[stage].claims]


def _rate(rates: tuple[float, float], step: int, steps: int, taken: int) -> float:
    """It rises at the start of the course, and of a stage that holds it level."""
    first, last = rates
    warmth = min(((step if first == last else taken) + 1) / _WARM_UP, 1)
    return warmth * (first + (last - first) * step / steps)
