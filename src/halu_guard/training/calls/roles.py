"""Fit the roles of arguments: `python -m halu_guard.training.calls.roles DATA`."""

import gzip
import json
import random
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline

from halu_guard.calls.arguments import Leaf
from halu_guard.calls.roles import ROLES, WEIGHTS, Role, features
from halu_guard.schema.formats import read_tools

_VALUES_PER_KEY = 3
_DESCRIPTIONS_PER_KEY = 4
_SMALLEST_WEIGHT = 0.08

Example = tuple[Leaf, Role]


def examples(data: Path) -> Iterator[Example]:
    """The labelled keys, bare and with the descriptions that real tools give them."""
    bank = tomllib.loads((files(__package__) / "keys.toml").read_text(encoding="utf-8"))
    published, pick = _descriptions(data), random.Random(0)
    for group in bank["group"]:
        keys = group["keys"].split()
        entries = [("", key, "") for key in keys] * _VALUES_PER_KEY
        entries += [(tool, key, told) for key in keys for tool, told in published.get(key, ())]
        written = [map(str.strip, line.split("|")) for line in group.get("described", ())]
        entries += [(tool, path, told) for tool, path, told in written] * 2 * _VALUES_PER_KEY
        for tool, path, told in entries:
            value = pick.choice(group["values"])
            yield Leaf(tool, tuple(path.split(".")), value, ({"description": told},)), group["role"]


def _descriptions(data: Path) -> dict[str, list[tuple[str, str]]]:
    found: dict[str, dict[str, str]] = {}
    with gzip.open(data / "bfcl" / "train.jsonl.gz") as lines:
        for tool in (tool for line in lines for tool in read_tools(json.loads(line)["tools"])):
            for key, schema in (tool.parameters or {}).get("properties", {}).items():
                if "enum" not in schema and schema.get("type") != "boolean":
                    found.setdefault(key, {})[tool.name] = schema.get("description", "")
    return {key: list(told.items())[:_DESCRIPTIONS_PER_KEY] for key, told in found.items()}


def _model() -> Pipeline:
    return make_pipeline(DictVectorizer(), LogisticRegression(C=3, max_iter=300))


def fit(labelled: Sequence[Example]) -> dict[str, list[float]]:
    """Each feature's weights, in the order of `ROLES`."""
    model = _model().fit([features(leaf) for leaf, _ in labelled], [r for _, r in labelled])
    order = [list(model.classes_).index(role) for role in ROLES]
    weights = dict(zip(model[0].feature_names_, model[1].coef_[order].T, strict=True))
    weights["bias"] += model[1].intercept_[order]
    return {
        name: [round(float(weight), 2) for weight in row]
        for name, row in weights.items()
        if np.abs(row).max() >= _SMALLEST_WEIGHT
    }


def on_unseen_keys(labelled: Sequence[Example]) -> dict[str, float]:
    """The share of arguments that are rightly held or left free, out of fold, and a baseline."""
    roles = [role for _, role in labelled]
    rows, keys = [features(leaf) for leaf, _ in labelled], [leaf.path[-1] for leaf, _ in labelled]
    guessed = cross_val_predict(_model(), rows, roles, groups=keys, cv=GroupKFold(5))
    is_free = np.isin([roles, guessed], ["free", "message"])
    commonest = max(Counter(is_free[0]).values()) / len(roles)
    return {"model": float(np.mean(is_free[0] == is_free[1])), "commonest class": commonest}


if __name__ == "__main__":
    found = list(examples(Path(sys.argv[1])))
    Path(str(WEIGHTS)).write_text(json.dumps(fit(found), separators=(",", ":")) + "\n")
    print(len(found), "examples; on unseen keys:", on_unseen_keys(found))
