"""A LlamaIndex LLM that says what it is told to, and records what it was sent."""

import asyncio
import re
from collections.abc import Callable

from llama_index.core import MockEmbedding, VectorStoreIndex
from llama_index.core.llms import ChatMessage, ChatResponse, CompletionResponse, LLMMetadata
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.schema import TextNode
from llama_index.core.tools import ToolSelection


def index_of(*texts, **fields):
    nodes = [TextNode(text=text, id_=f"node-{n}", **fields) for n, text in enumerate(texts)]
    return VectorStoreIndex(nodes, embed_model=MockEmbedding(embed_dim=2))


class Scripted(FunctionCallingLLM):
    """The last reply is repeated. An exception is raised, and "call NAME" calls a tool."""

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
        if reply.startswith("call ") or options.get("tool_choice"):
            tool = {"tool": options.get("tool_choice") or reply[5:]}
            message = ChatMessage("", role="assistant", additional_kwargs=tool)
            return iter([ChatResponse(message=message)])
        return self._parts(reply)

    def _parts(self, reply):
        text = ""
        for word in self.split(reply):
            text += word
            yield ChatResponse(message=ChatMessage(text, role="assistant"), delta=word)

    def chat(self, messages, **options):
        return list(self.stream_chat(messages, **options))[-1]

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
        name = response.message.additional_kwargs.get("tool")
        return [ToolSelection(tool_id="1", tool_name=name, tool_kwargs={})] if name else []

    def complete(self, prompt, **options):
        return CompletionResponse(text=self.chat([ChatMessage(prompt)]).message.content)

    def stream_complete(self, *arguments, **options):
        raise NotImplementedError("The tests stream through chat.")

    acomplete = astream_complete = stream_complete
