"""A language's own stop words and stems."""

import runpy
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from string import ascii_lowercase

import snowballstemmer
from babel import Locale

from halu_guard.text.words import Word, find_words


def content_words(text: str, locale: str | None) -> list[Word]:
    """The words that are no stop words, in English or in `locale`."""
    stop_words = _stop_words(locale) if locale else frozenset()
    words = (word for word in find_words(text) if word.content)
    return [word for word in words if text[word.start : word.end].lower() not in stop_words]


@lru_cache(maxsize=50_000)
def own_stem(word: str, locale: str) -> str:
    """The word itself, where the language has no stemmer."""
    name = _stemmer_name(locale)
    return str(snowballstemmer.stemmer(name).stemWord(word.lower())) if name else word.lower()


@cache
def _stemmer_name(locale: str) -> str | None:
    name = str(Locale("en").languages.get(locale, "")).lower()
    return name if name in snowballstemmer.algorithms() else None


@cache
def _stop_words(locale: str) -> frozenset[str]:
    path = Path(
        str(metadata.distribution("spacy").locate_file(f"spacy/lang/{locale}/stop_words.py"))
    )
    # Chinese characters are matched one by one, so a list of words does not apply to them.
    if locale in ("zh", "ja") or not path.is_file():
        return frozenset()
    # A single letter is what an apostrophe has left, as in "l'accord".
    return frozenset(runpy.run_path(str(path))["STOP_WORDS"]) | {*ascii_lowercase}
