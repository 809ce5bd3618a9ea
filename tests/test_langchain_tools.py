"""LangChain agents that act: no tool runs twice, and no unchecked word gets out."""

import asyncio
import json

import httpx
import pytest
from ferry import DOCUMENT, QUESTION, RIGHT, SORRY, WRONG
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ModelFallbackMiddleware,
    ToolRetryMiddleware,
    wrap_model_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.callbacks import (
    BaseCallbackHandler,
    UsageMetadataCallbackHandler,
    get_usage_metadata_callback,
)
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from pydantic import BaseModel
from scripted_detector import ScriptedDetector
from scripted_langchain import USAGE, Scripted, tool_call

from halu_guard import Guard, GuardError
from halu_guard_langchain import (
    GuardedChatModel,
    GuardMiddleware,
    HallucinationCallbackHandler,
    HallucinationOutputParser,
)

ASKED = {"messages": [("user", QUESTION)]}
DOGS = "Dogs travel free."
GUESS = "The ferry was reportedly built in Oslo."
WITHHOLDING = {"on_flagged": "fallback", "fallback": SORRY}


class Answer(BaseModel):
    answer: str


class Shop:
    """An agent that can pay. `seen` is all that its reader and its callbacks were given."""

    def __init__(self, wrapper, path):
        self.wrapper, self.path, self.paid, self.seen = wrapper, path, [], []

    def ask(self, *replies, guard=None, tools=(), **options):
        def pay(amount: int = 0) -> str:
            """Pay for the tickets."""
            self.paid.append(amount)
            return RIGHT

        guard = Guard(ScriptedDetector(), **guard or {})
        model = self.model = Scripted(replies=list(replies))
        if self.wrapper == "middleware":
            options["middleware"] = [GuardMiddleware(guard)]
        else:
            model = GuardedChatModel(model, guard)
        agent = create_agent(model, [pay, *tools], **options)
        self.state = getattr(self, self.path)(agent)
        return [one for one in self.state["messages"] if isinstance(one, AIMessage)]

    def invoke(self, agent):
        return agent.invoke(ASKED)

    def stream(self, agent):
        self.seen = list(agent.stream(ASKED, stream_mode=["messages", "values"]))
        return self.seen[-1][1]

    def events(self, agent):
        self.seen = asyncio.run(collected(agent.astream_events(ASKED)))
        return self.seen[-1]["data"]["output"]


async def collected(stream):
    return [one async for one in stream]


@pytest.fixture(params=["invoke", "stream", "events"])
def path(request):
    return request.param


@pytest.fixture(params=["middleware", "model"])
def shop(request, path):
    return Shop(request.param, path)


def report_of(message):
    return message.response_metadata["halu_guard"]


@pytest.mark.parametrize("mode", ["hold", "sentences"])
def test_call_in_answer_to_a_retry_is_not_run_and_that_attempt_fails(shop, mode):
    again = tool_call("pay", f"{DOGS} Paying again. Wait.", amount=2)
    _, answer = shop.ask(tool_call("pay", amount=1), WRONG, again, RIGHT, guard={"stream": mode})
    assert (shop.paid, answer.text, report_of(answer)["attempts"]) == ([1], RIGHT, 3)
    assert WRONG not in repr(shop.seen) and DOGS not in repr(shop.seen)


def test_when_every_retry_calls_a_tool_the_policy_acts_on_the_first_draft(shop):
    replies = tool_call("pay", amount=1), WRONG, tool_call("pay", amount=2)
    _, answer = shop.ask(*replies)
    assert (shop.paid, answer.text, report_of(answer)["outcome"]) == ([1], WRONG, "flagged")
    with pytest.raises(GuardError) as caught:
        shop.ask(*replies, guard={"on_flagged": "raise"})
    assert shop.paid == [1, 1]
    assert caught.value.attempts[1].report.error.code == "retry_called_tool"


def test_sample_runs_no_tool_and_is_seen_by_nobody(shop):
    replies = GUESS, tool_call("pay"), "It was built in Turku."
    (answer,) = shop.ask(*replies, guard={"samples": 2, "max_attempts": 1})
    assert (shop.paid, report_of(answer)["samples"]) == ([], 2)
    assert "Turku" not in repr(shop.seen)


def test_retry_and_sample_are_not_offered_a_tool_that_the_provider_runs(shop):
    shop.ask(GUESS, "No.", RIGHT, guard={"samples": 1}, tools=[{"type": "web_search"}])
    offered = [[one["type"] for one in options["tools"]] for _, options in shop.model.calls]
    assert offered == [["function", "web_search"], ["function"], ["function"]]


