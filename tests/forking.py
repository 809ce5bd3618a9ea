"""Hand a detector and a guard to other processes, and print what each of those makes of a reply."""

import json
import multiprocessing
import os
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

from halu_guard import Detector, Guard

SOURCES = ["The ferry holds 120 people."]
QUESTION = [{"role": "user", "content": "How many people does the ferry hold?"}]


def verdicts(detector, guard, number):
    """Each number makes a new reply, which no cache can answer for."""
    reply = f"The ferry holds {number} people."
    report = detector.check(reply, history=QUESTION, sources=SOURCES)
    return [report.kind, guard.run(lambda _: reply, QUESTION, SOURCES).report.kind]


def inherited(*arguments):
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(verdicts(*arguments)))
    child.start()
    try:
        return results.get(timeout=300)
    finally:
        child.kill()


def pickled(method, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        return pool.submit(verdicts, *arguments).result()


def during_checks(detector, guard):
    started, done = threading.Event(), threading.Event()

    def keep_checking():
        for number in range(1000, 2000):
            started.set()
            if not done.is_set():
                verdicts(detector, guard, number)

    thread = threading.Thread(target=keep_checking)
    thread.start()
    started.wait()
    try:
        return inherited(detector, guard, 454)
    finally:
        done.set()
        thread.join()


if __name__ == "__main__":
    os.environ.update(OMP_NUM_THREADS="2", RAYON_NUM_THREADS="2", TOKENIZERS_PARALLELISM="true")
    os.environ.update(OMP_WAIT_POLICY="PASSIVE")
    import torch

    torch.set_num_threads(2)
    detector = Detector(device="cpu", cache=sys.argv[1])
    both = detector, Guard(detector, max_attempts=1)
    found = {"fork before a check": inherited(*both, 450)}
    found["parent"] = verdicts(*both, 451)
    found["fork after a check"] = inherited(*both, 452)
    found["pickle after a check"] = pickled("fork", *both, 453)
    found["fork during a check"] = during_checks(*both)
    found["spawn"] = pickled("spawn", *both, 455)
    found["parent after forks"] = verdicts(*both, 456)
    print(json.dumps(found))
