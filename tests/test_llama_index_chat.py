"""The chat engine, the agent and the audit: scripted LLMs with the real detector."""

import asyncio

import pytest
from ferry import DOCUMENT, QUESTION, RIGHT, SORRY, WRONG
from llama_index.core.agent.workflow import AgentStream, AgentWorkflow
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory, StaticMemoryBlock
from scripted_llama_index import Scripted, index_of

from halu_guard import Guard, GuardError, InputError
from halu_guard_llama_index import (
    GuardedChatEngine,
    GuardedFunctionAgent,
    acheck_memory,
    check_memory,
)


@pytest.fixture
def memory():
    return Memory.from_defaults()


def contents(memory):
    return [message.content for message in memory.get_all() if message.content]


@pytest.fixture
def make(detector, memory):
    def engine(*replies, mode="context", **options):
        llm = Scripted(replies=list(replies))
        stock = index_of(DOCUMENT).as_chat_engine(chat_mode=mode, llm=llm, memory=memory)
        return GuardedChatEngine(stock, guard=Guard(detector, **options))

    return engine


@pytest.fixture(params=["chat", "achat", "stream_chat", "astream_chat"])
def ask(request):
    """Returns the text as a reader gets it, and the report."""

    async def later(engine):
        response = await getattr(engine, request.param)(QUESTION)
        if request.param == "achat":
            return str(response), response
        return "".join([token async for token in response.async_response_gen()]), response

    def run(engine):
        if request.param.startswith("a"):
            text, response = asyncio.run(later(engine))
        else:
            response = getattr(engine, request.param)(QUESTION)
            text = str(response) if request.param == "chat" else "".join(response.response_gen)
        assert str(response) == text
        return text, response.metadata["halu_guard"]

    return run


def test_accepted_turn_is_stored_once_and_no_draft_is(make, ask, memory):
    text, report = ask(make(WRONG, RIGHT))
    assert (text, report["passed"], report["attempts"]) == (RIGHT, True, 2)
    assert contents(memory) == [QUESTION, RIGHT]


def test_fallback_is_what_memory_keeps(make, ask, memory):
    text, _ = ask(make(WRONG, on_flagged="fallback", fallback=SORRY))
    assert contents(memory) == [QUESTION, SORRY] and text == SORRY


# The engine's own thread raises the error too.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_error_leaves_memory_as_it_was(make, ask, memory):
    with pytest.raises(GuardError):
        ask(make(WRONG, on_flagged="raise"))
    with pytest.raises(TimeoutError):
        ask(make(WRONG, TimeoutError()))
    assert contents(memory) == []


def test_passing_stream_stores_what_the_reader_saw(make, ask, memory, request):
    text, report = ask(make(WRONG, RIGHT, stream="pass"))
    assert text == (WRONG if "stream_chat" in request.node.name else RIGHT)
    assert contents(memory) == [QUESTION, text] and report["flagged"] == (text == WRONG)


def test_cancelled_stream_stores_nothing(make, memory):
    tokens = make(WRONG, stream="pass").stream_chat(QUESTION).response_gen
    assert next(tokens) == "The "
    tokens.close()

    async def cancel():
        tokens = (await make(WRONG, stream="pass").astream_chat(QUESTION)).async_response_gen()
        assert await anext(tokens) == "The "
        await tokens.aclose()

    asyncio.run(cancel())
    assert contents(memory) == []


@pytest.mark.parametrize("mode", ["condense_plus_context", "condense_question"])
def test_feedback_reaches_the_llm_of_an_engine_that_condenses_the_question(make, memory, mode):
    assert str(make(WRONG, RIGHT, mode=mode).chat(QUESTION)) == RIGHT
    assert contents(memory) == [QUESTION, RIGHT]


def test_async_stream_from_a_query_engine_is_checked_against_its_nodes(make):
    async def run():
        response = await make(WRONG, mode="condense_question", stream="pass").astream_chat(QUESTION)
        assert "".join([token async for token in response.async_response_gen()]) == WRONG
        return response.metadata["halu_guard"]["kind"]

    assert asyncio.run(run()) == "contradicts_source"


