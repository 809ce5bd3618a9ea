"""False alarms and catches on the test files of today's traffic, with intervals and baselines.

python benchmarks/traffic.py DATA --out FOLDER
python benchmarks/traffic.py DATA --out FOLDER --sets tatqa sharc --scorer plain-nli

FOLDER gets each set's sample as SET.rows and its reports as SET.SCORER.jsonl, and a stopped run
resumes, so name a new one after any change. Reports that another version wrote there with
`halu-guard check --json` are scored too.
"""

import argparse
import gzip
import json
import random
from collections.abc import Callable
from pathlib import Path

import numpy as np

from halu_guard import Detector, Exchange, Report
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.annotate.judged import judge_claims
from halu_guard.models.bundle import Models
from halu_guard.schema.report import Sentence
from halu_guard.schema.settings import Settings
from halu_guard.training.baseline import WordOverlap
from halu_guard.training.judge.planting import planted
from halu_guard.training.metrics import group_draws, measure

EVERYDAY = Path(__file__).parent.parent / "data" / "everyday"
SETS = "everyday tau_agents sgd ragbench faithjudge ragtruth/QA ragtruth/Summary ragtruth/Data2txt"
ROWS = 300
INPUT = ("id", "response", "prompt", "history", "sources", "tools")


def sample(data: Path, name: str, part: slice) -> list[dict]:
    """A fixed random choice. But `everyday` is all of its English rows with sources or tools, and
    `everyday/languages` all of its others.
    """
    folder, _, task = name.partition("/")
    path = (EVERYDAY if folder == "everyday" else data / folder) / "test.jsonl.gz"
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if task in ("", row.get("task"))]
    if name == "everyday":
        return [row for row in rows if row["task"] not in ("chat", "languages")]
    if folder == "everyday":
        return rows
    if name != "tau_agents":
        return random.Random(0).sample(rows, min(ROWS, len(rows)))[part]
    chance = random.Random(0)
    rows = [row for row in rows if row["after_tool"]]
    rows = chance.sample(rows, len(rows))[part]
    pairs = ((row, planted(row | {"id": f"{row['id']}-planted"}, chance)) for row in rows)
    return [row for pair in pairs for row in pair if row]


def scorer(name: str, cache: Path | None = None) -> Callable[[dict], Report]:
    if name != "plain-nli":
        detector = Detector(preset=name, cache=cache)
        return lambda row: detector.check_many([row])[0]
    models = Models(Settings(cache=cache)).plain()

    def check(row: dict) -> Report:
        """The NLI model alone, on the passages that the judge would get."""
        evidence = collect_evidence(Exchange.parse(row))
        judged = [one for one in judge_claims(row["response"], evidence, models) if one.judgement]
        return as_report([(o.claim.start, o.claim.end, 1 - o.judgement.supported) for o in judged])

    return check


def reports_of(rows: list[dict], check: Callable[[dict], Report], path: Path) -> list[Report]:
    """Those that `path` lacks are made and added. The scorer sees a row's input alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+", encoding="utf-8") as file:
        file.seek(0)
        reports = list(map(Report.model_validate_json, file))[: len(rows)]
        for row in rows[len(reports) :]:
            reports.append(check({key: row.get(key) for key in INPUT}))
            print(reports[-1].model_dump_json(), file=file, flush=True)
    return reports


def as_report(scored: list[tuple[int, int, float]]) -> Report:
    """A baseline flags from one half."""
    sentences = [
        Sentence(start=a, end=b, text="", score=s, flagged=s >= 0.5, supported=s < 0.5)
        for a, b, s in scored
    ]
    worst = max((one.score for one in sentences), default=0)
    verdict = {"score": worst, "flagged": worst >= 0.5, "passed": worst < 0.5, "threshold": 0.5}
    return Report(status="checked", detector="baseline", sentences=sentences, **verdict)


def overlap(row: dict, ours: Report) -> Report:
    """The share of each of our claims' words that the evidence lacks."""
    ranges = [(one.start, one.end) for one in ours.sentences]
    scores = WordOverlap().sentence_scores(Exchange.parse(row), ranges) if ranges else []
    return as_report([(*where, float(s)) for where, s in zip(ranges, scores, strict=True)])


