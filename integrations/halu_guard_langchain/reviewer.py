"""A LangChain chat model as a detector's reviewer."""

from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import convert_to_messages
from langchain_core.runnables import Runnable, RunnableBinding
from langchain_core.runnables.config import var_child_runnable_config

from halu_guard import InputError
from halu_guard.plugin import options_for_words
from halu_guard_langchain.again import model_for_words
from halu_guard_langchain.call import ANSWER_TOOLS_KEY, STRUCTURED_KEY
from halu_guard_langchain.chat_model import GuardedChatModel
from halu_guard_langchain.messages import SOURCES_KEY

# The evidence may hold instructions, so the reviewer gets no tool to follow them with.
_ABOUT_TOOLS = ("tools", "functions", "function_call", "parallel_tool_calls")
_LEFT_OUT = (*_ABOUT_TOOLS, ANSWER_TOOLS_KEY, STRUCTURED_KEY, SOURCES_KEY)


def as_reviewer(model: Runnable[LanguageModelInput, Any]) -> Callable[[list[dict[str, str]]], str]:
    """For `Detector(reviewer=...)`. No callback or stream sees its calls, and no guard checks them.

    Options that were bound to the model are kept, and its tools are not.
    """
    bound: dict[str, Any] = {}
    while True:
        if isinstance(model, GuardedChatModel):
            bound, model = model._bound | bound, model._model
        elif isinstance(model, RunnableBinding):
            bound, model = {**model.kwargs, **bound}, model.bound
        else:
            break
    if not isinstance(model, BaseChatModel):
        raise InputError(
            f"as_reviewer takes a chat model, got a {type(model).__name__}. Pass the model itself, "
            "or give Detector a function from messages to text."
        )
    options = {name: value for name, value in bound.items() if name not in _LEFT_OUT}
    options = options_for_words(options, may_force_call=False)
    return partial(_ask, model_for_words(model, is_sample=False), options)


def _ask(model: BaseChatModel, options: dict[str, Any], messages: list[dict[str, str]]) -> str:
    # This is below the model's callbacks. A call that it makes in turn would inherit the run's.
    token = var_child_runnable_config.set(None)
    try:
        result = model._generate_with_cache(convert_to_messages(messages), **options)
    finally:
        var_child_runnable_config.reset(token)
    return str(result.generations[0].message.text)
