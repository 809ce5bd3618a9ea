"""A LlamaIndex LLM that says what it is told to, and records what it was sent."""

import asyncio
import re
from collections.abc import Callable

from llama_index.core import MockEmbedding, VectorStoreIndex
from llama_index.core.base.llms.types import TextBlock, ToolCallBlock
from llama_index.core.llms import ChatMessage, ChatResponse, CompletionResponse, LLMMetadata
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.schema import TextNode
from llama_index.core.tools import ToolSelection


def index_of(*texts, **fields):
    nodes = [TextNode(text=text, id_=f"node-{n}", **fields) for n, text in enumerate(texts)]
    return VectorStoreIndex(nodes, embed_model=MockEmbedding(embed_dim=2))


class Scripted(FunctionCallingLLM):
    """The last reply is repeated. An exception is raised, and "WORDS call NAME" calls a tool.

    "call NAME A-1 A-2" calls it twice, with each of these as its `order`.
    """

    replies: list
    calls: list = []  # noqa: RUF012  pydantic copies it
    split: Callable = re.compile(r"\S+\s*").findall

    @property
    def metadata(self):
        return LLMMetadata(is_chat_model=True, is_function_calling_model=True)

    def stream_chat(self, messages, **options):
        self.calls.append("\n".join(message.content or "" for message in messages))
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if isinstance(reply, Exception):
            raise reply
        if forced := options.get("tool_choice"):
            reply = f"call {forced}"
        if call := re.fullmatch(r"(.*?) ?\bcall (\w+)((?: A-\d+)*)", reply):
            blocks = [TextBlock(text=call[1])] * bool(call[1])
            blocks += [
                ToolCallBlock(tool_call_id=str(n), tool_name=call[2], tool_kwargs=arguments)
                for n, arguments in enumerate([{"order": o} for o in call[3].split()] or [{}], 1)
            ]
            last = ChatResponse(message=ChatMessage(blocks=blocks, role="assistant"))
            return iter([*self._parts(call[1]), last])
        return self._parts(reply)

    def _parts(self, reply):
        text = ""
        for word in self.split(reply):
            text += word
            yield ChatResponse(message=ChatMessage(text, role="assistant"), delta=word)

    def chat(self, messages, **options):
        empty = ChatResponse(message=ChatMessage(role="assistant"))
        return [empty, *self.stream_chat(messages, **options)][-1]

    async def achat(self, messages, **options):
        return self.chat(messages, **options)

    async def astream_chat(self, messages, **options):
        async def stream(parts):
            for part in parts:
                await asyncio.sleep(0)
                yield part

        return stream(self.stream_chat(messages, **options))

    def _prepare_chat_with_tools(self, tools, chat_history=None, tool_choice=None, **options):
        return {"messages": chat_history, "tool_choice": tool_choice}

    def get_tool_calls_from_response(self, response, **options):
        calls = [one for one in response.message.blocks if isinstance(one, ToolCallBlock)]
        return [
            ToolSelection(tool_id=c.tool_call_id, tool_name=c.tool_name, tool_kwargs=c.tool_kwargs)
            for c in calls
        ]

    def complete(self, prompt, **options):
        return CompletionResponse(text=self.chat([ChatMessage(prompt)]).message.content)

    def stream_complete(self, *arguments, **options):
        raise NotImplementedError("The tests stream through chat.")

    acomplete = astream_complete = stream_complete
