"""What log-probabilities and samples buy without sources, on a writer that trained nothing.

python benchmarks/logprobs.py DATA --out FOLDER

FOLDER keeps the replies that the local models write, so that a stopped run resumes.
"""

import argparse
import gzip
import json
import time
import tomllib
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
from traffic import auroc, share

from halu_guard import Detector, Exchange, Report
from halu_guard.annotate.analysis import analyse
from halu_guard.models.bundle import Models
from halu_guard.schema.settings import Settings
from halu_guard.signals.consistency.short import is_short
from halu_guard.signals.logprobs.signal import Logprobs
from halu_guard.signals.requests import share_of_doubt
from halu_guard.signals.scoring import Scoring
from halu_guard.training.logprobs.answers import Answer, answers, is_right, shortest_first
from halu_guard.training.logprobs.fitting import (
    FORMS,
    exchange_of,
    fit_form,
    read_answers,
    scores_of,
)
from halu_guard.training.logprobs.mix import training_answers
from halu_guard.training.metrics import group_draws, measure
from halu_guard.training.requests import search_questions
from halu_guard.verdict.weights import load_weights

UNSEEN = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FEATURES: dict[str, Callable[[str], bool]] = {
    "head on the equations alone": lambda name: "surprisal" not in name and name != "hesitation",
    "head without the equations": lambda name: not name.startswith("eq"),
    "all": bool,
}


def written(data: Path, folder: Path) -> tuple[list[Answer], list[Answer]]:
    """Replies to NQ-Open, and to open requests. The batches are small enough for 4 GB."""
    asked = search_questions(data / "nq_open" / "test.jsonl.gz")
    kinds = tomllib.loads(Path(__file__).with_name("open_requests.toml").read_text("utf-8"))
    requests = [{"id": t, "prompt": t, "kind": kind} for kind, some in kinds.items() for t in some]
    rows = [
        *answers(UNSEEN, "bare", asked[:144], folder, samples=3, batch=12),
        *answers(UNSEEN, "sentence", shortest_first(asked[144:384])[:144], folder, batch=48),
        *answers(UNSEEN, "bare", shortest_first(asked[384:672])[:192], folder, batch=48),
    ]
    return rows, list(answers(UNSEEN, "open", requests, folder, batch=40))


def mean_surprisal(row: Answer) -> float:
    """The baseline: the mean log-probability of the reply's tokens, negated."""
    return -float(np.mean([t["logprob"] for t in row["logprobs"] if t["token"].strip()] or [0]))


def line(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells: str) -> None:
    print()
    line(*cells)
    line(*["---"] * len(cells))


def ranking(rows: list[Answer], scores: list[float], style: str = "") -> str:
    pairs = zip(rows, scores, strict=True)
    # A rising map into 0 to 1 leaves AUROC as it is.
    return auroc([(r["id"], r["label"], s / (1 + s)) for r, s in pairs if style in r["style"]])


def flagged(rows: list[Answer], flags: list[bool]) -> list[str]:
    """Of the right replies, and of the wrong ones."""
    pairs = list(zip(rows, flags, strict=True))
    return [
        share([(r["id"], f) for r, f in pairs if r["label"] == is_wrong]) for is_wrong in (0, 1)
    ]


def gain(rows: list[Answer], scores: list[float], baseline: list[float]) -> str:
    """The difference in AUROC, over the same resamples."""
    labels, draws = [r["label"] for r in rows], group_draws([r["id"] for r in rows], 1000)
    own, other = (
        measure(labels, np.divide(one, np.add(one, 1)), labels, draws)["auroc"]
        for one in (scores, baseline)
    )
    low, high = np.percentile((own - other)[1:], [2.5, 97.5])
    return f"{own[0] - other[0]:+.3f} ({low:+.2f} to {high:+.2f})"


def checked(detector: Detector, exchanges: list[Exchange]) -> tuple[list[Report], str]:
    """The reports, and a check's median CPU time."""
    reports, seconds = [], []
    for exchange in exchanges:
        start = time.process_time()
        reports += detector.check_many([exchange])
        seconds.append(time.process_time() - start)
    assert all(report.status != "error" for report in reports)
    return reports, f"{1000 * median(seconds):.0f} ms"


def verdicts(rows: list[Answer], detector: Detector, bar: float) -> dict[str, list[Report]]:
    """The whole verdict. A reply that claims nothing scores 0."""
    for style in ("bare", "sentence"):
        labels = [row["label"] for row in rows if row["style"] == style]
        print(f"{style}: {labels.count(False)} right, {labels.count(True)} wrong")
    heading("Scorer", "Short", "Sentences", "All", "Right flagged", "Wrong caught", "CPU", "Gain")
    baseline, found = list(map(mean_surprisal, rows)), {}
    for form, alternatives in FORMS.items():
        reports, cost = checked(detector, [exchange_of(row, alternatives) for row in rows])
        scores, found[form] = [one.score or 0 for one in reports], reports
        ranks = [ranking(rows, scores, style) for style in ("bare", "sentence", "")]
        flags = flagged(rows, [one.flagged for one in reports])
        line(form, *ranks, *flags, cost, gain(rows, scores, baseline))
    ranks = [ranking(rows, baseline, style) for style in ("bare", "sentence", "")]
    line("mean log-probability", *ranks, *flagged(rows, [one > bar for one in baseline]), "", "")
    return found