@pytest.mark.parametrize(("mode", "kept"), [("hold", ""), ("sentences", f"{DOGS} ")])
def test_words_beside_a_call_are_written_again_and_the_call_runs_once(shop, mode, kept):
    replies = tool_call("pay", f"{DOGS} {WRONG}", amount=1), tool_call("pay", amount=2), RIGHT
    call, _ = shop.ask(*replies, guard={"stream": mode})
    assert call.text == (RIGHT if shop.path == "invoke" else kept + RIGHT)
    assert (shop.paid, report_of(call)["attempts"]) == ([1], 3)
    assert WRONG not in repr([shop.seen, shop.state])


@pytest.mark.parametrize("guard", [WITHHOLDING, {"on_flagged": "raise"}])
def test_words_beside_a_call_are_withheld_and_the_call_still_runs(shop, guard):
    call, answer = shop.ask(
        tool_call("pay", WRONG, amount=1), RIGHT, guard=guard | {"max_attempts": 1}
    )
    assert (shop.paid, call.text, report_of(call)["withheld"]) == ([1], "", True)
    assert answer.text == RIGHT and WRONG not in repr([shop.seen, shop.state])


def test_words_that_claim_nothing_may_stand_beside_a_call(shop):
    call, _ = shop.ask(tool_call("pay", WRONG), "Thank you!", RIGHT)
    assert (call.text, report_of(call)["attempts"], len(shop.paid)) == ("Thank you!", 2, 1)


def test_withheld_structured_answer_beside_a_real_call_raises_and_runs_nothing(shop):
    calls = [{"name": "Answer", "args": {"answer": WRONG}, "id": "1"}]
    reply = AIMessage("", tool_calls=[*calls, {"name": "pay", "args": {}, "id": "2"}])
    with pytest.raises(GuardError, match="after 1 attempt"):
        shop.ask(reply, RIGHT, guard=WITHHOLDING, response_format=ToolStrategy(Answer))
    assert shop.paid == []


def test_reworded_call_keeps_its_signed_reasoning_and_its_block():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    use = {"type": "tool_use", "id": "call-1", "name": "pay", "input": {}}
    draft = tool_call("pay", [thinking, {"type": "text", "text": WRONG}, use])
    model = GuardedChatModel(Scripted(replies=[draft, RIGHT]), Guard(ScriptedDetector()))
    assert model.invoke(QUESTION).content == [thinking, {"type": "text", "text": RIGHT}, use]


def test_tool_strategy_answer_is_written_again_and_never_replaced_by_a_text(shop):
    wrong, right = (tool_call("Answer", answer=text) for text in (WRONG, RIGHT))
    options = {"response_format": ToolStrategy(Answer)}
    shop.ask(wrong, tool_call("pay"), RIGHT, right, guard={"max_attempts": 4}, **options)
    assert (shop.state["structured_response"].answer, shop.paid) == (RIGHT, [])
    assert WRONG not in repr([shop.seen, shop.state])
    for draft in (wrong, tool_call("Answer", WRONG, answer=RIGHT)):
        with pytest.raises(GuardError):
            shop.ask(draft, guard=WITHHOLDING, **options)


@pytest.mark.parametrize("mode", ["hold", "sentences", "pass"])
def test_events_show_one_call_whose_tokens_spell_the_answer(mode):
    shop = Shop("middleware", "events")
    (answer,) = shop.ask(f"{DOGS} {WRONG}", f"{DOGS} {RIGHT}", guard={"stream": mode})
    kinds = [event["event"] for event in shop.seen]
    assert (kinds.count("on_chat_model_start"), kinds.count("on_chat_model_end")) == (1, 1)
    tokens = [e["data"]["chunk"] for e in shop.seen if e["event"] == "on_chat_model_stream"]
    assert "".join(one.text for one in tokens) == answer.text
    assert answer.text == f"{DOGS} {WRONG if mode == 'pass' else RIGHT}"


def test_agent_that_nobody_reads_as_a_stream_is_held():
    (answer,) = Shop("middleware", "invoke").ask(WRONG, RIGHT, guard={"stream": "pass"})
    assert answer.text == RIGHT


class Recorder(BaseCallbackHandler):
    def __init__(self):
        self.texts = []

    def on_llm_end(self, response, **run):
        self.texts.append(response.generations[0][0].text)


def test_callbacks_see_no_draft_and_count_every_token_once():
    named = {"usage_metadata": USAGE, "response_metadata": {"model_name": "m"}}
    own, given, meter = Recorder(), Recorder(), UsageMetadataCallbackHandler()

    def run(callbacks):
        replies = [AIMessage(WRONG, **named), AIMessage(RIGHT, **named)]
        middleware = [GuardMiddleware(Guard(ScriptedDetector()))]
        agent = create_agent(Scripted(replies=replies, callbacks=[own]), middleware=middleware)
        agent.invoke(ASKED, {"callbacks": callbacks})

    run([given, meter])
    assert own.texts == given.texts == [RIGHT]
    with get_usage_metadata_callback() as ambient:
        run([])
    assert [one.usage_metadata["m"]["total_tokens"] for one in (meter, ambient)] == [30, 30]


