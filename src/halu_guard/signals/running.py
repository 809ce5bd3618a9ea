"""Read signals: each once, after those that it requires, and on two lanes where that pays."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from halu_guard.annotate.analysis import Analysis
from halu_guard.models.lanes import has_room, side_by_side
from halu_guard.schema.deadline import stop_if_late
from halu_guard.schema.errors import InputError
from halu_guard.signals.base import Reading, Signal
from halu_guard.signals.entry import Situation
from halu_guard.signals.registry import BUILT_IN, models_of, with_required
from halu_guard.signals.requests import has_readable_request

# None is a signal that was read, and does not apply.
_Read = dict[str, Reading | None]


def applicable(
    analysis: Analysis, signals: Sequence[str | Signal], asked_for: Collection[str]
) -> list[str | Signal]:
    """The signals, less the built-in ones that leave themselves out of this check."""
    names = [signal for signal in signals if isinstance(signal, str)]
    has_logprobs = "logprobs" in names and bool(analysis.written_tokens)
    situation = Situation(
        analysis.models.language,
        bool(analysis.judged),
        analysis.has_trained_judge,
        analysis.evidence.has_tool_results,
        has_logprobs and not analysis.exchange.samples and has_readable_request(analysis),
    )
    left_out = {name for name in names if BUILT_IN[name].is_left_out(situation)}
    left_out |= {
        name for name in names if name not in asked_for and BUILT_IN[name].is_idle(situation)
    }
    return [one for one in signals if not (isinstance(one, str) and one in left_out)]


def read_signals(analysis: Analysis, signals: Sequence[str | Signal]) -> dict[str, Reading]:
    """The readings of those signals that apply. A text names a built-in one."""
    names = [signal for signal in signals if isinstance(signal, str)]
    read = _read_in_order(analysis, names, _read_side_by_side(analysis, names))
    readings = {name: read[name] for name in names}
    for signal in signals:
        if not isinstance(signal, str):
            stop_if_late()
            readings[signal.name] = _checked(signal.name, signal.read(analysis), analysis)
    return {name: reading for name, reading in readings.items() if reading is not None}


def _read_in_order(
    analysis: Analysis, names: Iterable[str], known: Mapping[str, Reading | None]
) -> _Read:
    read = dict(known)
    for name in with_required(names):
        if name not in read:
            stop_if_late()
            entry = BUILT_IN[name]
            required = {other: one for other in entry.requires if (one := read[other]) is not None}
            arguments = (analysis, required) if entry.requires else (analysis,)
            read[name] = _checked(name, entry.create(analysis.models).read(*arguments), analysis)
    return read


def _read_side_by_side(analysis: Analysis, names: Sequence[str]) -> _Read:
    """Comparing with samples is half of the work, so the proxy's half runs beside it.

    What fails on the second lane is missing from the result, and fails again when read in order.
    """
    models = analysis.models
    if analysis.judged or not (analysis.exchange.samples and models.proxy and has_room()):
        return {}
    first = with_required(name for name in names if BUILT_IN[name].compares == "samples")
    second = [name for name in names if not set(with_required([name])).intersection(first)]
    if not first or models.proxy not in models_of(second, models):
        return {}
    models.load(models_of(names, models))  # Loading changes torch's defaults in every thread.
    read: _Read = {}
    side_by_side(
        lambda: read.update(_read_in_order(analysis, first, {})),
        lambda: read.update(_read_in_order(analysis, second, {})),
    )
    return read


def _checked(name: str, reading: object, analysis: Analysis) -> Reading | None:
    if reading is None:
        return None
    if not isinstance(reading, Reading):
        raise InputError(f'The signal "{name}" must return a Reading, or None.')
    if len(reading.findings) != len(analysis.claims):
        raise InputError(
            f'The signal "{name}" gave {len(reading.findings)} findings for '
            f"{len(analysis.claims)} claims. Give one Finding per claim, in order."
        )
    return reading