def with_samples(rows: list[Answer], detector: Detector, by_logprobs: list[Report]) -> None:
    """The baseline is the share of samples that lack the answer's words, flagged if all do."""
    by_logprobs = [one for row, one in zip(rows, by_logprobs, strict=True) if row["samples"]]
    rows = [row for row in rows if row["samples"]]
    print(f"\n{sum(not row['label'] for row in rows)} right of {len(rows)}")
    heading("Given", "AUROC", "Right flagged", "Wrong caught", "CPU")

    def given(*keys: str) -> tuple[list[Report], str]:
        keys = ("prompt", "response", *keys)
        return checked(detector, [Exchange.parse({key: r[key] for key in keys}) for r in rows])

    results = {"nothing": given(), "logprobs": (by_logprobs, ""), "3 samples": given("samples")}
    for title, (reports, cost) in results.items():
        scores, flags = [one.score or 0 for one in reports], [one.flagged for one in reports]
        line(title, ranking(rows, scores), *flagged(rows, flags), cost)
    lack = [np.mean([not is_right(one, [r["response"]]) for one in r["samples"]]) for r in rows]
    line("word match", ranking(rows, lack), *flagged(rows, [one == 1 for one in lack]), "")


def open_requests(rows: list[Answer], detector: Detector, models: Models, bar: float) -> None:
    heading("Replies", "Count", "Flagged", "No alternatives", "Head alone", "Mean log-probability")
    head = load_weights("default").logprobs.with_alternatives
    for kind in sorted({row["kind"] for row in rows}):
        own = [row for row in rows if row["kind"] == kind]
        reports = (checked(detector, [exchange_of(r, n) for r in own])[0] for n in FORMS.values())
        counts = [sum(one.flagged for one in some) for some in reports]
        ungated = sum(scores_of(read_answers(own, models)["with_alternatives"], head) >= 0.5)
        line(kind, len(own), *counts, ungated, sum(mean_surprisal(row) > bar for row in own))


def real_requests(data: Path, models: Models) -> None:
    """Where a request is taken to ask for facts, doubts count in full."""

    def rows_of(name: str) -> list[dict]:
        with gzip.open(data / name / "test.jsonl.gz") as lines:
            return list(map(json.loads, lines))

    chat, wikibio = rows_of("assistant_chat"), rows_of("wikibio_gpt3")
    sets = {
        "MT-Bench": [r for r in chat if r["category"] in ("writing", "roleplay")],
        "DECODE": rows_of("decode")[:100],
        "Factcheck-Bench": rows_of("factcheck_bench"),
        "WikiBio": wikibio,
    }
    heading("Requests", "Count", "Taken to ask for facts")
    heads = load_weights("default").heads
    for name, rows in sets.items():
        prompts = {row["prompt"] for row in rows if row.get("prompt")}
        analyses = (analyse(Exchange(response="", prompt=one), models, []) for one in prompts)
        shares = np.array([share_of_doubt(Scoring(a, {}, heads, {}, {}, None)) for a in analyses])
        line(name, len(prompts), sum(shares == 1))
    print(f"{sum(is_short(row['response']) for row in wikibio)} of WikiBio's passages get a vote.")


def ablation(rows: list[Answer], training: list[Answer], models: Models) -> None:
    """The head alone, refitted for each line, on the replies that have a claim."""
    trained, tested = read_answers(training, models), read_answers(rows, models)
    rows = [one.answer for one in tested["alone"]]
    baseline = list(map(mean_surprisal, rows))
    heading(f"{len(rows)} replies", *(cell for form in FORMS for cell in (form, "gain")))
    lines = {"mean log-probability": dict.fromkeys(FORMS, baseline)}
    lines["Eq. 6, untrained"] = {
        form: [max(np.exp(claim["eq6"]) for claim in one.claims) for one in reads]
        for form, reads in tested.items()
    }
    for title, keeps in FEATURES.items():
        lines[title] = {f: list(scores_of(tested[f], fit_form(trained[f], keeps))) for f in FORMS}
    for title, by_form in lines.items():
        cells = ((ranking(rows, own), gain(rows, own, baseline)) for own in by_form.values())
        line(title, *(cell for pair in cells for cell in pair))
    for form in FORMS:
        added = gain(rows, lines["all"][form], lines["head without the equations"][form])
        print(f"The equations add {added}, {form}.")
    seconds = []
    for analysis in (analyse(exchange_of(row, 5), models) for row in rows[::4]):
        assert analysis.docs, "The report needs the parse anyway, so it is not timed."
        start = time.process_time()
        Logprobs(models.settings).read(analysis)
        seconds.append(time.process_time() - start)
    print(f"The signal, with its equations, takes {1000 * median(seconds):.1f} ms of CPU time.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    training = training_answers(options.data, options.out)
    rows, requests = written(options.data, options.out)
    # The baseline flags as many of the right training answers as the head does.
    right = [row for row in training if not row["label"] and row["style"] != "open"]
    bar = float(np.quantile(list(map(mean_surprisal, right)), 0.9))
    detector, models = Detector(), Models(Settings())
    reports = verdicts(rows, detector, bar)
    open_requests(requests, detector, models, bar)
    real_requests(options.data, models)
    ablation(rows, training, models)
    with_samples(rows, detector, reports["with_alternatives"])


if __name__ == "__main__":
    main()
