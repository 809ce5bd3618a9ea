"""A reply, a prompt and log-probabilities are taken as the SDKs give them."""

import pytest
from anthropic import types as anthropic
from google.genai import types as gemini
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, Generation, LLMResult
from llama_index.core.base.llms import types as llama
from openai.types import Completion, chat, responses
from scripted_detector import ScriptedDetector

from halu_guard import Exchange, Guard, InputError
from halu_guard.schema.formats import is_reply, read_reply
from halu_guard.schema.messages import Document, ToolCall, Unread

SAID = "It opens."
TOKENS = [
    {"token": token, "logprob": -0.5, "bytes": list(token.encode()), "top_logprobs": []}
    for token in ("It", " opens.")
]
CHOSEN = [{"token": one["token"], "log_probability": -0.5} for one in TOKENS]
OLDER = {"tokens": ["It", " opens."], "token_logprobs": [-0.5, -0.5]}
ASSISTANT = {"role": "assistant", "content": SAID}


def completion(message=ASSISTANT):
    choice = {"index": 0, "finish_reason": "stop", "logprobs": {"content": TOKENS}}
    return chat.ChatCompletion(
        id="1",
        created=0,
        model="m",
        object="chat.completion",
        choices=[choice | {"message": message}],
    )


def response(*items, **fields):
    text = {"type": "output_text", "text": SAID, "annotations": [], "logprobs": TOKENS}
    message = {"type": "message", "id": "m", "role": "assistant", "content": [text]}
    output = [{"type": "reasoning", "id": "r", "summary": []}, *items, message]
    return responses.Response.construct(object="response", output=output, **fields)


def claude(*blocks):
    usage = {"input_tokens": 1, "output_tokens": 1}
    return anthropic.Message(
        id="1", type="message", role="assistant", model="m", usage=usage, content=list(blocks)
    )


def generated(*parts, history=None, **candidate):
    content = gemini.ModelContent(list(parts or [SAID]))
    return gemini.GenerateContentResponse(
        candidates=[gemini.Candidate(content=content, **candidate)],
        automatic_function_calling_history=history,
    )


GEMINI = generated(logprobs_result={"chosen_candidates": CHOSEN})
LANGCHAIN = AIMessage(SAID, response_metadata={"logprobs": {"content": TOKENS}})
WITH_LOGPROBS = {
    "completion": completion(),
    "choice": completion().choices[0],
    "older-completion": Completion(
        id="1",
        created=0,
        model="m",
        object="text_completion",
        choices=[{"index": 0, "finish_reason": "stop", "text": SAID, "logprobs": OLDER}],
    ),
    "response": response(),
    "response-output": response().output,
    "response-message": response().output[-1],
    "gemini": GEMINI,
    "gemini-rest": GEMINI.model_dump(mode="json", by_alias=True, exclude_none=True),
    "gemini-candidate": GEMINI.candidates[0],
    "ollama": {"message": ASSISTANT, "logprobs": [t | {"top_logprobs": None} for t in TOKENS]},
    "ollama-generate": {"response": SAID, "done": True, "logprobs": TOKENS},
    "langchain": LANGCHAIN,
    "langchain-result": LLMResult(generations=[[ChatGeneration(message=LANGCHAIN)]]),
}
WITHOUT = {
    "openai-message": completion().choices[0].message,
    "anthropic": claude({"type": "text", "text": SAID}),
    "anthropic-blocks": claude({"type": "text", "text": SAID}).content,
    "anthropic-block": anthropic.TextBlock(type="text", text=SAID),
    "gemini-content": GEMINI.candidates[0].content,
    "gemini-parts": GEMINI.candidates[0].content.parts,
    "bedrock": {"output": {"message": {"role": "assistant", "content": [{"text": SAID}]}}},
    "opentelemetry": [{"role": "assistant", "parts": [{"type": "text", "content": SAID}]}],
    "langchain-generation": Generation(text=SAID),
    "llama-index": llama.ChatResponse(message=llama.ChatMessage(SAID, role="assistant")),
    "llama-index-completion": llama.CompletionResponse(text=SAID),
    "unknown-logprobs": {"message": ASSISTANT, "logprobs": [{"token_ids": [1]}]},
}


def tokens(exchange):
    return [(one.token, one.logprob) for one in exchange.logprobs or ()]


