"""Say how far a verdict's scores can be trusted, and apply the user's calibration where it fits."""

from collections.abc import Mapping
from dataclasses import replace

from halu_guard.schema.report import Notice
from halu_guard.signals.registry import compared_by
from halu_guard.signals.scoring import Provenance
from halu_guard.verdict.outcome import Verdict
from halu_guard.verdict.weights import Weights

_CURE = "Fit them to your own rows with `halu-guard calibrate`."


def flat(provenance: Provenance) -> dict[str, str]:
    """Every model and parameter that any head depends on."""
    return {name: value for models in provenance.values() for name, value in models.items()}


def scaled(verdict: Verdict, weights: Weights, provenance: Provenance) -> Verdict:
    """A calibration that was fitted with these very models makes any scores calibrated."""
    now = flat(provenance)
    own = [one for one in weights.scalings if one.head == verdict.head]
    # The judges have no part in a verdict without sources.
    unused = set() if "sources" in compared_by([verdict.head]) else {"judges"}
    fitting = (
        one for one in own if {k for k, _ in one.trained_with.items() ^ now.items()} <= unused
    )
    scaling = next(fitting, None)
    if scaling:
        claims = [
            replace(c, score=scaling(c.score), floor=scaling(c.floor)) for c in verdict.claims
        ]
        score, floor = scaling(verdict.score), scaling(verdict.floor)
        return Verdict(score, scaling.threshold, True, claims, head=verdict.head, floor=floor)
    if now["language"] != "en":
        message = f"This is not English, so multilingual models checked it, uncalibrated. {_CURE}"
        if "sources" not in compared_by([verdict.head]):
            message += " Without sources, a small English language model has a say too."
        warnings = [Notice(code="not_english", message=message)]
        warnings += [outdated()] if verdict.head in weights.outdated else []
        return replace(verdict, calibrated=False, warnings=warnings)
    if other := next((one for one in own if one.trained_with["language"] == "en"), None):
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


def _changes(then: Mapping[str, str], now: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={was}" for name, was in sorted(then.items()) if now.get(name) != was)
