"""Ask a model again, for a retry or a sample, so that nothing but words can come of it.

The application's tools stay on offer, since some providers need them to read the history; the
guard drops any call of one. A tool that the provider runs would have acted before the guard saw it.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel

Model = TypeVar("Model")

_PROVIDERS_OWN = ("mcp_servers", "web_search_options", "search_parameters")
_ABOUT_TOOLS = ("tools", "tool_choice", "parallel_tool_calls")
# Each provider's mark of a tool whose calls come back to the application.
_DECLARES_FUNCTION = (
    *("function", "parameters", "input_schema", "toolSpec"),
    *("function_declarations", "functionDeclarations"),
)


def is_run_by_application(tool: object) -> bool:
    """As opposed to web search, a remote MCP server or a code interpreter."""
    if not isinstance(tool, Mapping):
        return bool(getattr(tool, "function_declarations", True))
    return tool.get("type") in ("function", "custom") or any(map(tool.get, _DECLARES_FUNCTION))


def options_for_words(options: Mapping[str, Any], *, is_structured: bool) -> dict[str, Any]:
    """A call's options without the provider's tools. Only a structured answer may force a call."""
    kept = {name: value for name, value in options.items() if name not in _PROVIDERS_OWN}
    if not is_structured:
        kept.pop("tool_choice", None)
    if not kept.get("tools"):
        return kept
    if tools := list(filter(is_run_by_application, kept["tools"])):
        return kept | {"tools": tools}
    return {name: value for name, value in kept.items() if name not in _ABOUT_TOOLS}


def model_for_words(model: Model, *, is_sample: bool) -> Model:
    """A copy without the provider's tools.

    For a sample it has no cache either, which would answer with the reply, or keep the sample.
    """
    if not isinstance(model, BaseChatModel):
        return model
    changes: dict[str, Any] = {name: None for name in _PROVIDERS_OWN if getattr(model, name, None)}
    if options := getattr(model, "model_kwargs", None):
        changes["model_kwargs"] = options_for_words(options, is_structured=False)
    if is_sample and (model.cache is not None or get_llm_cache() is not None):
        changes["cache"] = False
    return model.model_copy(update=changes) if changes else model
