"""Each provider's messages, built with its own SDK, read as the same typed parts."""

import base64
import json
import pickle
import subprocess
import sys

import pytest
from anthropic import types as anthropic
from google.genai import types as gemini
from hypothesis import given
from hypothesis import strategies as st
from langchain_core import messages as langchain
from langchain_core.load import dumpd
from llama_index.core.base.llms import types as llama
from openai.types import chat, responses
from pydantic import BaseModel, TypeAdapter

from halu_guard import Exchange, InputError
from halu_guard.schema.formats import read_messages
from halu_guard.schema.limits import Limits
from halu_guard.schema.messages import (
    Citation,
    Document,
    Message,
    Reasoning,
    Text,
    ToolCall,
    Unread,
)

ASKED, FOUND, SAID = "How heavy is it?", "It weighs 7 kg.", "Seven kilograms."
ARGUMENTS = {"parcel": "A1"}
ENCODED = base64.b64encode(FOUND.encode()).decode()
PDF = base64.b64encode(b"%PDF-1.7").decode()
USER = {"role": "user", "content": ASKED}
FUNCTION = {"name": "weigh", "arguments": json.dumps(ARGUMENTS)}
TOOL_USE = TypeAdapter(anthropic.ContentBlock).validate_python(
    {"type": "tool_use", "id": "c1", "name": "weigh", "input": ARGUMENTS}
)


def item(**fields):
    return TypeAdapter(responses.ResponseInputItem).validate_python(fields)


def parts_of(*blocks, role="user"):
    return read_messages([{"role": role, "content": list(blocks)}])[0].parts


CONVERSATIONS = {
    "openai": [
        USER,
        chat.ChatCompletionMessage(
            role="assistant", tool_calls=[{"id": "c1", "type": "function", "function": FUNCTION}]
        ),
        {"role": "tool", "tool_call_id": "c1", "content": FOUND},
        chat.ChatCompletionMessage(role="assistant", content=SAID),
    ],
    "openai-functions": [
        USER,
        chat.ChatCompletionMessage(role="assistant", function_call=FUNCTION),
        {"role": "function", "name": "weigh", "content": FOUND},
        {"role": "assistant", "content": [{"type": "text", "text": SAID}]},
    ],
    "responses": [
        item(role="user", content=[{"type": "input_text", "text": ASKED}]),
        responses.ResponseFunctionToolCall(type="function_call", id="f", call_id="c1", **FUNCTION),
        item(type="function_call_output", call_id="c1", output=FOUND),
        responses.ResponseOutputMessage(
            type="message",
            id="m",
            role="assistant",
            status="completed",
            content=[{"type": "output_text", "text": SAID, "annotations": []}],
        ),
    ],
    "anthropic": [
        USER,
        {"role": "assistant", "content": [TOOL_USE]},
        {
            "role": "user",
            "content": [
                anthropic.ToolResultBlockParam(type="tool_result", tool_use_id="c1", content=FOUND)
            ],
        },
        {"role": "assistant", "content": [anthropic.TextBlock(type="text", text=SAID)]},
    ],
    "gemini": [
        gemini.UserContent(ASKED),
        gemini.ModelContent(gemini.Part.from_function_call(name="weigh", args=ARGUMENTS)),
        gemini.UserContent(
            gemini.Part.from_function_response(name="weigh", response={"result": FOUND})
        ),
        gemini.ModelContent([gemini.Part(text=SAID), gemini.Part(thought_signature=b"x")]),
    ],
    "bedrock": [
        {"role": "user", "content": [{"text": ASKED}, {"cachePoint": {"type": "default"}}]},
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "c1", "name": "weigh", "input": ARGUMENTS}}],
        },
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": FOUND}]}}],
        },
        {"role": "assistant", "content": [{"text": SAID}]},
    ],
    "opentelemetry": [
        {"role": "user", "parts": [{"type": "text", "content": ASKED}]},
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", **FUNCTION}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": FOUND}]},
        {"role": "assistant", "parts": [{"type": "text", "content": SAID}]},
    ],
    "langchain": [
        langchain.HumanMessage(ASKED),
        langchain.AIMessage(
            [TOOL_USE.model_dump()], tool_calls=[{"id": "c1", "name": "weigh", "args": ARGUMENTS}]
        ),
        langchain.ToolMessage(FOUND, tool_call_id="c1"),
        langchain.AIMessageChunk(SAID),
    ],
    "llama-index": [
        llama.ChatMessage(ASKED),
        llama.ChatMessage(
            role="assistant",
            blocks=[
                llama.ToolCallBlock(tool_call_id="c1", tool_name="weigh", tool_kwargs=ARGUMENTS)
            ],
        ),
        llama.ChatMessage(FOUND, role="tool", additional_kwargs={"tool_call_id": "c1"}),
        llama.ChatMessage(SAID, role="chatbot"),
    ],
    "sharegpt": [
        {"from": "human", "value": ASKED},
        {"from": "function_call", "value": json.dumps({"name": "weigh", "arguments": ARGUMENTS})},
        {"from": "observation", "value": FOUND},
        {"from": "gpt", "value": SAID},
    ],
}


