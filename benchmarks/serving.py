"""Load `halu-guard serve` on loopback, and hold each report against the one from `check_many`.

python benchmarks/serving.py --seconds 300

Each client sends its next row as soon as it has a report. No row is sent twice, so the server's
caches cannot replay a check; if the rows run out, the run ends early. Then the server is stopped,
and `check_many` gets the same rows in the same order, which takes about as long again.
The exit status is 1 if a report is lost, mixed up, or differs by more than rounding.
"""

import argparse
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from halu_guard import Detector, Exchange, RemoteDetector, Report
from halu_guard.schema.wire import pack
from halu_guard.training.rows import read_rows

EVERYDAY = Path(__file__).parents[1] / "data/everyday/train.jsonl.gz"
# In a batch of another shape, half precision and int8 round differently.
ROUNDING = 0.02
# Checks still in the queue when the time is up are waited for.
PATIENCE = 600


def distinct_rows(path: Path) -> list[Exchange]:
    """Shuffled, since neighbours in a file share their sources. A row's id is its place."""
    exchanges = (row.exchange.model_copy(update={"id": None}) for row in read_rows(path))
    rows = list({pack(exchange, None): exchange for exchange in exchanges}.values())
    order = np.random.default_rng(0).permutation(len(rows))
    return [rows[one].model_copy(update={"id": place}) for place, one in enumerate(order)]


@contextmanager
def server(options: list[str]) -> Iterator[tuple[RemoteDetector, psutil.Process]]:
    token = secrets.token_hex()
    command = [sys.executable, "-m", "halu_guard", "serve", "--port", "0", "--token", token]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("w") as file, subprocess.Popen([*command, *options], stderr=file) as process:
            try:
                deadline = time.monotonic() + PATIENCE
                while "Ready." not in (said := log.read_text()):
                    if process.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"The server did not start:\n{said}")
                    time.sleep(0.2)
                url = re.search(r"http://[\d.]+:\d+", said)[0]
                yield (
                    RemoteDetector(url, token=token, timeout=PATIENCE),
                    psutil.Process(process.pid),
                )
            finally:
                process.terminate()


def load(
    remote: RemoteDetector, process: psutil.Process, rows: list[Exchange], clients: int, span: float
) -> tuple[dict[int, tuple[Report, float]], list[float]]:
    """Each row's report and wait, by the row's id; and the server's MiB at every second."""
    waiting, deadline, answers = iter(rows), time.monotonic() + span, {}

    def client() -> None:
        while (sent := time.monotonic()) < deadline and (row := next(waiting, None)):
            answers[row.id] = remote.check_many([row])[0], time.monotonic() - sent

    with ThreadPoolExecutor(clients) as pool:
        running, memory = [pool.submit(client) for _ in range(clients)], []
        while not memory or wait(running, timeout=1).not_done:
            memory.append(process.memory_info().rss / 2**20)
    for one in running:
        one.result()
    return answers, memory


def gaps(ours: object, theirs: object, path: str = "") -> Iterator[tuple[float, str]]:
    """How far apart two reports are at each place. Any difference but a number's is infinite."""
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        for key in ours:
            yield from gaps(ours[key], theirs[key], f"{path}.{key}")
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for place, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from gaps(*pair, f"{path}[{place}]")
    elif isinstance(ours, float) and isinstance(theirs, float):
        yield abs(ours - theirs) / max(1, abs(theirs)), path
    else:
        yield 0 if ours == theirs else np.inf, path


def clocks(process: psutil.Process) -> np.ndarray:
    """Seconds on the wall, and of the process's CPU time."""
    return np.array([time.monotonic(), sum(process.cpu_times()[:2])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", default=EVERYDAY)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--concurrency", help="By default, the server's.")
    parser.add_argument("--preset", default="default")
    options = parser.parse_args()
    *rows, warm_up = distinct_rows(options.file)
    concurrency = ["--concurrency", options.concurrency] if options.concurrency else []

    with server(["--preset", options.preset, *concurrency]) as (remote, process):
        remote.check_many([warm_up])
        start = clocks(process)
        answers, memory = load(remote, process, rows, options.clients, options.seconds)
        served = clocks(process) - start
    sent = rows[: max(answers) + 1]
    detector = Detector(preset=options.preset)
    detector.load()
    detector.check_many([warm_up])
    start = clocks(psutil.Process())
    expected = detector.check_many(sent)
    local = clocks(psutil.Process()) - start

    reports, waits = zip(*(answers[row.id] for row in sent), strict=True)
    pairs = list(zip(reports, expected, strict=True))
    lost = sum(ours.status == "error" != theirs.status for ours, theirs in pairs)
    mixed = sum(ours.id != theirs.id for ours, theirs in pairs)
    worst = [max(gaps(ours.model_dump(), theirs.model_dump())) for ours, theirs in pairs]
    differing = [(row, *gap) for row, gap in enumerate(worst) if gap[0] > ROUNDING]
    print(f"{len(sent)} of {len(rows)} rows, {options.clients} clients, {served[0]:.0f} s")
    print(f"Lost: {lost}. Mixed up: {mixed}. Differing by more than {ROUNDING}: {len(differing)}.")
    print(f"Exactly equal: {sum(not gap for gap, _ in worst)}. Largest gap: {max(worst)[0]:.2g}.")
    for row, gap, path in differing[:10]:
        print(f"  Row {row} differs by {gap:.2g} at {path}")
    print(
        "Wait for a report, p50 and p95: {:.1f} s, {:.1f} s".format(*np.percentile(waits, [50, 95]))
    )
    tenths = np.array_split(memory, min(10, len(memory)))
    print("The server's peak MiB in each tenth of the run:", *(f"{max(one):.0f}" for one in tenths))
    print("\n| | Replies a second | CPU seconds a reply |\n|---|---|---|")
    for name, (wall, cpu) in (("The server", served), ("`check_many`", local)):
        print(f"| {name} | {len(sent) / wall:.2f} | {cpu / len(sent):.2f} |")
    sys.exit(bool(lost or mixed or differing))


if __name__ == "__main__":
    main()
