"""What the model was given: the texts from which a call may take its values."""

import json
import re
import threading
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import pairwise
from typing import Literal

from cachetools import LRUCache, cached

from halu_guard.evidence.index import Index
from halu_guard.evidence.items import EvidenceList, Item
from halu_guard.schema.report import Evidence
from halu_guard.text.language import detect
from halu_guard.text.values import find_today

_REMEMBERED_CHARACTERS = 5_000_000
_ESCAPE_OR_LETTER = re.compile(r"\\u[0-9a-fA-F]{4}|\\[nrt/\\\"]|.", re.DOTALL)
_NO = re.compile(r"\W*(?:(?:no|nope|not|non|nein|nee|nao|wrong)\b|不)")
_YES = re.compile(
    r"(?:^|[.!,] )\W*(?:(?:yes|yeah|yep|ok|okay|sure|(?:that.s )?(?:correct|right)|confirm(?:ed)?"
    r"|go ahead|please do|si|oui|ja|sim)\b|[是对好])"
)
# How programs report a failure, where the provider's form has no field for it.
_ERROR = re.compile(
    r"""^\W*(?:\w*(?:error|exception)\b|traceback|fatal|failed)|\b(?:not[ _]found|no such)\b"""
    r"""|["']errors?["']: ?(?!null|none|false|\[]|""|0)\S|["'](?:ok|success|found)["']: ?false"""
    r"""|["'](?:status|code|status_code)["']: ?["']?(?:[45]\d\d\b|error|fail)"""
)
_OPENING = 300
_SPEAKERS = {
    "user": "The user gave it.",
    "tool_result": "A tool returned it.",
    "source": "A source holds it.",
    "system": "The system prompt gives it.",
    "earlier_turn": "The user agreed to it.",
    "fact": "The application's facts give it.",
}


@dataclass(frozen=True)
class Finding:
    """Where a value comes from. An "open" one may follow from what was given, or may not."""

    state: Literal["supported", "open", "invented"]
    reason: str | None = None
    evidence: tuple[Evidence, ...] = ()


INVENTED = Finding("invented")


def found_in(item: Item, start: int, end: int) -> Finding:
    """The finding that `item.text[start:end]` gives the value."""
    return Finding("supported", _SPEAKERS[item.standing], (item.evidence(start, end),))


class Given:
    """Patterns are matched against `folded` text. The user's words come first, newest first."""

    def __init__(self, evidence: EvidenceList) -> None:
        self._all = evidence.items
        self.users = [item for item in reversed(self._all) if item.standing == "user"]
        others = [i for i in reversed(self._all) if i.standing not in ("user", "earlier_turn")]
        self.items = [*self.users, *others]
        self.question = self.users[0].text if self.users else ""

    def find(self, pattern: str, among: Sequence[Item] | None = None) -> Finding | None:
        """The first place that holds it, but for an error that only repeats its call."""
        compiled = re.compile(pattern)
        for item in self.items if among is None else among:
            if (where := search(compiled, item.text)) and not is_echo(item, compiled):
                return found_in(item, *where)
        return None

    @cached_property
    def answered(self) -> list[Item]:
        """The assistant's words that the user has read, and answered with anything but a no."""
        return [said for said, answer in self._answers() if not _NO.match(answer)]

    @cached_property
    def agreed(self) -> list[Item]:
        """Those of them that the user said yes to, or that put a choice which was then made."""
        return [
            said
            for said, answer in self._answers()
            if not _NO.match(answer)
            and (_YES.search(answer) or ("?" in said.text and "?" not in answer))
        ]

    @cached_property
    def said(self) -> str:
        """All the user's words, folded."""
        return "\n".join(_folded(item.text)[0] for item in self.users)

    @cached_property
    def is_english(self) -> bool:
        """If not, the user may have given a number, a date or a place in words unknown to us."""
        return detect("\n".join(item.text for item in self.users)) in ("en", None)

    @cached_property
    def today(self) -> date | None:
        """The present date, if anyone gave it."""
        return next(filter(None, (find_today(item.text[:10_000]) for item in self.items)), None)

    @cached_property
    def index(self) -> Index:
        """The passages from which an amount may be worked out."""
        kept = (item for item in self._all if item.standing != "earlier_turn")
        return Index([replace(item, call=None, failed=False) for item in kept])

    def _answers(self) -> Iterator[tuple[Item, str]]:
        turns = [item for item in self._all if item.standing in ("user", "earlier_turn")]
        for answer, said in pairwise(reversed(turns)):
            if (said.standing, answer.standing) == ("earlier_turn", "user"):
                yield said, _folded(answer.text)[0]


def search(pattern: re.Pattern[str], text: str) -> tuple[int, int] | None:
    """Where in `text` a pattern matches once that is folded."""
    folded, places = _folded(text)
    if match := pattern.search(folded):
        return (places[match.start()], places[match.end()]) if places else match.span()
    return None


def is_echo(item: Item, pattern: re.Pattern[str]) -> bool:
    """Whether a result is an error, and its own call held what `pattern` finds."""
    if item.call is None or not (item.failed or _ERROR.search(item.text[:_OPENING].lower())):
        return False
    return bool(pattern.search(fold(json.dumps(item.call.arguments, default=str))))


def fold(text: str) -> str:
    """In lower case, with plain dashes, without accents, and for JSON without escapes."""
    return _folded(text)[0]


@cached(LRUCache(_REMEMBERED_CHARACTERS, lambda one: len(one[0]) + 100), lock=threading.Lock())
def _folded(text: str) -> tuple[str, Sequence[int]]:
    """Also where each character stood, and the end, unless none has moved."""
    is_escaped = "\\" in text and text.lstrip().startswith(("{", "[", '"'))
    if text.isascii() and not is_escaped:
        return text.lower(), ()
    letters: list[str] = []
    places = array("I")
    for match in (_ESCAPE_OR_LETTER if is_escaped else re.compile("(?s).")).finditer(text):
        letter = json.loads(f'"{match[0]}"') if len(match[0]) > 1 else match[0]
        for part in unicodedata.normalize("NFKD", letter.casefold()):
            if not unicodedata.combining(part):
                letters.append("-" if unicodedata.category(part) == "Pd" else part)
                places.append(match.start())
    places.append(len(text))
    return "".join(letters), places
