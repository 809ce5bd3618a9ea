"""halu-guard for LangChain. Needs the [langchain] extra."""

from importlib.util import find_spec

from halu_guard import MissingExtraError

if find_spec("langchain_core") is None:
    raise MissingExtraError("halu_guard_langchain", "langchain")

from halu_guard_langchain.callback import HallucinationCallbackHandler

__all__ = ["HallucinationCallbackHandler"]