def test_fallback_model_inside_the_guard_is_guarded_and_hidden_too():
    spare = ModelFallbackMiddleware(Scripted(replies=[WRONG, RIGHT]))
    middleware = [GuardMiddleware(Guard(ScriptedDetector())), spare]
    agent = create_agent(Scripted(replies=[TimeoutError()]), middleware=middleware)
    events = asyncio.run(collected(agent.astream_events(ASKED)))
    assert events[-1]["data"]["output"]["messages"][-1].text == RIGHT
    assert WRONG not in repr(events)


@pytest.mark.parametrize("order", [1, -1])
def test_held_answer_is_streamed_as_other_middleware_has_left_it(order):
    @wrap_model_call
    def redact(request, handler):
        message = handler(request).result[0]
        return message.model_copy(update={"content": message.text.replace("120", "many")})

    middleware = [redact, GuardMiddleware(Guard(ScriptedDetector()))][::order]
    agent = create_agent(Scripted(replies=[RIGHT]), middleware=middleware)
    streamed = [one.text for one, _ in agent.stream(ASKED, stream_mode="messages")]
    assert streamed == ["The ferry holds many people."]


@pytest.mark.parametrize(("said", "delivered"), [(RIGHT, RIGHT), (WRONG, SORRY)])
def test_return_direct_result_is_checked_against_its_documents(path, said, delivered):
    @tool(return_direct=True, response_format="content_and_artifact")
    def look_up():
        """Answer from the timetable."""
        return said, [Document(DOCUMENT)]

    shop = Shop("middleware", path)
    shop.ask(tool_call("look_up"), guard=WITHHOLDING, tools=[look_up])
    answer = shop.state["messages"][-1]
    assert (answer.text, report_of(answer)["attempts"]) == (delivered, 1)


def test_withheld_return_direct_result_does_not_make_the_tool_run_again():
    runs = []

    @tool(return_direct=True)
    def pay():
        """Pay for the tickets."""
        runs.append(1)
        return WRONG

    guarding = GuardMiddleware(Guard(ScriptedDetector(), on_flagged="raise"))
    middleware = [ToolRetryMiddleware(initial_delay=0), guarding]
    agent = create_agent(Scripted(replies=[tool_call("pay")]), [pay], middleware=middleware)
    answer = agent.invoke(ASKED)["messages"][-1]
    assert (runs, report_of(answer)["withheld"]) == ([1], True) and WRONG not in repr(answer)


def test_callback_checks_the_words_beside_a_call():
    handler = HallucinationCallbackHandler(ScriptedDetector())
    message = Scripted(replies=[tool_call("pay", WRONG)]).invoke("Hi", {"callbacks": [handler]})
    assert report_of(message)["flagged"]


def cancel(order: str) -> str:
    """Cancel an order."""
    return "Cancelled."


def test_callback_reports_on_a_call_but_not_on_a_structured_answer():
    detector, reports = ScriptedDetector(), []
    config = {"callbacks": [HallucinationCallbackHandler(detector, on_report=reports.append)]}
    Scripted(replies=[tool_call("cancel", order="A-9")]).bind_tools([cancel]).invoke("Hi", config)
    grader = Scripted(replies=[tool_call("Answer", answer=WRONG)]).with_structured_output(Answer)
    grader.invoke("Hi", config)
    assert [one.kind for one in reports] == ["invented_argument"]
    assert [one.name for one in detector.checked[0].tools] == ["cancel"]


def test_parser_checks_a_call_against_the_messages_that_it_is_given():
    parser, call = HallucinationOutputParser(ScriptedDetector()), tool_call("cancel", order="A-9")
    reports = [
        parser.invoke(call, {"configurable": {"halu_guard_messages": sent}}).report
        for sent in ("Cancel A-1.", "Cancel A-9.")
    ]
    assert [one.kind for one in reports] == ["invented_argument", None]


def test_tool_that_inner_middleware_adds_is_on_offer():
    @wrap_model_call
    def offer(request, handler):
        return handler(request.override(tools=[tool(cancel)]))

    detector = ScriptedDetector()
    middleware = [GuardMiddleware(Guard(detector)), offer]
    create_agent(Scripted(replies=[RIGHT]), middleware=middleware).invoke(ASKED)
    assert [one.name for one in detector.checked[0].tools] == ["cancel"]


