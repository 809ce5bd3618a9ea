"""Dialogues put together from `bank.toml`, whose last reply does or does not contradict them."""

import random
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from halu_guard.schema.exchange import Exchange
from halu_guard.text.persons import from_other_side
from halu_guard.training.rows import Row

_BANK = Path(__file__).with_name("bank.toml")
_ROWS_PER_TOPIC = 36
_OPENERS = ["", "", "", "That sounds great. ", "Oh nice! ", "I see. ", "That is so cool. "]
_CLOSERS = ["", "", "", " What about you?", " Do you have any hobbies?"]

_Round = tuple[str, str]


@dataclass(frozen=True)
class _Topic:
    kind: str
    ask: list[str]
    stances: list[list[str]]
    beside: list[str]
    others: list[_Round]


def generated_rows() -> list[Row]:
    """The same rows on every call, grouped by topic."""
    chance = random.Random(0)
    topics = list(_topics())
    rows = []
    for number, topic in enumerate(topics):
        alike = [other for other in topics if other.kind == topic.kind and other is not topic]
        for _ in range(_ROWS_PER_TOPIC):
            label = chance.random() < 1 / 3
            exchange = _exchange(topic, alike, chance, contradicts=label)
            rows.append(Row(exchange, label, None, f"topic {number}", topic.kind))
    return rows


def _topics() -> Iterator[_Topic]:
    for kind, entries in tomllib.loads(_BANK.read_text(encoding="utf-8")).items():
        for entry in entries:
            ask, beside = entry["ask"].split(" | "), entry["beside"].split(" | ")
            stances = [stance.split(" | ") for stance in entry["stances"]]
            yield _Topic(kind, ask, stances, beside, list(map(tuple, entry.get("others", []))))


def _exchange(
    topic: _Topic, alike: list[_Topic], chance: random.Random, *, contradicts: bool
) -> Exchange:
    pick = chance.choice
    held, rival = topic.stances if topic.kind == "wish" else chance.sample(topic.stances, 2)
    said = pick(rival if contradicts else held)
    last = (pick(topic.ask), from_other_side(said) if topic.kind == "user" else said)
    if not contradicts and chance.random() < 0.7:
        last = pick([(pick(topic.ask), remark) for remark in topic.beside] + 2 * topic.others)
    elif chance.random() < 0.3:
        last = (last[0], f"{last[1]} {pick(topic.beside)}")
    rounds = []
    if topic.kind != "wish":
        rounds = [_telling(other, pick(other.stances), chance) for other in chance.sample(alike, 3)]
        rounds = rounds[: chance.randrange(4)]
        rounds.insert(chance.randint(0, len(rounds)), _telling(topic, held, chance))
    history = [
        {"role": role, "content": text}
        for one in rounds
        for role, text in zip(("user", "assistant"), one, strict=True)
    ]
    reply = _chatty(last[1], chance) if topic.kind == "persona" else last[1]
    return Exchange.parse({"response": reply, "prompt": last[0], "history": history})


def _telling(topic: _Topic, stance: list[str], chance: random.Random) -> _Round:
    said = chance.choice(stance)
    if topic.kind == "user":
        return said, "Thank you. What else can I do for you?"
    if chance.random() < 0.3:
        said = f"{said} {chance.choice(topic.beside)}"
    return chance.choice(topic.ask), _chatty(said, chance) if topic.kind == "persona" else said


def _chatty(text: str, chance: random.Random) -> str:
    return chance.choice(_OPENERS) + text + chance.choice(_CLOSERS)
