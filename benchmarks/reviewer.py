"""What a reviewer is sent, and an upper bound on what it can bring.

python benchmarks/reviewer.py test --out FOLDER
python benchmarks/reviewer.py band DATA
python benchmarks/reviewer.py server URL MODEL --rows 8

`test` checks `everyday`'s test rows without a reviewer, and with a perfect one: an oracle that
answers from the labels, through the real prompt, parser and check of quotes. FOLDER keeps the
reports as in traffic.py. `band` shows what each choice of unsure claims would give on held-out
training rows. `server` asks a real LLM about the first held-out training replies.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from traffic import EVERYDAY, INPUT, figures, reports_of, sample, share

from halu_guard import Detector, OpenAIReviewer, Report
from halu_guard.models.bundle import Models
from halu_guard.review.choosing import SURE_FROM, UNSURE_FROM
from halu_guard.schema.settings import Settings
from halu_guard.signals.grounding.score import claim_verdict
from halu_guard.text.sentences import all_sentences
from halu_guard.text.words import vocabulary
from halu_guard.training.judge.head import Read, read_rows
from halu_guard.training.judge.mix import FOR_THE_HEAD, held_out_rows
from halu_guard.training.rows import parse_row
from halu_guard.verdict.weights import load_weights

BAND_SETS = ("everyday", "scenarios", "aimed", "tau_agents", "ragtruth", "ragbench")
# data/everyday/README.md lists the faults on which the evidence is silent.
SILENT = ("invented-", "extra-list-item", "unperformed-action")


def data_in(messages: list[dict]) -> dict:
    return json.loads(messages[-1]["content"].split("\n")[1])


def oracle(row: dict, messages: list[dict]) -> str:
    """It knows which claims are at fault, and quotes the evidence with most of their words."""
    data, answers = data_in(messages), []
    for claim in data["claims"]:
        start = row["response"].index(claim["text"])
        end = start + len(claim["text"])
        spans = [s for s in row.get("spans") or () if s["start"] < end and start < s["end"]]
        words = [row["response"][max(s["start"], start) : min(s["end"], end)] for s in spans]
        verdict = "supported"
        if spans:
            verdict = "unsupported" if row["fault"].startswith(SILENT) else "contradicted"
        elif any(s["start"] < end and start < s["end"] for s in row.get("asides") or ()):
            verdict = "no_claim"
        usable = [one for one in data["evidence"] if one["from"] != "assistant" or spans]
        results = [one for one in usable if one["from"] == "tool"]
        quotes = [nearest(claim["text"], some) for some in (usable, results) if some]
        found = {"verdict": verdict, "quotes": quotes, "words_at_fault": words}
        answers.append({"claim": claim["claim"], **found})
    return json.dumps({"answers": answers})


def nearest(claim: str, evidence: list[dict]) -> str:
    stems = vocabulary(claim)
    texts = [one["text"][a:b] for one in evidence for a, b in all_sentences(one["text"])]
    return max(
        texts,
        key=lambda text: ("?" not in text[-1:], len(stems & vocabulary(text))),
        default="",
    )


def reviewed(row: dict, ask: Callable[[list[dict]], str], cache: Path | None) -> Report:
    """The report's `signals` count what was sent. A new detector remembers no earlier answer."""
    sent = Counter()

    def reviewer(messages: list[dict]) -> str:
        size = sum(len(one["content"]) for one in messages)
        sent.update(calls=1, claims_sent=len(data_in(messages)["claims"]), characters=size)
        return ask(messages)

    (report,) = Detector(reviewer=reviewer, cache=cache).check_many(
        [{key: row.get(key) for key in INPUT}]
    )
    return report.model_copy(update={"signals": report.signals | sent})


def sent_share(rows: Sequence[dict], reports: Sequence[Report], labels: Sequence[int]) -> str:
    return share(
        [
            (row["group"], place < report.signals.get("claims_sent", 0))
            for row, report in zip(rows, reports, strict=True)
            for place in range(len(report.sentences) * (row["label"] in labels))
        ]
    )


