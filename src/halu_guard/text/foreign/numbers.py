"""Whole numbers below a million, in German, Spanish, French and Portuguese words."""

import re
from functools import cache, lru_cache

from halu_guard.text.foreign.names import any_of

_SIZES = (*range(1, 20), *range(20, 100, 10), *range(100, 1001, 100))
# A word for each of `_SIZES`. A stroke parts its forms, and a dash is one that is put together.
_WORDS = {
    "de": "ein/eins/eine/einem/einen/einer/eines zwei drei vier fünf sechs sieben acht neun zehn "
    "elf zwölf dreizehn vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn zwanzig dreißig "
    "vierzig fünfzig sechzig siebzig achtzig neunzig hundert - - - - - - - - tausend",
    "es": "un/ún/uno/una dos/dós tres/trés cuatro cinco seis/séis siete ocho nueve diez/dieci once "
    "doce trece catorce quince - - - - veinte/veinti treinta cuarenta cincuenta sesenta setenta "
    "ochenta noventa cien/ciento/cientos/cientas - - - quinientos/quinientas - "
    "setecientos/setecientas - novecientos/novecientas mil",
    "fr": "un/une deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze "
    "seize - - - vingt trente quarante cinquante soixante septante quatre-vingt/quatre-vingts "
    "nonante cent/cents - - - - - - - - mille",
    "pt": "um/uma dois/duas três quatro cinco seis sete oito nove dez onze doze treze "
    "catorze/quatorze quinze dezesseis/dezasseis dezessete/dezassete dezoito dezenove/dezanove "
    "vinte trinta quarenta cinquenta sessenta setenta oitenta noventa cem/cento/centos/centas "
    "duzentos/duzentas trezentos/trezentas - quinhentos/quinhentas - - - - mil",
}
_AND = {"de": "und", "es": " y ", "fr": "[ -]et[ -]", "pt": " e "}
_MOST_WORDS = 8


@cache
def number_words(locale: str) -> re.Pattern[str]:
    """Matches a run of them, which may be one number or several."""
    word = f"(?:{any_of(_sizes(locale))})"
    joint = f"(?:{_AND.get(locale, '')}|[ -])?"
    return re.compile(rf"\b{word}(?:{joint}{word}){{0,{_MOST_WORDS}}}\b", re.I)


@lru_cache(maxsize=4096)
def number_of(words: str, locale: str) -> int | None:
    """None unless they are one number: "vinte e dois" is, and "dois e três" is not."""
    sizes, thousands, rest = _sizes(locale), 0, 0
    for word in re.findall(any_of(sizes), words.lower()):
        size = sizes[word]
        if size == 1000 and not thousands:
            thousands, rest = 1000 * (rest or 1), 0
        elif size == 100 and rest < 10:
            rest = 100 * (rest or 1)
        elif _may_follow(rest, size, locale):
            rest += size
        else:
            return None
    return thousands + rest or None


def _may_follow(before: int, size: int, locale: str) -> bool:
    small = before % 100
    if not before or (size < 100 and not small):
        return size < 1000
    if locale == "de":
        return small < 10 and 20 <= size < 100
    return small % 10 == 0 and size < (20 if locale == "fr" and small in (60, 80) else 10)


@cache
def _sizes(locale: str) -> dict[str, int]:
    listed = zip(_WORDS[locale].split(), _SIZES, strict=True) if locale in _WORDS else ()
    return {form: size for forms, size in listed for form in forms.split("/") if form != "-"}
