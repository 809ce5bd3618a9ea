"""Every way to read a guarded stream, behind one signature."""

import asyncio
import re
from dataclasses import dataclass, field

import scripted_langchain
import scripted_llama_index
from ferry import DOCUMENT, QUESTION
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.agent.workflow import AgentStream
from llama_index.core.base.response.schema import StreamingResponse
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.memory import Memory
from llama_index.core.query_engine import CustomQueryEngine

from halu_guard_langchain import GuardedChatModel, GuardMiddleware
from halu_guard_llama_index import GuardedChatEngine, GuardedFunctionAgent, GuardedQueryEngine

MESSAGES = [{"role": "user", "content": QUESTION}]
THREAD = {"configurable": {"thread_id": "1"}}


def words(reply):
    return re.findall(r"\S+\s*", reply)


@dataclass
class App:
    """`stored` is the reply as the app keeps it; `traces` is all else that the user can see."""

    name: str
    replies: list = field(default_factory=list)
    split: object = words
    has_sources: bool = True
    pieces: list = field(default_factory=list)
    traces: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    report: dict | None = None
    stored: str | None = None

    @property
    def text(self):
        return "".join(self.pieces)

    def ask(self, guard, *replies):
        self.replies = list(replies)
        answered = getattr(self, f"_{self.name}")(guard)
        if asyncio.iscoroutine(answered):
            asyncio.run(answered)
        return self

    def _llm(self, module):
        llm = module.Scripted(replies=self.replies, split=self.split)
        self.calls = llm.calls
        return llm

    def _generate(self, messages):
        self.calls.append(messages)
        yield from self.split(self.replies.pop(0) if len(self.replies) > 1 else self.replies[0])

    def _core(self, guard):
        stream = guard.stream(self._generate, MESSAGES, [DOCUMENT] if self.has_sources else None)
        for piece in stream:
            self.pieces.append(piece)
        self.stored, self.report = stream.result.text, stream.result.metadata["halu_guard"]

    async def _core_async(self, guard, generate=None):
        async def written(messages):
            for token in self._generate(messages):
                await asyncio.sleep(0)
                yield token

        sources = [DOCUMENT] if self.has_sources else None
        stream = guard.astream(generate or written, MESSAGES, sources)
        async for piece in stream:
            self.pieces.append(piece)
        self.stored, self.report = stream.result.text, stream.result.metadata["halu_guard"]

    async def _core_blocking(self, guard):
        await self._core_async(guard, self._generate)

    @property
    def _config(self):
        sources = [DOCUMENT] if self.has_sources else None
        return {"configurable": THREAD["configurable"] | {"halu_guard_sources": sources}}

    def _model(self, guard):
        model = GuardedChatModel(self._llm(scripted_langchain), guard)
        for chunk in model.stream(QUESTION, self._config):
            self._read(chunk)
        self._keep(sum(self.traces[1:], self.traces[0]))

    async def _model_async(self, guard):
        model = GuardedChatModel(self._llm(scripted_langchain), guard)
        async for chunk in model.astream(QUESTION, self._config):
            self._read(chunk)
        self._keep(sum(self.traces[1:], self.traces[0]))

    def _read(self, chunk):
        self.pieces.append(chunk.text)
        self.traces.append(chunk)

    def _keep(self, message):
        self.stored, self.report = message.text, message.response_metadata["halu_guard"]

    def _agent_of(self, guard):
        model = self._llm(scripted_langchain)
        return create_agent(
            model, middleware=[GuardMiddleware(guard)], checkpointer=InMemorySaver()
        )

    def _middleware(self, guard):
        agent = self._agent_of(guard)
        for chunk, _ in agent.stream({"messages": MESSAGES}, self._config, stream_mode="messages"):
            self._read(chunk)
        self._keep_state(agent)

    async def _middleware_async(self, guard):
        agent = self._agent_of(guard)
        stream = agent.astream({"messages": MESSAGES}, self._config, stream_mode="messages")
        async for chunk, _ in stream:
            self._read(chunk)
        self._keep_state(agent)

    def _keep_state(self, agent):
        _, answer = agent.get_state(THREAD).values["messages"]
        assert {chunk.id for chunk in self.traces} == {answer.id}
        self.traces += agent.checkpointer.list(THREAD)
        self._keep(answer)

    def _query_engine(self, guard):
        llm = self._llm(scripted_llama_index)
        index = scripted_llama_index.index_of(DOCUMENT)
        stock = index.as_query_engine(llm=llm, streaming=True)
        return GuardedQueryEngine(stock if self.has_sources else _Plain(llm=llm), guard)

    def _query(self, guard):
        response = self._query_engine(guard).query(QUESTION)
        for piece in response.response_gen:
            self.pieces.append(piece)
        self.stored, self.report = str(response), response.metadata["halu_guard"]

    async def _query_async(self, guard):
        response = await self._query_engine(guard).aquery(QUESTION)
        if isinstance(response, StreamingResponse):
            self.pieces += response.response_gen
        else:
            async for piece in response.async_response_gen():
                self.pieces.append(piece)
        self.stored, self.report = response.response_txt, response.metadata["halu_guard"]

    def _chat_engine(self, guard):
        llm, memory = self._llm(scripted_llama_index), Memory.from_defaults()
        if not self.has_sources:
            return GuardedChatEngine(SimpleChatEngine.from_defaults(llm=llm, memory=memory), guard)
        index = scripted_llama_index.index_of(DOCUMENT)
        return GuardedChatEngine(index.as_chat_engine("context", llm, memory=memory), guard)

    def _chat(self, guard):
        engine = self._chat_engine(guard)
        response = engine.stream_chat(QUESTION)
        for piece in response.response_gen:
            self.pieces.append(piece)
        self._keep_turn(engine._memory.get_all(), response.metadata)

    async def _chat_async(self, guard):
        engine = self._chat_engine(guard)
        response = await engine.astream_chat(QUESTION)
        async for piece in response.async_response_gen():
            self.pieces.append(piece)
        self._keep_turn(await engine._memory.aget_all(), response.metadata)

    async def _agent(self, guard):
        memory = Memory.from_defaults()
        agent = GuardedFunctionAgent(llm=self._llm(scripted_llama_index), guard=guard)
        running = agent.run(QUESTION, memory=memory)
        async for event in running.stream_events():
            self.traces.append(event)
            if isinstance(event, AgentStream):
                self.pieces.append(event.delta)
                assert event.response == self.text
        self._keep_turn(await memory.aget_all(), (await running).response.additional_kwargs)

    def _keep_turn(self, messages, metadata):
        _, answer = messages
        self.stored, self.report = answer.content, metadata["halu_guard"]


class _Plain(CustomQueryEngine):
    """Shows no nodes, as an engine over a database does."""

    llm: object

    def custom_query(self, query_str):
        message = scripted_llama_index.ChatMessage(query_str)
        return StreamingResponse(part.delta for part in self.llm.stream_chat([message]))


APPS = [
    *("core", "core_async", "core_blocking", "model", "model_async", "middleware"),
    *("middleware_async", "query", "query_async", "chat", "chat_async", "agent"),
]
