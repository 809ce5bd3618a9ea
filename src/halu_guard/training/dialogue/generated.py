"""Generated dialogues as labelled rows, whose last reply does or does not contradict them."""

import random
from collections.abc import Iterator
from typing import Any

from halu_guard.schema.exchange import Exchange
from halu_guard.text.persons import from_other_side
from halu_guard.training.dialogue.bank import Topic, chatty, messages, telling, topics
from halu_guard.training.dialogue.scenes import Scene, scenes
from halu_guard.training.rows import Row

_ROWS_PER_TOPIC = 36
_DRAWS_FOR_THE_JUDGE = 3
_DRAWS_FOR_THE_HEAD = 2


def generated_rows() -> list[Row]:
    """For the head that compares two statements. The same rows on every call, grouped by topic."""
    chance, bank, rows = random.Random(0), topics(), []
    for number, topic in enumerate(bank):
        alike = [other for other in bank if other.kind == topic.kind and other is not topic]
        for _ in range(_ROWS_PER_TOPIC):
            label = chance.random() < 1 / 3
            exchange = _exchange(topic, alike, chance, contradicts=label)
            rows.append(Row(exchange, label, None, f"topic {number}", topic.kind))
    return rows


def judge_rows() -> list[dict[str, Any]]:
    """Scenes for the judge, in the form of the scenarios' rows.

    It reads one sentence at a time, so it gets none that turn on the reply's opening.
    """
    return [
        row
        for kind, number, some in scenes(_DRAWS_FOR_THE_JUDGE)
        if not _is_kept_from_the_judge(kind, number)
        for row in _rows(f"generated {kind} {number}", [one for one in some if not one.opening])
    ]


def unseen_rows() -> list[dict[str, Any]]:
    """Scenes on the topics that the judge does not learn from, for the head that reads it."""
    return [
        row
        for kind, number, some in scenes(_DRAWS_FOR_THE_HEAD)
        if _is_kept_from_the_judge(kind, number)
        for row in _rows(f"generated {kind} {number}", some)
    ]


def _is_kept_from_the_judge(kind: str, number: int) -> bool:
    """A request is done here with no tool, which the judge must not learn to accept."""
    return kind == "request" or number % 3 == 0


def _rows(group: str, some: list[Scene]) -> Iterator[dict[str, Any]]:
    for number, scene in enumerate(some):
        history = [{"role": "system", "content": scene.system}] if scene.system else []
        history += [*messages(scene.rounds), {"role": "user", "content": scene.prompt}]
        shared = {"group": group, "task": "chat", "scene": scene.name, "history": history}
        for label, said in enumerate((scene.right, scene.wrong)):
            if said is None:
                continue
            response = f"{scene.opening} {said}".strip()
            spans = [{"start": len(response) - len(said), "end": len(response)}]
            row = {"id": f"{group}-{number}-{label}", **shared, "response": response}
            if label:
                yield row | {"label": 1, "spans": spans, "fault": scene.fault}
            else:
                asides = [] if scene.is_backed else spans
                yield row | {"label": 0, "spans": [], "asides": asides, "actions": []}


def _exchange(
    topic: Topic, alike: list[Topic], chance: random.Random, *, contradicts: bool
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
        rounds = [telling(other, pick(other.stances), chance) for other in chance.sample(alike, 3)]
        rounds = rounds[: chance.randrange(4)]
        rounds.insert(chance.randint(0, len(rounds)), telling(topic, held, chance))
    reply = chatty(last[1], chance) if topic.kind == "persona" else last[1]
    return Exchange.parse({"response": reply, "prompt": last[0], "history": messages(rounds)})