def test(options: argparse.Namespace) -> None:
    rows, plain = sample(Path(), "everyday", slice(None)), Detector(cache=options.cache)
    by_id = {row["id"]: row for row in rows}

    def perfect(given: dict) -> Report:
        row = by_id[given["id"]]
        return reviewed(row, lambda messages: oracle(row, messages), options.cache)

    print(
        "| Reviewer | True / faulty replies | True flagged | Faults caught | Claims sent "
        "| Of true replies' claims | Replies with a call | Of true replies |\n" + "|---" * 8 + "|"
    )
    for title, name, check in (
        ("None", "default", lambda row: plain.check_many([row])[0]),
        ("Perfect (upper bound)", "perfect-reviewer", perfect),
    ):
        reports = reports_of(rows, check, options.out / f"everyday.{name}.jsonl")
        calls = [(row, "calls" in one.signals) for row, one in zip(rows, reports, strict=True)]
        cells = [title, *figures(rows, reports)[:3]]
        cells += [sent_share(rows, reports, labels) for labels in ((0, 1), (0,))]
        cells += [
            share([(row["group"], is_asked) for row, is_asked in calls if row["label"] in labels])
            for labels in ((0, 1), (0,))
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    sizes = [one.signals["characters"] for one in reports if "calls" in one.signals]
    print(f"Characters per call: median {np.median(sizes):.0f}, most {max(sizes):.0f}")
    print("Warnings:", dict(Counter(one.code for report in reports for one in report.warnings)))


def print_bands(reads: Sequence[Read], bands: Sequence[tuple[float, float]]) -> None:
    """By the head for sources alone, as if each claim that is sent got its label as its verdict."""
    head = load_weights("default").grounding.full
    names = list(dict.fromkeys(read.source for read in reads))
    scored = [(read, [claim_verdict(one, head) for one in read.findings]) for read in reads]
    print("True flagged / faults caught / claims sent\n")
    print(f"| Unsure | {' | '.join(names)} |\n" + "|---" * (len(names) + 1) + "|")
    for low, high in bands:
        cells = []
        for name in names:
            alarms, caught, sent = [], [], []
            for read, claims in (one for one in scored if one[0].source == name):
                asked = [low <= one.score < high and not one.is_exact for one in claims]
                flags = [
                    (bool(label) if is_asked else one.score >= head.threshold, label)
                    for one, is_asked, label in zip(claims, asked, read.labels, strict=True)
                ]
                sent += asked
                if read.row.label:
                    caught.append(any(flag and label for flag, label in flags))
                else:
                    alarms.append(any(flag for flag, _ in flags))
            cells.append(" / ".join(f"{np.mean(one):.1%}" for one in (alarms, caught, sent)))
        print(f"| {f'{low} to {high}' if low < high else 'None'} | {' | '.join(cells)} |")


def band(options: argparse.Namespace) -> None:
    models, reads = Models(Settings(cache=options.cache)), []
    for name in BAND_SETS:
        rows = held_out_rows(name, options.data, EVERYDAY, FOR_THE_HEAD[name])
        reads += read_rows(name, [parse_row(row, row["id"]) for row in rows], models)
    lows, highs = sorted({0.1, 0.15, 0.2, 0.3, UNSURE_FROM}), sorted({0.8, 0.9, 1, SURE_FROM})
    print_bands(reads, [(0, 0), *((low, high) for low in lows for high in highs)])


def server(options: argparse.Namespace) -> None:
    fields = {"temperature": 0, "max_tokens": options.max_tokens}
    llm = OpenAIReviewer(options.url, options.model, timeout=600, options=fields)
    plain, asked = Detector(cache=options.cache), 0

    def ask(messages: list[dict]) -> str:
        began, answer = time.monotonic(), llm(messages)
        print(f"{time.monotonic() - began:.0f} s: {answer!r}")
        return answer

    # Each scenario has five rows, so this takes true and faulty ones of different scenarios.
    for row in held_out_rows("everyday", Path(), EVERYDAY, FOR_THE_HEAD["everyday"])[::7]:
        report = reviewed(row, ask, options.cache)
        if "calls" in report.signals:
            (alone,) = plain.check_many([{key: row.get(key) for key in INPUT}])
            decided = sum(one.decided_by == "reviewer" for one in report.sentences)
            print(
                f"{row['id']}: label {row['label']}, flagged {alone.flagged} -> {report.flagged}, "
                f"{report.signals['claims_sent']} sent, {decided} decided,",
                [one.message for one in report.warnings],
                flush=True,
            )
            if (asked := asked + 1) == options.rows:
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    own = {run: commands.add_parser(run.__name__) for run in (test, band, server)}
    for run, command in own.items():
        command.set_defaults(run=run)
        command.add_argument("--cache", type=Path, help="a folder that keeps the models' outputs")
    own[test].add_argument("--out", type=Path, required=True)
    own[band].add_argument("data", type=Path)
    own[server].add_argument("url")
    own[server].add_argument("model")
    own[server].add_argument("--rows", type=int, default=8)
    own[server].add_argument("--max-tokens", type=int, default=100)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
