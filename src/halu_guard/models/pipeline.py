"""The spaCy pipeline: the user's, the installed one, the hub's, or a blank stand-in."""

import threading
import warnings
from collections.abc import Sequence
from pathlib import Path

import spacy
from cachetools import LRUCache
from spacy.language import Language
from spacy.tokens import Doc

from halu_guard.models.failures import has_files
from halu_guard.models.loading import encodable, once
from halu_guard.models.store import from_hub
from halu_guard.schema.deadline import stop_if_late
from halu_guard.schema.errors import InputError, ModelError, first_line

# The labels of spaCy's entities that are values.
NOT_NAMES = frozenset("DATE TIME PERCENT MONEY QUANTITY ORDINAL CARDINAL".split())

_NAMES = {"en": "en_core_web_sm", "zh": "zh_core_web_sm"}
_REMEMBERED_TOKENS = 20_000

_lock = threading.Lock()


class Pipeline:
    """`has_parser` is false for the stand-in, which only finds names and numbers by their shape."""

    def __init__(self, wanted: object = None, language: str = "en") -> None:
        if isinstance(wanted, Language):
            self._nlp = wanted
        elif isinstance(wanted, str | Path):
            self._nlp = once(("spacy", str(wanted)), lambda: _named(str(wanted)))
        elif wanted is not None:
            raise InputError('"spacy" must be a pipeline\'s name, its folder or a spacy.Language.')
        if wanted is None or (self._nlp.lang == "en" and language != "en"):
            self._nlp = once(("spacy for", language), lambda: _default(language))
        self.name = f"{self._nlp.meta['lang']}_{self._nlp.meta['name']}"
        self.has_parser = self._nlp.has_pipe("parser")
        self.cure = 'Set "spacy" to a pipeline for this language.'
        if name := _NAMES.get(language):
            self.cure = (
                f"Install it with `python -m spacy download {name}`, "
                f"or `conda install -c conda-forge spacy-model-{name}`."
            )
        self._recent: LRUCache[str, Doc] = LRUCache(_REMEMBERED_TOKENS, lambda doc: len(doc) + 1)

    def parse(self, texts: Sequence[str]) -> list[Doc]:
        """One document per text, with the text's own offsets."""
        with _lock:
            docs = {text: self._recent.get(text) for text in texts}
            new = [text for text, doc in docs.items() if doc is None]
            parsed = {}
            for text, doc in zip(new, self._nlp.pipe(map(encodable, new)), strict=True):
                stop_if_late()
                parsed[text] = doc
                # A tensor is a view of its whole batch's, and nothing here reads it.
                doc.tensor = doc.tensor[:0].copy()
                if len(doc) < _REMEMBERED_TOKENS:
                    self._recent[text] = doc
        found = {text: doc for text, doc in docs.items() if doc is not None} | parsed
        return [found[text] for text in texts]


def blank(language: str = "en") -> Language:
    """A tokenizer, with capitalised runs as names and numerals as numbers."""
    nlp = spacy.blank(language if language in _NAMES else "xx")
    nlp.meta["name"] = "blank"
    name = {"IS_TITLE": True, "IS_STOP": False, "OP": "+"}
    patterns = [
        {"label": "ORG", "pattern": [name]},
        {"label": "CARDINAL", "pattern": [{"LIKE_NUM": True}]},
    ]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)  # type: ignore[attr-defined]
    return nlp


def _named(name: str) -> Language:
    try:
        return spacy.load(name)
    except (OSError, ValueError, ImportError) as error:
        raise ModelError(
            f'The spaCy pipeline "{name}" could not be loaded: {first_line(error)}. '
            "Install it with `python -m spacy download NAME`, or give its folder."
        ) from error


def _default(language: str) -> Language:
    name = _NAMES.get(language)
    if name is None:
        return blank(language)
    if spacy.util.is_package(name):
        return _named(name)
    try:
        folder = from_hub("spaCy", f"spacy/{name}")
    except ModelError:
        if has_files(f"spacy/{name}"):
            raise
        return blank(language)  # Every report warns of the stand-in and names the cure.
    with warnings.catch_warnings():
        # The hub's copy may have been saved by the previous minor release of spaCy.
        warnings.filterwarnings("ignore", message=r"\[W095\]")
        return _named(str(folder))
