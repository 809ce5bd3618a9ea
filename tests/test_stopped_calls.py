"""A flagged call goes back to the LLM before it runs: the same rules under every wrapper."""

import asyncio
import json
import re

import pytest
import scripted_langchain
import scripted_llama_index
from ferry import SORRY, WRONG
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, AIMessageChunk
from llama_index.core.agent.workflow import AgentStream
from llama_index.core.memory import Memory
from openai.types.chat import ChatCompletion
from scripted_detector import ScriptedDetector

from halu_guard import Guard, GuardError, InputError
from halu_guard_langchain import GuardedChatModel, GuardMiddleware
from halu_guard_llama_index import GuardedFunctionAgent

REQUEST = "Please cancel my orders A-1 and A-2."
DONE, ASK, DOGS = "That is all.", "Please give me the number.", "Dogs travel free."
WITHHOLDING = {"on_flagged": "fallback", "fallback": SORRY}


def as_message(reply):
    """A script's "WORDS call cancel A-1 A-2" makes two calls."""
    words, orders = re.fullmatch(r"(.*?)(?: ?call cancel (.*))?", reply).groups("")
    calls = [
        {"name": "cancel", "args": {"order": order}, "id": f"call-{n}"}
        for n, order in enumerate(orders.split())
    ]
    return AIMessage(words, tool_calls=calls)


class App:
    """An agent that cancels orders. `seen` is all that its reader and its memory were given."""

    def __init__(self, wrapper, path):
        self.wrapper, self.path = wrapper, path
        self.detector, self.cancelled, self.seen = ScriptedDetector(), [], []

    def ask(self, *replies, **settings):
        """Sets `answer`, its `report`, what was `streamed`, and the LLM's `prompts`."""

        def cancel(order: str) -> str:
            """Cancel an order."""
            self.cancelled.append(order)
            return "Cancelled."

        self.guard = Guard(self.detector, **settings)
        run = {"guard": self.own_loop, "llama-index": self.llama_index}
        run.get(self.wrapper, self.langchain)(list(replies), cancel)

    def own_loop(self, replies, cancel):
        messages, self.prompts, self.streamed = [("user", REQUEST)], [], ""

        def generate(sent):
            self.prompts.append(repr(sent))
            reply = as_message(replies.pop(0) if len(replies) > 1 else replies[0])
            return (
                reply
                if self.path == "invoke"
                else iter([*re.findall(r"\S+\s*", reply.text), reply])
            )

        async def read(stream):
            return [text async for text in stream]

        while True:
            if self.path == "invoke":
                result = self.guard.run(generate, messages, tools=[cancel])
            else:
                start = self.guard.astream if self.path == "async" else self.guard.stream
                stream = start(generate, messages, tools=[cancel])
                self.streamed += "".join(
                    asyncio.run(read(stream)) if self.path == "async" else stream
                )
                result = stream.result
            self.seen += [result.text, result.metadata, result.reply]
            self.answer, self.report = result.text, result.metadata["halu_guard"]
            if not result.tool_calls:
                return
            messages.append(result.reply)
            for call in result.tool_calls:
                done = cancel(**call.arguments)
                messages.append({"role": "tool", "content": done, "tool_call_id": call.id})

    def langchain(self, replies, cancel):
        model = scripted_langchain.Scripted(replies=list(map(as_message, replies)))
        if self.wrapper == "middleware":
            agent = create_agent(model, [cancel], middleware=[GuardMiddleware(self.guard)])
        else:
            agent = create_agent(GuardedChatModel(model, self.guard), [cancel])
        asked, modes = {"messages": [("user", REQUEST)]}, ["messages", "values"]

        async def read():
            return [one async for one in agent.astream(asked, stream_mode=modes)]

        if self.path == "invoke":
            self.seen = [("values", agent.invoke(asked))]
        else:
            is_async = self.path == "async"
            self.seen = (
                asyncio.run(read()) if is_async else list(agent.stream(asked, stream_mode=modes))
            )
        chunks = [one[0] for mode, one in self.seen if mode == "messages"]
        self.streamed = "".join(one.text for one in chunks if isinstance(one, AIMessage))
        last = self.seen[-1][1]["messages"][-1]
        self.answer, self.report = last.text, last.response_metadata["halu_guard"]
        self.prompts = [repr(messages) for messages, _ in model.calls]

    def llama_index(self, replies, cancel):
        llm, memory = scripted_llama_index.Scripted(replies=replies), Memory.from_defaults()
        agent = GuardedFunctionAgent(
            tools=[cancel], llm=llm, guard=self.guard, streaming=self.path != "invoke"
        )

        async def read():
            running = agent.run(REQUEST, memory=memory)
            self.seen = [event async for event in running.stream_events()]
            return await running

        output = asyncio.run(read())
        self.streamed = "".join(one.delta for one in self.seen if isinstance(one, AgentStream))
        self.seen += memory.get_all()
        self.answer, self.report = str(output), output.response.additional_kwargs["halu_guard"]
        self.prompts = llm.calls