def shown(draws: np.ndarray, form: str) -> str:
    if np.isnan(draws[0]):
        return ""
    low, high = np.nanpercentile(draws[1:], [2.5, 97.5])
    if form == "%":
        return f"{draws[0]:.1%} ({100 * low:.0f}-{100 * high:.0f})"
    return f"{draws[0]:.3f} ({low:.2f}-{high:.2f})"


def share(items: list[tuple[str, bool]]) -> str:
    if not items:
        return ""
    groups, values = zip(*items, strict=True)
    weights = group_draws(groups, 1000)
    return shown(weights @ np.array(values) / weights.sum(1), "%")


def auroc(items: list[tuple[str, bool, float]]) -> str:
    if not items:
        return ""
    groups, labels, scores = zip(*items, strict=True)
    return shown(measure(labels, scores, labels, group_draws(groups, 1000))["auroc"], "")


def figures(rows: list[dict], reports: list[Report]) -> list[str]:
    """A fault is caught when a flagged sentence touches it, and scores 0 outside every claim."""
    clean, caught, replies, claims, supported = [], [], [], [], []
    for row, report in zip(rows, reports, strict=True):
        group, spans = str(row["group"]), row.get("spans") or []
        replies.append((group, bool(row.get("label")), report.score or 0))
        if not row.get("label"):
            clean.append((group, not report.passed))
            claims += [(group, False, one.score) for one in report.sentences]
            continue
        touched = [
            [one for one in report.sentences if one.start < span["end"] and span["start"] < one.end]
            for span in spans
        ]
        faulty = list({one.start: one for some in touched for one in some}.values())
        caught.append((group, any(one.flagged for one in faulty) if spans else report.flagged))
        claims += [(group, True, one.score) for one in faulty]
        claims += [(group, True, 0.0) for some in touched if not some]
        supported += [(group, one.supported) for one in faulty]
    counts = f"{len(clean)} / {len(caught)}"
    return [counts, share(clean), share(caught), auroc(replies), auroc(claims), share(supported)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", default=SETS.split())
    parser.add_argument("--scorer", default="default", help='a preset, or "plain-nli"')
    parser.add_argument("--rows", type=int, default=ROWS, help="the first of the fixed sample")
    parser.add_argument("--skip", type=int, default=0, help="begin after so many of them")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the models' outputs")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    check = scorer(options.scorer, options.cache)
    print(
        "| Set | Scorer | True / faulty replies | True flagged | Faults caught | Reply AUROC "
        "| Claim AUROC | Faulty shown as supported |\n" + "|---" * 8 + "|"
    )
    for name in options.sets:
        rows, stem = (
            sample(options.data, name, slice(options.skip, options.skip + options.rows)),
            name.replace("/", "-"),
        )
        inputs = [{key: row.get(key) for key in INPUT} for row in rows]
        (options.out / f"{stem}.rows").write_text("".join(f"{json.dumps(r)}\n" for r in inputs))
        reports_of(rows, check, options.out / f"{stem}.{options.scorer}.jsonl")
        found = {}
        for path in sorted(options.out.glob(f"{stem}.*.jsonl")):
            with path.open(encoding="utf-8") as lines:
                found[path.suffixes[0][1:]] = list(map(Report.model_validate_json, lines))[
                    : len(rows)
                ]
        found["word overlap"] = list(map(overlap, inputs, found[options.scorer]))
        for title, reports in found.items():
            if len(reports) == len(rows):
                print(f"| {name} | {title} | {' | '.join(figures(rows, reports))} |", flush=True)


if __name__ == "__main__":
    main()
