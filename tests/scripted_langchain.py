"""A LangChain chat model that says what it is told to, and records what it was sent."""

import json
import re
from collections.abc import Callable

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

USAGE = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}


def tool_call(name, words="", /, **arguments):
    return AIMessage(words, tool_calls=[{"name": name, "args": arguments, "id": "call-1"}])


class Scripted(BaseChatModel):
    """The last reply is repeated. An exception among the replies is raised."""

    replies: list
    calls: list = []  # noqa: RUF012  pydantic copies it
    n: int = 1
    split: Callable = re.compile(r"\S+\s*").findall

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **options)

    def _next(self):
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if isinstance(reply, Exception):
            raise reply
        return AIMessage(reply, usage_metadata=USAGE) if isinstance(reply, str) else reply

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.calls.append((messages, options | ({"stop": stop} if stop else {})))
        return ChatResult(generations=[ChatGeneration(message=self._next()) for _ in range(self.n)])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        self.calls.append((messages, options))
        reply = self._next()
        for word in self.split(reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        calls = [
            {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": n}
            for n, call in enumerate(reply.tool_calls)
        ]
        last = AIMessageChunk("", tool_call_chunks=calls, usage_metadata=reply.usage_metadata)
        yield ChatGenerationChunk(message=last)
