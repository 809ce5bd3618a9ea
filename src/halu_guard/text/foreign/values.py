"""Rewrite a text so that its values are read as English ones are."""

from babel import localedata

from halu_guard.text.foreign import spaced, unspaced
from halu_guard.text.foreign.rewriting import Rewritten


def with_english_values(text: str, locale: str | None) -> Rewritten | None:
    """None for English, and for a language whose names of dates and units are not known."""
    if locale is None or locale == "en" or not localedata.exists(locale):
        return None
    rewritten = Rewritten(text)
    (unspaced if locale in ("zh", "ja") else spaced).rewrite(rewritten, locale)
    return rewritten
