"""What a plug-in for a framework is built from. docs/plugins.md explains each name."""

from halu_guard.guard.call import AsyncWriting, GuardedCall, Writing
from halu_guard.guard.conflicts import passage_conflicts
from halu_guard.guard.draft import Delivery, Draft, Known, Token
from halu_guard.guard.feedback import Feedback, feedback_as_text
from halu_guard.guard.guard import policy_of
from halu_guard.guard.policy import WITHHELD_TEXT, Policy, StreamMode, detector_or_default
from halu_guard.guard.reading import read_draft, words_of
from halu_guard.guard.result import METADATA_KEY
from halu_guard.guard.texts import awriting, writing
from halu_guard.guard.threads import in_thread
from halu_guard.guard.tools import is_run_by_application, options_for_words, settings_for_words
from halu_guard.guard.watch import Watch
from halu_guard.schema.errors import first_line, name_of
from halu_guard.schema.formats import logprobs_in
from halu_guard.schema.messages import ToolCall
from halu_guard.schema.protocol import AnyDetector
from halu_guard.schema.workers import in_worker

__all__ = [
    "METADATA_KEY",
    "WITHHELD_TEXT",
    "AnyDetector",
    "AsyncWriting",
    "Delivery",
    "Draft",
    "Feedback",
    "GuardedCall",
    "Known",
    "Policy",
    "StreamMode",
    "Token",
    "ToolCall",
    "Watch",
    "Writing",
    "awriting",
    "detector_or_default",
    "feedback_as_text",
    "first_line",
    "in_thread",
    "in_worker",
    "is_run_by_application",
    "logprobs_in",
    "name_of",
    "options_for_words",
    "passage_conflicts",
    "policy_of",
    "read_draft",
    "settings_for_words",
    "words_of",
    "writing",
]
