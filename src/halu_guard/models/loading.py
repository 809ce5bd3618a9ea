"""Load each pretrained model once per process, from a folder, the local hub cache or the hub."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import torch
from transformers.utils import logging as transformers_logging

from halu_guard.models.failures import why_unavailable
from halu_guard.schema.errors import InputError, ModelError, first_line

Loaded = TypeVar("Loaded")

_loaded: dict[tuple[str, ...], Any] = {}
_lock = threading.RLock()
_SURROGATE = re.compile("[\ud800-\udfff]")


def once(key: tuple[str, ...], load: Callable[[], Loaded]) -> Loaded:
    """Share one loaded model between every detector and thread. A failure is not remembered."""
    with _lock:
        if key not in _loaded:
            _loaded[key] = load()
        model: Loaded = _loaded[key]
        return model


def pretrained(job: str, name: str, load: Callable[[bool], Loaded]) -> Loaded:
    """Call `load(local_files_only)` offline first, so a downloaded model never needs a network."""
    is_folder = Path(name).is_dir()
    if not is_folder and name.startswith((".", "/", "~")):
        raise ModelError(
            f'The {job} model folder "{name}" does not exist. '
            "Give the folder that holds its config.json, or its name on huggingface.co."
        )
    try:
        with _no_progress_bars():
            return load(True)
    except Exception as error:  # transformers and the hub raise a dozen unrelated types
        if is_folder:
            raise ModelError(
                f'The folder "{name}" does not hold a usable {job} model: {first_line(error)}. '
                "Save one there with transformers' save_pretrained, tokenizer included."
            ) from error
    try:
        return load(False)
    except Exception as error:
        raise ModelError(f'The {job} model "{name}" {why_unavailable(name, error)}') from error


@contextmanager
def _no_progress_bars() -> Iterator[None]:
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


def pick_device(wanted: str | None) -> str:
    """The device that was asked for, once it is seen to work; else a GPU, or else the CPU."""
    if wanted is None and torch.cuda.is_available():
        return "cuda"
    if wanted is None:
        return "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1, device=wanted).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f'The device "{wanted}" cannot be used: {first_line(error)}. '
            'Use "cpu", or leave the device out to have one picked.'
        ) from error
    return wanted


def encodable(text: str) -> str:
    """Replace lone surrogates, which tokenizers refuse, and keep every offset."""
    return _SURROGATE.sub("\ufffd", text)