def saved(messages, **options):
    return json.loads(json.dumps(messages, default=lambda m: m.model_dump(mode="json", **options)))


FORMS = {
    "objects": list,
    "dumped": saved,
    "on-the-wire": lambda messages: saved(messages, by_alias=True, exclude_none=True),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("provider", CONVERSATIONS)
def test_call_and_its_result_are_read_in_every_format(provider, form):
    exchange = Exchange(response="", history=FORMS[form](CONVERSATIONS[provider]))
    said = [(message.role, message.content) for message in exchange.history]
    assert said == [("user", ASKED), ("assistant", ""), ("tool", FOUND), ("assistant", SAID)]
    (call,), (result,) = exchange.history[1].tool_calls, exchange.history[2].tool_results
    assert (call.name, call.arguments, result.failed) == ("weigh", ARGUMENTS, False)
    assert exchange.call_of(result, 2) == call
    assert (exchange.tool_results, exchange.question) == ([2], ASKED)
    assert Exchange.parse(json.loads(exchange.model_dump_json())) == exchange
    assert pickle.loads(pickle.dumps(exchange)) == exchange


@pytest.mark.parametrize("save", [dumpd, langchain.messages_to_dict])
def test_saved_langchain_messages_read_as_the_objects(save):
    messages = CONVERSATIONS["langchain"]
    assert read_messages(save(messages)) == read_messages(messages)


def test_langchain_speaker_with_a_name_of_its_own_is_a_user():
    assert read_messages([langchain.ChatMessage(ASKED, role="Ann")]) == (Message.of("user", ASKED),)


def test_reading_messages_imports_no_sdk():
    program = (
        "import sys, halu_guard; halu_guard.Exchange(response='', history=[('user', 'Hi')]);"
        "print({'openai', 'anthropic', 'google.genai', 'langchain_core'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


PLAIN = {"type": "text", "media_type": "text/plain", "data": FOUND}
TEXT = {"type": "text", "text": FOUND}
DOCUMENTS = {
    "anthropic": anthropic.DocumentBlock(type="document", title="Scale", source=PLAIN),
    "anthropic-blocks": {
        "type": "document",
        "title": "Scale",
        "source": {"type": "content", "content": [TEXT]},
    },
    "anthropic-search": anthropic.SearchResultBlockParam(
        type="search_result", title="Scale", source="a", content=[TEXT]
    ),
    "openai": {
        "type": "file",
        "file": {"filename": "Scale", "file_data": f"data:text/plain;base64,{ENCODED}"},
    },
    "responses": responses.ResponseInputFile(
        type="input_file", filename="Scale", file_data=ENCODED
    ),
    "gemini": gemini.Part(
        inline_data={"data": FOUND.encode(), "mime_type": "text/plain", "display_name": "Scale"}
    ),
    "bedrock": {"document": {"name": "Scale", "format": "md", "source": {"bytes": FOUND.encode()}}},
    "bedrock-search": {"searchResult": {"title": "Scale", "content": [{"text": FOUND}]}},
    "cohere": {"type": "document", "document": {"data": {"title": "Scale", "text": FOUND}}},
    "langchain": langchain.content.create_plaintext_block(FOUND, title="Scale"),
    "langchain-base64": langchain.content.create_plaintext_block(base64=ENCODED, title="Scale"),
    "langchain-non-standard": {
        "type": "non_standard",
        "value": {"type": "document", "title": "Scale", "source": PLAIN},
    },
    "llama-index": llama.DocumentBlock(data=FOUND.encode(), title="Scale"),
    "llama-index-citable": llama.CitableBlock(title="Scale", source="a", content=FOUND),
}


@pytest.mark.parametrize("role", ["user", "tool"])
@pytest.mark.parametrize("form", DOCUMENTS)
def test_document_is_kept_with_its_title(form, role):
    (message,) = read_messages([{"role": role, "content": [DOCUMENTS[form]]}])
    ((document, *_),) = message.placed
    assert (type(document), document.text, document.title) == (Document, FOUND, "Scale")


@pytest.mark.parametrize(
    ("block", "what"),
    [
        ({"type": "image_url", "image_url": {"url": "x"}}, "an image"),
        ({"type": "input_audio", "input_audio": {"data": "x", "format": "wav"}}, "audio"),
        ({"type": "file", "file": {"file_data": f"data:application/pdf;base64,{PDF}"}}, "a PDF"),
        ({"type": "input_file", "file_data": PDF}, "a PDF"),
        ({"type": "input_file", "file_id": "file-1"}, "a file"),
        ({"type": "document", "source": {"type": "url", "url": "x"}}, "a PDF"),
        ({"type": "image", "source": {"type": "base64", "data": "x"}}, "an image"),
        (gemini.Part.from_uri(file_uri="gs://a/b", mime_type="video/mp4"), "a video"),
        ({"image": {"format": "png", "source": {"bytes": b"x"}}}, "an image"),
        ({"document": {"format": "docx", "source": {"bytes": b"x"}}}, "a file"),
        ({"type": "blob", "modality": "image", "content": "eA=="}, "an image"),
        (langchain.content.create_file_block(base64=PDF, mime_type="application/pdf"), "a PDF"),
        (llama.ImageBlock(image=b"x"), "an image"),
        (llama.DocumentBlock(path=__file__, document_mimetype="text/plain"), "a file"),
        ({"type": "hologram"}, 'a block of the unknown type "hologram"'),
        ({"hologram": {}}, 'a block of the unknown type "hologram"'),
        ({"type": "My card is 4111"}, "a block of an unknown type"),
    ],
)
def test_what_cannot_be_read_is_named(block, what):
    assert parts_of(block) == (Unread(what),)


def test_unknown_block_keeps_its_text():
    assert parts_of({"type": "note", "text": FOUND})[0] == Text(FOUND)


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "content": SAID, "reasoning_content": "Hm."},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, SAID]},
        gemini.ModelContent([gemini.Part(text="Hm.", thought=True), gemini.Part(text=SAID)]),
        {
            "role": "assistant",
            "content": [{"reasoningContent": {"reasoningText": {"text": "Hm."}}}, {"text": SAID}],
        },
        langchain.AIMessage([langchain.content.create_reasoning_block("Hm."), SAID]),
        langchain.AIMessage([{"type": "reasoning", "summary": [{"text": "Hm."}]}, SAID]),
        llama.ChatMessage(
            role="assistant",
            blocks=[llama.ThinkingBlock(content="Hm."), llama.TextBlock(text=SAID)],
        ),
    ],
)
def test_reasoning_is_kept_out_of_the_content(message):
    (read,) = read_messages([message])
    assert (read.parts, read.content) == ((Reasoning("Hm."), Text(SAID)), SAID)


