"""Log-probabilities of any provider, as OpenAI's list of tokens."""

from itertools import zip_longest
from typing import Any

from halu_guard.schema.formats.node import Node

Token = dict[str, Any]


def read_tokens(node: Node) -> list[Token] | None:
    """Each token's `token`, `logprob`, `bytes` and `top_logprobs`. `Exchange` checks the values."""
    node = node["logprobs_result"] or node
    if "chosen_candidates" in node:
        return _gemini(node)
    if "token_logprobs" in node:
        return _completions(node)
    if "content" in node:
        node = node["content"]
    if node and not node.is_list:
        raise node.wrong("a list of tokens")
    return [_token(one) for one in node.items()] if node else None


def _token(node: Node) -> Token:
    others = node["top_logprobs"].items()
    if node.is_list and node.value:  # LlamaIndex keeps only the likeliest tokens, best first.
        node, others = node.items()[0], node.items()
    if node.fields and all(isinstance(key, int) or str(key).isdigit() for key in node.fields):
        return _by_token_id(node)
    if not node["logprob"]:
        raise node["logprob"].wrong("a number")
    return {
        "token": node["token"].text(),
        "logprob": node["logprob"].value,
        "bytes": node["bytes"].value,
        "top_logprobs": [{"logprob": other["logprob"].value} for other in others],
    }


def _by_token_id(node: Node) -> Token:
    """vLLM's own library maps ids to tokens, and puts the one that was written first."""
    weighed = [Node(one, f"{node.path}[{place}]") for place, one in enumerate(node.fields.values())]
    return {
        "token": weighed[0]["decoded_token"].text(),
        "logprob": weighed[0]["logprob"].value,
        "top_logprobs": [{"logprob": one["logprob"].value} for one in weighed],
    }


def _gemini(node: Node) -> list[Token]:
    """Its JSON leaves out a log-probability of zero."""
    tops = [top["candidates"].items() for top in node["top_candidates"].items()]
    return [
        {
            "token": chosen["token"].as_text(),
            "logprob": chosen["log_probability"].value or 0.0,
            "top_logprobs": [{"logprob": one["log_probability"].value or 0.0} for one in top or ()],
        }
        for chosen, top in zip_longest(node["chosen_candidates"].items(), tops)
        if chosen
    ]


def _completions(node: Node) -> list[Token]:
    """The older form has a list per field. The first token of an echoed prompt has no value."""
    tokens, values = node["tokens"].items(), node["token_logprobs"].items()
    if len(tokens) != len(values):
        raise node["token_logprobs"].wrong('as long as "tokens"')
    return [
        {
            "token": token.text(),
            "logprob": value.value,
            "top_logprobs": [{"logprob": one} for one in top.fields.values()] if top else [],
        }
        for token, value, top in zip_longest(tokens, values, node["top_logprobs"].items())
        if value
    ]
