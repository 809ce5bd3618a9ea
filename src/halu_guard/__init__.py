"""Say which sentence of an LLM's reply is a hallucination, of what kind and on what evidence."""

from halu_guard.detector import Detector
from halu_guard.errors import HaluGuardError, InputError, MissingExtraError, ModelError
from halu_guard.exchange import Exchange
from halu_guard.report import Report

__all__ = [
    "Detector",
    "Exchange",
    "HaluGuardError",
    "InputError",
    "MissingExtraError",
    "ModelError",
    "Report",
]