@pytest.mark.parametrize(
    "message",
    [
        {"role": "user", "content": [{"type": "tool_result", "content": "No.", "is_error": True}]},
        {"role": "user", "content": [{"toolResult": {"status": "error", "content": ["No."]}}]},
        gemini.UserContent(gemini.Part.from_function_response(name="a", response={"error": "No."})),
        langchain.ToolMessage("No.", tool_call_id="c1", status="error"),
        {"type": "mcp_call", "id": "c1", "name": "a", "arguments": "{}", "error": "No."},
        item(
            type="shell_call_output",
            call_id="c1",
            output=[{"stdout": "", "stderr": "No.", "outcome": {"type": "exit", "exit_code": 1}}],
        ),
        {
            "role": "assistant",
            "content": [
                anthropic.BashCodeExecutionToolResultBlock(
                    type="bash_code_execution_tool_result",
                    tool_use_id="c1",
                    content={
                        "type": "bash_code_execution_result",
                        "content": [],
                        "return_code": 2,
                        "stdout": "",
                        "stderr": "No.",
                    },
                )
            ],
        },
    ],
)
def test_failed_result_says_so_and_keeps_its_words(message):
    (result,) = read_messages([message])[0].tool_results
    assert result.failed and "No." in result.content


class Weight(BaseModel):
    kg: int


