"""Work while the LLM writes, and `stream="sentences"`, in the guard and in every plug-in."""

import asyncio
import gc
import itertools
import json
import threading
import time

import pytest
import scripted_llama_index
from ferry import DOCUMENT, QUESTION, RIGHT, SORRY, WRONG
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel
from pytest import approx
from scripted_detector import ScriptedDetector
from scripted_langchain import Scripted, tool_call
from streaming_apps import APPS, MESSAGES, App, words

from halu_guard import Detector, Guard, GuardError, InputError
from halu_guard.guard.cuts import find_cuts, may_have_new_cut
from halu_guard.guard.machine import Machine
from halu_guard.plugin import words_of
from halu_guard_langchain import GuardedChatModel, GuardMiddleware, HallucinationCallbackHandler
from halu_guard_llama_index import HallucinationPostprocessor

DOGS = "Dogs travel free."
LEAVES = "It leaves Port Alder at 8:30 am."
FLAWED = f"{DOGS} {WRONG} {LEAVES}"
MENDED = f"{DOGS} {RIGHT} {LEAVES}"
WITHHOLDING = {"on_flagged": "fallback", "fallback": SORRY}


@pytest.fixture(params=APPS)
def app(request):
    return App(request.param)


@pytest.fixture
def core():
    return App("core")


def by_sentence(detector=None, **options):
    return Guard(detector or ScriptedDetector(), stream="sentences", **options)