def test_fact_from_a_memory_block_is_evidence(detector):
    fact = "The cafe on board sells soup."
    memory = Memory.from_defaults(memory_blocks=[StaticMemoryBlock(static_content=fact)])
    stock = index_of(DOCUMENT).as_chat_engine("context", Scripted(replies=[fact]), memory=memory)
    response = GuardedChatEngine(stock, Guard(detector)).chat("What does the cafe sell?")
    assert response.metadata["halu_guard"]["sentences"][0]["supported"]


def test_long_memory_stays_whole_and_its_oldest_turn_still_counts(detector):
    memory = Memory.from_defaults(token_limit=60, token_flush_size=10)
    said = [QUESTION, RIGHT, *["Could you say hello?", "Hello!"] * 10]
    for place, text in enumerate(said):
        memory.put(ChatMessage(text, role="assistant" if place % 2 else "user"))
    assert RIGHT not in [message.content for message in memory.get()]
    stock = SimpleChatEngine.from_defaults(llm=Scripted(replies=[WRONG, RIGHT]), memory=memory)
    response = GuardedChatEngine(stock, Guard(detector)).chat(QUESTION)
    assert response.metadata["halu_guard"]["attempts"] == 2
    assert contents(memory) == [*said, QUESTION, RIGHT]


def test_system_prompt_and_a_history_that_the_caller_gives_are_evidence(detector):
    def kind(history=None, **options):
        stock = SimpleChatEngine.from_defaults(llm=Scripted(replies=[WRONG]), **options)
        engine = GuardedChatEngine(stock, Guard(detector, max_attempts=1))
        response = engine.chat(QUESTION, history)
        assert len(engine.chat_history) == len(history or ()) + 2
        return response.metadata["halu_guard"]["kind"]

    assert kind(system_prompt=f"You sell tickets. {RIGHT}") == "contradicts_source"
    assert kind([ChatMessage(QUESTION), ChatMessage(RIGHT, role="assistant")]) == "incoherence"


def test_what_is_no_chat_engine_is_refused():
    with pytest.raises(InputError, match="as_chat_engine"):
        GuardedChatEngine(index_of(DOCUMENT))


def capacity() -> str:
    """How many people the ferry holds."""
    return RIGHT


@pytest.fixture
def run_agent(detector, memory):
    def run(*replies, guard=None, in_workflow=False, **options):
        llm, guard = Scripted(replies=list(replies)), Guard(detector, **guard or {})
        agent = GuardedFunctionAgent(tools=[capacity], llm=llm, guard=guard, **options)

        async def events():
            running = (AgentWorkflow([agent]) if in_workflow else agent).run(
                QUESTION, memory=memory
            )
            return [event async for event in running.stream_events()], await running

        seen, output = asyncio.run(events())
        streamed = "".join(event.delta for event in seen if isinstance(event, AgentStream))
        return str(output), output.response.additional_kwargs["halu_guard"], streamed, repr(seen)

    return run


@pytest.mark.parametrize(
    "options",
    [{}, {"streaming": False}, {"in_workflow": True}, {"initial_tool_choice": "capacity"}],
)
def test_agents_draft_reaches_neither_memory_nor_an_event(run_agent, memory, options):
    text, report, streamed, events = run_agent("call capacity", WRONG, RIGHT, **options)
    assert (text, report["attempts"]) == (RIGHT, 2)
    assert streamed == (RIGHT if options.get("streaming", True) else "")
    assert WRONG not in events and contents(memory) == [QUESTION, RIGHT, RIGHT]
    assert "halu_guard" not in repr(memory.get_all())


def test_agent_can_fall_back_or_pass_tokens_through(run_agent):
    withholding = {"on_flagged": "fallback", "fallback": SORRY}
    text, _, streamed, _ = run_agent("call capacity", WRONG, guard=withholding)
    assert text == streamed == SORRY
    text, report, streamed, _ = run_agent("call capacity", WRONG, RIGHT, guard={"stream": "pass"})
    assert (text, streamed, report["flagged"]) == (WRONG, WRONG, True)


def test_one_call_audits_a_memory(detector, memory):
    for answer in (RIGHT, WRONG):
        memory.put_messages([ChatMessage(QUESTION), ChatMessage(answer, role="assistant")])
    for audit in (check_memory(memory, detector), asyncio.run(acheck_memory(memory, detector))):
        assert [(turn.id, turn.kind) for turn in audit.turns] == [(1, None), (3, "incoherence")]