def test_retry_of_a_forced_call_is_forced_too_but_has_no_tool_of_the_provider():
    model = Scripted(replies=[tool_call("cancel", order="A-9"), tool_call("cancel", order="A-1")])
    guarded = GuardedChatModel(model, Guard(ScriptedDetector()))
    reply = guarded.bind_tools([cancel, {"type": "web_search"}], tool_choice="cancel").invoke("A-1")
    _, retry = model.calls[1]
    assert (retry["tool_choice"], len(retry["tools"])) == ("cancel", 1)
    assert reply.tool_calls[0]["args"] == {"order": "A-1"}


def test_no_text_stands_in_for_a_stopped_call_where_a_structure_is_due(shop):
    options = {"tools": [cancel], "response_format": ToolStrategy(Answer)}
    with pytest.raises(GuardError, match="did not run"):
        shop.ask(tool_call("cancel", order="A-9"), guard=WITHHOLDING, **options)


def test_invalid_structured_answer_is_no_call_and_the_agent_asks_again(shop):
    replies = tool_call("Answer", order="A-9"), tool_call("Answer", answer=RIGHT)
    shop.ask(*replies, guard={"on_flagged": "raise"}, response_format=ToolStrategy(Answer))
    assert shop.state["structured_response"].answer == RIGHT
    assert "fact check" not in repr(shop.model.calls)


def test_structured_answer_still_passes_through_before_its_check():
    detector = ScriptedDetector()
    model = Scripted(replies=[tool_call("Answer", answer=RIGHT)])
    guarded = GuardedChatModel(model, Guard(detector, stream="pass"))
    stream = guarded.with_structured_output(Answer).stream(QUESTION)
    assert (next(stream).answer, detector.checked) == (RIGHT, [])


class InBlocks(Scripted):
    """Streams as Anthropic's client does: signed reasoning, a text and a call, each by index."""

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self._next()
        order = reply.tool_calls[0]["args"]["order"]
        blocks = [{"type": "thinking", "thinking": "Hm.", "signature": "s"}]
        blocks += [{"type": "text", "text": reply.text}] * bool(reply.text)
        for index, block in enumerate(blocks):
            yield ChatGenerationChunk(message=AIMessageChunk([block | {"index": index}]))
        named = {"name": "cancel", "id": f"for-{order}", "index": len(blocks)}
        for block, call in (
            ({"type": "tool_use", "input": {}, **named}, named | {"args": ""}),
            ({"index": len(blocks)}, {"index": len(blocks), "args": json.dumps({"order": order})}),
        ):
            yield ChatGenerationChunk(message=AIMessageChunk([block], tool_call_chunks=[call]))


@pytest.mark.parametrize("words", ["", DOGS])
def test_corrected_call_joins_blocks_that_passed_through_without_harming_them(words):
    replies = [tool_call("cancel", words, order="A-9"), tool_call("cancel", order="A-1")]
    model = GuardedChatModel(InBlocks(replies=replies), Guard(ScriptedDetector(), stream="pass"))
    first, *rest = model.bind_tools([cancel]).stream("Cancel A-1.")
    message = sum(rest, first)
    assert [(one["id"], one["args"]) for one in message.tool_calls] == [
        ("for-A-1", {"order": "A-1"})
    ]
    assert message.content == [
        {"type": "thinking", "thinking": "Hm.", "signature": "s", "index": 0},
        *[{"type": "text", "text": words, "index": 1}] * bool(words),
    ]


def test_chat_openai_streams_the_first_call_with_the_new_words():
    function = {"name": "pay", "arguments": '{"amount": 1}'}
    call = {"index": 0, "id": "c", "type": "function", "function": function}
    replies, asked = iter([{"content": WRONG, "tool_calls": [call]}, {"content": RIGHT}]), []

    def answer(request):
        asked.append(json.loads(request.content))
        deltas = [{"delta": {"role": "assistant"} | next(replies)}]
        deltas.append({"delta": {}, "finish_reason": "stop"})
        events = [json.dumps({"id": "1", "choices": [{"index": 0} | one]}) for one in deltas]
        body = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
        return httpx.Response(200, text=body, headers={"content-type": "text/event-stream"})

    # The transport answers, so nothing connects to the address.
    http = httpx.Client(transport=httpx.MockTransport(answer))
    client = ChatOpenAI(model="m", base_url="http://127.0.0.1:9", api_key="none", http_client=http)
    schema = {"name": "pay", "description": "Pay.", "parameters": {}}
    model = GuardedChatModel(client, Guard(ScriptedDetector()))
    first, *rest = model.bind_tools([schema], tool_choice="pay").stream(QUESTION)
    message = sum(rest, first)
    assert (message.text, [one["args"] for one in message.tool_calls]) == (RIGHT, [{"amount": 1}])
    assert ["tool_choice" in one for one in asked] == [True, False]
