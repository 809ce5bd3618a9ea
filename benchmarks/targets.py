"""The default preset against each of its targets for speed and memory. speed.py runs these."""

import gzip
import json
import os
import random
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from statistics import median
from unittest.mock import patch

import growth
import numpy as np
import torch
from large_inputs import MEGABYTE, PAGE, large_result, long_source
from peers import LettuceDetectBase
from streaming import streamed, tokens_of, unstreamed
from timing import alone, cold, gib, one_per_source
from transformers import AutoTokenizer

from halu_guard import Detector, Exchange, Guard
from halu_guard.models.precision import pick_dtype
from halu_guard.schema.settings import Settings
from halu_guard.training.rows import read_rows

# Each library reads its own as the process starts.
_AVX2_ALONE = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
_TOKENS_A_SECOND = 40
# Ten times the large inputs are past the default limits.
_ROOMY = {"sources": 10**8, "history": 10**8}

# What was measured, its target, the figure, and what the figure was made of.
Line = tuple[str, str, str, str]


@dataclass(frozen=True)
class Run:
    """The sizes are speed.py's options."""

    data: Path
    rows: int
    inputs: int
    scale: float
    checks: int
    clock: Callable[[], float]

    @cached_property
    def usual(self) -> list[Exchange]:
        rows = one_per_source(self.data / "ragtruth/test.jsonl.gz", self.rows)
        return [row.exchange for row in rows]

    @cached_property
    def agents(self) -> list[Exchange]:
        """Replies that follow an earlier one in their conversation."""
        with gzip.open(self.data / "tau_agents/test.jsonl.gz", "rt", encoding="utf-8") as lines:
            found = [Exchange.parse(json.loads(line)) for line in lines]
        random.Random(0).shuffle(found)
        return list(filter(_turn_before, found))[: self.rows]

    @cached_property
    def summaries(self) -> list[Exchange]:
        rows = one_per_source(self.data / "ragtruth/test.jsonl.gz", 10**6)
        return [row.exchange for row in rows if row.task == "Summary"]

    @cached_property
    def other_texts(self) -> Iterator[str]:
        """No two long sources have one in common, so that no cache helps."""
        rows = [
            row
            for name in ("train", "test")
            for row in read_rows(self.data / f"ragbench/{name}.jsonl.gz")
        ]
        texts = sorted({source.text for row in rows for source in row.exchange.sources})
        return iter(random.Random(0).sample(texts, len(texts)))

    @property
    def large(self) -> dict[str, Callable[[int, int], dict]]:
        """For each kind of large input, what makes the nth at so many times its size."""
        pages, size = 100 * self.scale, self.scale * MEGABYTE
        return {
            f"{pages:g}-page source": lambda n, times: long_source(
                self.summaries[n % len(self.summaries)], self.other_texts, times * pages * PAGE
            ),
            f"{self.scale:g} MB JSON result": lambda n, times: large_result(times * size, n),
        }

    def seconds(self, work: Callable[..., object], *arguments: object) -> float:
        start = self.clock()
        work(*arguments)
        return self.clock() - start

    def checking(self, exchange: Exchange | dict) -> float:
        """The seconds of a cold check. One that fails ends the run."""
        return self.seconds(_cold().assess, exchange)


def ragtruth(run: Run) -> Iterator[Line]:
    dtype, ours, theirs = _beside_peer(run, run.usual)
    yield _against_peer(f"RAGTruth, median, in {dtype}", "4 in bfloat16", ours[0], theirs[0])


def avx2(run: Run) -> Iterator[Line]:
    sizes = (run.data, run.rows, run.inputs, run.scale, run.checks, run.clock)
    with patch.dict(os.environ, _AVX2_ALONE):
        dtype, ours, theirs = alone(_with_avx2_alone, Run(*sizes))
    yield _against_peer(f"RAGTruth, median, AVX2 alone, in {dtype}", "2.5", ours[0], theirs[0])


def agents(run: Run) -> Iterator[Line]:
    _, ours, theirs = _beside_peer(run, run.agents)
    for name, *times in zip(("median", "p95"), ours, theirs, strict=True):
        yield _against_peer(f"`tau_agents`, {name}", "4", *times)


def next_turn(run: Run) -> Iterator[Line]:
    warm = []
    for exchange in run.agents:
        detector = _cold()
        detector.assess(_turn_before(exchange))
        warm.append(run.seconds(detector.assess, exchange))
    afresh = median(map(run.checking, run.agents))
    yield _ratio("The next turn, as a share of checking it cold", "0.33", median(warm), afresh)


