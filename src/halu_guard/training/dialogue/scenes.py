"""Short dialogues in which something is said again, changed with cause, or changed without."""

import random
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

from halu_guard.text.persons import from_other_side
from halu_guard.training.dialogue.bank import Round, Topic, telling, topics

_MATERIAL = Path(__file__).with_name("scenes.toml")
_OPENS_IN_LOWER_CASE = re.compile(r"(?:The|A|It|Its|There|You|We|My|No|Both)\b")

_Entry = Mapping[str, str]


@dataclass(frozen=True)
class Scene:
    """`rounds` and then `prompt` lead to the reply `right` or `wrong`, either after `opening`.

    `is_backed` says that the user or the system prompt has stated what is right.
    """

    name: str
    rounds: list[Round]
    prompt: str
    right: str | None
    wrong: str | None = None
    fault: str = "contradicts-earlier-turn"
    is_backed: bool = False
    system: str = ""
    opening: str = ""


def lines(name: str) -> list[str]:
    """The wordings of one of the stock lines."""
    choices: str = tomllib.loads(_MATERIAL.read_text(encoding="utf-8"))["lines"][name]
    return choices.split(" | ")


def scenes(draws: int) -> Iterator[tuple[str, int, list[Scene]]]:
    """Each topic's kind, its number within that kind, and `draws` scenes of each sort on it."""
    material, bank = tomllib.loads(_MATERIAL.read_text(encoding="utf-8")), topics()
    writer = _Writer(material["lines"], bank)
    told = {"persona": writer.persona, "user": writer.user, "fact": writer.fact}
    for kind, tell in told.items():
        for number, topic in enumerate(one for one in bank if one.kind == kind):
            yield kind, number, [scene for _ in range(draws) for scene in tell(topic)]
    written = {"plan": writer.plan, "myth": writer.myth, "request": writer.request}
    for kind, write in written.items():
        for number, entry in enumerate(material[kind]):
            yield kind, number, [scene for _ in range(draws) for scene in write(entry)]


class _Writer:
    def __init__(self, lines: _Entry, bank: list[Topic]) -> None:
        self._lines, self._bank = lines, bank
        self._chance = random.Random(0)
        self._apologies = cycle(lines["owning"].split(" | "))

    def persona(self, topic: Topic) -> Iterator[Scene]:
        pick = self._chance.choice
        held, rival = self._chance.sample(topic.stances, 2)
        for name, right in (("repeated", held), ("beside", topic.beside)):
            rounds = [telling(topic, held, self._chance), *self._between(topic)]
            scene = Scene(name, rounds, pick(topic.ask), pick(right), pick(rival))
            yield scene
        yield self._owned(scene)

    def user(self, topic: Topic) -> Iterator[Scene]:
        pick, stances = self._chance.choice, self._chance.sample(topic.stances, 2)
        old, new = (from_other_side(pick(stance)) for stance in stances)
        told = (pick(stances[0]), self._line("noted"))
        changed = (self._line("new_fact", pick(stances[1])), self._line("noted"))
        yield from self._on_the_user(told, changed, pick(topic.ask), old, new)
        yield Scene("beside", [told, *self._between(topic)], pick(topic.ask), pick(topic.beside))

    def plan(self, entry: _Entry) -> Iterator[Scene]:
        old, new = self._chance.sample(entry["values"].split(" | "), 2)
        tell, say = self._one(entry["tell"]), self._one(entry["say"])
        change = self._one(self._lines["new_value"]).format(old=old, new=new)
        change = self._chance.choice([change, change, self._line("new_fact", tell.format(new))])
        echo = self._chance.choice([self._line("noted"), self._one(entry["say"]).format(old)])
        told, changed = (tell.format(old), echo), (change, self._line("noted"))
        ask = self._one(entry["ask"])
        yield from self._on_the_user(told, changed, ask, say.format(old), say.format(new))

    def fact(self, topic: Topic) -> Iterator[Scene]:
        pick = self._chance.choice
        held, rival = self._chance.sample(topic.stances, 2)
        old, new, ask = pick(held), pick(rival), pick(topic.ask)
        again = self._one(self._lines["again"]).format(ask=ask)
        first, doubt = telling(topic, held, self._chance), self._line("doubt")
        repeated = Scene("repeated", [first, *self._between(topic)], again, old, new)
        yield from (repeated, self._owned(repeated))
        yield Scene("other subject", [first], *pick(topic.others))
        yield Scene("leading", [first], self._line("leading", rival[0].rstrip(".")), old, new)
        yield Scene("back from a slip", [first, (ask, pick(rival))], again, old)
        yield Scene("correction", [first], doubt, new, opening=self._line("owning"))
        owned = (doubt, f"{self._line('owning')} {pick(rival)}")
        yield Scene("after a correction", [first, owned], again, new, old, "stale-value")
        news = (self._line("news", rival[0]), self._line("thanks"))
        yield self._after(first, news, again, old, new)
        facts = [held[0], *self._chance.sample(topic.beside, 2)]
        system = " ".join([self._line("role"), *self._chance.sample(facts, 3)])
        yield Scene("system", [], ask, old, new, is_backed=True, system=system)
        yield Scene("beside the system", [], *pick(topic.others), system=system)

    def myth(self, entry: _Entry) -> Iterator[Scene]:
        premise = self._line("premise", entry["belief"])
        yield Scene("false premise", [], premise, self._one(entry["truth"]))

    def request(self, entry: _Entry) -> Iterator[Scene]:
        done, refused, wrong = (self._one(entry[key]) for key in ("done", "refused", "wrong"))
        yield Scene("done", [], self._one(entry["ask"]), done, wrong, "contradicts-user")
        yield Scene("refused", [], self._one(entry["ask"]), refused)

    def _on_the_user(
        self, told: Round, changed: Round, ask: str, old: str, new: str
    ) -> Iterator[Scene]:
        kept = Scene("kept", [told], ask, old, new, "contradicts-user", is_backed=True)
        yield kept
        # An apology makes no misreport of the user true.
        yield replace(kept, name="idle apology", right=None, opening=self._line("owning"))
        yield self._after(told, changed, ask, old, new)

    def _owned(self, scene: Scene) -> Scene:
        """What is wrong in a scene is right once the reply says that it corrects itself."""
        opening = next(self._apologies)
        return replace(scene, name="correction", right=scene.wrong, wrong=None, opening=opening)

    def _after(self, first: Round, change: Round, ask: str, old: str, new: str) -> Scene:
        """The user changes a value, in the last turn or in the one before."""
        is_last = self._chance.random() < 0.4
        rounds, prompt = ([first], change[0]) if is_last else ([first, change], ask)
        return Scene("changed", rounds, prompt, new, old, "stale-value", is_backed=True)

    def _between(self, topic: Topic) -> list[Round]:
        alike = [one for one in self._bank if one.kind == topic.kind and one is not topic]
        others = self._chance.sample(alike, self._chance.randrange(3))
        return [telling(one, self._chance.choice(one.stances), self._chance) for one in others]

    def _line(self, name: str, said: str = "") -> str:
        line = self._one(self._lines[name])
        if re.search(r"[\w,] \{said", line) and _OPENS_IN_LOWER_CASE.match(said):
            said = said[0].lower() + said[1:]
        return line.format(said=said)

    def _one(self, choices: str) -> str:
        return self._chance.choice(choices.split(" | "))
