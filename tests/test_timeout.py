"""`Guard(timeout=...)` and cancelled tasks: the wait ends, and so does the work."""

import asyncio
import contextvars
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import test_stopped_calls
from ferry import DOCUMENT, QUESTION, RIGHT, SORRY, WRONG
from pytest import approx
from scripted_detector import ScriptedDetector
from serving import served
from streaming_apps import APPS, MESSAGES, App
from test_streaming import DOGS, own_threads, stalling, until, wait_for

from halu_guard import Detector, Guard, GuardError, InputError, RemoteDetector
from halu_guard.evidence.passages import cut_passages
from halu_guard.models.batching import Batcher
from halu_guard.models.lanes import side_by_side
from halu_guard.models.loading import once
from halu_guard.schema.deadline import Deadline, Stopped
from halu_guard.schema.workers import start
from halu_guard.signals import seconds_left, stop_if_late
from halu_guard_langchain import HallucinationOutputParser
from halu_guard_llama_index import HallucinationEvaluator

SHORT, AMPLE = 0.02, 300
WITHHOLDING = {"on_error": "fallback", "fallback": SORRY}


@pytest.fixture
def released():
    """What blocking work waits for. It is set when the test ends, and no thread outlives that."""
    event = threading.Event()
    yield event
    event.set()
    wait_for(lambda: not own_threads())


class Blocked(ScriptedDetector):
    """Its `method` waits for `released`, and looks at no deadline."""

    def __init__(self, released, method="check_many"):
        super().__init__()
        unblocked = getattr(self, method)
        setattr(self, method, lambda *given: released.wait(60) and unblocked(*given))


class Endless:
    """A signal that works until it is told to stop."""

    name = "endless"

    def __init__(self):
        self.started, self.stopped = threading.Event(), threading.Event()

    def read(self, analysis=None):
        self.started.set()
        try:
            for _ in until(lambda: False):
                stop_if_late()
        except Stopped:
            self.stopped.set()
            raise


class Hook:
    """A signal that only calls `action`."""

    def __init__(self, action, name="hook"):
        self.name, self._action = name, action

    def read(self, analysis):
        self._action()


def answer(guard, reply=RIGHT):
    return guard.run(lambda _: reply, MESSAGES, [DOCUMENT])


def after_looks(count):
    """A deadline that passes when it is looked at once more than this."""

    class Counting(Deadline):
        looks = 0

        def __call__(self):
            self.looks += 1
            return float(self.looks <= count)

    return Counting()


@pytest.mark.parametrize("name", APPS)
def test_check_that_blocks_ends_in_the_fallback_on_every_path(name, released):
    guard = Guard(Blocked(released), timeout=SHORT, stream="sentences", **WITHHOLDING)
    app = App(name).ask(guard, f"{DOGS} {RIGHT}")
    assert (app.text, app.stored, len(app.calls)) == (SORRY, SORRY, 1)
    assert (app.report["error"]["code"], app.report["passed"]) == ("timeout", False)


@pytest.mark.parametrize("method", ["check_many", "prepare"])
def test_on_error_decides_whatever_blocks(released, method):
    detector = Blocked(released, method)
    if method == "prepare":
        detector.check_many = lambda _: released.wait(60)
    result = answer(Guard(detector, timeout=SHORT))
    assert (result.text, result.outcome, result.report.passed) == (RIGHT, "error", False)
    with pytest.raises(GuardError, match=r"timeout of 0\.02 s.*Detector\.load"):
        answer(Guard(detector, timeout=SHORT, on_error="raise"))


@pytest.mark.parametrize("wrapper", ["guard", "middleware", "model", "llama-index"])
def test_call_whose_check_timed_out_does_not_run(wrapper, released):
    app = test_stopped_calls.App(wrapper, "invoke")
    app.detector = Blocked(released)
    app.ask("call cancel A-1", timeout=SHORT, **WITHHOLDING)
    assert (app.cancelled, app.answer, app.report["error"]["code"]) == ([], SORRY, "timeout")


