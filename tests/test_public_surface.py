"""What programs may rely on. Once released, a line of stored/surface.txt is never removed."""

import inspect
from pathlib import Path

import typer.main
from pydantic import BaseModel

import halu_guard
import halu_guard.plugin
import halu_guard.server
import halu_guard.signals
import halu_guard_langchain
import halu_guard_llama_index
from halu_guard.cli import app
from halu_guard.schema.limits import Limits
from halu_guard.schema.report import KINDS
from halu_guard.schema.settings import PRESETS, Settings

MODULES = (
    halu_guard,
    halu_guard.server,
    halu_guard.signals,
    halu_guard_langchain,
    halu_guard_llama_index,
)


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [one.name + "=" * (one.default is not one.empty) for one in found if one.name != "self"]


def members(name, thing):
    yield name
    if inspect.isfunction(thing):
        yield f"{name}({', '.join(parameters(thing))})"
        return
    if issubclass(thing, BaseModel) and name.startswith("halu_guard."):
        yield from (f"{name}.{field}" for field in thing.model_fields)
    for key, member in vars(thing).items():
        if inspect.isfunction(member) and (
            key == "__init__" or not key.startswith(("_", "model_"))
        ):
            yield f"{name}.{key}({', '.join(parameters(member))})"


def surface():
    for module in MODULES:
        for name in module.__all__:
            yield from members(f"{module.__name__}.{name}", getattr(module, name))
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"halu-guard {name} {flag}" for one in command.params for flag in one.opts)
    yield from (f"halu_guard.plugin.{name}" for name in halu_guard.plugin.__all__)
    yield from (f"setting {name}" for name in Settings.model_fields)
    yield from (f"limit {name}" for name in Limits.model_fields)
    yield from (f"preset {name}" for name in PRESETS)
    yield from (f"kind {name}" for name in KINDS)


def test_public_surface_changes_only_on_purpose():
    stored = (Path(__file__).parent / "stored" / "surface.txt").read_text().splitlines()
    assert sorted(surface()) == stored
