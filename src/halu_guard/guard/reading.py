"""Make a draft of a reply in any framework's or provider's form."""

import json
from collections.abc import Collection
from typing import Any

from halu_guard.guard.draft import Draft, Known, Payload
from halu_guard.schema.formats import read_messages, read_reply


def read_draft(
    payload: Payload,
    message: object,
    known: Known,
    *,
    answer_tools: Collection[str] = (),
    is_json: bool = False,
) -> Draft[Payload]:
    """Read `message` for its words, calls, log-probabilities and what the provider looked up.

    A call of one of `answer_tools` runs nothing: its arguments are a structured answer. With
    `is_json`, the words are one.
    """
    reply = read_reply(message)
    answers = [call.arguments for call in reply.tool_calls if call.name in answer_tools]
    calls = [call for call in reply.tool_calls if call.name not in answer_tools]
    known = {**known, "logprobs": reply.logprobs}
    if reply.citations:
        known["provider_citations"] = reply.citations
    if found := reply.evidence:
        known["history"] = [*(known.get("history") or ()), found]
    return Draft(
        payload,
        _with_answers(reply.text, answers),
        known,
        calls=calls,
        is_structured=bool(answers) or (is_json and not calls),
    )


def words_of(content: str | list[Any]) -> str:
    """What the content of a message says to its reader."""
    return read_messages([{"role": "assistant", "content": content}])[0].text


def _with_answers(words: str, answers: list[Any]) -> str:
    texts = [
        one if isinstance(one, str) else json.dumps(one, ensure_ascii=False, default=str)
        for one in answers
    ]
    if len(texts) == 1 and not words.strip():
        return texts[0]
    return "\n\n".join([words, *(f"```json\n{text}\n```" for text in texts)])
