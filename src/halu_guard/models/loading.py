"""Load each pretrained model once per process, with none of it left to chance."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import torch
from transformers import AutoTokenizer
from transformers.utils import logging as transformers_logging

from halu_guard.models.folders import IncompleteError
from halu_guard.models.store import from_files
from halu_guard.schema.deadline import unstoppable, wait_until

Loaded = TypeVar("Loaded")

_loaded: dict[tuple[str, ...], Any] = {}
_lock = threading.RLock()
_SURROGATE = re.compile("[\ud800-\udfff]")
# A model's table of words is often padded with a few rows that no token has.
_LEAST_WORDS = 0.9


def once(key: tuple[str, ...], load: Callable[[], Loaded]) -> Loaded:
    """Share one loaded model between every detector and thread. A failure is not remembered.

    A load that has begun is never stopped. A check that waits for another's load can be.
    """
    if key not in _loaded:
        wait_until(lambda seconds: _lock.acquire(timeout=seconds))
        try:
            if key not in _loaded:
                with unstoppable():
                    _loaded[key] = load()
        finally:
            _lock.release()
    model: Loaded = _loaded[key]
    return model


def pretrained(
    job: str, name: str, model_class: Any, accept: Callable[[Any], object], **options: Any
) -> tuple[Any, Any]:
    """A transformers model, whose `name_or_path` is the folder of its files, and its tokenizer.

    `accept` raises for a model that is made for another job.
    """

    def load(folder: Path) -> tuple[Any, Any]:
        with no_progress_bars():
            model, about = model_class.from_pretrained(
                str(folder), local_files_only=True, output_loading_info=True, **options
            )
        accept(model)
        # transformers would fill these with random numbers.
        if missing := sorted(about["missing_keys"]):
            raise IncompleteError(f"it has no weights for {missing[0]}")
        tokenizer = AutoTokenizer.from_pretrained(str(folder), local_files_only=True)
        require_words(tokenizer, model.config)
        return model, tokenizer

    return from_files(job, name, load)


def require_words(tokenizer: Any, config: Any) -> None:
    """Without its files transformers makes an empty tokenizer, to which all texts are alike."""
    expected = getattr(config, "vocab_size", 0)
    if len(tokenizer) < _LEAST_WORDS * expected:
        raise IncompleteError(f"its tokenizer has {len(tokenizer)} of {expected} tokens")


@contextmanager
def no_progress_bars() -> Iterator[None]:
    """For reading weights from the disk, which takes a moment."""
    enabled = transformers_logging.is_progress_bar_enabled()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        if enabled:
            transformers_logging.enable_progress_bar()


def leave_file(model: torch.nn.Module) -> None:
    """Copy the weights that still lie in their mapped file, so that all of it leaves memory."""
    for weight in model.parameters():
        weight.data = weight.data.clone()


def encodable(text: str) -> str:
    """Replace lone surrogates, which tokenizers refuse, and keep every offset."""
    return _SURROGATE.sub("\ufffd", text)
