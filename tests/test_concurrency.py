"""Shared passes and lanes: they save time, and change no result."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from pytest import approx

from halu_guard import Detector
from halu_guard.models.batching import Batcher
from halu_guard.models.lanes import fair_share, side_by_side
from halu_guard.signals.arithmetic.signal import Arithmetic


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def queued_behind_a_pass(*requests):
    """The passes that a model of inverses makes, and the future of each request."""
    passes, started, released = [], threading.Event(), threading.Event()

    def invert(numbers):
        passes.append(sorted(numbers))
        started.set()
        released.wait(30)
        return [1 / number for number in numbers]

    batcher = Batcher(invert)
    with ThreadPoolExecutor(len(requests) + 1) as pool:
        pool.submit(batcher, [1])
        started.wait(30)
        futures = [pool.submit(batcher, request) for request in requests]
        while len(batcher._waiting) < len(requests):
            released.wait(0.001)
        released.set()
    return passes, futures


def test_requests_that_wait_share_one_pass_and_get_their_own_outputs():
    passes, futures = queued_behind_a_pass([2, 4], [], [5])
    assert passes == [[1], [2, 4, 5]]
    assert [future.result() for future in futures] == [[0.5, 0.25], [], [0.2]]


def test_bad_request_fails_alone():
    _, (good, bad) = queued_behind_a_pass([2], [0])
    assert good.result() == [0.5]
    assert isinstance(bad.exception(), ZeroDivisionError)


def test_lanes_halve_the_threads_and_give_them_back(threads):
    threads(2)
    seen, both = [], threading.Barrier(2, timeout=30)

    def work():
        with fair_share():
            seen.append(torch.get_num_threads())
            both.wait()

    side_by_side(work, work)
    with fair_share():
        assert (seen, torch.get_num_threads()) == ([1, 1], 2)


def test_lane_ends_before_an_error_is_raised():
    failing, done = threading.Event(), []

    def fail():
        failing.set()
        raise KeyError

    with pytest.raises(KeyError):
        side_by_side(fail, lambda: done.append(failing.wait(30)))
    assert done == [True]


def test_signal_that_fails_in_the_other_lane_fails_the_check(threads, monkeypatch, town):
    threads(2)
    detector = Detector()
    monkeypatch.setattr(Arithmetic, "read", lambda *_: 1 / 0)
    (report,) = detector.check_many([{"response": "It is a town.", "sources": [town]}])
    assert (report.status, report.passed) == ("error", False)


def test_lanes_change_no_report(threads, town):
    reports = []
    for count in (1, 2):
        threads(count)
        reply = "Harrowfield lies on the Len. Harrowfield had 84,200 residents."
        detector = Detector(precision="fp32")
        reports.append(detector.check(reply, prompt="How big is Harrowfield?", samples=[town]))
    assert reports[0].signals == approx(reports[1].signals, abs=1e-3)
    assert [s.score for s in reports[0].sentences] == approx(
        [s.score for s in reports[1].sentences], abs=1e-3
    )


def test_many_checks_at_once_as_on_a_gpu_keep_their_order(monkeypatch, town):
    rows = [
        {"id": place, "response": f"It had {count} residents in 2021.", "sources": [town]}
        for place, count in enumerate(("48,200", "84,200", "48,200", "91,000"))
    ]
    detector = Detector(device="cpu")
    detector.load()
    monkeypatch.setattr(detector._config.models(), "device", "cuda")
    reports = detector.check_many([*rows, {"id": 4}])
    assert [(report.id, report.passed) for report in reports] == [
        (0, True),
        (1, False),
        (2, True),
        (3, False),
        (4, False),
    ]
