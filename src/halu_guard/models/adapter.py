"""Low-rank weights that turn an NLI model into a judge of LLMs' claims. Format version 1."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import Literal

from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from halu_guard.schema.settings import MULTILINGUAL_NLI

SHIPPED = Path(__file__).with_name("adapters")
MULTILINGUAL_JUDGE = "judge-multilingual"

# The judge of sources, the judge of the conversation's turns and calls, and the adapter with which
# a smaller model compares samples.
Job = Literal["judge", "turns", "samples"]


@dataclass(frozen=True, eq=False)
class Adapter:
    """For the NLI model called `model`."""

    model: str
    tensors: dict[str, Tensor]

    @cached_property
    def digest(self) -> str:
        """Tells these weights from any others."""
        total = hashlib.sha256()
        for name in sorted(self.tensors):
            total.update(self.tensors[name].numpy().tobytes())
        return total.hexdigest()[:12]

    @cached_property
    def sizes(self) -> dict[str, tuple[int, int]]:
        """The widths in and out of each layer that it changes."""
        names = {name.removesuffix(".up") for name in self.tensors if name.endswith(".up")}
        return {
            n: (len(self.tensors[f"{n}.down"]), self.tensors[f"{n}.up"].shape[1]) for n in names
        }

    def to_bytes(self) -> bytes:
        """The content of its file."""
        about = {"format_version": "1", "model": self.model}
        return save(self.tensors, about)


@cache
def read_adapter(path: Path) -> Adapter:
    """An adapter that `to_bytes` wrote."""
    with safe_open(path, "pt") as stored:
        about, names = stored.metadata(), stored.keys()
        tensors = {name: stored.get_tensor(name) for name in names}
    return Adapter(about["model"], tensors)


def shipped_adapter(job: Job, model: str) -> Adapter | None:
    """The package's adapter for a job, if it is for this model or a folder that bears its name."""
    name = PurePath(model).name
    stem = MULTILINGUAL_JUDGE if (job, name) == ("judge", PurePath(MULTILINGUAL_NLI).name) else job
    adapter = read_adapter(SHIPPED / f"{stem}.safetensors")
    return adapter if PurePath(adapter.model).name == name else None