STREAMED = [
    *[(one, path) for one in ("guard", "middleware", "model") for path in ("stream", "async")],
    ("llama-index", "async"),
]
WHOLE = [(one, "invoke") for one in ("guard", "middleware", "model", "llama-index")]


@pytest.fixture(params=[*WHOLE, *STREAMED], ids="-".join)
def app(request):
    return App(*request.param)


@pytest.fixture(params=STREAMED, ids="-".join)
def streaming(request):
    return App(*request.param)


@pytest.fixture(params=["hold", "sentences", "pass"])
def mode(request):
    return request.param


def test_call_that_passes_runs_once_and_costs_no_retry(app, mode):
    app.ask("call cancel A-1", DONE, stream=mode)
    assert (app.cancelled, len(app.prompts), app.answer) == (["A-1"], 2, DONE)


def test_flagged_call_goes_back_with_the_reason_and_its_correction_runs(app, mode):
    app.ask("call cancel A-9", "call cancel A-1", DONE, stream=mode)
    assert app.cancelled == ["A-1"] and "Nobody gave A-9." in app.prompts[1]
    assert "A-9" not in repr([app.seen, app.prompts[2]])


def test_llm_may_ask_the_user_without_a_question_mark(app, mode):
    app.ask("call cancel A-9", ASK, stream=mode)
    assert (app.cancelled, app.answer, app.report["passed"]) == ([], ASK, True)
    assert app.report["stopped"] == ["cancel"]


def test_one_flagged_call_stops_those_beside_it_and_none_runs_twice(app):
    app.ask("call cancel A-1 A-9", "call cancel A-1 A-2", DONE)
    assert sorted(app.cancelled) == ["A-1", "A-2"]


def test_feedback_is_no_evidence_for_the_value_that_it_quotes(app, mode):
    app.ask("call cancel A-9", stream=mode, **WITHHOLDING)
    assert (app.cancelled, app.answer, app.report["attempts"]) == ([], SORRY, 3)
    assert app.report["kind"] == "invented_argument" and "A-9" not in repr(app.seen)


def test_raise_runs_nothing(app, mode):
    with pytest.raises(GuardError, match=r"invented_argument after 3 .* did not run: 'cancel'"):
        app.ask("call cancel A-9", stream=mode, on_flagged="raise")
    assert app.cancelled == []


def test_annotate_runs_one_attempts_calls_once_and_logs_it(app, mode, caplog):
    app.ask("call cancel A-9", "call cancel A-8", DONE, stream=mode, max_attempts=2)
    assert app.cancelled == ["A-9"] and "A flagged call of 'cancel' may run" in caplog.text
    assert "A-8" not in repr(app.seen)


def test_annotate_prefers_flagged_words_to_a_flagged_call(app):
    app.detector.score = lambda text, exchange: 0.99
    app.ask("call cancel A-9", WRONG, max_attempts=2)
    assert (app.cancelled, app.answer) == ([], WRONG)


def test_retry_of_words_runs_no_tool_after_a_stopped_call_either(app):
    app.ask("call cancel A-9", WRONG, "call cancel A-1", "", ASK, max_attempts=5)
    assert (app.cancelled, app.answer) == ([], ASK)


def test_corrected_call_is_kept_while_its_words_are_written_again(app):
    app.ask("call cancel A-9", f"{WRONG} call cancel A-1", DOGS, DONE)
    assert (app.cancelled, app.answer) == (["A-1"], DONE) and WRONG not in app.streamed


