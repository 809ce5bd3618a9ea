"""The built-in signals: one for each folder beside this file."""

import importlib
import pkgutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from halu_guard.schema.errors import InputError
from halu_guard.schema.report import Basis
from halu_guard.signals.base import Signal
from halu_guard.signals.entry import BuiltIn
from halu_guard.signals.scoring import Provenance

if TYPE_CHECKING:
    from halu_guard.models.bundle import Loadable, Models


def _discover() -> dict[str, BuiltIn]:
    folders = [one.name for one in pkgutil.iter_modules([str(Path(__file__).parent)]) if one.ispkg]
    entries = [importlib.import_module(f"{__package__}.{folder}").SIGNAL for folder in folders]
    entries.sort(key=lambda entry: (entry.role != "main", entry.rank, entry.name))
    return {entry.name: entry for entry in entries}


BUILT_IN = _discover()


def of_preset(preset: str) -> list[str]:
    """The names of a preset's signals."""
    return [name for name, entry in BUILT_IN.items() if preset in entry.presets]


def choose(wanted: object, offered: Sequence[str]) -> tuple[str | Signal, ...]:
    """The names in a user's list, or all that are `offered` if it has none; then its objects."""
    if wanted is not None and not isinstance(wanted, list | tuple):
        raise InputError(f'"signals" must be a list, such as ["{offered[0]}"].')
    names = [signal for signal in wanted or () if isinstance(signal, str)]
    own = [signal for signal in wanted or () if not isinstance(signal, str)]
    for name in names:
        if name not in offered:
            raise InputError(f'This preset has no signal "{name}". It has: {", ".join(offered)}.')
    taken = set(BUILT_IN)
    for signal in own:
        if not isinstance(signal, Signal) or isinstance(signal, type) or signal.name in taken:
            raise InputError("A signal must be an object with `read` and a `name` of its own.")
        taken.add(signal.name)
    return (*dict.fromkeys(names or offered), *own)


def with_required(names: Iterable[str]) -> list[str]:
    """These signals and all that they require, each after what it requires."""
    ordered = (one for name in names for one in (*with_required(BUILT_IN[name].requires), name))
    return list(dict.fromkeys(ordered))


def models_of(names: Iterable[str], models: "Models") -> list["Loadable | None"]:
    """The models that reading these signals may take."""
    return [model for name in with_required(names) for model in BUILT_IN[name].models(models)]


def compared_by(names: Iterable[str]) -> set[Basis]:
    """The evidence that these signals compare claims with. A user's signal is not known to."""
    kinds = (BUILT_IN[name].compares for name in names if name in BUILT_IN)
    return {kind for kind in kinds if kind}


def comparing(kind: Basis) -> str:
    """The name of the signal for this kind of evidence."""
    return next(name for name, entry in BUILT_IN.items() if entry.compares == kind)


def provenance(models: "Models") -> Provenance:
    """For each signal, the models and parameters that its features depend on."""
    return {name: models.describe(entry.depends_on) for name, entry in BUILT_IN.items()}
