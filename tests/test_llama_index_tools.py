"""LlamaIndex agents and engines that act: no tool runs twice, and no unchecked word gets out."""

import asyncio

import pytest
from ferry import DOCUMENT, QUESTION, RIGHT, SORRY, WRONG
from llama_index.core import PromptTemplate
from llama_index.core.agent.workflow import AgentStream, AgentWorkflow, FunctionAgent
from llama_index.core.base.response.schema import StreamingResponse
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.chat_engine.types import AgentChatResponse, StreamingAgentChatResponse
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory
from llama_index.core.query_engine import CustomQueryEngine
from llama_index.core.tools import FunctionTool, QueryEngineTool
from pydantic import BaseModel
from scripted_detector import ScriptedDetector
from scripted_llama_index import Scripted, index_of

from halu_guard import Guard, GuardError
from halu_guard_llama_index import GuardedChatEngine, GuardedFunctionAgent, GuardedQueryEngine

DOGS = "Dogs travel free."
GUESS = "The ferry was reportedly built in Oslo."
RECEIPT = "Paid for 120 people."
WITHHOLDING = {"on_flagged": "fallback", "fallback": SORRY}


class Shop:
    """An agent that can pay, with all that its reader saw."""

    def __init__(self, in_workflow=False):
        self.in_workflow, self.paid, self.detector = in_workflow, 0, ScriptedDetector()
        self.memory = Memory.from_defaults()

    def pay(self) -> str:
        """Pay for the tickets."""
        self.paid += 1
        return RECEIPT

    def ask(self, *replies, guard=None, tools=(), run=None, llm=Scripted, **options):
        guard, self.llm = Guard(self.detector, **guard or {}), llm(replies=list(replies))
        agent = GuardedFunctionAgent(tools=[self.pay, *tools], llm=self.llm, guard=guard, **options)

        async def events():
            workflow = AgentWorkflow([agent]) if self.in_workflow else agent
            running = workflow.run(QUESTION, memory=self.memory, **run or {})
            self.seen = [event async for event in running.stream_events()]
            return await running

        return asyncio.run(events())

    @property
    def streamed(self):
        return "".join(event.delta for event in self.seen if isinstance(event, AgentStream))

    @property
    def stored(self):
        return [message.content or "" for message in self.memory.get_all()]


@pytest.fixture(params=["alone", "in a workflow"])
def shop(request):
    return Shop(request.param != "alone")


def report_of(output):
    return output.response.additional_kwargs["halu_guard"]


@pytest.mark.parametrize("mode", ["hold", "sentences"])
def test_call_in_answer_to_a_retry_is_not_run_and_that_attempt_fails(shop, mode):
    output = shop.ask("call pay", WRONG, f"{DOGS} Paying. call pay", RIGHT, guard={"stream": mode})
    assert (shop.paid, str(output), report_of(output)["attempts"]) == (1, RIGHT, 3)
    assert shop.streamed == RIGHT and DOGS not in repr(shop.seen)


def test_sample_runs_no_tool(shop):
    output = shop.ask(GUESS, "call pay", guard={"samples": 2})
    assert (shop.paid, report_of(output)["samples"]) == (0, 2)


@pytest.mark.parametrize(("mode", "words"), [("hold", RIGHT), ("sentences", f"{DOGS} {RIGHT}")])
def test_words_beside_a_call_are_written_again_and_the_call_runs_once(shop, mode, words):
    shop.ask(f"{DOGS} {WRONG} call pay", "call pay", RIGHT, "Bye!", guard={"stream": mode})
    assert (shop.paid, shop.stored) == (1, [QUESTION, words, RECEIPT, "Bye!"])
    assert shop.streamed == f"{words}Bye!" and WRONG not in repr(shop.seen)
    assert shop.memory.get_all()[1].blocks[-1].tool_name == "pay"


@pytest.mark.parametrize("guard", [WITHHOLDING, {"on_flagged": "raise"}])
def test_words_beside_a_call_are_withheld_and_the_call_still_runs(shop, guard):
    shop.ask(f"{WRONG} call pay", RIGHT, guard=guard | {"max_attempts": 1})
    assert (shop.paid, shop.stored) == (1, [QUESTION, "", RECEIPT, RIGHT])
    assert WRONG not in repr(shop.seen)


