"""A callback that checks every reply of a chain against what that request retrieved."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, Generation, LLMResult

from halu_guard import Detector, Report
from halu_guard_langchain.messages import Retrieval, context, text_of

_KEY = "halu_guard"

_log = logging.getLogger("halu_guard")


@dataclass
class _Request:
    """One root run, and the runs below it."""

    root: UUID
    runs: set[UUID] = field(default_factory=set)
    retrieval: Retrieval | None = None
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
        self._detector = detector or Detector()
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
            request.retrieval = request.retrieval or Retrieval(query)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], **run: Any
    ) -> None:
        self._enter(run).messages[run["run_id"]] = messages[0]

    def on_llm_start(self, serialized: Any, prompts: list[str], **run: Any) -> None:
        self._enter(run).messages[run["run_id"]] = [HumanMessage(prompts[0])]

    def on_retriever_end(self, documents: Sequence[Document], **run: Any) -> None:
        request = self._leave(run)
        with self._lock:
            if request and request.retrieval:
                found = request.retrieval.documents
                found.extend(document for document in documents if document not in found)

    def on_llm_end(self, response: LLMResult, **run: Any) -> None:
        request = self._leave(run)
        if request is None:
            return
        known = context(request.messages.pop(run["run_id"], ()), request.retrieval)
        for generation in response.generations[0]:
            self._check(generation, known)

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

    def _check(self, generation: Generation, known: dict[str, Any]) -> None:
        message = generation.message if isinstance(generation, ChatGeneration) else None
        if getattr(message, "tool_calls", None):
            return
        exchange = {"response": text_of(message) if message else generation.text, **known}
        logprobs = message.response_metadata.get("logprobs") if message else None
        if isinstance(logprobs, dict):
            exchange["logprobs"] = logprobs.get("content")
        try:
            (report,) = self._detector.check_many([exchange])
        except Exception as error:  # LangChain would swallow it, and the reply would look checked.
            report = self._detector.error_report(error)
        if report.error:
            _log.warning("A reply was not checked: %s", report.error.message)
        attached = {_KEY: {**report.model_dump(), "attempts": 1}}
        # An LLM cache shares these dicts with later calls, so they are replaced, not written to.
        generation.generation_info = (generation.generation_info or {}) | attached
        if message:
            message.response_metadata = message.response_metadata | attached
        if self._on_report:
            self._on_report(report)
