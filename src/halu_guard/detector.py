"""The detector: checks a reply and writes its report."""

import asyncio
import copy
import logging
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from halu_guard.schema.errors import HaluGuardError, InputError, ModelError, first_line
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.formats import read_messages
from halu_guard.schema.limits import Limits
from halu_guard.schema.report import ConversationReport, Notice, Report
from halu_guard.schema.settings import Language, resolve
from halu_guard.signals import Signal
from halu_guard.verdict.conversation import summarise
from halu_guard.verdict.outcome import UNTRAINED_THRESHOLD
from halu_guard.verdict.weights import Weights, load_weights

if TYPE_CHECKING:
    from halu_guard.judgement import Judgement
    from halu_guard.reader import Reader

_ALL = (
    *("uncertainty", "coherence", "grounding", "consistency"),
    *("history", "relevance", "arithmetic", "dialogue"),
)
_SIGNALS = {
    "default": _ALL,
    "accurate": _ALL,
    "fast": ("uncertainty", "grounding", "consistency", "history", "arithmetic"),
    "paper": ("uncertainty", "coherence"),
}
# Raise this when a preset's scores change meaning, so that stored reports can be told apart.
_REVISION = 1
_CHECKS_AT_ONCE = 8

_OTHER_NAMES_FOR_SOURCES = ("source", "context", "contexts", "documents", "retrieved_contexts")

_log = logging.getLogger("halu_guard")