@pytest.mark.parametrize("form", WITH_LOGPROBS | WITHOUT)
def test_reply_gives_its_text_and_its_logprobs(form):
    exchange = Exchange(response=(WITH_LOGPROBS | WITHOUT)[form])
    assert (exchange.response, exchange.history) == (SAID, None)
    assert tokens(exchange) == ([("It", -0.5), (" opens.", -0.5)] if form in WITH_LOGPROBS else [])


@pytest.mark.parametrize(
    "logprobs",
    [
        chat.chat_completion.ChoiceLogprobs(
            content=[TOKENS[0] | {"top_logprobs": [TOKENS[0], TOKENS[0] | {"logprob": -2}]}]
        ),
        gemini.LogprobsResult(
            chosen_candidates=CHOSEN[:1],
            top_candidates=[{"candidates": [CHOSEN[0], {"token": "A", "log_probability": -2}]}],
        ),
        {
            "tokens": ["Q", "It"],
            "token_logprobs": [None, -0.5],
            "top_logprobs": [None, {"It": -0.5, "A": -2}],
        },
        [[llama.LogProb(token="It", logprob=-0.5), llama.LogProb(token="A", logprob=-2)]],
    ],
)
def test_logprobs_keep_the_other_tokens_that_were_weighed(logprobs):
    exchange = Exchange(response=completion(), logprobs=logprobs)
    assert tokens(exchange) == [("It", -0.5)]
    assert [one.logprob for one in exchange.logprobs[0].top_logprobs] == [-0.5, -2]


CALL = {"name": "hours", "arguments": '{"day": 1}'}


@pytest.mark.parametrize(
    "reply",
    [
        completion(
            {
                "role": "assistant",
                "tool_calls": [{"id": "c1", "type": "function", "function": CALL}],
            }
        ),
        response({"type": "function_call", "call_id": "c1", **CALL}),
        claude({"type": "tool_use", "id": "c1", "name": "hours", "input": {"day": 1}}),
        generated(gemini.Part(function_call={"id": "c1", "name": "hours", "args": {"day": 1}})),
    ],
)
def test_reply_gives_the_calls_to_run(reply):
    read = read_reply(reply)
    assert (read.tool_calls, read.evidence) == ([ToolCall("c1", "hours", {"day": 1})], None)


PAGE = {"url": "https://shop.example", "title": "Shop"}
QUOTE = {
    "type": "web_search_result_location",
    "cited_text": "Open.",
    "encrypted_index": "x",
    **PAGE,
}
SEARCHED = claude(
    {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
    {
        "type": "web_search_tool_result",
        "tool_use_id": "s",
        "content": [{"type": "web_search_result", "encrypted_content": "x", **PAGE}] * 2,
    },
    {"type": "text", "text": SAID, "citations": [QUOTE]},
)
RAN = [
    gemini.UserContent(gemini.Part.from_function_response(name="hours", response={"old": 1})),
    gemini.UserContent("Is it open?"),
    gemini.ModelContent(gemini.Part.from_function_call(name="hours", args={})),
    gemini.UserContent(
        gemini.Part.from_function_response(name="hours", response={"result": "Open."})
    ),
]


@pytest.mark.parametrize(
    "reply",
    [
        SEARCHED,
        response({"type": "file_search_call", "id": "s", "results": [{"text": "Open."}]}),
        response({"type": "mcp_call", "id": "s", "output": "Open.", **CALL}),
        generated(
            grounding_metadata={"grounding_chunks": [{"retrieved_context": {"text": "Open."}}]}
        ),
        generated(history=RAN),
    ],
)
def test_what_the_provider_looked_up_is_this_turns_evidence(reply):
    history = [("user", "Hi"), ("tool", "Stale."), ("assistant", "Hello.")]
    exchange = Exchange(response=reply, prompt="Is it open?", history=history)
    assert (exchange.response, exchange.tool_results) == (SAID, [3])
    assert (exchange.history[3].content, read_reply(reply).tool_calls) == ("Open.", [])


@pytest.mark.parametrize("standard", [False, True])
def test_of_a_web_search_only_the_quotes_are_read(standard):
    blocks = SEARCHED.model_dump(exclude_none=True)["content"]
    message = AIMessage(blocks, response_metadata={"model_provider": "anthropic"})
    evidence = read_reply(AIMessage(message.content_blocks) if standard else message).evidence
    found = [one.part for one in evidence.placed if not isinstance(one.part, ToolCall)]
    assert found == [Unread("web search results"), Document("Open.", "Shop", PAGE["url"])]


def test_quotes_alone_never_pass_for_the_whole_page():
    evidence = read_reply(SEARCHED.content[-1:]).evidence
    assert any(isinstance(part, Unread) for part in evidence.parts)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (["One.", "Two."], "must be a text"),
        ({"answer": SAID}, "must be a text"),
        ([{"answer": SAID}], "must be a text"),
        (7, "must be a text"),
        (HumanMessage(SAID), "of the assistant"),
        ([{"role": "user", "content": "Hi"}, ASSISTANT], "of the assistant"),
        ({"choices": []}, "holds no reply"),
        ({"choices": [{"delta": {"content": SAID}, "finish_reason": None}]}, "must be a text"),
        (gemini.GenerateContentResponse(), "holds no reply"),
        ({"output": [], "error": {"code": "server_error"}}, "an error of the provider"),
    ],
)
def test_what_is_no_reply_is_refused_and_never_passes_as_an_empty_one(reply, cause):
    with pytest.raises(InputError, match=cause):
        Exchange.parse({"response": reply})


