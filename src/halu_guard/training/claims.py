"""The claims that train one head, and the models that score them, in and out of fold."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from halu_guard.schema.errors import InputError
from halu_guard.signals.base import Finding
from halu_guard.signals.features import claim_inputs
from halu_guard.signals.heads import Logistic, blended, person_share
from halu_guard.training.examples import Example, fold_of
from halu_guard.training.fitting import Design

Scores = NDArray[np.float64]
Mask = NDArray[np.bool_]

FOLDS = 5
STRENGTH = 0.05
MIN_PER_LABEL = 10
EVIDENCE = {"consistency": "samples", "uncertainty": "no evidence"}
# A part of the claims gets a model of its own only with this many of each label.
_MIN_FOR_A_PART = 100
# Some sets hold dozens of edits of one text; no group may count for more claims than this.
_GROUP_WEIGHT = 60


class Claims:
    """The claims of all examples, as parallel arrays. Inputs that `keeps` refuses are left out."""

    def __init__(
        self,
        examples: Sequence[Example],
        *,
        is_portable: bool = False,
        keeps: Callable[[str], bool] = bool,
    ) -> None:
        self.examples, self.signal = examples, examples[0].labelled.signal
        findings = [example.plain if is_portable else example.findings for example in examples]
        owners = [e for e in examples for _ in e.findings]

        def kept(replies: Iterable[Sequence[Finding]]) -> list[dict[str, float]]:
            every = (row for reply in replies for row in claim_inputs(reply))
            return [{name: v for name, v in row.items() if keeps(name)} for row in every]

        self.inputs = kept(findings)
        states = [finding.state for some in findings for finding in some]
        has_states = not is_portable and keeps("state") and all(s is not None for s in states)
        offsets = np.array([owner.source.is_atypical for owner in owners], bool)
        self.design = Design(self.inputs, np.array(states) if has_states else None, offsets)
        labels = [label for example in examples for label in example.labelled.labels]
        self.known = np.array([label is not None for label in labels], bool)
        self.labels = np.array([bool(label) for label in labels], bool)
        self.folds = np.array([fold_of(owner.row.group, FOLDS) for owner in owners], int)
        sizes = Counter(keys := [(owner.source.name, owner.row.group) for owner in owners])
        self.weights = np.array([min(1, _GROUP_WEIGHT / sizes[key]) for key in keys])
        for fold in range(FOLDS):
            taught = self.labels[self.known & (self.folds != fold)]
            if min(taught.sum(), (~taught).sum()) < MIN_PER_LABEL:
                raise InputError(
                    f"There are too few rows with {EVIDENCE[self.signal]} to train on. Give at "
                    'least a few dozen of each label, in many groups, with "spans" where a reply '
                    "has several claims."
                )

    def fit(self, among: Mask | bool = True) -> tuple[Logistic, Logistic | None]:
        """Models of those of the chosen claims whose label is known, as `blended` takes them."""
        chosen = self.known & among
        shares = np.array([person_share(row) for row in self.inputs])
        parts = [(chosen & (share > 0), self.weights * share) for share in (1 - shares, shares)]
        if self.signal != "uncertainty" or not all(self._suffice(some) for some, _ in parts):
            return self.design.fit(chosen, self.labels, self.weights, STRENGTH), None
        claim, biography = (self.design.fit(a, self.labels, b, STRENGTH) for a, b in parts)
        return claim, biography

    def _suffice(self, chosen: Mask) -> bool:
        labels = self.labels[chosen]
        return bool(min(labels.sum(), (~labels).sum()) >= _MIN_FOR_A_PART)

    @cached_property
    def held_out(self) -> list[Scores]:
        """Per example, each claim's score by a model that never saw its group."""
        scores = np.zeros(len(self.labels))
        for fold in range(FOLDS):
            inside = self.folds == fold
            scores[inside] = self.design.predict(inside, blended(*self.fit(~inside)))
        return np.split(scores, np.cumsum([len(e.findings) for e in self.examples])[:-1])
