"""Train the judge in stages, resumably."""

import random
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from halu_guard.models.adapter import Adapter, read_adapter
from halu_guard.models.bundle import Models
from halu_guard.models.nli import Classifier
from halu_guard.models.precision import floats_of, pick_dtype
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

_BATCH = 32
_DEEDS = 2
_WARM_UP = 25
_SAVED_EVERY = 20
_KEPT_EVERY = 320


def train_judge(
    data: Path, everyday: Path, folder: Path, models: Models, progress: Progress
) -> Adapter:
    """`folder` gets the judge, its state every few steps, and a copy at wider intervals."""
    final, state = folder / "judge.safetensors", folder / "judge-state.safetensors"
    if final.is_file():
        return read_adapter(final)
    folder.mkdir(parents=True, exist_ok=True)
    device = models.device
    classifier = Classifier(BASE_NLI, device, floats_of(pick_dtype("auto", device)), learns=True)
    trainer, reached = Trainer(classifier, new_weights(classifier), device), (0, 0)
    if state.is_file():
        stored = dict(read_adapter(state).tensors)
        stage, step = stored.pop("reached").tolist()
        trainer.restore(stored)
        reached = (stage, step)
    # Small matrices gain more from a pass on each core than from sharing one pass between them.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(threads if device == "cpu" else 1) as pool:
            for stage in range(reached[0], len(STAGES)):
                every = stage_examples(stage, data, everyday, models, progress)
                steps = list(range(-(-len(every) // _BATCH)))
                for step in progress(steps[reached[1] :], f"Judge, stage {stage + 1}"):
                    rate = _rate(stage, step, len(steps))
                    trainer.step(every[step * _BATCH : (step + 1) * _BATCH], rate, pool)
                    if (step + 1) % _SAVED_EVERY == 0:
                        _save(trainer, (stage, step + 1), state)
                    if (step + 1) % _KEPT_EVERY == 0 or step == steps[-1]:
                        seen = trainer.steps * _BATCH
                        _keep(trainer, folder / f"judge-after-{seen}.safetensors")
                _save(trainer, reached := (stage + 1, 0), state)
    finally:
        torch.set_num_threads(threads)
    _keep(trainer, final)
    return read_adapter(final)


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


def _rate(stage: int, step: int, steps: int) -> float:
    first, last = STAGES[stage].rates
    warmth = min((step + 1) / _WARM_UP, 1) if first == last else 1
    return warmth * (first + (last - first) * step / steps)


def _save(trainer: Trainer, reached: tuple[int, int], path: Path) -> None:
    tensors = trainer.state() | {"reached": torch.tensor(reached)}
    write_whole(path, Adapter(BASE_NLI, tensors).to_bytes())


def _keep(trainer: Trainer, path: Path) -> None:
    tensors = {name: one.detach().half().cpu() for name, one in trainer.weights.items()}
    write_whole(path, Adapter(BASE_NLI, tensors).to_bytes())
