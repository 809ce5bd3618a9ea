"""The topics in `bank.toml`, and how one is told in a dialogue."""

import random
import tomllib
from dataclasses import dataclass
from pathlib import Path

_BANK = Path(__file__).with_name("bank.toml")
_OPENERS = ["", "", "", "That sounds great. ", "Oh nice! ", "I see. ", "That is so cool. "]
_CLOSERS = ["", "", "", " What about you?", " Do you have any hobbies?"]

# What the user says, and what the assistant answers.
Round = tuple[str, str]


@dataclass(frozen=True)
class Topic:
    """The head of `bank.toml` explains the fields."""

    kind: str
    ask: list[str]
    stances: list[list[str]]
    beside: list[str]
    others: list[Round]


def topics() -> list[Topic]:
    """In the file's order."""
    return [
        Topic(
            kind,
            entry["ask"].split(" | "),
            [stance.split(" | ") for stance in entry["stances"]],
            entry["beside"].split(" | "),
            list(map(tuple, entry.get("others", []))),
        )
        for kind, entries in tomllib.loads(_BANK.read_text(encoding="utf-8")).items()
        for entry in entries
    ]


def telling(topic: Topic, stance: list[str], chance: random.Random) -> Round:
    """The round in which a stance is first taken."""
    said = chance.choice(stance)
    if topic.kind == "user":
        return said, "Thank you. What else can I do for you?"
    if chance.random() < 0.3:
        said = f"{said} {chance.choice(topic.beside)}"
    return chance.choice(topic.ask), chatty(said, chance) if topic.kind == "persona" else said


def chatty(text: str, chance: random.Random) -> str:
    """With the small talk of a chat around it."""
    return chance.choice(_OPENERS) + text + chance.choice(_CLOSERS)


def messages(rounds: list[Round]) -> list[dict[str, str]]:
    """Rounds as a history."""
    return [
        {"role": role, "content": text}
        for one in rounds
        for role, text in zip(("user", "assistant"), one, strict=True)
    ]