def large(run: Run) -> Iterator[Line]:
    usual = median(map(run.checking, run.usual))
    for (name, make), target in zip(run.large.items(), ("4", "6"), strict=True):
        seconds = median(run.checking(make(n, 1)) for n in range(run.inputs))
        yield _ratio(f"A {name}, in usual checks", target, seconds, usual)


def ten_times(run: Run) -> Iterator[Line]:
    for name, make in run.large.items():
        seconds = [run.checking(make(0, times)) for times in (10, 1)]
        yield _ratio(f"Ten times a {name}, time", "11", *seconds)
        added = [_added_mib(make(0, times)) for times in (10, 1)]
        yield _ratio(f"Ten times a {name}, added memory", "11", *added, "MiB")


def stream(run: Run) -> Iterator[Line]:
    """A wait is wall-clock time, whatever the run's clock is."""
    tokenizer, waits = AutoTokenizer.from_pretrained(Settings().proxy), []
    for exchange in run.usual:
        guard = Guard(_cold(), max_attempts=1, stream="hold", on_error="raise")
        tokens = tokens_of(exchange.response, tokenizer)
        waits.append(streamed(guard, exchange, tokens, _TOKENS_A_SECOND)[0])
    whole = median(unstreamed(_cold(), exchange)[0] for exchange in run.usual)
    name = "The wait after a stream's last token, as a share of the whole check"
    yield _ratio(name, "0.2", median(waits), whole)


def memory(run: Run) -> Iterator[Line]:
    held, peak = alone(_watch_memory, run.data / "ragtruth/train.jsonl.gz", run.checks)
    quarters = f"{', '.join(f'{one:.2f}' for one in held)} GiB held after each quarter"
    yield f"Peak memory over {run.checks:,} checks", "1.2 GiB, flat", f"{peak:.2f} GiB", quarters


MEASURES = {
    measure.__name__: measure
    for measure in (ragtruth, avx2, agents, next_turn, large, ten_times, stream, memory)
}


def print_targets(run: Run, names: Sequence[str]) -> None:
    print("| Measure | Target | Measured | From |\n|---|---|---|---|")
    for name in names:
        for line in MEASURES[name](run):
            print(f"| {' | '.join(line)} |", flush=True)


def _cold() -> Detector:
    return cold(device="cpu", limits=_ROOMY)


def _ratio(name: str, target: str, one: float, other: float, unit: str = "s") -> Line:
    return name, target, f"{one / other:.2f}", f"{one:.2f} {unit} / {other:.2f} {unit}"


def _against_peer(name: str, target: str, ours: float, theirs: float) -> Line:
    return _ratio(f"{name}, times as quick as {LettuceDetectBase.name}", target, theirs, ours)


def _beside_peer(run: Run, exchanges: Sequence[Exchange]) -> tuple[str, list[float], list[float]]:
    """Our number format, and the median and p95 of our seconds and of the peer's."""
    peer = LettuceDetectBase()
    peer(Exchange(response="It is a sunny day.", prompt="How is it?"))
    seconds = [(run.checking(one), run.seconds(peer, one)) for one in exchanges]
    ours, theirs = np.percentile(seconds, [50, 95], axis=0).T.tolist()
    return str(pick_dtype("auto", "cpu")).removeprefix("torch."), ours, theirs


def _with_avx2_alone(run: Run) -> tuple[str, list[float], list[float]]:
    if torch.backends.cpu.get_cpu_capability() != "AVX2":
        raise SystemExit("This processor has no AVX2. Leave that measure out with --only.")
    # torch asks the processor itself about bfloat16, whatever the cap.
    with patch.object(torch.cpu, "_is_avx512_bf16_supported", return_value=False):
        return _beside_peer(run, run.usual)


def _turn_before(exchange: Exchange) -> Exchange | None:
    """The assistant's last words in the history, as a guard would have checked them."""
    history = exchange.history or ()
    for place, message in reversed(list(enumerate(history))):
        # The first messages are the policy and a greeting.
        if place > 2 and message.role == "assistant" and message.text.strip():
            return Exchange(response=message.text, history=history[:place])
    return None


def _added_mib(exchange: dict) -> float:
    """The peak of what Python and numpy allocate. A model's batches do not grow with the input."""
    detector = _cold()
    tracemalloc.start()
    detector.assess(exchange)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def _watch_memory(file: Path, checks: int) -> tuple[list[float], float]:
    said, detector, held = growth.sentences(file), _cold(), []
    for done, until in pairwise(checks * quarter // 4 for quarter in range(5)):
        for _ in range(done, until):
            detector.assess(growth.exchange(said, sources=4, reply=1))
        held.append(gib("VmRSS"))
    return held, gib("VmHWM")