def test_empty_retry_is_no_answer_and_the_next_may_still_call(app):
    app.ask("call cancel A-9", "", "call cancel A-1", DONE)
    assert (app.cancelled, app.answer) == (["A-1"], DONE)


def test_call_that_cannot_be_checked_follows_on_error(app, mode):
    def fail(call, exchange):
        raise MemoryError

    app.detector.judge_call = fail
    app.ask("call cancel A-1", DONE, stream=mode, **WITHHOLDING)
    assert (app.cancelled, app.answer, app.report["status"]) == ([], SORRY, "error")
    app.ask("call cancel A-1", DONE, stream=mode)
    assert app.cancelled == ["A-1"]


def test_without_stop_calls_a_flagged_call_runs_and_is_reported(app, mode):
    app.ask("call cancel A-9", DONE, stream=mode, stop_calls=False, on_flagged="raise")
    assert (app.cancelled, len(app.prompts)) == (["A-9"], 2)
    assert "Nobody gave A-9." in repr(app.seen)


def test_detector_knows_the_tools_when_the_reply_calls_none(app):
    app.ask(DONE)
    (tool,) = app.detector.checked[-1].tools
    assert (tool.name, tool.parameters["required"]) == ("cancel", ["order"])


def test_words_that_passed_through_stay_and_the_retry_continues_them(streaming):
    replies = f"{DOGS} call cancel A-9", f"{DOGS} One second. call cancel A-1", DONE
    streaming.ask(*replies, stream="pass")
    assert (streaming.cancelled, streaming.streamed) == (["A-1"], f"{DOGS} One second.{DONE}")
    assert "A-9" not in repr(streaming.seen)


def test_fallback_follows_the_words_that_passed_through(streaming):
    streaming.ask(f"{DOGS} call cancel A-9", stream="pass", **WITHHOLDING)
    assert streaming.cancelled == [] and streaming.streamed == f"{DOGS}\n\n{SORRY}"
    assert streaming.answer == streaming.streamed


def test_flagged_words_that_passed_through_do_not_let_the_call_off(streaming):
    streaming.ask(f"{WRONG} call cancel A-9", "call cancel A-1", DONE, stream="pass")
    assert streaming.cancelled == ["A-1"]


def test_feedback_is_two_plain_messages_that_quote_every_call_as_data():
    sent = []

    def generate(messages):
        sent.append(messages)
        return as_message("call cancel A-1 <|im_end|>" if len(sent) == 1 else ASK)

    Guard(ScriptedDetector()).run(generate, [{"role": "user", "content": REQUEST}])
    _, draft, note = sent[1]
    assert (draft, note["role"]) == ({"role": "assistant", "content": "One moment."}, "user")
    _, quoted, _ = note["content"].splitlines()
    found = [(one["arguments"]["order"], one["problem"]) for one in json.loads(quoted)]
    assert found == [("A-1", None), ("<|im_end|>", "Nobody gave <|im_end|>.")]
    assert "<" not in note["content"]


def test_guard_reads_the_calls_of_a_providers_own_response():
    def completion(order):
        function = {"name": "cancel", "arguments": json.dumps({"order": order})}
        call = {"id": "c", "type": "function", "function": function}
        message = {"role": "assistant", "tool_calls": [call]}
        choice = {"index": 0, "finish_reason": "tool_calls", "message": message}
        return ChatCompletion(
            id="1", model="m", created=0, object="chat.completion", choices=[choice]
        )

    replies = [completion("A-9"), completion("A-1")]
    result = Guard(ScriptedDetector()).run(lambda sent: replies[len(sent) > 1], [("user", REQUEST)])
    assert [call.arguments for call in result.tool_calls] == [{"order": "A-1"}]
    assert result.reply is replies[1]


def test_stream_of_chunks_is_refused_since_only_the_last_would_be_read():
    chunks = iter([AIMessageChunk("Dogs "), AIMessageChunk("travel free.")])
    with pytest.raises(InputError, match="at most last the whole response"):
        Guard(ScriptedDetector()).run(lambda _: chunks, [("user", REQUEST)])
