"""A tool that the provider runs is in the first request alone, wherever it was configured."""

import json

import httpx
import pytest
from ferry import DOCUMENT, QUESTION, RIGHT, WRONG
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from llama_index.llms.openai_like import OpenAILike
from pydantic import BaseModel
from scripted_detector import ScriptedDetector
from scripted_llama_index import index_of

from halu_guard import Guard
from halu_guard_langchain import GuardedChatModel, GuardMiddleware
from halu_guard_llama_index import GuardedChatEngine, GuardedQueryEngine

URL = "http://127.0.0.1/v1"
HOSTED = {"tools": [{"type": "mcp", "server_label": "shop"}], "web_search_options": {}}
OPTIONS = {**HOSTED, "seed": 7}


class Provider:
    """Answers wrongly, then rightly, with no socket."""

    def __init__(self, form="%s"):
        self.requests, self.form = [], form
        self.client = httpx.Client(transport=httpx.MockTransport(self.answer))

    def answer(self, request):
        message = {"role": "assistant", "content": self.form % (RIGHT if self.requests else WRONG)}
        self.requests.append(json.loads(request.content))
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return httpx.Response(200, json={"id": "1", "model": "m", "choices": [choice]})

    @property
    def options(self):
        return [{key: one[key] for key in OPTIONS if key in one} for one in self.requests]


@pytest.mark.parametrize("wrapper", ["model", "bound", "middleware"])
def test_langchain_retry_has_no_hosted_tool_of_the_extra_body(wrapper):
    provider, guard = Provider(), Guard(ScriptedDetector())
    extra = {} if wrapper == "bound" else {"extra_body": OPTIONS}
    model = ChatOpenAI(model="m", api_key="-", base_url=URL, http_client=provider.client, **extra)
    if wrapper == "middleware":
        agent = create_agent(model, middleware=[GuardMiddleware(guard)])
        agent.invoke({"messages": [("user", QUESTION)]})
    else:
        GuardedChatModel(model if extra else model.bind(extra_body=OPTIONS), guard).invoke(QUESTION)
    assert provider.options == [OPTIONS, {"seed": 7}]


@pytest.mark.parametrize("extra", [OPTIONS, {"extra_body": OPTIONS}], ids=["plain", "extra_body"])
@pytest.mark.parametrize("engine", ["query", "chat"])
def test_llama_index_retry_has_no_hosted_tool_of_the_additional_kwargs(engine, extra):
    provider, guard, index = Provider(), Guard(ScriptedDetector()), index_of(DOCUMENT)
    client = {"api_key": "-", "api_base": URL, "http_client": provider.client}
    llm = OpenAILike(model="m", is_chat_model=True, additional_kwargs=extra, **client)
    if engine == "query":
        GuardedQueryEngine(index.as_query_engine(llm=llm), guard).query(QUESTION)
    else:
        GuardedChatEngine(index.as_chat_engine(chat_mode="context", llm=llm), guard).chat(QUESTION)
    assert provider.options == [OPTIONS, {"seed": 7}]


def test_llama_index_retry_of_a_structured_llm_has_no_hosted_tool():
    class Answer(BaseModel):
        answer: str

    provider = Provider('{"answer": "%s"}')
    client = {"api_key": "-", "api_base": URL, "http_client": provider.client}
    llm = OpenAILike(model="m", is_chat_model=True, additional_kwargs=OPTIONS, **client)
    engine = index_of(DOCUMENT).as_query_engine(llm=llm.as_structured_llm(Answer))
    GuardedQueryEngine(engine, Guard(ScriptedDetector())).query(QUESTION)
    assert provider.options == [OPTIONS, {"seed": 7}]


def test_retry_keeps_the_providers_tools_that_the_application_runs():
    from halu_guard.guard.tools import options_for_words

    local, hosted = {"type": "bash_20250124", "name": "bash"}, {"type": "web_search_20250305"}
    assert options_for_words({"tools": [local, hosted]}, may_force_call=True) == {"tools": [local]}
