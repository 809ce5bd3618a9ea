"""Words reduced to stems, for comparing texts without parsing them."""

import re
import runpy
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from operator import add

import snowballstemmer

from halu_guard.schema.deadline import stop_if_late

# Read apart from its package, whose import loads torch. A guard with a remote detector needs none.
_STOP_WORDS = runpy.run_path(
    str(metadata.distribution("spacy").locate_file("spacy/lang/en/stop_words.py"))
)["STOP_WORDS"]

# A Chinese character is a word of its own, and so is a run of either kind of kana.
# Combining marks stay with their letter.
_WORD = re.compile(
    r"(?:[^\W_ぁ-ー\u3400-\u9fff]++[\u0300-\u036f]*+)++(?:['’][a-z]{1,2}\b)?"
    r"|[\u3400-\u9fff]|[ぁ-ゖ]+|[ァ-ヺー]+"
)
# The scripts that are written without spaces.
_UNSPACED = re.compile("[ぁ-ヺー\u3400-\u9fff]")
_JOINT = re.compile(r"(?<=[^\s_])_(?=[^\s_])")
_SPLIT_CONTRACTION = re.compile(r"(?<=\w) ['’] (?=(?:m|s|t|re|ve|ll|d)\b)")
_SIGNS = str.maketrans("\u2010\u2011\u00a0\u202f\u2009", "--   ")
_NEGATIONS = frozenset(
    "no not never none nor neither without cannot lack lacks lacking unavailable".split()
    + list("不没未无")
)
_CHINESE_PARTICLES = frozenset("的了是在和与及也就都而着之于为这那它他她我你您们吗呢吧啊")


@dataclass(frozen=True, slots=True)
class Word:
    """A word is `content` unless it is a stop word or a number."""

    start: int
    end: int
    stem: str
    content: bool
    negation: bool


def find_words(text: str) -> list[Word]:
    """Every word in order."""
    stop_if_late()
    return [Word(m.start(), m.end(), *_describe(m[0][:40])) for m in _WORD.finditer(text)]


def stems(text: str) -> frozenset[str]:
    """The stems of content words and numbers."""
    stop_if_late()
    described = (_describe(word[:40]) for word in set(_WORD.findall(text)))
    return frozenset(stem for stem, content, _ in described if content or stem[:1].isdigit())


def unspaced_count(text: str) -> int:
    """How many of its characters are Chinese or Japanese. About two of them make a word."""
    return 0 if text.isascii() else len(_UNSPACED.findall(text))


def without_unspaced(text: str) -> str:
    """With a stop for each of those, so that an id between them stands free. No offset moves."""
    return text if text.isascii() else _UNSPACED.sub("、", text)


def spaced(text: str) -> str:
    """Write "in_transit" as words, which the models read better. Offsets do not move."""
    return _JOINT.sub(" ", text)


def plain_signs(text: str) -> str:
    """Some LLMs write hyphens and spaces that do not break. Offsets do not move."""
    return text.translate(_SIGNS)


def rejoined(text: str) -> str:
    """Mend the contractions of tokenized text, such as "don ' t"."""
    return _SPLIT_CONTRACTION.sub("'", text)


@lru_cache(maxsize=50_000)
def _describe(word: str) -> tuple[str, bool, bool]:
    decomposed = unicodedata.normalize("NFKD", word.casefold().replace("’", "'"))
    folded = "".join(char for char in decomposed if not unicodedata.combining(char))
    base = folded.partition("'")[0]
    negation = base in _NEGATIONS or folded.endswith("n't")
    # Japanese writes its particles and endings in hiragana.
    is_stop = base in _STOP_WORDS or base in _CHINESE_PARTICLES or "ぁ" <= base[:1] <= "ゖ"
    content = not is_stop and not negation and not base[:1].isdigit()
    # A stemmer keeps state between calls, so threads cannot share one.
    return snowballstemmer.stemmer("english").stemWord(base), content, negation


def ngrams(words: Sequence[Word], size: int) -> set[tuple[str, ...]]:
    """Every run of `size` stems."""
    found = [word.stem for word in words]
    return set(zip(*(found[shift:] for shift in range(size)), strict=False))


def vocabulary(text: str) -> set[str]:
    """The stems, and each two in a row written as one, so that "Wi-Fi" meets "wifi"."""
    stop_if_late()
    # A record's numbers are all different, and would push the words out of the cache.
    found = [
        word[:40] if word.isdigit() and word.isascii() else _describe(word[:40])[0]
        for word in _WORD.findall(text)
    ]
    return {*found, *map(add, found, found[1:])}