class Detector:
    """Finds the hallucinated sentences of a reply. One detector serves any number of threads.

    Args:
        preset: "default", "fast", "accurate", or "paper" for the published method alone.
        threshold: The score from which a reply is flagged; by default the trained one.
        calibration: A file from `halu-guard calibrate` or `train`, in place of the shipped weights.
        signals: Names of the built-in signals to keep, and `Signal` objects to add. With no name
            in the list, all of the preset's stay.
        device: A torch device; by default a GPU if present, else the CPU.
        limits: Changes to the limits on an input's size, such as `{"reply": 200_000}`.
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
        **settings: Any,
    ) -> None:
        self._limits = Limits.parse(limits)
        self._settings = resolve(preset, settings)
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
        self._name = f"{preset}/{_REVISION}"
        self._threshold = threshold
        self._signals = _chosen(signals, _SIGNALS[preset])
        self._weights: Weights | None = None
        if preset != "paper":
            self._weights = load_weights(preset, None if calibration is None else Path(calibration))
        self._device = device
        self._readers: dict[Language, Reader] = {}
        self._lock = threading.Lock()

    def check(
        self,
        response: str,
        *,
        prompt: str | None = None,
        history: Sequence[Mapping[str, Any]] | None = None,
        sources: Sequence[str | Mapping[str, Any]] | None = None,
        samples: Sequence[str] | None = None,
        logprobs: Sequence[Mapping[str, Any]] | Mapping[str, Any] | None = None,
    ) -> Report:
        """Check one reply. Raises `InputError` for bad input, `ModelError` for a missing model."""
        known = {"prompt": prompt, "history": history, "sources": sources, "samples": samples}
        exchange = Exchange.parse({"response": response, "logprobs": logprobs, **known})
        return self._check(self._limits.enforce(exchange))

    async def acheck(self, response: str, **known: Any) -> Report:
        """`check` in a worker thread, so that the event loop keeps running."""
        return await asyncio.to_thread(self.check, response, **known)

    def check_many(self, exchanges: Iterable[Exchange | Mapping[str, Any]]) -> list[Report]:
        """One report per exchange, in order. One that cannot be checked gets an `error` report."""
        if isinstance(exchanges, str | Mapping | Exchange) or not isinstance(exchanges, Iterable):
            raise InputError("check_many takes a list of exchanges; use check for a single one.")
        values = list(exchanges)
        if len(values) < 2 or self._loaded_reader().device == "cpu":
            return [self._check_or_report(value) for value in values]
        # One reply fills a processor, but not a GPU. Checks that wait for a model share its pass.
        self.load()
        with ThreadPoolExecutor(_CHECKS_AT_ONCE, "halu-guard-check") as pool:
            return list(pool.map(self._check_or_report, values))

    def check_conversation(self, messages: Iterable[Mapping[str, Any]]) -> ConversationReport:
        """Check each assistant turn against those before it, as `check_many` would."""
        parsed = read_messages(messages)
        self._limits.enforce(Exchange(response="", history=parsed))
        return summarise(
            self.check_many(
                Exchange(id=place, response=message.content, history=parsed[:place])
                for place, message in enumerate(parsed)
                if message.role == "assistant"
            )
        )

    def load(self) -> None:
        """Download and load every model now, so that the first check does not wait for them."""
        self._loaded_reader().load([one for one in self._signals if isinstance(one, str)])
        if self._settings.language == "auto":
            from halu_guard.text.language import identifier

            identifier()

    def error_report(self, error: Exception | Notice, *, id: object = None) -> Report:
        """The report for a reply that `error` kept from being checked. It does not pass."""
        if isinstance(error, Notice):
            return self._unscored(id, error)
        if isinstance(error, HaluGuardError):
            code = "bad_input" if isinstance(error, InputError) else "model_unavailable"
            return self._unscored(id, Notice(code=code, message=str(error)))
        message = (
            f"The check failed ({type(error).__name__}: {first_line(error)}). "
            "Pass this exchange to Detector.check to see the traceback."
        )
        return self._unscored(id, Notice(code="check_failed", message=message))

    def with_signals(self, signals: Sequence[str | Signal]) -> "Detector":
        """A detector with other `signals`, which shares this one's models and caches."""
        self._loaded_reader()
        narrowed = copy.copy(self)
        narrowed._signals = _chosen(signals, _ALL)
        return narrowed

    def prepare(self, exchange: Exchange) -> None:
        """Fill the caches for a reply that starts with `exchange.response`, which may be empty."""
        self._limits.enforce(exchange)
        self.load()
        built_in = copy.copy(self)  # A user's signal may be costly, and keeps nothing for later.
        built_in._signals = [signal for signal in self._signals if isinstance(signal, str)]
        response = exchange.response or "This sentence stands in for a reply."
        built_in._check(exchange.model_copy(update={"response": response}))

    def _loaded_reader(self, language: Language = "en") -> "Reader":
        language = language if self._settings.language == "auto" else self._settings.language
        with self._lock:
            if language not in self._readers:
                from halu_guard.reader import Reader

                self._readers[language] = Reader(
                    self._settings.for_language(language), self._device
                )
            return self._readers[language]

    def _judge(self, exchange: Exchange) -> "Judgement | None":
        # This pulls in spaCy and torch, which `import halu_guard` must not.
        from halu_guard.judgement import judge

        return judge(exchange, self._settings, self._signals, self._weights, self._loaded_reader)

    def _check(self, exchange: Exchange) -> Report:
        judged = self._judge(exchange)
        return judged.report(self._threshold, self._name) if judged else self._unscored(exchange.id)

    def _check_or_report(self, value: object) -> Report:
        identifier = value.get("id") if isinstance(value, Mapping) else getattr(value, "id", None)
        try:
            exchange = self._limits.enforce(Exchange.parse(value))
        except InputError as error:
            return self.error_report(error, id=identifier)
        self._loaded_reader()  # A wrong setting is no fault of this exchange, so it is raised.
        try:
            return _with_misnamed_sources(self._check(exchange), value)
        except ModelError:
            raise
        except Exception as error:  # One row must not cost the rest of a long run.
            _log.debug("A check failed", exc_info=True)
            return self.error_report(error, id=identifier)

    def _unscored(self, identifier: object, error: Notice | None = None) -> Report:
        trained = self._weights.threshold if self._weights else UNTRAINED_THRESHOLD
        return Report(
            id=identifier if isinstance(identifier, str | int) else None,
            status="error" if error else "no_claims",
            error=error,
            threshold=trained if self._threshold is None else self._threshold,
            passed=error is None,
            detector=self._name,
        )


def _with_misnamed_sources(report: Report, row: object) -> Report:
    """Unknown keys are ignored, but documents under another name must not go unnoticed."""
    if not isinstance(row, Mapping) or row.get("sources") is not None:
        return report
    warnings = [
        Notice(code="sources_not_compared", message=f'"{key}" is ignored; call it "sources".')
        for key in _OTHER_NAMES_FOR_SOURCES
        if row.get(key)
    ]
    return report.model_copy(update={"warnings": report.warnings + warnings})


def _chosen(wanted: Sequence[str | Signal] | None, built_in: Sequence[str]) -> list[str | Signal]:
    if wanted is not None and not isinstance(wanted, list | tuple):
        raise InputError('"signals" must be a list, such as ["grounding"].')
    names = [signal for signal in wanted or () if isinstance(signal, str)]
    own = [signal for signal in wanted or () if not isinstance(signal, str)]
    for name in names:
        if name not in built_in:
            raise InputError(f'This preset has no signal "{name}". It has: {", ".join(built_in)}.')
    taken = set(_ALL)
    for signal in own:
        if not isinstance(signal, Signal) or isinstance(signal, type) or signal.name in taken:
            raise InputError("A signal must be an object with `read` and a `name` of its own.")
        taken.add(signal.name)
    return [*dict.fromkeys(names or built_in), *own]
