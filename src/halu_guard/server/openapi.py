"""The requests as /openapi.json describes them. Our own readers parse them, in any form."""

from typing import Any

from halu_guard.server.refusals import Refused

_TEXT, _OBJECT, _LIST = {"type": "string"}, {"type": "object"}, {"type": "array", "items": {}}
_MESSAGES = _LIST | {"description": "Messages in any provider's form, oldest first."}
_TOOLS = _LIST | {"description": "The tools on offer, in any provider's form."}
_REFUSALS = {
    401: "The token is missing or wrong.",
    403: "The server has no token, and the request is a web page's or names another host.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    422: "Bad input. The message names the field.",
    429: "The queue is full.",
    500: "A fault in the server.",
    503: "A model cannot be loaded.",
}

REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Refused, "description": meaning} for status, meaning in _REFUSALS.items()
}


def _one_of(description: str, *forms: object) -> dict[str, Any]:
    return {"anyOf": list(forms), "description": description}


def _body(example: dict[str, Any], required: list[str], **keys: object) -> dict[str, Any]:
    schema = {"type": "object", "properties": keys, "required": required}
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}}


CHECK = _body(
    {"response": "The ferry holds 450 people.", "sources": ["The ferry holds 120 people."]},
    ["response"],
    id=_one_of("Comes back in the report.", _TEXT, {"type": "integer"}),
    response=_one_of("The reply, or a provider's whole response.", _TEXT, _OBJECT, _LIST),
    prompt=_one_of("The user's last turn.", _TEXT, _OBJECT, _LIST),
    history=_MESSAGES,
    sources=_LIST | {"description": 'Texts, records, or {"text": ..., "id": ...}.'},
    samples={"type": "array", "items": _TEXT, "description": "Other replies to the same prompt."},
    logprobs=_one_of("The provider's log-probabilities.", _OBJECT, _LIST),
    tool_calls=_LIST | {"description": "The reply's calls, which have not run yet."},
    tools=_TOOLS,
)

CONVERSATION = _body(
    {
        "messages": [
            {"role": "user", "content": "When does the night bus leave?"},
            {"role": "assistant", "content": "The night bus leaves at 9 pm."},
        ]
    },
    ["messages"],
    messages=_MESSAGES,
    tools=_TOOLS,
)
