"""Expand the scenarios of `data/everyday` into labelled rows. Its README has the format."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TASKS = ("support", "agent", "work", "docs", "chat", "languages")
# The evidence says nothing on these. It denies a fault of any other kind.
BASELESS = frozenset(
    "invented-fact invented-policy invented-step invented-contact invented-memory "
    "extra-list-item unperformed-action".split()
)
FAULTS = BASELESS | frozenset(
    "wrong-record misread-field wrong-status changed-entity changed-number swapped-roles "
    "wrong-date wrong-total wrong-count wrong-comparison wrong-conclusion reversed-condition "
    "dropped-condition overgeneralised stale-value contradicts-user contradicts-earlier-turn "
    "failed-action-claimed false-silence".split()
)
_TRUE = "true"
_MARK = re.compile(r"\{\{(.*?)\}\}|<(/?)(aside|action)>", re.DOTALL)

Row = dict[str, Any]


def scenario_rows(path: Path) -> Iterator[Row]:
    """For each scenario its correct reply, then one row per edit."""
    for task, scenarios in tomllib.loads(path.read_text("utf-8")).items():
        for name, scenario in scenarios.items():
            try:
                yield from _rows(task, f"{task}-{path.stem}-{name}", scenario)
            except (ValueError, KeyError) as error:
                raise ValueError(f"{path.name}, [{task}.{name}]: {error}") from None


def _rows(task: str, group: str, scenario: dict[str, Any]) -> Iterator[Row]:
    if task not in TASKS or not set(scenario) <= {"turns", "sources", "reply"}:
        raise ValueError(f"the keys are turns, sources and reply, and the tasks {TASKS}")
    reply, edits, marks = _read_marks(scenario["reply"].strip())
    shared = {"group": group, "task": task, "history": _history(scenario["turns"])}
    if "sources" in scenario:
        shared["sources"] = [source.strip() for source in scenario["sources"]]
    yield {"id": group, **shared, "response": reply, "label": 0, "spans": [], **marks}
    for number, (start, end, new, kind) in enumerate(edits, 1):
        row = {"id": f"{group}-{number}", **shared, "response": reply[:start] + new + reply[end:]}
        # A deletion leaves no words, so its span is the character before it.
        span = {"start": start - (not new), "end": start + len(new)}
        if kind == _TRUE:
            yield row | {"label": 0, "spans": [], "reworded": [span]}
        else:
            yield row | {"label": 1, "spans": [span], "fault": kind}


def _read_marks(marked: str) -> tuple[str, list[tuple[int, int, str, str]], Row]:
    reply, done, edits = "", 0, []
    opened: dict[str, int] = {}
    marks: Row = {"asides": [], "actions": []}
    for match in _MARK.finditer(marked):
        reply, done = reply + marked[done : match.start()], match.end()
        if match[3] and not match[2]:
            opened[match[3]] = len(reply)
        elif match[3]:
            marks[f"{match[3]}s"].append({"start": opened.pop(match[3]), "end": len(reply)})
        else:
            old, *others = match[1].split(">>")
            if not others or len(others) % 2 or _MARK.search(match[1]) or "{{" in match[1]:
                raise ValueError(f"write {{{{old>>new>>kind}}}}, with no mark inside: {match[0]}")
            for new, kind in zip(others[::2], others[1::2], strict=True):
                if kind not in FAULTS | {_TRUE} or new == old:
                    raise ValueError(f"unknown kind, or no change, in {match[0]}")
                edits.append((len(reply), len(reply) + len(old), new, kind))
            reply += old
    reply += marked[done:]
    if opened or "{{" in reply or ">>" in reply:
        raise ValueError("a mark is not closed")
    return reply, edits, marks


def _history(turns: list[dict[str, str]]) -> list[Row]:
    messages: list[Row] = []
    for place, turn in enumerate(turns):
        ((role, text),) = turn.items()
        if role == "call":
            name, _, arguments = text.partition(" ")
            function = {"name": name, "arguments": json.dumps(json.loads(arguments or "{}"))}
            call = {"id": f"call_{place}", "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        elif role == "result" and place and "call" in turns[place - 1]:
            call_id = f"call_{place - 1}"
            messages.append({"role": "tool", "tool_call_id": call_id, "content": text.strip()})
        elif role in ("system", "user", "assistant"):
            messages.append({"role": role, "content": text.strip()})
        else:
            raise ValueError("a turn is system, user, assistant, call, or result after a call")
    return messages
