"""The counts at the head of the page."""

from collections import Counter
from typing import NamedTuple

from halu_guard.page.standing import Standing, standing
from halu_guard.schema.report import Kind, Report

_BINS = 20


class Bin(NamedTuple):
    """The replies with a score from `low` up to `high`."""

    low: float
    high: float
    flagged: int
    total: int


class Summary:
    """Warnings are counted by their code, and `messages` holds the first of each."""

    def __init__(self) -> None:
        self.standings: Counter[Standing] = Counter()
        self.kinds: Counter[Kind] = Counter()
        self.warnings: Counter[str] = Counter()
        self.messages: dict[str, str] = {}
        self.detectors: set[str] = set()
        self.thresholds: set[float] = set()
        self._scores: Counter[tuple[int, bool]] = Counter()

    def add(self, report: Report) -> None:
        """Count one reply."""
        self.standings[standing(report)] += 1
        if report.kind:
            self.kinds[report.kind] += 1
        if report.score is not None:
            self._scores[min(int(report.score * _BINS), _BINS - 1), report.flagged] += 1
            self.thresholds.add(report.threshold)
        self.detectors.add(report.detector)
        warnings = {notice.code: notice.message for notice in report.warnings}
        self.warnings.update(warnings.keys())
        self.messages = warnings | self.messages

    @property
    def total(self) -> int:
        """How many replies there are."""
        return self.standings.total()

    @property
    def histogram(self) -> list[Bin]:
        """Replies without a score are in no bin."""
        counts = [(self._scores[n, True], self._scores[n, False]) for n in range(_BINS)]
        return [
            Bin(n / _BINS, (n + 1) / _BINS, flagged, flagged + others)
            for n, (flagged, others) in enumerate(counts)
        ]
