"""A LlamaIndex LLM as a detector's reviewer."""

from collections.abc import Callable
from functools import partial

from llama_index.core.base.llms.base import BaseLLM
from llama_index.core.callbacks import CallbackManager
from llama_index_instrumentation.dispatcher import instrument_tags

from halu_guard import InputError
from halu_guard_llama_index.convert import as_messages
from halu_guard_llama_index.llm_call import without_own_tools
from halu_guard_llama_index.recording import unrecorded


def as_reviewer(llm: BaseLLM) -> Callable[[list[dict[str, str]]], str]:
    """For `Detector(reviewer=...)`. No callback manager or guarded engine sees its calls.

    LlamaIndex's instrumentation sees every call of the process; these are tagged there.
    """
    if not isinstance(llm, BaseLLM):
        raise InputError(
            f"as_reviewer takes an LLM, got a {type(llm).__name__}. Pass the LLM itself, or give "
            "Detector a function from messages to text."
        )
    return partial(_ask, llm)


def _ask(llm: BaseLLM, messages: list[dict[str, str]]) -> str:
    silent = CallbackManager()
    silent.set_handlers([])  # A new one starts with the global handler.
    llm = without_own_tools(llm).model_copy(update={"callback_manager": silent})
    with unrecorded(), instrument_tags({"halu_guard": "reviewer"}):
        return llm.chat(as_messages(messages)).message.content or ""
