"""A reviewer that hangs must not cost the detector's own verdict, or hold up other checks."""

import asyncio
import threading

import pytest
from ferry import DOCUMENT, RIGHT, WRONG
from scripted_reviewer import unsure  # noqa: F401
from serving import PATIENCE, HeldDetector, served
from streaming_apps import MESSAGES

from halu_guard import Detector, Guard, RemoteDetector
from halu_guard.review import reviewer
from halu_guard.schema.wire import TIMEOUT_HEADER
from halu_guard.server import Server
from halu_guard.signals import seconds_left

pytestmark = pytest.mark.usefixtures("unsure")

AMPLE = 30


class Hanging:
    """Like an LLM's client with no timeout of its own."""

    def __init__(self):
        self.asked, self.released, self.has_ended = threading.Event(), threading.Event(), False

    def __call__(self, messages):
        self.asked.set()
        self.released.wait(PATIENCE)
        self.has_ended = True
        return ""


@pytest.fixture
def hanging(monkeypatch):
    monkeypatch.setattr(reviewer, "_SHARE_OF_TIME", 0.002)
    one = Hanging()
    yield one
    one.released.set()


@pytest.fixture
def reviewed(hanging, detector):
    detector.check(WRONG, sources=[DOCUMENT])  # So that no timeout is spent on loading.
    return Detector(reviewer=hanging, signals=["grounding"], language="en")


def assert_stands(report):
    (warning,) = report.warnings
    assert (report.flagged, warning.code) == (True, "reviewer_failed")
    assert "did not answer in time" in warning.message


def test_verdict_stands_under_a_guards_timeout(reviewed):
    guard = Guard(reviewed, timeout=AMPLE, max_attempts=1)
    assert_stands(guard.run(lambda _: WRONG, MESSAGES, [DOCUMENT]).report)


def test_verdict_stands_if_it_was_asked_while_the_llm_wrote(reviewed, hanging):
    def generate(messages):
        yield from (f"{WRONG} ", "Dogs ", "travel ")
        assert hanging.asked.wait(PATIENCE)
        yield "free."

    guard = Guard(reviewed, timeout=AMPLE, max_attempts=1, stream="sentences")
    stream = guard.stream(generate, MESSAGES, [DOCUMENT])
    list(stream)
    assert_stands(stream.result.report)


def test_verdict_stands_on_a_server_which_logs_the_failure(reviewed, caplog):
    with Server(reviewed, port=0, token="") as server:
        assert_stands(RemoteDetector(server.url, timeout=AMPLE).check(WRONG, sources=[DOCUMENT]))
    assert "The reviewer failed" in caplog.text


def test_server_is_told_the_shorter_of_the_clients_timeouts():
    left = []

    class Noting(HeldDetector):
        def check_many(self, exchanges):
            left.append(seconds_left())
            return super().check_many(exchanges)

    with served(Noting()) as server:
        for own, guards in ((1000, 100), (100, 1000)):
            Guard(RemoteDetector(server.url, timeout=own), timeout=guards).run(
                lambda _: RIGHT, MESSAGES
            )
        for header, status in (("soon", 422), ("nan", 422), ("0", 422), ("1e-9", 200)):
            headers = {TIMEOUT_HEADER: header}
            answer = server.http.post("/v1/check", json={"response": RIGHT}, headers=headers)
            assert answer.status_code == status
    assert all(0 < one <= 100 for one in left) and len(left) == 3


def test_cancelled_check_gives_its_thread_back(reviewed, hanging):
    async def cancelled():
        task = asyncio.create_task(reviewed.acheck(WRONG, sources=[DOCUMENT]))
        assert await asyncio.to_thread(hanging.asked.wait, PATIENCE)
        task.cancel()

    asyncio.run(cancelled())  # It waits for the loop's threads.
    assert not hanging.has_ended