@pytest.mark.parametrize(
    "answer",
    [
        {"text": SAID},
        {"message": SAID},
        {"type": "flight", "text": SAID},
        {"question": "Which?", "choices": [{"text": "A"}, {"text": "B"}]},
        {"candidates": [{"name": "Ann"}]},
        {"output": [{"text": SAID}]},
        [{"text": SAID}],
        [{"type": "flight", "text": SAID}],
        [],
    ],
)
def test_models_own_json_is_not_taken_for_a_providers_reply(answer):
    assert not is_reply(answer)


RULES = {"type": "document", "source": {"type": "text", "data": "Open at 9."}}
BLOCKS = [RULES, {"type": "text", "text": "When?"}]


@pytest.mark.parametrize(
    "prompt", [BLOCKS, {"role": "user", "content": BLOCKS}, HumanMessage(BLOCKS)]
)
def test_prompt_keeps_its_document_apart_from_the_question(prompt):
    exchange = Exchange(response=SAID, prompt=prompt)
    assert (exchange.prompt, exchange.question) == ("Open at 9.\nWhen?", "When?")
    assert exchange.prompt_message.parts[0] == Document("Open at 9.")
    assert exchange.model_copy(update={"prompt": "Why?"}).question == "Why?"


def test_tool_result_given_as_the_prompt_goes_on_with_the_turn():
    result = [{"type": "tool_result", "tool_use_id": "c1", "content": "Open."}]
    exchange = Exchange(response=SAID, prompt=result, history=[("user", "When?")])
    assert (exchange.question, exchange.tool_results) == ("When?", [1])


@pytest.mark.parametrize("prompt", [["Hi"], [HumanMessage("Hi")], ASSISTANT, {"query": "Hi"}, 7])
def test_prompt_that_is_not_one_turn_of_the_user_is_refused(prompt):
    with pytest.raises(InputError, match='"prompt" must be'):
        Exchange.parse({"response": SAID, "prompt": prompt})


def test_reply_that_contradicts_what_its_own_tool_fetched_is_flagged(detector):
    page = {"type": "text", "media_type": "text/plain", "data": "The pool is 33 metres long."}
    fetched = {"type": "web_fetch_result", "content": {"type": "document", "source": page}, **PAGE}
    reply = claude(
        {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": fetched},
        {"type": "text", "text": "The pool is 50 metres long."},
    )
    asked = {"role": "user", "content": "How long is the pool?"}
    (turn,) = detector.check_conversation([asked, reply]).turns
    for report in (
        detector.check(reply, history=[asked]),
        detector.check(reply, prompt=asked),
        turn,
    ):
        (sentence,) = report.sentences
        assert (sentence.kind, sentence.evidence[0].text) == ("contradicts_source", page["data"])


def test_guard_takes_an_sdks_messages():
    detector = ScriptedDetector()
    Guard(detector).run(lambda _: SAID, [gemini.UserContent("Is it open?")])
    assert detector.checked[0].question == "Is it open?"
