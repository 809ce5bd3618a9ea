"""A model's reply, inside whatever the provider or a framework wrapped around it."""

from contextlib import suppress
from dataclasses import replace

from halu_guard.schema.errors import InputError
from halu_guard.schema.formats import gemini, langchain
from halu_guard.schema.formats.blocks import read_block, read_content
from halu_guard.schema.formats.joining import joined
from halu_guard.schema.formats.logprobs import Token, read_tokens
from halu_guard.schema.formats.message import is_message, read_message, role_of
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.parts import Parts, with_citations
from halu_guard.schema.messages import Message, Part, Reply, Unread

_WANTED = "a text, or a provider's response, choice, message or blocks"


def read_reply(node: Node) -> Reply:
    """Of several choices, the first."""
    node = langchain.unwrapped(node)
    if node.is_text:
        return Reply(Message.of("assistant", node.value))
    if node.is_list:
        return _of_items(node)
    if node["role", "from"] or (node["type"] and is_message(node.value)):
        message = read_message(node)
        if role_of(node) not in ("assistant", None):
            raise InputError(f'"{node.path}" must be a message of the assistant.')
        logprobs = tokens_of(node["response_metadata"]) or _tokens_in(node["content"])
        return Reply(replace(message, role="assistant"), logprobs)
    if any(key in node for key in ("choices", "candidates", "generations")):
        return _of_first(node)
    if node["output"].is_list or node["output"]["message"]:
        if node["error"] and not node["output"].value:
            raise InputError(f'"{node.path}" holds an error of the provider, and no reply.')
        return read_reply(node["output"])
    if node["message"].is_object:
        reply = read_reply(node["message"])
        return replace(reply, logprobs=_tokens(node["logprobs"]) or reply.logprobs)
    if _is_candidate(node):
        found = with_citations(read_content(node["content"]["parts"]), gemini.citations(node))
        found += gemini.grounding(node)
        return Reply(Message("assistant", tuple(found)), _tokens(node["logprobs_result"]))
    if (text := _completion(node)) is not None:
        logprobs = _tokens(node["logprobs"] or node["generation_info"]["logprobs"])
        return Reply(Message.of("assistant", text), logprobs)
    if node["type", "block_type"] or node.keys() == ["text"]:
        return _of_blocks(node, read_block(node), _tokens(node["logprobs"]))
    raise node.wrong(_WANTED)


def is_reply(value: object) -> bool:
    """Whether JSON is surely a provider's reply, and not a structured answer of the model's own."""
    node = Node(value, "")
    items = node.items() if node.is_list else [node]
    if not items or not all(one.is_object for one in items):
        return False
    try:
        parts = read_reply(node).message.parts
    except (InputError, RecursionError):
        return False
    if any(is_message(one.value) for one in items):
        return True
    if node.is_list:
        return all(one.type for one in items) and not any(isinstance(p, Unread) for p in parts)
    if choices := node["choices", "candidates"].objects():
        return any(key in choices[0] for key in ("message", "content", "finish_reason"))
    if node["output"].is_list:
        return node["object"].label == "response" or is_reply(node["output"].value)
    return bool(node["generations", "message", "output"]) or "done" in node


def tokens_of(node: Node) -> list[Token] | None:
    """The log-probabilities in a response, or in a chunk of its stream, whatever else it holds."""
    first, *_ = node["choices", "candidates"].objects() or [node]
    blocks = (_tokens_in(item["content"]) or () for item in node["output"].objects())
    in_blocks = [token for tokens in blocks for token in tokens]
    return _tokens(first["logprobs", "logprobs_result"]) or in_blocks or None


def _of_first(response: Node) -> Reply:
    choices = response["choices", "candidates", "generations"]
    while choices.is_list and choices.value and isinstance(choices.value[0], list):
        choices = choices.items()[0]  # LangChain has a list for each prompt.
    if not choices.items():
        raise InputError(f'"{response.path}" holds no reply: the provider wrote none.')
    first = choices.items()[0]
    if not first.is_object:
        raise first.wrong("an object")
    reply = read_reply(first)
    # Gemini's SDK runs the tools itself, and keeps what they said beside the candidates.
    ran: list[Part] = []
    for message in map(read_message, response["automatic_function_calling_history"].items()):
        is_question = message.role == "user" and not message.tool_results
        ran = [] if is_question else [*ran, *message.tool_calls, *message.tool_results]
    return replace(reply, message=Message("assistant", (*ran, *reply.message.parts)))


def _of_items(node: Node) -> Reply:
    """Blocks, or the messages and items of one response."""
    items = node.items()
    if items and not any(one.is_object for one in items):
        raise node.wrong(_WANTED)
    found: list[Parts] = []
    tokens: list[Token] = []
    for item in items:
        if item["role"] or (item.type and is_message(item.value)) or "lc" in item:
            reply = read_reply(item)
            found.append(reply.message.parts)
            tokens += reply.logprobs or []
        else:
            found.append(read_block(item))
            tokens += _tokens(item["logprobs"]) or []
    return _of_blocks(node, [part for parts in found for part in parts], tokens or None)


def _of_blocks(node: Node, parts: Parts, tokens: list[Token] | None) -> Reply:
    # Some other data would otherwise pass, as a reply that claims nothing.
    if parts and all(isinstance(part, Unread) for part in parts):
        raise node.wrong(_WANTED)
    return Reply(Message("assistant", tuple(joined(parts))), tokens)


def _is_candidate(node: Node) -> bool:
    is_stopped = "finish_reason" in node and not node["text", "content", "delta"]
    return "parts" in node["content"] or node["content"].keys() == ["role"] or is_stopped


def _completion(node: Node) -> str | None:
    """A model that completes a text: OpenAI's older API, Ollama's, or a framework's."""
    if node["response"].is_text and "done" in node:
        return node["response"].text()
    is_known = node.type == "Generation" or any(
        key in node for key in ("finish_reason", "logprobs")
    )
    is_block = node.type in ("text", "output_text")
    return node["text"].text() if node["text"] and is_known and not is_block else None


def _tokens_in(content: Node) -> list[Token] | None:
    return [one for block in content.objects() for one in _tokens(block["logprobs"]) or ()] or None


def _tokens(node: Node) -> list[Token] | None:
    """Nobody asked for these to be read, so a form that we do not know fails no check."""
    # LlamaIndex does not say which of the likeliest tokens was written.
    if not (node.is_list and node.value and isinstance(node.value[0], list)):
        with suppress(InputError):
            return read_tokens(node) or None
    return None