def until(condition):
    """Lasts until the condition holds, and fails if it never does."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)
        yield


def wait_for(condition):
    list(until(condition))


def stalling(condition):
    """An LLM that stretches its last sentence until the condition holds."""

    def split(reply):
        *first, last = words(reply)
        yield from first
        yield from ("very " for _ in until(condition))
        yield last

    return split


def own_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("halu-guard")]


def test_sentence_that_passed_is_released_while_the_llm_still_writes(app):
    app.split = stalling(lambda: DOGS in app.text)
    app.ask(by_sentence(), f"{DOGS} The ferry is large.")
    assert app.text.replace("very ", "") == f"{DOGS} The ferry is large."
    assert (app.stored, app.report["passed"], len(app.calls)) == (app.text, True, 1)


@pytest.mark.parametrize("mode", ["hold", "pass"])
def test_other_modes_work_ahead_too_and_never_on_the_readers_thread(app, mode):
    detector = ScriptedDetector()
    app.split = stalling(lambda: DOGS in [one.response for one in detector.prepared])
    app.ask(Guard(detector, stream=mode), f"{DOGS} The ferry is large.")
    assert [one.response for one in detector.checked] == [app.text] == [app.stored]
    (ahead,) = (one for one in detector.prepared if one.response == DOGS)
    assert ahead.sources == detector.checked[0].sources
    assert any(thread.name == "halu-guard-lookahead" for thread in detector.threads)
    assert "async" not in app.name or threading.main_thread() not in detector.threads


@pytest.mark.parametrize("observer", ["callback", "postprocessor"])
def test_observers_work_ahead_too(observer):
    detector, reports = ScriptedDetector(), []
    split = stalling(lambda: any(one.response == DOGS and one.sources for one in detector.prepared))
    script = {"replies": [f"{DOGS} {WRONG}"], "split": split}
    if observer == "callback":
        handler = HallucinationCallbackHandler(detector, on_report=reports.append)
        config = {"callbacks": [handler], "configurable": {"halu_guard_sources": [DOCUMENT]}}
        list((RunnableLambda(str) | Scripted(**script)).stream(QUESTION, config))
    else:
        engine = scripted_llama_index.index_of(DOCUMENT).as_query_engine(
            scripted_llama_index.Scripted(**script),
            streaming=True,
            node_postprocessors=[HallucinationPostprocessor(detector, on_report=reports.append)],
        )
        str(engine.query(QUESTION))
    assert [[one.flagged for one in report.sentences] for report in reports] == [[False, True]]


@pytest.mark.parametrize("name", ["core", "model", "middleware", "query", "chat"])
def test_sources_are_prepared_before_the_first_token(name):
    detector = ScriptedDetector()

    def split(reply):
        wait_for(lambda: any(one.sources for one in detector.prepared))
        return words(reply)

    App(name, split=split).ask(Guard(detector), RIGHT)
    assert detector.prepared[-1].response == "" and detector.prepared[-1].question == QUESTION
    assert detector.prepared[-1].sources == detector.checked[0].sources


@pytest.mark.parametrize(
    "retry",
    [f"{RIGHT} {LEAVES}", MENDED, f"<think>Not 450.</think>{MENDED}", f"Not 450</think>{MENDED}"],
)
def test_retry_continues_what_was_released_and_does_not_repeat_it(app, retry):
    app.ask(by_sentence(), FLAWED, retry)
    assert app.text == app.stored == MENDED
    assert (app.report["outcome"], app.report["attempts"]) == ("passed", 2)
    assert [MENDED[s["start"] : s["end"]] for s in app.report["sentences"]] == [DOGS, RIGHT, LEAVES]
    assert WRONG not in repr(app.traces) and "already seen" in repr(app.calls[1])


def test_fallback_replaces_only_what_is_not_released(app):
    app.ask(by_sentence(max_attempts=2, **WITHHOLDING), FLAWED)
    assert app.text == app.stored == f"{DOGS}\n\n{SORRY}"
    assert [one["text"] for one in app.report["sentences"]] == [DOGS]
    assert app.report["outcome"] == "fallback" and WRONG not in repr(app.traces)


def test_annotate_releases_the_rest_flagged_and_raise_withholds_it(app):
    app.ask(by_sentence(max_attempts=1), FLAWED)
    assert (app.text, app.stored, app.report["outcome"]) == (FLAWED, FLAWED, "flagged")
    app = App(app.name)
    with pytest.raises(GuardError):
        app.ask(by_sentence(max_attempts=1, on_flagged="raise"), FLAWED)
    assert (app.text, app.stored) == (DOGS, None)


def test_with_nothing_released_a_retry_starts_afresh(core):
    core.ask(by_sentence(), f"<think>Say 450. Or not.</think>Hello! {WRONG} {DOGS}", MENDED)
    assert core.text == MENDED and "original question again" in core.calls[1][-1]["content"]


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_reasoning_is_no_part_of_the_feedback_nor_of_a_refusal(core, opening):
    thought = f"{opening}I cannot answer that. Is it 450?</think>"
    core.ask(Guard(ScriptedDetector()), f"{thought}\n\n{WRONG}", f"{thought} Understood.", RIGHT)
    assert core.calls[1][-2] == {"role": "assistant", "content": WRONG}
    assert (core.text, core.report["attempts"]) == (RIGHT, 3)


@pytest.mark.parametrize("options", [{}, {"max_attempts": 1, **WITHHOLDING}])
def test_reasoning_that_went_out_before_its_closing_tag_is_closed_before_the_answer(app, options):
    def split(reply):
        for word in words(reply):
            yield from ("hm " for _ in until(lambda: app.text or "</think>" not in word))  # noqa: B023
            yield word

    app.split = split
    draft, retry = f"I see. {DOGS} So 450 </think>\n\n{WRONG}", f"{LEAVES} So </think>\n\n{RIGHT}"
    app.ask(by_sentence(**options), draft, retry)
    answer = SORRY if options else RIGHT
    assert app.text == app.stored and app.text.endswith(f".\n</think>\n\n{answer}")
    assert "450" not in app.text and LEAVES not in app.text
    assert [one["text"] for one in app.report["sentences"]] == ([] if options else [RIGHT])
    assert options or "original question again" in repr(app.calls[1])


def test_sentence_after_reasoning_is_not_sent_twice(core):
    core.ask(by_sentence(), f"<think>Hm.</think> {FLAWED}", MENDED)
    assert core.text == f"<think>Hm.</think> {MENDED}"


def test_retry_is_told_the_beginning_as_data(core):
    core.ask(by_sentence(), f"Dogs <b> travel free. {WRONG}", RIGHT)
    lines = core.calls[1][-1]["content"].splitlines()
    assert json.loads(lines[3]) == "Dogs <b> travel free." and "<" not in lines[3]


def test_retry_may_leave_the_rest_out_or_release_more_before_it_fails(core):
    assert core.ask(by_sentence(), f"{DOGS} {WRONG}", DOGS).text == DOGS
    again = App("core").ask(by_sentence(max_attempts=2), FLAWED, f"{LEAVES} {WRONG}")
    assert (again.text, again.report["flagged"]) == (f"{DOGS} {LEAVES} {WRONG}", True)


def test_list_goes_on_after_its_last_good_item(core):
    core.ask(by_sentence(), f"Facts:\n- {DOGS}\n\n## Size\n\n- {WRONG}", f"- {RIGHT}")
    assert core.text == f"Facts:\n- {DOGS}\n\n- {RIGHT}"


def test_short_beginning_that_looks_wrong_only_waits(core):
    class Hasty(ScriptedDetector):
        def score(self, text, exchange):
            return 0.9 if exchange.response == DOGS else 0.1

    def is_judged():
        assert core.text == ""
        return bool(detector.checked)

    detector, core.split = Hasty(), stalling(is_judged)
    core.ask(by_sentence(detector, on_flagged="raise"), f"{DOGS} The ferry is large.")
    assert (core.report["outcome"], core.report["attempts"]) == ("passed", 1)


def test_released_sentence_that_is_flagged_later_costs_no_retry(core):
    class Late(ScriptedDetector):
        def score(self, text, exchange):
            return 0.9 if text == DOGS and "large" in exchange.response else 0.1

    core.split = stalling(lambda: core.text)
    core.ask(by_sentence(Late(), **WITHHOLDING), f"{DOGS} The ferry is large.")
    assert (core.text, len(core.calls)) == (f"{DOGS}\n\n{SORRY}", 1)
    assert core.report["sentences"][0]["flagged"]


def test_nothing_is_released_unchecked_when_the_detector_fails(core):
    class Broken(ScriptedDetector):
        def check_many(self, exchanges):
            self.checked += exchanges
            raise MemoryError

    detector = Broken()
    core.split = stalling(lambda: detector.checked)
    core.ask(by_sentence(detector, on_error="fallback", fallback=SORRY), f"{DOGS} It is large.")
    assert (core.text, core.report["status"]) == (SORRY, "error")


def test_slow_detector_skips_to_the_newest_text_and_does_not_hold_up_reading():
    is_written = threading.Event()

    class Slow(ScriptedDetector):
        def check_many(self, exchanges):
            assert is_written.wait(30)
            return super().check_many(exchanges)

    def generate(messages):
        yield from words(f"{DOGS} " * 200)
        assert len(own_threads()) <= 1
        is_written.set()

    wait_for(lambda: not own_threads())
    stream = by_sentence(detector := Slow()).stream(generate, MESSAGES)
    assert "".join(stream) == f"{DOGS} " * 200 and len(detector.checked) <= 3


@pytest.mark.parametrize("mode", ["pass", "sentences"])
def test_closed_cancelled_and_failed_streams_leave_nothing_behind(mode):
    guard, closed = Guard(ScriptedDetector(), stream=mode), []

    def endless(messages):
        try:
            for word in itertools.cycle(words(f"{DOGS} ")):
                time.sleep(0.001)
                yield word
        finally:
            closed.append(True)

    def failing(messages):
        yield from words(FLAWED)
        raise TimeoutError

    async def read(stream):
        async for _ in stream:
            started.set()

    async def cancel():
        reading = asyncio.create_task(read(guard.astream(endless, MESSAGES)))
        await started.wait()
        reading.cancel()
        await asyncio.wait([reading])

    stream, started = guard.stream(endless, MESSAGES), asyncio.Event()
    assert next(stream) == "Dogs "
    stream.close()
    with pytest.raises(InputError, match="not read to its end"):
        _ = stream.result
    del stream
    asyncio.run(cancel())
    with pytest.raises(TimeoutError):
        list(guard.stream(failing, MESSAGES))
    wait_for(lambda: not own_threads())
    gc.collect()
    assert len(closed) == 2 and not any(type(one) is Machine for one in gc.get_objects())


def test_run_takes_a_streaming_function_and_holds_its_reply():
    replies = iter([FLAWED, LEAVES])
    result = by_sentence().run(lambda _: iter([None, *words(next(replies))]), MESSAGES)
    assert (result.text, len(result.attempts)) == (LEAVES, 2)


def test_stream_refuses_bad_input_at_once_and_what_is_no_text():
    async def later(messages):
        yield RIGHT

    with pytest.raises(InputError, match=r"sources\[0\]"):
        by_sentence().stream(later, MESSAGES, [3])
    with pytest.raises(InputError, match="astream"):
        list(by_sentence().stream(later, MESSAGES))
    with pytest.raises(InputError, match="the whole response, got an object"):
        list(by_sentence().stream(lambda _: iter([{"delta": "Hi"}]), MESSAGES))


@pytest.mark.parametrize(
    "marked",
    [
        "It is big.¦ It is ",
        "It is big. It",
        "Ask Dr. Lee at 3.5 percent ",
        "It is big.¦\n\n",
        "<think>It is big. It is red. Or ",
        "It is big.¦ <think>No. It is red. Or ",
        "<think>No. It is red.</think> It is big.¦ It is ",
        "It is big.¦\n```\nIt is code. It is more.\nAnd so ",
        "## Size\n\nThe facts are:\n- It is big¦\n- It is ",
        "| Boat | Size |\n| --- ",
        "| Boat | Size |\n|---|---|\n| Ferry | Big. Red. |¦\n| Tug | Small. Blue. ",
        "**It is big. It is red.**¦ It is ",
        "它很大。¦它是",
        "No. It is red.</think> It is big.¦ It is ",
        '{"size": "It is big. It is red. It is ',
        "It is big.¦\n```text\nIt is red. It is old.\nAnd so ",
    ],
)
def test_only_what_is_finished_can_be_cut(marked):
    text, parts = marked.replace("¦", ""), marked.split("¦")[:-1]
    assert find_cuts(text) == list(itertools.accumulate(map(len, parts)))
    assert not parts or any(may_have_new_cut(text[: n + 1], n) for n in range(len(text)))


PARTS = [
    DOGS,
    WRONG,
    LEAVES,
    "Hello!",
    "# Size",
    "- Bikes",
    "```",
    "<think>",
    "</think>",
    "| a | b |",
]
REPLIES = st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from([" ", "\n", "\n\n"]))).map(
    lambda parts: "".join(itertools.chain(*parts))
)


@settings(max_examples=100)
@given(st.lists(REPLIES, min_size=1, max_size=3), st.integers(1, 60), st.booleans())
def test_reader_gets_exactly_the_text_that_the_report_is_about(replies, size, withholds):
    def split(reply):
        for start in range(0, len(reply), size):
            time.sleep(0)
            yield reply[start : start + size]

    guard = by_sentence(**WITHHOLDING if withholds else {})
    app = App("core", split=split).ask(guard, *replies)
    assert app.text == app.stored
    assert all(app.text[s["start"] : s["end"]] == s["text"] for s in app.report["sentences"])
    assert not (withholds and any(one["flagged"] for one in app.report["sentences"]))


class Blocks(Scripted):
    """Streams indexed content blocks under an id of each reply's own, as Anthropic's models do."""

    def _stream(self, messages, stop=None, run_manager=None, **options):
        self.calls.append(messages)
        first, *rest = self._next().text.split("¦")
        blocks = [{"type": "thinking", "thinking": "Hm.", "index": 0}]
        blocks += [{"type": "text", "text": text, "index": 1} for text in (first[:5], first[5:])]
        blocks += [{"type": "text", "text": text, "index": 2} for text in rest]
        for block in blocks:
            tokens = [{"token": block.get("text", ""), "logprob": -1}]
            metadata = {"logprobs": {"content": tokens}}
            yield ChatGenerationChunk(
                message=AIMessageChunk(
                    [block], id=f"m{len(self.calls)}", response_metadata=metadata
                )
            )


@pytest.mark.parametrize("draft", [FLAWED, f"{DOGS}¦{WRONG}"])
def test_content_blocks_are_cut_and_continued_as_one_message(draft):
    model = GuardedChatModel(Blocks(replies=[draft, RIGHT]), by_sentence())
    first, *rest = model.stream(QUESTION)
    message = sum(rest, first)
    assert [block["type"] for block in message.content] == ["thinking", "text"]
    assert words_of(message.content).split() == f"{DOGS} {RIGHT}".split()
    assert {chunk.id for chunk in rest} == {"m1"} and WRONG not in repr(message)


def test_structured_output_is_never_released_in_parts():
    class Answer(BaseModel):
        answer: str

    replies = [tool_call("Answer", answer=text) for text in (FLAWED, MENDED)]
    model = GuardedChatModel(Scripted(replies=replies), by_sentence())
    assert list(model.with_structured_output(Answer).stream(QUESTION)) == [Answer(answer=MENDED)]


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_call_in_a_retry_is_not_run_after_what_was_released(is_wrapped):
    def capacity() -> str:
        """How many people the ferry holds."""
        return RIGHT

    model, guard = Scripted(replies=[FLAWED, tool_call("capacity"), RIGHT]), by_sentence()
    if is_wrapped:
        agent = create_agent(GuardedChatModel(model, guard), [capacity])
    else:
        agent = create_agent(model, [capacity], middleware=[GuardMiddleware(guard)])
    *_, (_, state) = agent.stream({"messages": MESSAGES}, stream_mode=["messages", "values"])
    said = [message for message in state["messages"] if isinstance(message, AIMessage)]
    assert [(one.text, len(one.tool_calls)) for one in said] == [(f"{DOGS} {RIGHT}", 0)]


@pytest.mark.parametrize("mode", ["hold", "sentences"])
def test_final_report_equals_the_unstreamed_one(mode):
    def split(reply):
        for word in words(reply):
            yield word
            wait_for(lambda: not own_threads())

    # Half precision rounds a reply that is read in pieces otherwise, by a tenth of a raw signal.
    detector, afresh = Detector(precision="fp32"), Detector(precision="fp32")
    detector.load()
    app = App("core", split=split).ask(Guard(detector, max_attempts=1, stream=mode), FLAWED)
    whole = afresh.check(FLAWED, prompt=QUESTION, sources=[DOCUMENT])
    assert app.report["score"] == approx(whole.score, abs=0.02)
    for streamed, sentence in zip(app.report["sentences"], whole.sentences, strict=True):
        assert (streamed["flagged"], streamed["kind"]) == (sentence.flagged, sentence.kind)
        assert streamed["signals"] == approx(sentence.signals, rel=0.01, abs=0.01)
    assert [sentence.flagged for sentence in whole.sentences] == [False, True, False]


# The engine's own thread raises the error too.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_error_after_a_released_sentence_reaches_the_reader_without_the_held_rest(app):
    def split(reply):
        yield from stalling(lambda: DOGS in app.text)(reply)
        raise TimeoutError("slow")

    app.split = split
    with pytest.raises(TimeoutError, match="slow"):
        app.ask(by_sentence(), f"{DOGS} The ferry is large.")
    wait_for(lambda: not own_threads())
    assert app.text == DOGS
