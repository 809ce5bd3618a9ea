"""Find the calculations that a text in any language writes out."""

from halu_guard.text.foreign.values import with_english_values
from halu_guard.text.sums import Sum, find_sums
from halu_guard.text.values import in_english_notation


def sums_in(text: str, locale: str | None) -> list[Sum]:
    """In another language a sum is wrong only if it is so however it is read.

    "1.250" may be in either notation, and a word beside a number may be a unit or "million".
    """
    converted = in_english_notation(text, locale)
    found = find_sums(converted)
    if all(one.holds for one in found) or not (english := with_english_values(converted, locale)):
        return found
    is_plain = not all(one.holds for one in find_sums(english.text))
    held = {one.start for one in find_sums(text) if one.holds}
    return [one for one in found if one.holds or (is_plain and one.start not in held)]
