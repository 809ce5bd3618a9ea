"""Say how far a verdict's scores can be trusted, and apply the user's calibration where it fits."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace

from halu_guard.schema.report import Notice
from halu_guard.signals.registry import BUILT_IN, compared_by
from halu_guard.signals.scoring import Provenance
from halu_guard.text.language import TRAINED
from halu_guard.verdict.outcome import Verdict
from halu_guard.verdict.weights import Scaling, Weights

_CURE = "Fit them to your own rows with `halu-guard calibrate`."


def flat(provenance: Provenance) -> dict[str, str]:
    """Every model and parameter that any head depends on."""
    return {name: value for models in provenance.values() for name, value in models.items()}


def english_only(
    names: Iterable[str], verdict: Verdict, weights: Weights, provenance: Provenance
) -> set[str]:
    """Those of these signals that may have no say, since they misjudge the reply's language."""
    now = flat(provenance)
    if now["language"] == "en" or _fitting(verdict, weights, now):
        return set()
    return {name for name in names if name in BUILT_IN and BUILT_IN[name].is_english}


def scaled(
    verdict: Verdict, weights: Weights, provenance: Provenance, locales: Set[str] = frozenset()
) -> Verdict:
    """A calibration that was fitted with these very models makes any scores calibrated.

    `locales` are the languages that the multilingual judge has read.
    """
    now = flat(provenance)
    own = [one for one in weights.scalings if one.head == verdict.head]
    if scaling := _fitting(verdict, weights, now):
        claims = [
            replace(c, score=scaling(c.score), floor=scaling(c.floor)) for c in verdict.claims
        ]
        score, floor = scaling(verdict.score), scaling(verdict.floor)
        return Verdict(score, scaling.threshold, True, claims, head=verdict.head, floor=floor)
    untrained = sorted(locales - set(TRAINED))
    is_trained = verdict.calibrated and "sources" in compared_by([verdict.head]) and not untrained
    if now["language"] != "en" and not is_trained:
        warnings = [_not_english(verdict.head, untrained)]
        warnings += [outdated()] if verdict.head in weights.outdated else []
        return replace(verdict, calibrated=False, warnings=warnings)
    if other := next((one for one in own if one.trained_with["language"] == now["language"]), None):
        then = _changes(other.trained_with, now)
        message = f"Your calibration is not applied, since it was fitted with {then}. {_CURE}"
        warnings = [*verdict.warnings, Notice(code="uncalibrated", message=message)]
        return replace(verdict, calibrated=False, warnings=warnings)
    return verdict


def uncalibrated(trained_with: Provenance, now: Provenance, *, is_portable: bool) -> list[Notice]:
    """A warning if the heads in `trained_with` were trained on other models' features."""
    changes = _changes(flat(trained_with), flat(now))
    if not changes and not is_portable:
        return []
    message = (
        f"The verdict was trained with {changes or 'other models or signals'}, so these scores "
        f"are uncalibrated. {_CURE}"
    )
    return [Notice(code="uncalibrated", message=message)]


def outdated() -> Notice:
    """The warning for a head in the user's file that could not be used."""
    message = (
        "Your calibration or weights for replies with sources were fitted to features that no "
        "longer exist, so the shipped ones judged this reply. Fit them again with "
        "`halu-guard calibrate` or `halu-guard train`."
    )
    return Notice(code="uncalibrated", message=message)


def _fitting(verdict: Verdict, weights: Weights, now: Mapping[str, str]) -> Scaling | None:
    # The judges have no part in a verdict without sources.
    unused = set() if "sources" in compared_by([verdict.head]) else {"judges"}
    own = (one for one in weights.scalings if one.head == verdict.head)
    return next(
        (one for one in own if {k for k, _ in one.trained_with.items() ^ now.items()} <= unused),
        None,
    )


def _not_english(head: str, untrained: Sequence[str]) -> Notice:
    message = "This is not English, so multilingual models checked it, uncalibrated."
    if untrained:
        message += f" The judge was not trained on this language ({', '.join(untrained)})."
    if not head:
        message += (
            " Only earlier turns and calculations were compared. Whether it is true, keeps to the "
            'topic and agrees with itself was not checked; for its truth, give "sources".'
        )
    return Notice(code="not_english", message=f"{message} {_CURE}")


def _changes(then: Mapping[str, str], now: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={was}" for name, was in sorted(then.items()) if now.get(name) != was)