@pytest.mark.parametrize(
    ("content", "record"),
    [
        ({"kg": 7}, {"kg": 7}),
        (Weight(kg=7), {"kg": 7}),
        ([{"text": "Box", "kg": 7}], [{"text": "Box", "kg": 7}]),
        ({"type": "box", "kg": 7}, {"type": "box", "kg": 7}),
        ([{"type": "json", "json": {"kg": 7}}], {"kg": 7}),
    ],
)
def test_record_that_a_tool_returns_is_read_whole(content, record):
    assert json.loads(read_messages([{"role": "tool", "content": content}])[0].content) == record


def test_result_of_a_providers_tool_is_read_in_langchains_standard_form():
    found = {"type": "file_search_call", "id": "c1", "queries": [], "status": "completed"}
    found["results"] = [{"file_id": "f", "filename": "Scale", "text": FOUND}]
    message = langchain.AIMessage([found], response_metadata={"model_provider": "openai"})
    (read,) = read_messages([langchain.AIMessage(message.content_blocks)])
    assert read.tool_results[0].parts == (Document(FOUND, "Scale", "f"),)


def test_each_part_has_its_range_in_the_content():
    image = {"type": "image", "source": {}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [image, TEXT]}
    (message,) = read_messages([{"role": "user", "content": [result, DOCUMENTS["cohere"], ASKED]}])
    assert (message.role, message.text) == ("user", ASKED)
    assert message.content == f"{FOUND}\n{FOUND}\n{ASKED}"
    found = [(message.content[start:end], bool(result)) for _, start, end, result in message.placed]
    assert found == [("", True), (FOUND, True), (FOUND, False), (ASKED, False)]


def test_results_without_ids_answer_calls_by_name_and_order():
    calls = [("weigh", 1), ("price", 2), ("weigh", 3)]
    history = [
        gemini.ModelContent(
            [gemini.Part.from_function_call(name=f, args={"n": n}) for f, n in calls]
        ),
        gemini.UserContent(
            [gemini.Part.from_function_response(name=f, response={}) for f, _ in calls]
        ),
    ]
    exchange = Exchange(response="", history=history)
    found = [exchange.call_of(result, 1) for result in exchange.history[1].tool_results]
    assert [(call.name, call.arguments["n"]) for call in found] == calls


def test_arguments_that_are_no_json_stay_as_the_model_wrote_them():
    call = {"id": "c1", "function": {"name": "weigh", "arguments": '{"parcel'}}
    (message,) = read_messages([{"role": "assistant", "tool_calls": [call]}])
    assert message.parts == (ToolCall("c1", "weigh", '{"parcel'),)


def test_spoken_turn_is_read_as_its_transcript():
    audio = {"id": "a", "data": "", "expires_at": 0, "transcript": SAID}
    assert (
        read_messages([chat.ChatCompletionMessage(role="assistant", audio=audio)])[0].text == SAID
    )


def cited(text):
    where = {"document_index": 0, "document_title": "Rules", "start_char_index": 0}
    citation = {"type": "char_location", "cited_text": "45.", "end_char_index": 3, **where}
    return anthropic.TextBlock(type="text", text=text, citations=[citation])


SPLIT = {
    "anthropic": ["It is not true that ", cited("the rent is 45 euros"), "."],
    "bedrock": [
        {"text": "It is not true that "},
        {
            "citationsContent": {
                "content": [{"text": "the rent is 45 euros"}],
                "citations": [{"title": "Rules", "sourceContent": [{"text": "45."}]}],
            }
        },
        {"text": "."},
    ],
    "llama-index": [
        llama.TextBlock(text="It is not true that "),
        llama.TextBlock(text="the rent is 45 euros"),
        llama.CitationBlock(
            cited_content="45.", source="Rules", title="", additional_location_info={}
        ),
        llama.TextBlock(text="."),
    ],
}


