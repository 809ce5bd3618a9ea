"""Which language is an exchange in? English unless the text shows otherwise."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from halu_guard.schema.settings import Language
from halu_guard.text.markdown import blocks, without_reasoning
from halu_guard.text.records import statements

# The languages that the multilingual judge was trained on.
TRAINED = ("de", "en", "es", "fr", "ja", "pt", "zh")

_READ_CHARACTERS = 1500
_READ_SOURCES = 5
_HAN = re.compile("[\u3400-\u9fff]")
_KANA = re.compile("[\u3040-\u30ff]")
_KANA_OR_HANGUL = re.compile("[\u3040-\u30ff\uac00-\ud7af]")
_LATIN_WORD = re.compile("[A-Za-z\u00c0-\u024f]+")
_OTHER_WORD = re.compile("[^\\W\\d_A-Za-z\u00aa-\u024f\u1e00-\u1eff\u3400-\u9fff]{2,}")
# Common in English, and rare in other languages that are written in Latin letters.
_ENGLISH = frozenset(
    "the and that with this you your are have has from not it its they their there which what "
    "how who when where why does can would should about by be been were she his or if".split()
)
_MIN_WORDS = 3
# How many times likelier than English another language must be.
_MIN_ODDS = 30
# The names of species pass for Latin, and terse English for Nigerian Pidgin.
_AS_ENGLISH = ("en", "la", "pcm")


def language_of(reply: str, question: str | None, documents: Sequence[str]) -> Language:
    """English only if neither the reply, the question nor most sources are in another language."""
    prose = _prose(reply)
    said = detect(prose)
    if said in ("zh", "other"):
        return said
    sources = [
        detect(" ".join(one.wording for one in statements(text[:_READ_CHARACTERS])))
        for text in documents[:_READ_SOURCES]
    ]
    if 2 * sum(one in ("zh", "other") for one in sources) > len(sources):
        return "other"
    question = question or ""
    return said or detect(question) or detect(f"{question} {prose}") or "en"


def detect(text: str) -> Language | None:
    """None where there is too little to tell by, as in a name or a number."""
    text = text[:_READ_CHARACTERS]
    latin, han = _LATIN_WORD.findall(text), len(_HAN.findall(text))
    # A Chinese word has about two characters.
    if han / 2 + len(_OTHER_WORD.findall(text)) > len(latin):
        return "zh" if han and not _KANA_OR_HANGUL.search(text) else "other"
    if 12 * sum(word.lower() in _ENGLISH for word in latin) > len(latin):
        return "en"
    # Names look foreign in any language.
    if sum(word.islower() for word in latin) < max(_MIN_WORDS, len(latin) / 3):
        return None
    chances = dict(identifier().rank(text.encode(errors="ignore")))
    likeliest = max(chances, key=chances.__getitem__)
    if likeliest in _AS_ENGLISH:
        return "en"
    return "other" if chances[likeliest] >= _MIN_ODDS * chances["en"] else None


def locale_of(text: str) -> str | None:
    """The code of a text's language, such as "de". None where there is too little to tell by."""
    text = text[:_READ_CHARACTERS]
    if (language := detect(text)) != "other":
        return language
    if _KANA.search(text):
        return "ja"
    chances = dict(identifier().rank(text.encode(errors="ignore")))
    # In a sentence or two, Spanish and Portuguese pass for their small neighbours.
    return str(max(chances, key=lambda code: chances[code] * _MIN_ODDS ** (code in TRAINED)))


def locale_of_reply(reply: str, question: str | None, documents: Sequence[str]) -> str:
    """A short reply is taken to be in the language of the question, or else of the sources."""
    said = _prose(reply)
    own, both = locale_of(said), locale_of(f"{said[: _READ_CHARACTERS // 2]} {question or ''}")
    if own == "en" or (own and both == "en"):
        return own
    found = (locale_of(text) for text in documents[:_READ_SOURCES])
    return both or own or next(filter(None, found), "en")


def _prose(reply: str) -> str:
    reply = without_reasoning(reply)[: 10 * _READ_CHARACTERS]
    return " ".join(reply[one.start : one.end] for one in blocks(reply) if one.form != "code")


@cache
def identifier() -> Any:
    """py3langid's model, which takes a second to load."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
