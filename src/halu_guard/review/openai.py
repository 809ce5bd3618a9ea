"""A reviewer behind any server that speaks OpenAI's Chat Completions."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from halu_guard.review.reviewer import Messages
from halu_guard.schema.access import http_address, is_loopback
from halu_guard.schema.deadline import seconds_left
from halu_guard.schema.errors import InputError, ModelError

KEY_VARIABLE = "HALU_GUARD_REVIEWER_KEY"
_MOST_BYTES = 4 << 20
_CURES = {
    400: "Check the model's name and the options",
    401: "Set {key} to a valid key",
    403: "Set {key} to a valid key",
    404: "Check the model's name, and that the URL is the base one, which often ends in /v1",
}


@dataclass(frozen=True)
class OpenAIReviewer:
    """For `Detector(reviewer=...)`. It makes one request per call, and does not try again.

    Args:
        url: The base URL, such as "http://127.0.0.1:8000/v1".
        model: The server's name for the model.
        key_variable: The environment variable with the key. It is read at each call.
        timeout: Seconds to wait for the server.
        options: Further fields of the request, such as `{"temperature": 0}`.
    """

    url: str
    model: str
    _: KW_ONLY
    key_variable: str = KEY_VARIABLE
    timeout: float = 60
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if http_address(self.url) is None:
            raise InputError(
                'The reviewer\'s URL must be like "http://127.0.0.1:8000/v1". '
                f"A key goes in {self.key_variable}, not in the URL."
            )
        if not (isinstance(self.model, str) and self.model.strip()):
            raise InputError("Name the reviewer's model, as its server calls it.")
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout <= 3600):
            raise InputError("The reviewer's timeout must be above 0 and at most 3600 seconds.")
        if not isinstance(self.options, Mapping) or {"model", "messages", "stream"} & {
            *self.options
        }:
            raise InputError(
                'The reviewer\'s options must be like {"temperature": 0}, and cannot set "model", '
                '"messages" or "stream".'
            )

    def __call__(self, messages: Messages) -> str:
        """The model's answer. Raises `ModelError`, which quotes neither key nor text."""
        import httpx  # `import halu_guard` need not wait for it.

        try:
            body = self._post(messages)
        except httpx.HTTPError as error:
            cure = "Check that it runs at that URL, and answers within the timeout"
            raise ModelError(
                f"Its server did not answer ({type(error).__name__}). {cure}."
            ) from None
        try:
            text = json.loads(body)["choices"][0]["message"]["content"]
        except (ValueError, LookupError, TypeError, RecursionError):
            text = None
        if not isinstance(text, str):
            raise ModelError("Its server sent no chat completion with a text. Check the URL.")
        return text

    def _post(self, messages: Messages) -> bytes:
        import httpx

        base = httpx.URL(self.url)
        url = base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions")
        request = json.dumps({**self.options, "model": self.model, "messages": messages})
        left = seconds_left()
        seconds = self.timeout if left is None else min(self.timeout, left)
        end, body = time.monotonic() + seconds, b""
        with httpx.stream(
            "POST",
            url,
            content=request,
            headers=self._headers(),
            timeout=seconds,
            # A proxy would get the key and the evidence that were meant to stay on this machine.
            trust_env=not is_loopback(url.host),
        ) as response:
            if (status := response.status_code) != 200:
                cure = _CURES.get(status, "See its log").format(key=self.key_variable)
                raise ModelError(f"Its server answered with status {status}. {cure}.")
            for piece in response.iter_bytes():
                if time.monotonic() > end:  # httpx times each wait, not their sum.
                    raise httpx.ReadTimeout("")
                if len(body := body + piece) > _MOST_BYTES:
                    break
        return body

    def _headers(self) -> dict[str, str]:
        key = os.environ.get(self.key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ModelError(f"{self.key_variable} holds characters that no key has.")
        signed = {"Authorization": f"Bearer {key}"} if key else {}
        return {"Content-Type": "application/json", **signed}
