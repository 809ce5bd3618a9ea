"""Signals read an analysed exchange and say something about each claim.

To add your own, implement `Signal` and pass it in `Detector(signals=[...])`.
"""

from halu_guard.schema.deadline import seconds_left, stop_if_late
from halu_guard.signals.base import Finding, Reading, Signal

__all__ = ["Finding", "Reading", "Signal", "seconds_left", "stop_if_late"]