def test_sentences_that_passed_stay_and_the_rest_is_withheld(released):
    class BlockedAtTheEnd(ScriptedDetector):
        def check_many(self, exchanges):
            if exchanges[0].response != DOGS:
                released.wait(60)
            return super().check_many(exchanges)

    app = App("core")
    app.split = stalling(lambda: DOGS in app.text)
    guard = Guard(BlockedAtTheEnd(), timeout=SHORT, stream="sentences", **WITHHOLDING)
    assert app.ask(guard, f"{DOGS} It is large.").text == f"{DOGS}\n\n{SORRY}"


def test_time_that_the_llm_takes_does_not_count_and_each_check_has_its_own():
    left, replies = [], iter([WRONG, RIGHT])

    class Noting(ScriptedDetector):
        def check_many(self, exchanges):
            left.append(seconds_left())
            return super().check_many(exchanges)

    def generate(messages):
        now, pause = time.monotonic, 2 * AMPLE * (len(left) + 1)
        patch.setattr(time, "monotonic", lambda: now() + pause)
        return next(replies)

    with pytest.MonkeyPatch.context() as patch:
        result = Guard(Noting(), timeout=AMPLE).run(generate, MESSAGES)
    assert (result.outcome, len(result.attempts)) == ("passed", 2)
    assert len(left) == 2 and all(0 < one <= AMPLE for one in left)


def test_checks_that_block_take_no_thread_of_the_event_loop(released):
    async def generate(messages):
        return RIGHT

    async def many():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        busy = asyncio.ensure_future(asyncio.to_thread(released.wait, 60))
        results = await asyncio.gather(*(guard.arun(generate, MESSAGES) for _ in range(12)))
        assert not busy.done()
        released.set()
        return {result.report.error.code for result in results}

    guard = Guard(Blocked(released), timeout=SHORT)
    assert asyncio.run(many()) == {"timeout"}


@pytest.mark.parametrize("method", ["check_many", "prepare"])
def test_work_stops_when_the_time_is_up(method, released):
    def generate(messages):
        assert method == "check_many" or work.started.wait(60)
        return RIGHT

    detector, work = ScriptedDetector(), Endless()
    setattr(detector, method, work.read)
    assert Guard(detector, timeout=SHORT).run(generate, MESSAGES).report.error.code == "timeout"
    wait_for(lambda: not own_threads())
    assert work.stopped.is_set() == work.started.is_set()


def test_real_check_in_time_gives_the_same_report_and_sees_the_callers_context(detector):
    request, seen = contextvars.ContextVar("request"), []
    request.set("r-1")
    own = detector.with_signals([Hook(lambda: seen.append((request.get(), seconds_left())))])
    unlimited, limited = (
        answer(Guard(own, timeout=t, max_attempts=1), WRONG) for t in (None, AMPLE)
    )
    assert limited.report == unlimited.report and limited.report.flagged
    assert seen[0] == ("r-1", None) and seen[1][0] == "r-1" and 0 < seen[1][1] <= AMPLE


def test_users_signal_that_blocks_times_out_and_nothing_runs_after_it(detector, released):
    later = []
    signals = [Hook(lambda: released.wait(60)), Hook(lambda: later.append(True), "later")]
    answer(Guard(detector))
    assert answer(Guard(detector.with_signals(signals), timeout=1)).report.error.code == "timeout"
    assert answer(Guard(detector, timeout=AMPLE)).report.passed
    released.set()
    wait_for(lambda: not own_threads())
    assert not later


