"""halu-guard for LlamaIndex. Needs the [llama-index] extra."""

from importlib.util import find_spec

from halu_guard import MissingExtraError

if find_spec("llama_index") is None or find_spec("llama_index.core") is None:
    raise MissingExtraError("halu_guard_llama_index", "llama-index")

from halu_guard_llama_index.agent import GuardedFunctionAgent
from halu_guard_llama_index.audit import acheck_memory, check_memory
from halu_guard_llama_index.chat_engine import GuardedChatEngine
from halu_guard_llama_index.evaluator import HallucinationEvaluator
from halu_guard_llama_index.postprocessor import HallucinationPostprocessor
from halu_guard_llama_index.query_engine import GuardedQueryEngine
from halu_guard_llama_index.reviewer import as_reviewer

__all__ = [
    "GuardedChatEngine",
    "GuardedFunctionAgent",
    "GuardedQueryEngine",
    "HallucinationEvaluator",
    "HallucinationPostprocessor",
    "acheck_memory",
    "as_reviewer",
    "check_memory",
]
