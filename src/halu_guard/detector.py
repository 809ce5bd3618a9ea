"""The detector: checks a reply and writes its report."""

import copy
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from halu_guard.config import Config
from halu_guard.models.by_language import ModelsByLanguage
from halu_guard.review.reviewer import Reviewer, SecondOpinion
from halu_guard.schema.errors import InputError, ModelError
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.facts import parse_facts
from halu_guard.schema.forks import holding_forks
from halu_guard.schema.formats import read_messages
from halu_guard.schema.limits import Limits
from halu_guard.schema.notices import notice_of, with_misnamed_sources
from halu_guard.schema.report import ConversationReport, Notice, Report
from halu_guard.schema.rows import id_of, listed, turns_of
from halu_guard.schema.settings import resolve
from halu_guard.schema.workers import in_threads, in_worker
from halu_guard.signals import Signal
from halu_guard.signals.registry import (
    BUILT_IN,
    choose,
    compared_by,
    comparing,
    models_of,
    of_preset,
)
from halu_guard.telemetry import recorded
from halu_guard.verdict.conversation import summarise
from halu_guard.verdict.outcome import Assessment
from halu_guard.verdict.weights import load_weights

_CHECKS_AT_ONCE = 8

_log = logging.getLogger("halu_guard")


class Detector:
    """Finds the hallucinated sentences of a reply. One detector serves any number of threads.

    Args:
        preset: "default", "fast", "accurate", or "paper" for the published method alone.
        threshold: The score from which a reply is flagged; by default the trained one.
        calibration: A file from `halu-guard calibrate` or `train`, in place of the shipped weights.
        signals: Names of the built-in signals to keep, and `Signal` objects to add. With no name
            in the list, all of the preset's stay.
        device: A torch device; by default CUDA if present, else the CPU.
        limits: Changes to the limits on an input's size, such as `{"reply": 200_000}`.
        facts: Texts or records that are always true for the application. They can back or deny a
            claim, and their silence flags nothing.
        reviewer: A function from chat messages to an LLM's answer. It is sent the claims that the
            detector is unsure of, with their evidence.
        settings: Changes to the preset, such as `proxy="HuggingFaceTB/SmolLM2-360M"`.
    """

    def __init__(
        self,
        *,
        preset: str = "default",
        threshold: float | None = None,
        calibration: str | os.PathLike[str] | None = None,
        signals: Sequence[str | Signal] | None = None,
        device: str | None = None,
        limits: Mapping[str, int] | None = None,
        facts: Sequence[str | Mapping[str, Any]] | Mapping[str, Any] | None = None,
        reviewer: Reviewer | None = None,
        **settings: Any,
    ) -> None:
        parsed_limits, resolved = Limits.parse(limits), resolve(preset, settings)
        if threshold is not None and not (
            isinstance(threshold, int | float) and 0 <= threshold <= 1
        ):
            raise InputError(f"The threshold must be a number from 0 to 1, got {threshold!r}.")
        if preset == "paper" and calibration is not None:
            raise InputError('The "paper" preset has no trained verdict; leave out calibration.')
        if not isinstance(calibration, str | os.PathLike | None):
            raise InputError(
                '"calibration" must be the path of a file from `halu-guard calibrate`.'
            )
        known = parse_facts(facts, parsed_limits)
        if preset == "paper" and (known or reviewer is not None):
            raise InputError('The "paper" preset takes neither facts nor a reviewer. Use another.')
        path = None if calibration is None else Path(calibration)
        self._config = Config(
            preset=preset,
            settings=resolved,
            limits=parsed_limits,
            signals=_with_facts(choose(signals, of_preset(preset)), known),
            asked_for=_names(signals),
            weights=None if preset == "paper" else load_weights(preset, path),
            threshold=threshold,
            models=ModelsByLanguage(resolved, device),
            facts=known,
            reviewer=None if reviewer is None else SecondOpinion(reviewer),
        )
        if reviewer is not None and "sources" not in compared_by(self._config.built_in):
            raise InputError(f'A reviewer needs the "{comparing("sources")}" signal. Add it.')

    def check(
        self,
        response: object,
        *,
        prompt: object = None,
        history: Sequence[object] | None = None,
        sources: Sequence[str | Mapping[str, Any]] | None = None,
        samples: Sequence[str] | None = None,
        logprobs: object = None,
        tool_calls: object = None,
        tools: object = None,
    ) -> Report:
        """Check one reply: a text, or what a provider's SDK returned. Messages may be any SDK's.

        `tool_calls` are the reply's calls, unless `response` holds them; `tools` were on offer.
        Raises `InputError` for bad input, `ModelError` for a missing model.
        """
        known = {"prompt": prompt, "history": history, "sources": sources, "samples": samples}
        calls = {"tool_calls": tool_calls, "tools": tools}
        fields = {"response": response, "logprobs": logprobs, **known, **calls}
        return recorded(lambda: self.assess(Exchange.parse(fields)).report)

    async def acheck(self, response: object, **known: Any) -> Report:
        """`check` in a worker thread. If the task is cancelled, the check stops."""
        return await in_worker(partial(self.check, response, **known))

    def check_many(self, exchanges: Iterable[Exchange | Mapping[str, Any]]) -> list[Report]:
        """One report per exchange, in order. One that cannot be checked gets an `error` report."""
        checks = [partial(recorded, partial(self._check_or_report, v)) for v in listed(exchanges)]
        if len(checks) < 2 or self.device == "cpu":
            return [check() for check in checks]
        # One reply fills a processor, but not a GPU. Checks that wait for a model share its pass.
        self.load()
        return in_threads(checks, _CHECKS_AT_ONCE, "halu-guard-check")

    def check_conversation(
        self, messages: Iterable[object], *, tools: object = None
    ) -> ConversationReport:
        """Check each assistant turn against those before it, as `check_many` would."""
        parsed = read_messages(messages)
        self._config.limits.enforce(Exchange(response="", history=parsed))
        return summarise(self.check_many(turns_of(parsed, tools)))

    @property
    def limits(self) -> Limits:
        """How large an input may be."""
        return self._config.limits

    @property
    def device(self) -> str:
        """Where the models run. Asking imports torch."""
        return self._config.models().device

    @holding_forks()
    def load(self) -> None:
        """Download and load every model now, so that the first check does not wait for them."""
        models = self._config.models()
        models.load(models_of(self._config.built_in, models))
        if self._config.settings.language == "auto":
            from halu_guard.text.language import identifier

            identifier()

    def error_report(self, error: Exception | Notice, *, id: object = None) -> Report:
        """The report for a reply that `error` kept from being checked. It does not pass."""
        return self._config.unscored(id, notice_of(error))

    def with_signals(self, signals: Sequence[str | Signal]) -> "Detector":
        """A detector with other `signals`, which shares this one's models and caches."""
        other = copy.copy(self)
        chosen = _with_facts(choose(signals, list(BUILT_IN)), self._config.facts)
        other._config = replace(self._config, signals=chosen, asked_for=_names(signals))
        return other

    def prepare(self, exchange: Exchange) -> None:
        """Fill the caches for a reply that starts with `exchange.response`, which may be empty."""
        self._config.limits.enforce(exchange)
        response = exchange.response or "This sentence stands in for a reply."
        # A user's signal or reviewer may be costly, and keeps nothing for later.
        built_in = copy.copy(self)
        built_in._config = replace(self._config, signals=self._config.built_in, reviewer=None)
        built_in.assess(exchange.model_copy(update={"response": response}))

    @holding_forks()
    def assess(self, exchange: Exchange | Mapping[str, Any]) -> Assessment:
        """The report, and the verdict before any calibration, which one is fitted to."""
        # This pulls in spaCy and torch, which `import halu_guard` must not.
        from halu_guard import pipeline

        return pipeline.check(exchange, self._config)

    def _check_or_report(self, value: object) -> Report:
        identifier = id_of(value)
        try:
            exchange = self._config.limits.enforce(Exchange.parse(value))
        except InputError as error:
            return self.error_report(error, id=identifier)
        self._config.models()  # A wrong setting is no fault of this exchange, so it is raised.
        try:
            return with_misnamed_sources(self.assess(exchange).report, value)
        except ModelError:
            raise
        except Exception as error:  # One row must not cost the rest of a long run.
            _log.debug("A check failed", exc_info=True)
            return self.error_report(error, id=identifier)


def _names(signals: Sequence[str | Signal] | None) -> frozenset[str]:
    return frozenset(signal for signal in signals or () if isinstance(signal, str))


def _with_facts(
    signals: tuple[str | Signal, ...], facts: Sequence[object]
) -> tuple[str | Signal, ...]:
    """Facts that were given are compared, whichever signals were named."""
    name = comparing("facts")
    return (*signals, name) if facts and name not in signals else signals
