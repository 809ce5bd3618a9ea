"""False alarms on real tool calls, and catches when one value is replaced by an invented one.

python benchmarks/calls.py DATA [--split train] [--errors]

The argument to replace is chosen by its key and type alone. No model is loaded.
"""

import argparse
import copy
import gzip
import json
import random
import re
import string
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from halu_guard import Detector, Exchange
from halu_guard.calls.arguments import Leaf, leaves
from halu_guard.text.trees import key_words
from halu_guard.training.metrics import group_draws

KEYS = {
    "id": r"\b(?:ids?|uuid|identifier|number|no|zip|e?mail|phone)$",
    "name": r"(?:name|\b(?:city|location|loc|area|address\d?|artist|album|track|starring|cast"
    r"|directed by|receiver|recipients?|customer|company|restaurant|author|owner|user|from|to))$",
    "amount": r"\b(?:amount|price|cost|total|budget|balance|salary|fee|quantity|quantities|qty)\b",
    "date": r"\b(?:date|dob)\b",
}
NAMES = ["Marlow", "Ferreira", "Castleton", "Nadia Brandt", "Oakhaven", "Lindqvist", "Redwood Park"]


def real_calls(data: Path, name: str, split: str) -> list[tuple[str, Exchange]]:
    """Each call once, with its group. tau_agents repeats a conversation for each of its replies."""
    with gzip.open(data / name / f"{split}.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if not row.get("schema_errors")]
    if name == "bfcl":
        whole = [(row["group"], Exchange.parse(row)) for row in rows]
    else:
        longest = {row["id"].rpartition("-")[0]: row for row in sorted(rows, key=length)}
        parsed = [(row["group"], Exchange.parse(row).history) for row in longest.values()]
        whole = [
            (group, Exchange(response="", history=history[:at], tool_calls=message.tool_calls))
            for group, history in parsed
            for at, message in enumerate(history)
        ]
    return [(group, making(one, call)) for group, one in whole for call in one.tool_calls]


def length(row: dict) -> int:
    return len(row["history"])


def making(exchange: Exchange, call) -> Exchange:
    return exchange.model_copy(update={"tool_calls": (call,)})


def open_values(exchange: Exchange) -> list[Leaf]:
    """The texts and numbers of its call that the schema does not list."""
    (call,) = exchange.tool_calls
    tool = next((one for one in exchange.tools or () if one.name == call.name), None)
    return [
        leaf
        for leaf in leaves(call, tool)
        if type(leaf.value) in (str, int, float) and leaf.text and leaf.keys
        if not any("enum" in one or one.get("default") == leaf.value for one in leaf.schemas)
    ]


def kind_of(leaf: Leaf) -> str | None:
    kind = next((k for k, keys in KEYS.items() if re.search(keys, key_words(leaf.keys[-1]))), None)
    is_text = isinstance(leaf.value, str)
    fits = {"name": is_text, "amount": not is_text and leaf.value}
    fits["date"] = re.match(r"\d{4}-\d\d-\d\d", leaf.text)
    return kind if fits.get(kind, True) else None


def invented(leaf: Leaf, kind: str, others: list[str], chance: random.Random):
    """An id of the same shape, a name that other calls give this key, a near amount or date."""
    if kind == "name":
        return chance.choice(others if len(set(others)) > 3 else NAMES)
    if kind == "amount":
        value = leaf.value * chance.choice([0.5, 0.8, 1.2, 1.5, 2, 3]) + chance.choice(
            [0, 0, 5, 10]
        )
        return type(leaf.value)(round(value) if leaf.value % 1 == 0 else round(value, 2))
    if kind == "date":
        shift = timedelta(chance.choice([-1, 1]) * chance.randint(2, 40))
        return f"{date.fromisoformat(leaf.text[:10]) + shift}{leaf.text[10:]}"
    text, pools = leaf.text, [string.digits[1:], string.ascii_uppercase]
    if not re.search(r"\d|^[A-Z]+$", text):
        return chance.choice(NAMES).split()[0].lower() + "".join(text.partition("@")[1:])
    # A prefix such as "credit_card_" or "HAT" stays, as it would in a model's guess.
    prefix = re.match(r"(?:\D*(?=\d{3}))?", text).end()
    drawn = (next((chance.choice(p) for p in pools if c in p), c) for c in text[prefix:])
    return type(leaf.value)(text[:prefix] + "".join(drawn))


def planted(calls: list[tuple[str, Exchange]]) -> Iterator[tuple[str, str, Exchange, Leaf]]:
    """Each call with one id, name or amount replaced, and again with one date replaced."""
    chance, by_key = random.Random(0), defaultdict(list)
    for leaf in (leaf for _, exchange in calls for leaf in open_values(exchange)):
        by_key[leaf.keys[-1]] += [leaf.value] * isinstance(leaf.value, str)
    for group, exchange in calls:
        for kinds in (("id", "name", "amount"), ("date",)):
            fitting = [leaf for leaf in open_values(exchange) if kind_of(leaf) in kinds]
            if not fitting:
                continue
            leaf = chance.choice(fitting)
            kind, said = kind_of(leaf), conversation(exchange)
            for _ in range(10):
                new = replace(leaf, value=invented(leaf, kind, by_key[leaf.keys[-1]], chance))
                # An id or a name that the conversation holds would be a wrong one, not invented.
                word = re.escape(new.text.partition(",")[0].lower())
                is_new = kind in ("amount", "date") or not re.search(rf"\b{word}\b", said)
                if is_new and new.value != leaf.value:
                    yield kind, group, with_value(exchange, new), new
                    break


def with_value(exchange: Exchange, leaf: Leaf) -> Exchange:
    (call,) = exchange.tool_calls
    holder = arguments = copy.deepcopy(call.arguments)
    for step in leaf.path[:-1]:
        holder = holder[step]
    holder[leaf.path[-1]] = leaf.value
    return making(exchange, replace(call, arguments=arguments))


def conversation(exchange: Exchange) -> str:
    return "\n".join(one.content for one in exchange.history if one.role != "assistant").lower()


def by_substring(exchange: Exchange) -> bool:
    """The baseline: flag a call if any value of up to five words is not in the conversation."""
    said, values = conversation(exchange), open_values(exchange)
    return any(one.text.lower() not in said for one in values if len(one.text.split()) <= 5)


def print_row(title: str, results: list[tuple[str, bool, bool]]) -> None:
    """With 95% intervals from resampling whole groups."""
    groups, *columns = zip(*results, strict=True)
    weights, cells = group_draws(groups, 1000), []
    for flags in columns:
        rates = 100 * (weights @ np.array(flags)) / weights.sum(1)
        low, high = np.percentile(rates[1:], [2.5, 97.5])
        cells.append(f"{rates[0]:.1f}% ({low:.1f}–{high:.1f})")
    print(f"| {title} | {len(results):,} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test", choices=["train", "test"])
    parser.add_argument("--sets", nargs="+", default=["bfcl", "tau_agents"])
    parser.add_argument("--errors", action="store_true", help="print each wrong verdict")
    options = parser.parse_args()
    detector, seconds = Detector(), []
    print("| Calls | Number | Flagged | Flagged by substring lookup |\n|---|---|---|---|")
    for name in options.sets:
        calls, rows = real_calls(options.data, name, options.split), defaultdict(list)
        cases = [("real", group, exchange, None) for group, exchange in calls]
        for kind, group, exchange, leaf in (*cases, *planted(calls)):
            start = time.process_time()
            (call,) = detector.assess(exchange).report.tool_calls
            seconds.append(time.process_time() - start)
            # A planted call is caught only if the planted value is the one that is flagged.
            own = [one for one in call.arguments if leaf is None or one.value == leaf.value]
            flagged = call.flagged and (leaf is None or any(one.flagged for one in own))
            if options.errors and flagged == (leaf is None):
                what = call.reason if leaf is None else (leaf.path, leaf.value, own[0].reason)
                print(kind, call.name, what, repr(conversation(exchange)[-150:]))
            titles = [kind] if kind in ("real", "date") else ["id, name or amount", kind]
            for title in titles:
                rows[title].append((group, flagged, by_substring(exchange)))
        for title in filter(rows.get, ("real", "id, name or amount", *KEYS)):
            print_row(
                f"`{name}`, {'real' if title == 'real' else f'invented {title}'}", rows[title]
            )
    median, slow = 1000 * np.percentile(seconds, [50, 99])
    print(f"CPU time per call: median {median:.1f} ms, 99th percentile {slow:.0f} ms")


if __name__ == "__main__":
    main()
