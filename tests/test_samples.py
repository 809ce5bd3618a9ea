"""Further samples of the user's LLM, for replies that are in doubt."""

import asyncio

import pytest
import scripted_llama_index
from ferry import DOCUMENT, QUESTION, RIGHT, WRONG
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from llama_index.core.chat_engine import SimpleChatEngine
from scripted_detector import ScriptedDetector
from scripted_langchain import USAGE, Scripted
from streaming_apps import APPS, MESSAGES, App

from halu_guard import Detector, Guard
from halu_guard.signals import Finding, Reading
from halu_guard_langchain import GuardedChatModel, GuardMiddleware
from halu_guard_llama_index import GuardedChatEngine

GUESS = "The ferry was reportedly built in Oslo."
OTHER = "The ferry was built in Turku."


def sampling(**options):
    return Guard(ScriptedDetector(), **{"samples": 2} | options)


def run(guard, *replies, messages=MESSAGES, sources=None):
    replies, calls = iter(replies), []
    result = guard.run(lambda sent: calls.append(sent) or next(replies), messages, sources)
    return result, calls


@pytest.mark.parametrize("mode", ["hold", "pass", "sentences"])
@pytest.mark.parametrize("name", APPS)
def test_samples_decide_and_reach_neither_stream_nor_memory(name, mode):
    app = App(name, has_sources=False)
    app.ask(sampling(stream=mode, max_attempts=1), f"{GUESS} {RIGHT}", OTHER)
    assert app.text == app.stored == f"{GUESS} {RIGHT}"
    assert (app.report["kind"], app.report["samples"], len(app.calls)) == ("non_factual", 2, 3)
    assert "Turku" not in repr([app.traces, app.report])


def test_samples_answer_the_original_messages_and_serve_every_retry():
    result, calls = run(sampling(), GUESS, OTHER, OTHER, "It was reportedly built in Kiel.", RIGHT)
    assert [attempt.report.flagged for attempt in result.attempts] == [True, True, False]
    assert (result.text, result.samples, calls[:3]) == (RIGHT, [OTHER] * 2, [MESSAGES] * 3)
    assert "Turku" not in repr(calls)


def test_reply_that_the_samples_back_passes():
    result, _ = run(sampling(), GUESS, GUESS, GUESS)
    assert (result.outcome, result.report.score, len(result.attempts)) == ("passed", 0.1, 1)


@pytest.mark.parametrize(
    ("options", "reply", "known"),
    [
        ({"samples": 0}, GUESS, {}),
        ({}, "The ferry holds many people. Dogs are welcome.", {}),
        ({}, RIGHT, {"messages": [{"role": "user", "content": "Does it hold 120?"}]}),
        ({}, f"{DOCUMENT} Cats travel free too.", {}),
        ({}, "Hello!", {}),
        ({"max_attempts": 1}, f"{GUESS} {WRONG}", {}),
        ({}, GUESS, {"sources": [DOCUMENT]}),
        ({}, GUESS, {"sources": []}),
        ({}, GUESS, {"messages": [*MESSAGES, {"role": "tool", "content": DOCUMENT}]}),
    ],
)
def test_no_sample_is_drawn_unasked_without_doubt_or_with_evidence(options, reply, known):
    result, calls = run(sampling(**options), reply, **known)
    assert (len(calls), result.metadata["halu_guard"]["samples"]) == (1, 0)


@pytest.mark.parametrize("reply", [RIGHT, "It was built in Oslo.", "Oslo built it."])
def test_new_name_or_number_is_in_doubt_at_a_low_score(reply):
    result, _ = run(sampling(), reply, OTHER, OTHER)
    assert (result.report.score, result.samples) == (0.1, [OTHER] * 2)


def test_real_guard_catches_a_short_guess_by_its_samples(detector):
    asked = [{"role": "user", "content": "When was the Tarnow lighthouse built?"}]
    replies = [f"The Tarnow lighthouse was built in {year}." for year in (1872, 1904, 1851)]
    result, _ = run(Guard(detector, max_attempts=1, samples=2), *replies, messages=asked)
    assert (result.report.kind, result.report.basis) == ("non_factual", ["samples"])


def test_copies_of_a_long_reply_are_no_agreement():
    reply = f"{GUESS} {DOCUMENT}"
    result, _ = run(sampling(), reply, reply, reply)
    assert [warning.code for warning in result.report.warnings] == ["samples_identical"]
    assert (result.report.score, len(result.samples)) == (0.3, 2)


def test_sentence_in_doubt_waits_for_the_samples():
    app = App("core", has_sources=False)
    app.ask(sampling(stream="sentences"), f"{GUESS} {DOCUMENT}", OTHER, OTHER, RIGHT)
    assert app.text == RIGHT


def test_failed_sample_is_raised_and_the_others_are_cancelled():
    steps, cancelled = iter([GUESS, None, TimeoutError()]), []

    async def generate(messages):
        if isinstance(step := next(steps), Exception):
            raise step
        try:
            return step or await asyncio.Event().wait()
        finally:
            cancelled.append(step is None)

    async def ask():
        with pytest.raises(TimeoutError):
            await sampling().arun(generate, MESSAGES)
        await asyncio.sleep(0)
        assert cancelled == [False, True]

    asyncio.run(ask())


@pytest.mark.parametrize("path", ["invoke", "ainvoke", "agent"])
def test_samples_pass_langchains_cache_by_and_their_tokens_are_counted(path):
    model = Scripted(replies=[GUESS, OTHER], cache=InMemoryCache())
    guard = sampling(max_attempts=1)
    if path == "agent":
        agent = create_agent(model, middleware=[GuardMiddleware(guard)])
        message = agent.invoke({"messages": MESSAGES})["messages"][-1]
    else:
        message = getattr(GuardedChatModel(model, guard), path)(QUESTION)
        message = asyncio.run(message) if path == "ainvoke" else message
        assert message.usage_metadata["total_tokens"] == 3 * USAGE["total_tokens"]
    assert message.response_metadata["halu_guard"]["flagged"]
    assert (model.invoke(QUESTION).text, len(model.calls)) == (GUESS, 3)


def test_chat_that_is_not_streamed_stores_no_sample():
    llm = scripted_llama_index.Scripted(replies=[GUESS, OTHER, OTHER, RIGHT])
    engine = GuardedChatEngine(SimpleChatEngine.from_defaults(llm=llm), sampling())
    assert engine.chat(QUESTION).metadata["halu_guard"]["samples"] == 2
    assert [message.content for message in engine.chat_history] == [QUESTION, RIGHT]


def test_real_detector_hands_the_samples_to_its_signals_unless_documents_are_pasted():
    class Doubting:
        name = "doubting"

        def read(self, analysis):
            score = 1.0 if analysis.exchange.samples else 0.9
            return Reading([Finding(probability=score, kind="non_factual")] * len(analysis.claims))

    guard = Guard(Detector(signals=[Doubting()], threshold=0.95), max_attempts=1, samples=1)
    result, _ = run(guard, RIGHT, WRONG)
    assert result.report.flagged and result.samples == [WRONG]
    pasted = [{"role": "user", "content": f"Context: {DOCUMENT}\n\nQuestion: {QUESTION}"}]
    assert run(guard, RIGHT, messages=pasted)[0].samples == []
