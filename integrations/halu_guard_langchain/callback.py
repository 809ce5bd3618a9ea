"""A callback that checks every reply of a chain against what that request retrieved."""

import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, Generation, LLMResult

from halu_guard import Detector, Report
from halu_guard.guard.attempts import Policy
from halu_guard.guard.guard import detector_or_default
from halu_guard.guard.result import METADATA_KEY
from halu_guard_langchain.messages import (
    GUARDED_TAG,
    configured_sources,
    context,
    logprobs_of,
    reply_text,
)

# An LLM that `on_report` calls inherits the handler, and must not set it off again.
_reporting = ContextVar("reporting", default=False)


@dataclass
class _Request:
    """One root run, and the runs below it."""

    root: UUID
    runs: set[UUID] = field(default_factory=set)
    query: str | None = None
    documents: list[Document] | None = None
    explicit: Any = None
    messages: dict[UUID, Sequence[BaseMessage]] = field(default_factory=dict)


class HallucinationCallbackHandler(BaseCallbackHandler):
    """Observes a chain and reports on its replies; it changes no text.

    Each report goes to `on_report`, and as JSON into the message's
    `response_metadata["halu_guard"]`. A stream or a `StrOutputParser` loses that metadata, so use
    `on_report` with those. Pass the handler in the call's config, so that it sees the retriever.
    """

    def __init__(
        self, detector: Detector | None = None, *, on_report: Callable[[Report], None] | None = None
    ) -> None:
        self._policy = Policy(detector_or_default(detector))
        self._on_report = on_report
        self._requests: dict[UUID, _Request] = {}
        self._lock = threading.Lock()

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        self._enter(run)

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        self._enter(run)

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        request = self._enter(run)
        with self._lock:
            if request.documents is None:
                request.query, request.documents = query, []

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], **run: Any
    ) -> None:
        self._enter(run).messages[run["run_id"]] = messages[0]

    def on_llm_start(self, serialized: Any, prompts: list[str], **run: Any) -> None:
        self._enter(run).messages[run["run_id"]] = [HumanMessage(prompts[0])]

    def on_retriever_end(self, documents: Sequence[Document], **run: Any) -> None:
        request = self._leave(run)
        with self._lock:
            if request and (found := request.documents) is not None:
                found.extend(document for document in documents if document not in found)

    def on_llm_end(self, response: LLMResult, **run: Any) -> None:
        request = self._leave(run)
        if request is None or _reporting.get():
            return
        sources = request.documents if request.explicit is None else request.explicit
        known = context(request.messages.pop(run["run_id"], ()), sources, request.query)
        is_guarded = GUARDED_TAG in (run.get("tags") or ())
        for one in response.generations[0]:
            self._hand_over(_guards_report(one) if is_guarded else self._check(one, known))

    def _ended(self, outcome: Any, **run: Any) -> None:
        self._leave(run)

    on_chain_end = on_tool_end = _ended  # type: ignore[assignment]
    on_chain_error = on_tool_error = _ended  # type: ignore[assignment]
    on_retriever_error = on_llm_error = _ended  # type: ignore[assignment]

    def _enter(self, run: dict[str, Any]) -> _Request:
        with self._lock:
            request = self._requests.get(run.get("parent_run_id") or run["run_id"])
            request = request or _Request(run["run_id"])
            request.runs.add(run["run_id"])
            if (explicit := configured_sources()) is not None:
                request.explicit = explicit
            self._requests[run["run_id"]] = request
            return request

    def _leave(self, run: dict[str, Any]) -> _Request | None:
        with self._lock:
            request = self._requests.pop(run["run_id"], None)
            if request and request.root == run["run_id"]:
                # A cancelled run below the root may never report its own end.
                for member in request.runs:
                    self._requests.pop(member, None)
            return request

    def _check(self, generation: Generation, known: dict[str, Any]) -> Report | None:
        message = generation.message if isinstance(generation, ChatGeneration) else None
        text = reply_text(message) if message else generation.text
        if text is None:
            return None
        result = self._policy.judge(text, known | (logprobs_of(message) if message else {}))
        # An LLM cache shares these dicts with later calls, so they are replaced, not written to.
        generation.generation_info = (generation.generation_info or {}) | result.metadata
        if message:
            message.response_metadata = message.response_metadata | result.metadata
        return result.report

    def _hand_over(self, report: Report | None) -> None:
        if report and self._on_report:
            token = _reporting.set(True)
            try:
                self._on_report(report)
            finally:
                _reporting.reset(token)


def _guards_report(generation: Generation) -> Report | None:
    message = generation.message if isinstance(generation, ChatGeneration) else None
    attached = message.response_metadata.get(METADATA_KEY) if message else None
    return Report.model_validate(attached) if attached else None