@pytest.mark.parametrize("provider", SPLIT)
def test_sentence_that_was_split_for_a_citation_is_one_again(provider):
    note = Citation("45.", "Rules", 20, 40, place=0 if provider == "anthropic" else None)
    whole = Text("It is not true that the rent is 45 euros.", (note,))
    assert parts_of(*SPLIT[provider], role="assistant") == (whole,)


@pytest.mark.parametrize(
    ("blocks", "content"),
    [
        (["It opens.", "It shuts."], "It opens.\nIt shuts."),
        (["Opening hours", "It opens."], "Opening hours\nIt opens."),
        (["Opening hours ", "It opens."], "Opening hours \nIt opens."),
        (["apples", "pears"], "apples\npears"),
        ([cited("It opens."), cited("It shuts.")], "It opens.\nIt shuts."),
        ([cited("It opens."), " It shuts."], "It opens. It shuts."),
        (["It opens in ", cited("May"), "."], "It opens in May."),
        (["It opens", " at nine", "."], "It opens at nine."),
    ],
)
def test_blocks_are_joined_only_within_a_sentence(blocks, content):
    assert read_messages([{"role": "assistant", "content": blocks}])[0].content == content


@pytest.mark.parametrize(
    ("message", "place"),
    [
        ("secret", "history[1]"),
        ({"content": "secret"}, "history[1].role"),
        ({"role": "secret", "content": ""}, "history[1].role"),
        ({"type": "text", "text": "secret"}, "history[1].role"),
        ({"role": "user"}, "history[1].content"),
        ({"role": "user", "content": {"secret": 1}}, "history[1].content"),
        ({"role": "user", "content": ["secret", 3]}, "history[1].content[1]"),
        ({"role": "user", "content": [{"type": "text"}]}, "history[1].content[0].text"),
        ({"role": "user", "content": [{"type": "document"}]}, "history[1].content[0].source"),
        ({"role": "user", "parts": [{"text": 3}]}, "history[1].parts[0].text"),
        ({"type": "function_call_output", "call_id": "c1"}, "history[1].output"),
    ],
)
def test_malformed_message_is_refused_with_its_place_and_without_its_text(message, place):
    with pytest.raises(InputError) as refused:
        Exchange.parse({"response": "", "history": [USER, message]})
    assert str(refused.value).startswith(f'"{place}" ') and "secret" not in str(refused.value)


def test_endless_nesting_is_refused():
    block = {"type": "tool_result"}
    block["content"] = [block]
    with pytest.raises(InputError, match="nested too deeply"):
        parts_of(block)


def test_record_in_a_document_is_held_to_the_limit_on_nesting():
    deep = {"type": "document", "source": PLAIN | {"data": "[" * 100}}
    with pytest.raises(InputError, match="nested too deeply"):
        Limits().enforce(Exchange(response="", prompt=[deep]))


KEYS = (
    "role type content parts blocks block_type text source data document toolResult toolUse output "
    "functionResponse response tool_calls function citations annotations choices candidates kind "
    "message logprobs tokens token_logprobs results id value lc kwargs generations file file_data"
).split()
WORDS = (
    "user assistant tool text document tool_result search_result file citation reasoning "
    "file_search_call function_call_output web_fetch_tool_result server_tool_result non_standard"
).split()
SHAPES = st.recursive(
    st.sampled_from([None, 1, True, "", b"x", *WORDS]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4)
    ),
    max_leaves=10,
)
BLOCKS = st.builds(
    lambda kind, fields: fields | {"type": kind},
    st.sampled_from([None, *WORDS]),
    st.dictionaries(st.sampled_from(KEYS), SHAPES, max_size=3),
)


@given(SHAPES | BLOCKS)
def test_input_of_any_shape_is_read_or_refused_with_our_own_error(value):
    rows = [{key: value} for key in ("response", "prompt", "logprobs")]
    rows += [{"history": [m]} for m in (value, USER | {"content": [value]}, ("tool", value))]
    for row in rows:
        try:
            history = Exchange.parse({"response": ""} | row).history
        except InputError as error:
            assert next(iter(row)) in str(error)
            continue
        for message in history or ():
            for part, start, end, _ in message.placed:
                is_read = isinstance(part, Text | Document)
                assert message.content[start:end] == (part.text if is_read else "")
