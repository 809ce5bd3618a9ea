"""Check a stored chat history."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import convert_to_messages

from halu_guard import ConversationReport, InputError
from halu_guard.plugin import AnyDetector, detector_or_default, first_line, name_of


def check_history(
    history: BaseChatMessageHistory | Mapping[str, Any] | Iterable[Any],
    detector: AnyDetector | None = None,
) -> ConversationReport:
    """`history` is a chat history, a list of messages, or a graph's state or its snapshot."""
    state = values if isinstance(values := getattr(history, "values", None), Mapping) else history
    stored = state.get("messages") if isinstance(state, Mapping) else state
    stored = getattr(stored, "messages", stored)
    if isinstance(stored, str) or not isinstance(stored, Iterable):
        raise InputError(
            f"Found no messages in {name_of(history)}. Pass a chat history, a list of messages, "
            'or a state with "messages".'
        )
    messages = []
    for place, message in enumerate(stored):
        try:
            messages += convert_to_messages([message])
        except (ValueError, KeyError, NotImplementedError) as error:
            raise InputError(f'"messages[{place}]" is no message: {first_line(error)}.') from None
    return detector_or_default(detector).check_conversation(messages)
