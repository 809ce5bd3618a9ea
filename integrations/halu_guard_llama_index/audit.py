"""Check a chat memory."""

from collections.abc import Sequence
from functools import partial

from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory

from halu_guard import ConversationReport, InputError
from halu_guard.plugin import AnyDetector, detector_or_default, in_worker

_Stored = BaseMemory | Sequence[ChatMessage]


def check_memory(memory: _Stored, detector: AnyDetector | None = None) -> ConversationReport:
    """Check every assistant turn, also those that have left the memory's token window."""
    messages = memory.get_all() if isinstance(memory, BaseMemory) else memory
    if not isinstance(messages, Sequence) or not all(isinstance(m, ChatMessage) for m in messages):
        raise InputError("Pass a Memory, or a list of ChatMessage such as engine.chat_history.")
    return detector_or_default(detector).check_conversation(messages)


async def acheck_memory(memory: _Stored, detector: AnyDetector | None = None) -> ConversationReport:
    """`check_memory` for the event loop."""
    messages = await memory.aget_all() if isinstance(memory, BaseMemory) else memory
    return await in_worker(partial(check_memory, messages, detector))