def test_check_knows_that_a_tool_failed_though_its_message_does_not_say(shop):
    def refund() -> str:
        """Pay the tickets back."""
        raise ValueError("They were used.")

    shop.ask("call refund", "call pay", RIGHT, tools=[refund])
    history = shop.detector.checked[-1].history
    assert [one.failed for message in history for one in message.tool_results] == [True, False]
    assert "is_error" not in repr(shop.memory.get_all())


def test_answer_after_too_many_steps_is_checked(shop):
    run = {"max_iterations": 2, "early_stopping_method": "generate"}
    output = shop.ask("call pay", WRONG, RIGHT, run=run)
    assert (shop.paid, shop.streamed, report_of(output)["attempts"]) == (1, RIGHT, 2)
    assert "maximum number of iterations" in shop.llm.calls[1] and WRONG not in repr(shop.seen)


def test_return_direct_answer_of_a_query_engine_is_checked_against_its_nodes(shop):
    engine = index_of(DOCUMENT).as_query_engine(Scripted(replies=[WRONG]))

    async def look_up():
        """Answer from the timetable."""
        return await engine.aquery(QUESTION)

    tool = FunctionTool.from_defaults(look_up, return_direct=True)
    output = shop.ask("call look_up", guard=WITHHOLDING, tools=[tool])
    assert (str(output), report_of(output)["withheld"], output.raw) == (SORRY, True, None)
    assert shop.detector.checked[-1].sources[0].text == DOCUMENT and WRONG not in shop.stored


def test_return_direct_answer_of_a_guarded_engine_keeps_its_report(shop):
    stock = index_of(DOCUMENT).as_query_engine(Scripted(replies=[WRONG, RIGHT]))
    engine = GuardedQueryEngine(stock, Guard(shop.detector))
    output = shop.ask(
        "call ask", tools=[QueryEngineTool.from_defaults(engine, "ask", "Ask.", True)]
    )
    assert (str(output), report_of(output)["attempts"]) == (RIGHT, 2)


class Answer(BaseModel):
    answer: str


class Extracting(Scripted):
    async def astructured_predict(self, output_cls, prompt, **options):
        return output_cls(answer=self.chat(prompt.format_messages()).message.content)


def test_structured_output_is_written_again_and_never_replaced_by_a_text(shop):
    options = {"llm": Extracting, "output_cls": Answer}
    output = shop.ask(RIGHT, WRONG, RIGHT, **options)
    assert (output.structured_response, report_of(output)["attempts"]) == ({"answer": RIGHT}, 2)
    assert WRONG not in repr(shop.seen)
    with pytest.raises(GuardError):
        shop.ask(RIGHT, WRONG, guard=WITHHOLDING, **options)


def test_report_in_a_history_is_not_sent_to_the_llm():
    class Strict(Scripted):
        def stream_chat(self, messages, **options):
            assert "halu_guard" not in repr(messages)
            return super().stream_chat(messages, **options)

    history = [ChatMessage(QUESTION), Shop().ask(RIGHT).response]
    assert str(Shop().ask(RIGHT, llm=Strict, run={"chat_history": history})) == RIGHT


class Paying(CustomQueryEngine):
    """Acts, and then has its LLM tell of it."""

    llm: object
    shop: object
    form: str

    def custom_query(self, query_str):
        prompt = f"{self.shop.pay()}\n{query_str}"
        if self.form == "stream":
            return StreamingResponse(
                one.delta for one in self.llm.stream_chat([ChatMessage(prompt)])
            )
        text = self.llm.complete(prompt).text
        return text.upper() if self.form == "changed" else text


def answer_of(engine, is_async):
    response = asyncio.run(engine.aquery(QUESTION)) if is_async else engine.query(QUESTION)
    return str(response), response.metadata["halu_guard"]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("form", ["text", "stream"])
