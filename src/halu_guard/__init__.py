"""Say which sentence of an LLM's reply is a hallucination, of what kind and on what evidence."""

from halu_guard.detector import Detector
from halu_guard.guard.guard import Guard
from halu_guard.guard.result import GuardError, GuardResult
from halu_guard.remote import RemoteDetector
from halu_guard.review.openai import OpenAIReviewer
from halu_guard.schema.errors import HaluGuardError, InputError, MissingExtraError, ModelError
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import ConversationReport, Report

__all__ = [
    "ConversationReport",
    "Detector",
    "Exchange",
    "Guard",
    "GuardError",
    "GuardResult",
    "HaluGuardError",
    "InputError",
    "MissingExtraError",
    "ModelError",
    "OpenAIReviewer",
    "RemoteDetector",
    "Report",
]
