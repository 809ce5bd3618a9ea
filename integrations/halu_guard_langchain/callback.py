"""A callback that checks every reply of a chain against what that request retrieved."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, Generation, LLMResult

from halu_guard import Report
from halu_guard.plugin import (
    METADATA_KEY,
    AnyDetector,
    Known,
    Watch,
    detector_or_default,
    read_draft,
)
from halu_guard_langchain.chunks import Tokens
from halu_guard_langchain.messages import (
    ANNOUNCED_TAG,
    GUARDED_TAG,
    configured_sources,
    known_from,
    tools_in,
)

# An LLM that `on_report` calls inherits the handler, and must not set it off again.
_reporting = ContextVar("reporting", default=False)


@dataclass
class _Run:
    """A run that has not ended, with what it and the runs below it have retrieved."""

    parent: "_Run | None"
    explicit: Any
    documents: list[Document] | None = None
    messages: Sequence[BaseMessage] = ()
    tools: Any = None
    is_structured: bool = False
    below: set[UUID] = field(default_factory=set)
    watch: Watch | None = None
    tokens: Tokens = field(default_factory=lambda: Tokens(is_continuation=False))

    def upwards(self) -> Iterator["_Run"]:
        run: _Run | None = self
        while run:
            yield run
            run = run.parent

    def known(self) -> Known:
        # The nearest run that retrieved: those further up may serve other questions too.
        nearest = next((one for one in self.upwards() if one.documents is not None), self)
        sources = nearest.documents if self.explicit is None else self.explicit
        return known_from(self.messages, sources, self.tools)


class HallucinationCallbackHandler(BaseCallbackHandler):
    """Observes a chain and reports on its replies; it changes no text.

    Each report goes to `on_report`, and as JSON into the message's
    `response_metadata["halu_guard"]`. A stream or a `StrOutputParser` loses that metadata, so use
    `on_report` with those. Pass the handler in the call's config, so that it sees the retriever.
    """

    def __init__(
        self,
        detector: AnyDetector | None = None,
        *,
        on_report: Callable[[Report], None] | None = None,
    ) -> None:
        self._detector = detector_or_default(detector)
        self._on_report = on_report
        self._runs: dict[UUID, _Run] = {}
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_runs", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _runs={}, _lock=threading.Lock())

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        self._enter(run)

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        self._enter(run)

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        self._enter(run)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], **run: Any
    ) -> None:
        self._start(run, messages[0])

    def on_llm_start(self, serialized: Any, prompts: list[str], **run: Any) -> None:
        self._start(run, [HumanMessage(prompts[0])])

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **run: Any) -> None:
        writing = self._runs.get(run["run_id"])
        if writing and writing.watch:
            if isinstance(chunk, ChatGenerationChunk):
                token = "".join(one.text for one in writing.tokens.read(chunk))
            writing.watch.hear(str(token))

    def on_retriever_end(self, documents: Sequence[Document], **run: Any) -> None:
        ended = self._leave(run)
        with self._lock:
            for above in ended.upwards() if ended else ():
                found = above.documents or []
                above.documents = [*found, *(one for one in documents if one not in found)]

    def on_llm_end(self, response: LLMResult, **run: Any) -> None:
        ended = self._leave(run)
        if ended is None or _reporting.get() or ANNOUNCED_TAG in (run.get("tags") or ()):
            return
        for one in response.generations[0]:
            self._hand_over(
                _checked(ended.watch, one, ended) if ended.watch else _guards_report(one)
            )

    def on_custom_event(self, name: str, data: Any, **run: Any) -> None:
        if name == METADATA_KEY and not _reporting.get():
            self._hand_over(Report.model_validate(data))

    def _ended(self, outcome: Any, **run: Any) -> None:
        self._leave(run)

    on_chain_end = on_tool_end = _ended  # type: ignore[assignment]
    on_chain_error = on_tool_error = _ended  # type: ignore[assignment]
    on_retriever_error = on_llm_error = _ended  # type: ignore[assignment]

    def _start(self, run: dict[str, Any], messages: Sequence[BaseMessage]) -> None:
        started = self._enter(run)
        started.messages = messages
        started.is_structured = "ls_structured_output_format" in (run.get("options") or ())
        if not started.is_structured:
            started.tools = tools_in(run.get("invocation_params") or {})
        if GUARDED_TAG not in (run.get("tags") or ()) and not _reporting.get():
            started.watch = Watch(self._detector)
            started.watch.expect(started.known())

    def _enter(self, run: dict[str, Any]) -> _Run:
        with self._lock:
            parent = self._runs.get(run.get("parent_run_id") or run["run_id"])
            started = self._runs[run["run_id"]] = _Run(parent, configured_sources())
            *_, root = started.upwards()
            root.below.add(run["run_id"])
            return started

    def _leave(self, run: dict[str, Any]) -> _Run | None:
        with self._lock:
            ended = self._runs.pop(run["run_id"], None)
            # A cancelled run below the root may never report its own end.
            for member in ended.below if ended else ():
                self._runs.pop(member, None)
            return ended

    def _hand_over(self, report: Report | None) -> None:
        if report and self._on_report:
            token = _reporting.set(True)
            try:
                self._on_report(report)
            finally:
                _reporting.reset(token)


def _checked(watch: Watch, generation: Generation, run: _Run) -> Report | None:
    message = generation.message if isinstance(generation, ChatGeneration) else None
    draft = read_draft(None, message or generation.text, run.known())
    if run.is_structured and draft.has_calls:
        return None  # It runs no tool, and may be a grader's verdict, which is in no document.
    result = watch.result(draft.text, draft.known, draft.calls)
    # An LLM cache shares these dicts with later calls, so they are replaced, not written to.
    generation.generation_info = (generation.generation_info or {}) | result.metadata
    if message:
        message.response_metadata = message.response_metadata | result.metadata
    return result.report


def _guards_report(generation: Generation) -> Report | None:
    message = generation.message if isinstance(generation, ChatGeneration) else None
    attached = message.response_metadata.get(METADATA_KEY) if message else None
    return Report.model_validate(attached) if attached else None