def test_query_engine_acts_once_for_all_samples_and_retries(form, is_async):
    shop, llm = Shop(), Scripted(replies=[GUESS, "No.", "Paying. call pay", RIGHT])
    guard = Guard(shop.detector, samples=1)
    text, report = answer_of(
        GuardedQueryEngine(Paying(llm=llm, shop=shop, form=form), guard), is_async
    )
    assert (shop.paid, text, report["attempts"], report["samples"]) == (1, RIGHT, 3, 1)
    assert all(call.startswith(RECEIPT) for call in llm.calls)


def test_answer_that_the_engine_changed_is_not_written_again():
    shop, llm = Shop(), Scripted(replies=[WRONG, RIGHT])
    engine = Paying(llm=llm, shop=shop, form="changed")
    text, report = answer_of(GuardedQueryEngine(engine, Guard(shop.detector, **WITHHOLDING)), False)
    assert (shop.paid, text, len(llm.calls)) == (1, SORRY, 1)
    assert [one["code"] for one in report["warnings"]] == ["not_retried", "withheld"]


def test_agent_inside_a_query_engine_acts_once_and_its_results_are_evidence():
    shop = Shop()

    class Acting(CustomQueryEngine):
        def custom_query(self, query_str):
            raise NotImplementedError

        async def acustom_query(self, query_str):
            return str(await FunctionAgent(tools=[shop.pay], llm=llm).run(query_str))

    llm = Scripted(replies=["call pay", WRONG, "call pay", RIGHT])
    text, _ = answer_of(GuardedQueryEngine(Acting(), Guard(shop.detector)), True)
    assert (shop.paid, text) == (1, RIGHT)
    assert all(one.history[one.tool_results[0]].content == RECEIPT for one in shop.detector.checked)


@pytest.mark.parametrize("method", ["chat", "stream_chat"])
def test_chat_engine_acts_once_and_its_memory_keeps_what_it_did(method):
    shop = Shop()

    class Acting(SimpleChatEngine):
        def act(self, message):
            self._memory.put(ChatMessage(message))
            self._memory.put(ChatMessage(shop.pay(), role="tool"))
            return self._memory.get()

        def chat(self, message, chat_history=None):
            return AgentChatResponse(self._llm.chat(self.act(message)).message.content)

        def stream_chat(self, message, chat_history=None):
            stream = self._llm.stream_chat(self.act(message))
            return StreamingAgentChatResponse(chat_stream=stream, is_writing_to_memory=False)

    stock = Acting.from_defaults(llm=Scripted(replies=[WRONG, RIGHT]), memory=shop.memory)
    assert str(getattr(GuardedChatEngine(stock, Guard(shop.detector)), method)(QUESTION)) == RIGHT
    assert (shop.paid, shop.stored) == (1, [QUESTION, RECEIPT, RIGHT])
    assert all(one.tool_results for one in shop.detector.checked)


def test_synthesizer_is_shown_the_whole_draft_whose_true_parts_are_to_stay():
    llm = Scripted(replies=[f"{DOGS} {WRONG}", RIGHT])
    GuardedQueryEngine(index_of(DOCUMENT).as_query_engine(llm), Guard(ScriptedDetector())).query(
        "?"
    )
    assert f'\n"{DOGS} {WRONG}"\n' in llm.calls[1]


def test_rejected_draft_is_not_among_a_chat_responses_sources():
    stock = index_of(DOCUMENT).as_chat_engine("condense_question", Scripted(replies=[WRONG, RIGHT]))
    response = GuardedChatEngine(stock, Guard(ScriptedDetector())).chat(QUESTION)
    assert str(response) == RIGHT and WRONG not in repr(response) and response.source_nodes


def test_fact_in_the_users_own_template_is_evidence():
    detector, llm, index = ScriptedDetector(), Scripted(replies=[RIGHT]), index_of(DOCUMENT)
    template = "The cafe sells soup.\n{context_str}\n"
    own = index.as_query_engine(llm, text_qa_template=PromptTemplate(template + "{query_str}"))
    for stock in (index.as_query_engine(llm), own):
        GuardedQueryEngine(stock, Guard(detector)).query(QUESTION)
    stock = index.as_chat_engine("context", llm, context_template=template)
    GuardedChatEngine(stock, Guard(detector)).chat(QUESTION)
    said = [[message.content[:20] for message in one.history] for one in detector.checked]
    assert said == [[], ["The cafe sells soup."], ["The cafe sells soup."]]
