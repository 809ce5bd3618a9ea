"""What comparing a claim with the sources yields, whichever part of the claim is compared."""

from dataclasses import dataclass, field

from halu_guard.text.sentences import Range


@dataclass(frozen=True)
class Comparison:
    """Features for the verdict, and the words at fault as ranges in the claim's text.

    `witnesses` are the places in the corpus of the passages that say otherwise.
    """

    features: dict[str, float]
    absent: list[Range] = field(default_factory=list)
    clashing: list[Range] = field(default_factory=list)
    witnesses: list[int] = field(default_factory=list)

    def __or__(self, other: "Comparison") -> "Comparison":
        return Comparison(
            self.features | other.features,
            self.absent + other.absent,
            self.clashing + other.clashing,
            self.witnesses + other.witnesses,
        )