@pytest.mark.parametrize(
    "call",
    [
        lambda one: one.acheck(RIGHT, sources=[DOCUMENT]),
        lambda one: Guard(one).arun(lambda _: RIGHT, MESSAGES, [DOCUMENT]),
        lambda one: Guard(one, timeout=AMPLE).arun(lambda _: RIGHT, MESSAGES, [DOCUMENT]),
        lambda one: App("model_async", [RIGHT])._model_async(Guard(one)),
        lambda one: App("chat_async", [RIGHT])._chat_async(Guard(one)),
        lambda one: HallucinationEvaluator(one).aevaluate(QUESTION, RIGHT, [DOCUMENT]),
        lambda one: HallucinationOutputParser(one).ainvoke(
            RIGHT, {"configurable": {"halu_guard_sources": [DOCUMENT]}}
        ),
    ],
    ids=["acheck", "arun", "arun in time", "langchain", "llama-index", "evaluator", "parser"],
)
def test_cancelled_task_stops_its_check(detector, call, caplog):
    async def cancel():
        task = asyncio.ensure_future(call(detector.with_signals([signal])))
        assert await asyncio.to_thread(signal.started.wait, 120)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    signal = Endless()
    asyncio.run(cancel())
    assert signal.stopped.wait(60)
    wait_for(lambda: not own_threads())
    assert "not checked" not in caplog.text


@pytest.mark.parametrize("timeout", [None, AMPLE])
def test_cancelled_task_stops_its_check_on_the_server(timeout):
    async def cancel():
        guard = Guard(RemoteDetector(server.url, timeout=AMPLE), timeout=timeout)
        task = asyncio.ensure_future(guard.arun(lambda _: "We hold on.", MESSAGES))
        assert await asyncio.to_thread(work.started.wait, 60)
        task.cancel()
        assert await asyncio.to_thread(work.stopped.wait, 60)

    work = Endless()
    with served() as server:
        server.detector.wait = work.read
        asyncio.run(cancel())


def test_closed_stream_stops_the_work_ahead():
    detector, work = ScriptedDetector(), Endless()
    detector.prepare = work.read
    stream = Guard(detector, stream="pass").stream(lambda _: iter(["It ", "is."]), MESSAGES)
    assert next(stream) and work.started.wait(60)
    stream.close()
    assert work.stopped.wait(60)


def test_load_goes_on_after_a_timeout_and_checks_that_wait_for_it_leave(released):
    loading, loads, key = threading.Event(), [], ("slow model", str(id(released)))

    def download():
        loading.set()
        released.wait(60)
        stop_if_late()
        loads.append(True)

    def generate(messages):
        assert loading.wait(60)
        return RIGHT

    detector = ScriptedDetector()
    detector.prepare = lambda _: once(key, download)
    detector.check_many = lambda rows: once(key, download) or ScriptedDetector().check_many(rows)
    once(("loaded model",), object)
    codes = [
        Guard(detector, timeout=SHORT).run(generate, MESSAGES).report.error.code for _ in "abc"
    ]
    assert codes == ["timeout"] * 3
    wait_for(lambda: len(own_threads()) == 1)
    assert once(("loaded model",), object) and not loads
    released.set()
    assert answer(Guard(detector, timeout=AMPLE)).report.passed and loads == [True]


class Doubler:
    """A model whose passes each wait for a permit, and look at the deadline after it."""

    def __init__(self):
        self.passes, self.finished, self.permits = [], [], threading.Semaphore(0)
        self.batcher = Batcher(self._run)
        self._first = self.ask([0])
        wait_for(lambda: self.passes)

    def _run(self, numbers):
        self.passes.append(sorted(numbers))
        assert self.permits.acquire(timeout=60)
        stop_if_late()
        self.finished.append(sorted(numbers))
        return [2 * number for number in numbers]

    def ask(self, numbers):
        deadline = Deadline()
        return deadline, start(partial(self.batcher, numbers), deadline, "halu-guard-test")

    def begin_next_pass(self, waiting):
        wait_for(lambda: len(self.batcher._waiting) == waiting)
        self.permits.release()
        wait_for(lambda: len(self.passes) == 2)


@pytest.mark.parametrize("late", [0, 1])
def test_check_that_is_stopped_in_a_shared_pass_costs_the_other_nothing(late):
    model = Doubler()
    asked = [model.ask([1]), model.ask([2])]
    model.begin_next_pass(2)
    asked[late][0].end()
    model.permits.release()
    assert asked[1 - late][1].result(60) == [2 * (2 - late)]
    assert isinstance(asked[late][1].exception(60), Stopped)
    assert model.passes == model.finished == [[0], [1, 2]]


