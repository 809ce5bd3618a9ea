"""A node postprocessor that scores nodes, and reports on the answer that is written from them."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from llama_index.core.base.response.schema import RESPONSE_TYPE
from llama_index.core.bridge.pydantic import BaseModel, PrivateAttr
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import NodeWithScore, QueryBundle

from halu_guard import GuardResult, InputError, Report
from halu_guard.plugin import (
    METADATA_KEY,
    AnyDetector,
    Watch,
    detector_or_default,
    in_worker,
    passage_conflicts,
)
from halu_guard_llama_index import streams
from halu_guard_llama_index.convert import answered, as_sources, text_of
from halu_guard_llama_index.watching import is_guarded, watch

_HOW_TO_WAIT = (
    "Read its stream to the end, or after `aquery` use `await postprocessor.areport(response)`."
)

_log = logging.getLogger("halu_guard")


class HallucinationPostprocessor(BaseNodePostprocessor):
    """Drops no node and changes no answer.

    Each node gets its conflicts with the other nodes and with `memory`, in
    `metadata["halu_guard"]`. The answer's report goes to `on_report`, and to the response's
    `metadata["halu_guard"]`.
    """

    _detector: AnyDetector = PrivateAttr()
    _memory: BaseMemory | None = PrivateAttr()
    _on_report: Callable[[Report], None] | None = PrivateAttr()

    def __init__(
        self,
        detector: AnyDetector | None = None,
        *,
        memory: BaseMemory | None = None,
        on_report: Callable[[Report], None] | None = None,
        **fields: Any,
    ) -> None:
        super().__init__(**fields)
        self._detector = detector_or_default(detector)
        self._memory = memory
        self._on_report = on_report

    def __getstate__(self) -> dict[str, Any]:
        # LlamaIndex's own pair would drop the detector, and build a default one in its place.
        return BaseModel.__getstate__(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        BaseModel.__setstate__(self, state)

    @classmethod
    def class_name(cls) -> str:
        """The name under which LlamaIndex serialises this component."""
        return "HallucinationPostprocessor"

    async def areport(self, response: RESPONSE_TYPE) -> Report:
        """Wait for the report on what `aquery` returned; its check runs in a worker thread."""
        if check := vars(response).get(_CHECK):
            await asyncio.shield(check)
        attached = (response.metadata or {}).get(METADATA_KEY)
        if attached is None:
            raise InputError("This response has no report. Add the postprocessor to its engine.")
        return Report.model_validate(attached)

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        known = _known(query_bundle, self._memory.get_all() if self._memory else [])
        scored = self._scored(nodes, known)
        self._watch(scored, known, is_async=False)
        return scored

    async def _apostprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        known = _known(query_bundle, await self._memory.aget_all() if self._memory else [])
        scored = await in_worker(partial(self._scored, nodes, known))
        self._watch(scored, known, is_async=True)
        return scored

    def _scored(self, nodes: list[NodeWithScore], known: dict[str, Any]) -> list[NodeWithScore]:
        passages = [(one.node.node_id, one.node.get_content()) for one in nodes]
        scores = passage_conflicts(
            passages, known["prompt"] or "", known["history"], self._detector
        )
        return [_with_score(one, score) for one, score in zip(nodes, scores, strict=True)]

    def _watch(self, nodes: list[NodeWithScore], known: dict[str, Any], *, is_async: bool) -> None:
        answer = Watch(self._detector)
        if not is_guarded():
            answer.expect(known | {"sources": as_sources(nodes)})
        watch(nodes, partial(self._answered, answer, known, is_async=is_async))

    def _answered(
        self, answer: Watch, known: dict[str, Any], response: RESPONSE_TYPE, *, is_async: bool
    ) -> None:
        _attach(response, answer.pending(_HOW_TO_WAIT))

        def finish(text: str) -> None:
            sources = as_sources(response.source_nodes)
            result = answer.result(answered(text), known | {"sources": sources})
            _attach(response, result)
            try:
                if self._on_report:
                    self._on_report(result.report)
            except Exception:  # LlamaIndex would drop it without a word.
                _log.exception("on_report failed")

        if isinstance(response, streams.Streamed):
            streams.at_end(response, answer.hear, finish)
        elif is_async:
            # The instrumentation calls us on the event loop and cannot wait.
            check = asyncio.ensure_future(in_worker(partial(finish, text_of(response))))
            check.add_done_callback(lambda _: vars(response).pop(_CHECK))
            vars(response)[_CHECK] = check
        else:
            finish(text_of(response))


_CHECK = "_halu_guard_check"


def _known(query: QueryBundle | None, memory: list[ChatMessage]) -> dict[str, Any]:
    return {"prompt": query.query_str if query else None, "history": memory}


def _attach(response: RESPONSE_TYPE, result: GuardResult) -> None:
    response.metadata = response.metadata or {}
    response.metadata.update(result.metadata)


def _with_score(found: NodeWithScore, score: dict[str, Any]) -> NodeWithScore:
    """A copy, since the node belongs to the user's index. The score stays out of every prompt."""
    node = found.node
    changes: dict[str, Any] = {"metadata": node.metadata | {METADATA_KEY: score}}
    for name in ("excluded_llm_metadata_keys", "excluded_embed_metadata_keys"):
        changes[name] = [*getattr(node, name), METADATA_KEY]
    return NodeWithScore(node=node.model_copy(update=changes), score=found.score)
