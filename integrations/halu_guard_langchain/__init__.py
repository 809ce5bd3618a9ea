"""halu-guard for LangChain. Needs the [langchain] extra."""

from importlib.util import find_spec

from halu_guard import MissingExtraError

if find_spec("langchain") is None:
    raise MissingExtraError("halu_guard_langchain", "langchain")

from halu_guard_langchain.audit import check_history
from halu_guard_langchain.callback import HallucinationCallbackHandler
from halu_guard_langchain.chat_model import GuardedChatModel
from halu_guard_langchain.middleware import GuardMiddleware
from halu_guard_langchain.parser import HallucinationOutputParser
from halu_guard_langchain.reviewer import as_reviewer

__all__ = [
    "GuardMiddleware",
    "GuardedChatModel",
    "HallucinationCallbackHandler",
    "HallucinationOutputParser",
    "as_reviewer",
    "check_history",
]
