"""Real OpenAI clients on a mock transport, since their chunks differ from the scripted ones."""

import json

import httpx
import pytest
from ferry import DOCUMENT, QUESTION, RIGHT, WRONG
from langchain_openai import ChatOpenAI
from llama_index.llms.openai_like import OpenAILike
from scripted_detector import ScriptedDetector
from scripted_llama_index import index_of

from halu_guard import Guard
from halu_guard_langchain import GuardedChatModel
from halu_guard_llama_index import GuardedChatEngine

DOGS = "Dogs travel free."
URL = "http://127.0.0.1:9/v1"  # The transport answers, so nothing connects to it.
EXPECTED = {"hold": RIGHT, "pass": f"{DOGS} {WRONG}", "sentences": f"{DOGS} {RIGHT}"}


@pytest.fixture
def http():
    replies = iter([f"{DOGS} {WRONG}", RIGHT])

    def answer(request):
        text = next(replies)
        deltas = [{"role": "assistant", "content": ""}]
        deltas += [{"content": text[start : start + 7]} for start in range(0, len(text), 7)]
        choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": "stop"}]
        chunks = [{"choices": [{"index": 0} | choice]} for choice in choices]
        usage = {"prompt_tokens": 2, "completion_tokens": 1, "total_tokens": 3}
        chunks.append({"choices": [], "usage": usage})
        about = {"id": f"chatcmpl-{len(text)}", "model": "m", "object": "chat.completion.chunk"}
        events = [*(json.dumps(about | chunk) for chunk in chunks), "[DONE]"]
        body = "".join(f"data: {event}\n\n" for event in events)
        return httpx.Response(200, text=body, headers={"content-type": "text/event-stream"})

    return httpx.Client(transport=httpx.MockTransport(answer))


@pytest.mark.parametrize("mode", EXPECTED)
def test_chat_openai_gives_one_message_with_its_ending_and_all_usage(http, mode):
    client = ChatOpenAI(model="m", base_url=URL, api_key="none", http_client=http)
    first, *rest = GuardedChatModel(client, Guard(ScriptedDetector(), stream=mode)).stream(QUESTION)
    message = sum(rest, first)
    metadata = message.response_metadata
    assert (message.text, metadata["finish_reason"]) == (EXPECTED[mode], "stop")
    assert (metadata["model_name"], {chunk.id for chunk in rest}) == ("m", {first.id})
    assert message.usage_metadata["total_tokens"] == 3 * metadata["halu_guard"]["attempts"]


@pytest.mark.parametrize("mode", EXPECTED)
def test_openai_like_stores_what_the_reader_got_once_it_is_all_read(http, mode):
    llm = OpenAILike(model="m", api_base=URL, api_key="none", is_chat_model=True, http_client=http)
    stock = index_of(DOCUMENT).as_chat_engine("context", llm)
    tokens = GuardedChatEngine(stock, Guard(ScriptedDetector(), stream=mode)).stream_chat(QUESTION)
    tokens = tokens.response_gen
    text = next(tokens)
    assert bool(stock.chat_history) == (mode == "hold")
    assert text + "".join(tokens) == EXPECTED[mode] == stock.chat_history[-1].content