def test_late_request_joins_no_pass_and_a_pass_that_nobody_wants_stops():
    model = Doubler()
    late, *others = (model.ask([number]) for number in (1, 2, 3))
    late[0].end()
    model.begin_next_pass(3)
    for deadline, _ in others:
        deadline.end()
    model.permits.release()
    assert all(isinstance(future.exception(60), Stopped) for _, future in (late, *others))
    assert (model.passes, model.finished) == ([[0], [2, 3]], [[0]])


def test_large_request_shares_no_pass_so_that_it_can_be_stopped():
    model = Doubler()
    asked = [model.ask(list(range(100))), model.ask([7])]
    model.begin_next_pass(1)
    model.permits.release(2)
    assert [len(future.result(60)) for _, future in asked] == [100, 1]
    assert sorted(map(len, model.passes)) == [1, 1, 100]


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_both_lanes_stop():
    lanes, deadline = [Endless(), Endless()], Deadline()
    running = start(
        partial(side_by_side, lanes[0].read, lanes[1].read), deadline, "halu-guard-test"
    )
    assert all(lane.started.wait(60) for lane in lanes)
    deadline.end()
    assert isinstance(running.exception(60), Stopped)
    assert all(lane.stopped.is_set() for lane in lanes)


LINES = [f"Ferry {number} holds {number * 7} people, and leaves at dawn." for number in range(300)]


@pytest.mark.parametrize(
    "work",
    [
        lambda models: models.nli.judge([(DOCUMENT, line) for line in LINES]),
        lambda models: models.embedder.embed(LINES),
        lambda models: models.spacy.parse(LINES),
        lambda models: cut_passages(" ".join(LINES)),
        lambda models: cut_passages(str([{"note": line} for line in LINES])),
    ],
    ids=["judge", "embedder", "parser", "prose", "records"],
)
def test_long_work_stops_midway(models, work):
    deadline, finished = after_looks(3), []
    with pytest.raises(Stopped):
        deadline.run(lambda: finished.append(work(models)))
    assert not finished


def test_checks_that_were_stopped_at_any_point_leave_the_caches_sound():
    known = {"prompt": QUESTION, "samples": [RIGHT], "history": [("assistant", DOGS)]}
    for given in (known, {"sources": [DOCUMENT]}):
        detector, stops = Detector(), 0
        detector.load()
        check = partial(detector.check, f"{DOGS} {WRONG}", **given)
        for looks in range(1, 10_000, 3):
            try:
                report = after_looks(looks).run(check)
                break
            except Stopped:
                stops += 1
        afresh = Detector().check(f"{DOGS} {WRONG}", **given)
        assert stops > 3 and report.kind == afresh.kind
        assert report.signals == approx(afresh.signals, abs=0.02)
        assert report.score == approx(afresh.score, abs=0.02)


def test_first_timeout_waits_for_no_import_and_the_program_ends_though_its_check_blocks():
    program = (
        "import sys, threading, halu_guard\n"
        "class Stuck(halu_guard.Detector):\n"
        "    def prepare(self, _): threading.Event().wait()\n"
        "    check_many = prepare\n"
        "guard = halu_guard.Guard(Stuck(), timeout=0.05)\n"
        "print(guard.run(lambda _: 'It is.', [('user', 'Is it?')]).report.error.code)\n"
        "assert not {'spacy', 'torch'} & set(sys.modules)"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (ended.returncode, ended.stdout.strip()) == (0, b"timeout")


@pytest.mark.parametrize("timeout", [0, -1, "5", True, float("nan")])
def test_bad_timeout_is_refused(timeout):
    with pytest.raises(InputError, match='"timeout" must be a number of seconds'):
        Guard(timeout=timeout)


@pytest.mark.parametrize("timeout", [AMPLE, 1e30, float("inf")])
def test_timeout_of_any_length_is_kept_by_a_pickle(timeout):
    guard = pickle.loads(pickle.dumps(Guard(ScriptedDetector(), timeout=timeout)))
    assert guard._policy.timeout == timeout and answer(guard).report.passed
