"""Ask a model again, for a retry or a sample, so that nothing but words can come of it."""

from typing import TypeVar

from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel

from halu_guard.plugin import settings_for_words

Model = TypeVar("Model")


def model_for_words(model: Model, *, is_sample: bool) -> Model:
    """A copy without the provider's tools.

    For a sample it has no cache either, which would answer with the reply, or keep the sample.
    """
    if not isinstance(model, BaseChatModel):
        return model
    changes = settings_for_words(model)
    if is_sample and (model.cache is not None or get_llm_cache() is not None):
        changes["cache"] = False
    return model.model_copy(update=changes) if changes else model
