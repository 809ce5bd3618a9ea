"""Draw accuracy against time from the table under "Speed" in docs/benchmarks.md.

pip install matplotlib
python benchmarks/plot.py
"""

from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"


def points() -> list[dict[str, str]]:
    section = (DOCS / "benchmarks.md").read_text("utf-8").partition("\n## Speed\n")[2]
    table = next(block for block in section.split("\n\n") if block.startswith("|"))
    header, _, *rows = (
        [cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines()
    )
    return [dict(zip(header, row, strict=True)) for row in rows]


def main() -> None:
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "halu-guard"})
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for row in points():
        median, slow = (float(row[column].removesuffix(" s")) for column in ("p50", "p95"))
        f1, is_peer = float(row["F1"].strip("[]")), row["F1"].startswith("[")
        colour = "0.45" if is_peer else "C0"
        axes.plot([median, slow], [f1, f1], color=colour, marker="o", markevery=[0])
        name = row["Scorer"] + " (published F1)" * is_peer
        offset = (0, -14) if row["Scorer"] == "default" else (0, 7)
        axes.annotate(name, (median, f1), offset, textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="Seconds per reply, from p50 to p95", ylabel="F1 on RAGTruth")
    axes.set_xticks(ticks := [0.1, 0.2, 0.5, 1, 2, 5], [f"{tick:g}" for tick in ticks])
    axes.margins(0.15)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
