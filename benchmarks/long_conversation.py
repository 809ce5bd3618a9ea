"""What checking the newest turn costs as a conversation grows.

python benchmarks/long_conversation.py

A figure is the median over the five turns up to the one that is named. The turn before them is
checked too, as a guard would have. No sentence is said twice. Turn n is the assistant's nth.
"""

import itertools
import json
import random
import statistics
import time
from collections.abc import Iterator

from halu_guard import Detector

TURNS = (20, 200)
SAMPLES = 5
TOWNS = "Alder Brook Carden Dunmore Elsing Farrow Gale Hutton Irvine Jarrow Kessa Lunt".split()
PLACES = (
    "museum library pool theatre market gallery zoo castle cinema stadium garden harbour school "
    "bakery clinic arena chapel"
).split()


def rounds(*, with_tools: bool) -> Iterator[list[dict[str, str]]]:
    chance = random.Random(0)
    subjects = list(itertools.product(TOWNS, PLACES))
    chance.shuffle(subjects)
    for town, place in subjects:
        hour, price, bus = chance.randint(6, 11), chance.randint(2, 40), chance.randint(1, 99)
        record = {"name": f"{town} {place}", "opens": f"{hour} am", "euros": price, "bus": bus}
        reply = (
            f"The {town} {place} opens at {hour} am. A ticket for the {town} {place} costs {price} "
            f"euros. Bus {bus} stops at the {town} {place}."
        )
        yield [
            {"role": "user", "content": f"How do I visit the {town} {place}?"},
            *([{"role": "tool", "content": json.dumps(record)}] if with_tools else []),
            {"role": "assistant", "content": reply},
        ]


def timings(detector: Detector, *, with_tools: bool) -> list[float]:
    history, seconds = [], []
    for *asked, reply in itertools.islice(rounds(with_tools=with_tools), max(TURNS)):
        history += asked
        start = time.perf_counter()
        if any(0 < turn - len(seconds) <= SAMPLES + 1 for turn in TURNS):
            detector.check(reply["content"], history=history)
        seconds.append(time.perf_counter() - start)
        history.append(reply)
    return [statistics.median(seconds[turn - SAMPLES : turn]) for turn in TURNS]


def main() -> None:
    print(f"| Conversation | Turn {TURNS[0]} | Turn {TURNS[1]} | Ratio |\n|---|---|---|---|")
    for name, with_tools in (("chat", False), ("a tool result in each turn", True)):
        early, late = timings(Detector(), with_tools=with_tools)
        print(f"| {name} | {early:.2f} s | {late:.2f} s | {late / early:.2f} |", flush=True)


if __name__ == "__main__":
    main()
