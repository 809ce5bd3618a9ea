"""The judge's accuracy on held-out scenarios against the claims that it has been trained on.

pip install matplotlib
python benchmarks/learning.py ADAPTERS --claims 800

ADAPTERS is the folder that `halu-guard train` filled; it keeps copies of the judge along the way.
"""

import argparse
import random
from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from halu_guard.models.adapter import read_adapter
from halu_guard.models.bundle import Models
from halu_guard.schema.settings import Settings
from halu_guard.training.judge.examples import Example, by_evidence, examples
from halu_guard.training.judge.mix import is_held_out, training_rows

ROOT = Path(__file__).parent.parent


def held_out(count: int) -> list[Example]:
    chance, everyday = random.Random(0), ROOT / "data" / "everyday"
    rows = [
        row for name in ("everyday", "scenarios") for row in training_rows(name, ROOT, everyday)
    ]
    groups = by_evidence(row for row in rows if is_held_out(row) and row["task"] != "chat")
    return chance.sample([one for g in groups for one in examples(g, (12, 9), chance, None)], count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapters", type=Path)
    parser.add_argument("--claims", type=int, default=800)
    options = parser.parse_args()
    claims, models = held_out(options.claims), Models(Settings())
    copies = {0: models.plain()}
    for path in options.adapters.glob("judge-after-*.safetensors"):
        copies[int(path.stem.rpartition("-")[2])] = models.with_adapters(
            {"judge": read_adapter(path)}
        )
    points = []
    for seen, own in sorted(copies.items()):
        said = own.judges[0].judge([one.question for one in claims])
        doubts = [one.doubt for one in said]
        points.append((seen, roc_auc_score([one.labelled.is_faulty for one in claims], doubts)))
        print(f"| {seen:,} | {points[-1][1]:.3f} |", flush=True)
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "halu-guard"})
    figure = Figure(figsize=(6.4, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*points, strict=True), marker="o")
    axes.set(xlabel="Claims trained on; 0 is the plain NLI model", ylabel="Claim AUROC")
    figure.savefig(ROOT / "docs" / "learning.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
