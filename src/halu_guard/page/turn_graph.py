"""The graph of turns: their order, shared entities, conflicts, and the network's attention."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from halu_guard.page.context import Context
from halu_guard.page.lanes import Edge, Slice, slices
from halu_guard.page.standing import Standing, standing
from halu_guard.schema.report import Attention, Evidence, Report

# A conversation of up to this many messages is drawn whole.
_SHORT_CONVERSATION = 12


class _Turn(NamedTuple):
    """Sorts in the order of speaking. Only the messages of the history have a place."""

    rank: int
    place: int | None = None


_PROMPT, _RESPONSE = _Turn(1), _Turn(2)
_Pairs = set[tuple[_Turn, _Turn]]


@dataclass(frozen=True)
class TurnNode:
    """`skipped` counts the messages left out before this one. The lists name earlier turns."""

    place: int | None
    role: str | None
    text: str | None
    standing: Standing | None
    weight: float | None
    skipped: int
    shares: list[str]
    conflicts: list[str]
    picture: Slice


def turn_graph(
    report: Report, context: Context, turns: Mapping[int, Report], *, whole: bool = False
) -> list[TurnNode]:
    """The turns that bear on a reply. `turns` are its conversation's reports, by their place.

    With `whole`, the other turns that did not pass are drawn too, and all of a short conversation.
    """
    own = _message(report.id) if turns and isinstance(report.id, int) else _RESPONSE
    judged = {_message(place): turn for place, turn in turns.items()} if whole else {}
    judged[own] = report
    attended = [_turn_of(one, own) for one in report.attention]
    weights = {turn: one.weight for turn, one in zip(attended, report.attention, strict=True)}
    links = {
        (attended[earlier], turn)
        for turn, one in zip(attended, report.attention, strict=True)
        for earlier in one.links
        if earlier < len(attended)
    }
    quotes, conflicts = _conflicts(judged)
    drawn = {own, *attended, *quotes, *(turn for turn, one in judged.items() if not one.passed)}
    if whole and max(turns, default=0) < _SHORT_CONVERSATION:
        drawn |= set(map(_message, range(max(turns, default=-1) + 1)))
    order = sorted(drawn)
    nodes, expected = [], 0
    for turn, picture in zip(order, _pictures(order, links, conflicts), strict=True):
        verdict = judged.get(turn) or (None if turn.place is None else turns.get(turn.place))
        role, text = _said(turn, context, verdict)
        nodes.append(
            TurnNode(
                place=turn.place,
                role=role,
                text=text or quotes.get(turn),
                standing=standing(verdict) if verdict else None,
                weight=weights.get(turn),
                skipped=0 if turn.place is None else turn.place - expected,
                shares=_names(links - conflicts, turn),
                conflicts=_names(conflicts, turn),
                picture=picture,
            )
        )
        expected = (turn.place or 0) + 1
    return nodes


def _message(place: int) -> _Turn:
    return _Turn(0, place)


def _turn_of(cited: Attention | Evidence, own: _Turn) -> _Turn:
    return {"history": _message(cited.index), "prompt": _PROMPT}.get(cited.origin, own)


def _conflicts(judged: Mapping[_Turn, Report]) -> tuple[dict[_Turn, str], _Pairs]:
    """The words of each turn that a flagged claim goes against, and the pairs of such turns."""
    quotes, pairs = {}, set()
    for turn, report in judged.items():
        for sentence in report.sentences:
            if sentence.kind not in ("incoherence", "contradicts_source"):
                continue
            # Later evidence is only what else was compared.
            for evidence in sentence.evidence[:1]:
                if (earlier := _turn_of(evidence, turn)) != turn:
                    quotes[earlier] = evidence.text
                    pairs.add((earlier, turn))
    return quotes, pairs


def _pictures(order: list[_Turn], links: _Pairs, conflicts: _Pairs) -> list[Slice]:
    rows = {turn: row for row, turn in enumerate(order)}
    edges = [
        *(Edge(row, later, "next") for row, later in pairwise(range(len(order)))),
        *(Edge(rows[one], rows[other], "link") for one, other in links - conflicts),
        *(Edge(rows[one], rows[other], "conflict") for one, other in conflicts),
    ]
    return slices(len(order), edges)


def _said(turn: _Turn, context: Context, verdict: Report | None) -> tuple[str | None, str | None]:
    """A turn's role and text, as far as they are known."""
    if turn == _PROMPT:
        return "user", context.question
    if verdict:
        return "assistant", context.response or " ".join(one.text for one in verdict.sentences)
    if turn.place is not None and turn.place < len(context.history):
        return context.history[turn.place].role, context.history[turn.place].content
    return None, None


def _names(pairs: Iterable[tuple[_Turn, _Turn]], later: _Turn) -> list[str]:
    earlier = sorted(one for one, other in pairs if other == later)
    return ["the prompt" if turn == _PROMPT else f"message {turn.place}" for turn in earlier]
