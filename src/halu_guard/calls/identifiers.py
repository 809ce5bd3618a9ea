"""Look up what must be right letter for letter: ids, phone numbers, e-mail addresses and links."""

import re

from halu_guard.calls.given import INVENTED, Finding, Given, fold
from halu_guard.text.exact import find_exact

EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]+)*\.[^\W\d_]{2,}+(?![\w-])")
LINK = re.compile(r"(?:https?://|www\.)\S+", re.I)
PHONE = re.compile(
    r"\+\d[\d ().-]{6,20}|(?!\d{4}-\d{4}$)\(?\d{2,5}\)?[ -]\d{3,4}(?:[ -]\d{2,6}){0,3}"
)

_PIECE = re.compile(r"\d+|[^\W\d_]+")
_DIGITS = "(?:zero|oh) one two three four five six seven eight nine".split()
# Beyond this, as in a token or a cursor, nobody retypes it.
_LONGEST_RETYPED = 80
_PHONE_DIGITS = range(7, 16)
# A subscriber's number without the country's code and the trunk's zero has at least so many.
_LOCAL_DIGITS = (10, 9, 8, 7)
_OWN_MACHINE = re.compile(r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[)")
_TELLING_LETTERS = 4
_TELLING_DIGITS = 3


def pattern_of(value: str) -> str:
    """Finds it whole, however its letters are grouped."""
    folded = fold(value)
    letters = [letter for letter in folded if letter.isalnum()]
    if not letters or len(letters) > _LONGEST_RETYPED:
        return re.escape(folded)
    if folded.isdecimal() and len(folded) < min(_PHONE_DIGITS):
        body = "[ ,-]?".join(folded.lstrip("0") or "0") if len(folded) > 3 else str(int(folded))
        return rf"(?<!\d)(?<!\d[.:])0*{body}(?![.:]?\d)"
    return r"(?<![a-z\d])" + r"[\W_]{0,2}".join(letters) + r"(?![a-z\d])"


def find_id(value: str, given: Given) -> Finding:
    """Only a clear yes makes an id of the assistant's the user's own."""
    pattern = pattern_of(value)
    if found := given.find(pattern) or given.find(pattern, given.agreed):
        return found
    pieces = _PIECE.findall(fold(value[:_LONGEST_RETYPED]))
    numbers = [piece for piece in pieces if piece.isdecimal()]
    digits = "".join(numbers)
    if len(digits) in _PHONE_DIGITS and len(numbers) == len(pieces):
        return _phone(value, digits, given)
    if len(digits) > 2 and (found := given.find(_spelled(pieces), given.users)):
        return found
    # "Order 4471" may be ORD-4471, and "the api repository of acme" is acme/api.
    is_prefixed = len(numbers) == 1 and len(digits.lstrip("0")) > 2 and pieces[-1] == digits
    needed = numbers if is_prefixed else pieces
    if len(pieces) > 1 and all(given.find(pattern_of(one), given.users) for one in needed):
        return Finding("open", "The user gave its parts.")
    parts = [part for part in re.split(r"[/:,|#@ ]+", value) if part]
    if len(parts) > 1 and all(given.find(pattern_of(part)) for part in parts):
        return Finding("open", "Its parts were given.")
    return INVENTED


def find_email(value: str, given: Given) -> Finding:
    """It may have been dictated, with "at" and "dot"."""
    body = re.escape(fold(value)).replace("@", r"(?:@|%40|\W{1,2}at\W{1,2})")
    body = body.replace(r"\.", r"(?:\.|\W{1,2}dot\W{1,2})")
    pattern = rf"(?<![a-z\d])(?<![a-z\d][._+-]){body}(?![.-]?[a-z\d])"
    if found := given.find(pattern) or given.find(pattern, given.agreed):
        return found
    # A system prompt may give the rule, as in "first.last@example.org".
    name, _, domain = fold(value).rpartition("@")
    rule = rf"(?:[>}}\]\s]|name|last)@{re.escape(domain)}\b"
    if given.find(rule) and any(len(one) > 2 and one in given.said for one in _PIECE.findall(name)):
        return Finding("open", "It follows a rule for addresses that was given.")
    return INVENTED


def find_link(value: str, given: Given) -> Finding:
    """A model may build a link on a site that it was given, or that the user spoke of."""
    bare = re.sub(r"^(?:https?://)?(?:www\.)?", "", fold(value)).rstrip("/")
    pattern = rf"(?<![a-z\d-]){re.escape(bare)}(?![a-z\d])"
    if found := given.find(pattern) or given.find(pattern, given.agreed):
        return found
    host, rest = re.split(r"(?=[/:?#])|$", bare, maxsplit=1)
    if _OWN_MACHINE.match(bare):
        return Finding("open")
    if given.find(rf"(?<![a-z\d-]){re.escape(host)}(?![a-z\d])"):
        ids = [one.written for one in find_exact(re.sub("[/?=&#]", " ", value)) if one.form == "id"]
        unknown = [one for one in ids if fold(one) in rest and find_id(one, given) is INVENTED]
        return INVENTED if unknown else Finding("open", "Its site was given.")
    words = re.findall(r"[a-z]+", f"{host.rpartition('.')[0]} {rest}")
    if any(len(word) >= _TELLING_LETTERS and re.search(rf"\b{word}", given.said) for word in words):
        return Finding("open", "The model may know this page.")
    return INVENTED


def _phone(value: str, digits: str, given: Given) -> Finding:
    has_prefix = value.startswith(("+", "0", "1"))
    sizes = [size for size in _LOCAL_DIGITS if has_prefix and 0 < len(digits) - size <= 4]
    for size in (len(digits), *sizes):
        # What was given may have a prefix of its own, but no other digits in their place.
        before = r"(?<!\d)(?:\+\d{1,3}|0)?" if size < len(digits) else r"(?<!\d)(?:\+\d{1,3}|0*|1)"
        # Leading zeros come and go, but a number of little else must stand as it is.
        bare = digits[-size:].lstrip("0")
        local = r"\D{0,2}".join(bare if len(bare) >= _TELLING_DIGITS else digits[-size:])
        pattern = rf"{before}{local}(?!\d)|{_spelled([digits[-size:]])}"
        if found := given.find(pattern) or given.find(pattern, given.agreed):
            return found
    return INVENTED


def _spelled(pieces: list[str]) -> str:
    """As speech recognition writes it: "A B four four seven"."""
    letters = (f"(?:{c}|{_DIGITS[int(c)]})" if c.isdecimal() else c for c in "".join(pieces))
    return r"\b" + r"(?:\W{0,2}| dash )".join(letters) + r"\b"
