"""Leave the tools that a provider runs by itself out of a retry or a sample.

The application's tools stay on offer, since some providers need them to read the history; the
guard sees a call of one before it runs. A tool that the provider runs would have acted by then.
"""

from collections.abc import Mapping
from typing import Any

_PROVIDERS_OWN = ("mcp_servers", "web_search_options", "search_parameters")
_CLIENTS_FIELDS = (*_PROVIDERS_OWN, "built_in_tools", "built_in_tool", "tools")
# Where clients keep the options that they pass on to the provider as they are.
_PASSED_ON = ("model_kwargs", "additional_kwargs", "extra_body")
_ABOUT_TOOLS = ("tools", "tool_choice", "parallel_tool_calls")
# Each provider's mark of a tool whose calls come back to the application.
_DECLARES_FUNCTION = (
    *("function", "parameters", "input_schema", "toolSpec"),
    *("function_declarations", "functionDeclarations"),
)
# These types come back too, though the provider defines all but the first two.
_RUN_LOCALLY = (
    *("function", "custom", "bash_", "text_editor_", "memory_", "computer"),
    *("apply_patch", "local_shell"),
)


def is_run_by_application(tool: object) -> bool:
    """As opposed to web search, a remote MCP server or a code interpreter."""
    if not isinstance(tool, Mapping):
        return bool(getattr(tool, "function_declarations", True))
    return str(tool.get("type")).startswith(_RUN_LOCALLY) or any(map(tool.get, _DECLARES_FUNCTION))


def options_for_words(options: Mapping[str, Any], *, may_force_call: bool) -> dict[str, Any]:
    """A call's options without the provider's tools, and without `tool_choice` unless asked for."""
    kept = {name: value for name, value in options.items() if name not in _PROVIDERS_OWN}
    for name in _PASSED_ON:
        if isinstance(kept.get(name), Mapping):
            kept[name] = options_for_words(kept[name], may_force_call=may_force_call)
    if not may_force_call:
        kept.pop("tool_choice", None)
    if not kept.get("tools"):
        return kept
    if tools := list(filter(is_run_by_application, kept["tools"])):
        return kept | {"tools": tools}
    return {name: value for name, value in kept.items() if name not in _ABOUT_TOOLS}


def settings_for_words(client: object) -> dict[str, Any]:
    """The fields to change in a copy of an LLM client, so that it has no tool of the provider."""
    changes: dict[str, Any] = {
        name: None for name in _CLIENTS_FIELDS if getattr(client, name, None)
    }
    for name in _PASSED_ON:
        if options := getattr(client, name, None):
            changes[name] = options_for_words(options, may_force_call=False)
    return changes
