"""The detector as one of LlamaIndex's evaluators."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any

from llama_index.core.async_utils import asyncio_run
from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse
from llama_index.core.evaluation import BaseEvaluator, EvaluationResult

from halu_guard.plugin import AnyDetector, Watch, detector_or_default, in_worker
from halu_guard_llama_index.convert import answered, as_sources, text_of


class ReportedEvaluation(EvaluationResult):
    """An evaluation with the report in `metadata["halu_guard"]`."""

    metadata: dict[str, Any]


class HallucinationEvaluator(BaseEvaluator):
    """`score` is the probability that the answer holds no hallucination, so 1 is good."""

    def __init__(self, detector: AnyDetector | None = None) -> None:
        self._detector = detector_or_default(detector)

    def _get_prompts(self) -> dict[str, Any]:
        return {}

    def _update_prompts(self, prompts_dict: dict[str, Any]) -> None:
        """The detector has none."""

    async def aevaluate(
        self,
        query: str | None = None,
        response: str | None = None,
        contexts: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> ReportedEvaluation:
        """No claim, no contexts or a failed check gives an `invalid_result`."""
        known = {"prompt": query, "sources": contexts}
        watch = Watch(self._detector)
        result = await in_worker(partial(watch.result, answered(response or ""), known))
        report = result.report
        reason = report.error.message if report.error else None
        if report.status == "no_claims":
            reason = "The answer makes no claim."
        elif report.passed and not report.basis:
            reason = "There are no contexts to compare the answer with."
        flagged = [f"{one.kind}: {one.text}" for one in report.sentences if one.flagged]
        return ReportedEvaluation(
            query=query,
            response=response,
            contexts=[contexts] if isinstance(contexts, str) else contexts,
            passing=None if reason and report.passed else report.passed,
            score=None if report.score is None else 1 - report.score,
            feedback="\n".join(flagged) or None,
            invalid_result=reason is not None,
            invalid_reason=reason,
            metadata=result.metadata,
        )

    async def aevaluate_response(
        self, query: str | None = None, response: Any = None, **kwargs: Any
    ) -> ReportedEvaluation:
        """The nodes count with their metadata, as the LLM saw them."""
        if isinstance(response, AsyncStreamingResponse):
            response = await response.get_response()
        elif isinstance(response, StreamingResponse):
            response = await asyncio.to_thread(response.get_response)
        if response is None:
            return await self.aevaluate(query)
        contexts = [source["text"] for source in as_sources(response.source_nodes)]
        return await self.aevaluate(query, text_of(response), contexts or None)

    def evaluate_response(
        self, query: str | None = None, response: Any = None, **kwargs: Any
    ) -> ReportedEvaluation:
        """`aevaluate_response` outside an event loop."""
        result: ReportedEvaluation = asyncio_run(self.aevaluate_response(query, response))
        return result
