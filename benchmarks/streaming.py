"""The wait after a stream's last token, against the check of the same reply as a whole.

python benchmarks/streaming.py FILE [--rows 100] [--rate 40] [--mode hold] [--preset default]

FILE holds labelled rows. One reply per source is drawn, and replayed in the proxy's tokens at
`--rate` tokens a second. Each measurement has a new detector: the models stay loaded, and every
cache is cold.
"""

import argparse
import random
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from timing import cold
from transformers import AutoTokenizer, PreTrainedTokenizerBase

from halu_guard import Detector, Exchange, Guard, HaluGuardError, Report
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.schema.settings import Settings
from halu_guard.training.rows import read_rows


def one_per_source(path: Path, count: int) -> list[Exchange]:
    rows = read_rows(path)
    random.Random(0).shuffle(rows)
    return list({row.group: row.exchange for row in rows}.values())[:count]


def messages_of(exchange: Exchange) -> list[dict[str, str]]:
    turns = collect_evidence(exchange, finds_pasted=False).turns
    return [{"role": turn.role, "content": turn.text} for turn in turns]


def sources_of(exchange: Exchange) -> list[str] | None:
    return None if exchange.sources is None else [source.text for source in exchange.sources]


def tokens_of(text: str, tokenizer: PreTrainedTokenizerBase) -> list[str]:
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    starts = [0, *(start for start, _ in encoded["offset_mapping"][1:]), len(text)]
    return [text[start:end] for start, end in pairwise(starts)]


def unstreamed(detector: Detector, exchange: Exchange) -> tuple[float, Report]:
    history, sources = messages_of(exchange), sources_of(exchange)
    start = time.perf_counter()
    report = detector.check(exchange.response, history=history, sources=sources)
    return time.perf_counter() - start, report


def streamed(
    guard: Guard, exchange: Exchange, tokens: list[str], rate: float
) -> tuple[float, Report]:
    """The wait counts from when the last token was due, so a reader that falls behind pays."""
    start = time.perf_counter()

    def generate(_: object) -> Iterator[str]:
        for number, token in enumerate(tokens, 1):
            time.sleep(max(start + number / rate - time.perf_counter(), 0))
            yield token

    stream = guard.stream(generate, messages_of(exchange), sources_of(exchange))
    list(stream)
    return time.perf_counter() - start - len(tokens) / rate, stream.result.report


def measure(options: argparse.Namespace) -> None:
    tokenizer = AutoTokenizer.from_pretrained(Settings().proxy)
    seconds, gaps, changed = [], [], 0
    for exchange in one_per_source(options.file, options.rows):
        guard = Guard(cold(preset=options.preset), max_attempts=1, stream=options.mode)
        wait, report = streamed(
            guard, exchange, tokens_of(exchange.response, tokenizer), options.rate
        )
        whole, expected = unstreamed(cold(preset=options.preset), exchange)
        if report.error:
            raise HaluGuardError(report.error.message)
        seconds.append((whole, wait))
        gaps.append(abs((report.score or 0) - (expected.score or 0)))
        changed += report.flagged != expected.flagged
    print("| | Unstreamed check | Wait after the last token | Ratio |\n|---|---|---|---|")
    for percent in (50, 95):
        whole, wait = np.percentile(seconds, percent, axis=0)
        print(f"| p{percent} | {whole:.3f} s | {wait:.3f} s | {wait / whole:.2f} |")
    print(f"\n{len(seconds)} replies. Largest gap in score: {max(gaps):.4f}; in flags: {changed}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--rate", type=float, default=40)
    parser.add_argument("--mode", choices=("hold", "pass", "sentences"), default="hold")
    parser.add_argument("--preset", default="default")
    options = parser.parse_args()
    if options.rows < 1 or options.rate <= 0:
        parser.error("--rows and --rate must be above 0.")
    try:
        measure(options)
    except HaluGuardError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
