"""What the guard's feedback mends: a local LLM writes flagged `everyday` replies again.

python benchmarks/mending.py data/everyday/test.jsonl.gz --out FOLDER --rows 30

It takes faulty replies in a fixed random order, until the detector has flagged ROWS of them at
their fault, each of another scenario. The LLM is given each as its own draft, once with the guard's
feedback and once with a bare "try again". The scenario's correct reply is scored beside the two,
and shows how far the measures themselves err.

FOLDER gets `drafts.jsonl`, `rewritten.jsonl` and `scored.jsonl`, which has each reply with what
was held against it. A stopped run resumes, so name a new folder after any change.
"""

import argparse
import gzip
import json
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from halu_guard import Detector, Exchange, Guard
from halu_guard.annotate.claims import find_claims
from halu_guard.models.bundle import Models
from halu_guard.models.devices import pick_device
from halu_guard.models.linear import pack_linears
from halu_guard.models.nli import NliModel
from halu_guard.models.precision import floats_of, pick_dtype
from halu_guard.schema.settings import Settings
from halu_guard.training.metrics import group_draws

BARE = "That answer has a mistake. Try again."
ARMS = {"bare": 'Bare "try again"', "guard": "The guard's feedback", "correct": "The correct reply"}
# Room for a correction, but not for a model that rambles on.
GROWTH, SLACK = 1.25, 24


def faulty_rows(path: Path, longest: float) -> Iterator[dict]:
    """English ones with sources or tools, each with its scenario's `correct` reply."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if row["task"] not in ("chat", "languages")]
    correct = {row["group"]: row["response"] for row in rows if not row["label"]}
    for row in random.Random(0).sample(rows, len(rows)):
        size = sum(len(message["content"]) for message in prompt_of(row, ""))
        if row["label"] and size <= longest:
            yield row | {"correct": correct[row["group"]]}


def known_of(row: dict) -> dict:
    asked = [{"role": "user", "content": row["prompt"]}] if row.get("prompt") else []
    return {"history": [*(row.get("history") or ()), *asked], "sources": row.get("sources")}


def touches(row: dict, start: int, end: int) -> bool:
    return any(span["start"] < end and start < span["end"] for span in row["spans"])


def feedback_on(row: dict, detector: Detector) -> str | None:
    """What a guard tells the LLM, unless it misses the fault."""
    known, prompts = known_of(row), []

    def generate(messages: list[dict]) -> str:
        prompts.append(messages)
        return "" if len(prompts) > 1 else row["response"]

    result = Guard(detector, max_attempts=2).run(generate, known["history"], known["sources"])
    sentences = result.attempts[0].report.sentences
    is_caught = any(one.flagged and touches(row, one.start, one.end) for one in sentences)
    return prompts[1][-1]["content"] if is_caught else None


def prompt_of(row: dict, feedback: str) -> list[dict]:
    """Small models' chat templates know neither documents nor calls, so both become text.

    A call stands with its result: in the assistant's turn, the model would copy it.
    """
    exchange = Exchange.parse({"response": row["response"], **known_of(row)})
    documents = [f"[{n}] {one.text}" for n, one in enumerate(exchange.sources or (), 1)]
    system = [one.content for one in exchange.history if one.role == "system"]
    system = system or ["Answer from the documents and tool results."]
    messages = [("system", "\n\n".join([*system, *documents]))]
    for index, one in enumerate(exchange.history):
        for result in one.tool_results:
            call = exchange.call_of(result, index)
            messages.append(
                ("user", f"Result of {call.text if call else 'a tool'}: {result.content}")
            )
        if one.text and one.role != "system":
            messages.append((one.role, one.text))
    messages += [("assistant", row["response"]), ("user", feedback)]
    return [{"role": role, "content": content} for role, content in messages]


def rewrite(jobs: list[tuple[dict, str]], name: str, batch_size: int) -> Iterator[dict]:
    """Greedily, in batches of like length."""
    device = pick_device(None)
    dtype = pick_dtype("auto", device)
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(name, dtype=floats_of(dtype)).to(device)
    if dtype == torch.int8:
        pack_linears(model, dtype)
    prompts = [prompt_of(row, row["feedback"] if arm == "guard" else BARE) for row, arm in jobs]
    order = sorted(range(len(jobs)), key=lambda place: len(str(prompts[place])))
    for start in range(0, len(order), batch_size):
        places = order[start : start + batch_size]
        drafts = tokenizer([jobs[place][0]["response"] for place in places])["input_ids"]
        limits = [int(len(draft) * GROWTH) + SLACK for draft in drafts]
        given = tokenizer.apply_chat_template(
            [prompts[place] for place in places],
            add_generation_prompt=True,
            padding=True,
            return_tensors="pt",
        ).to(device)
        with torch.inference_mode():
            # The default cache is copied at every step, which takes longer than the model does.
            tokens = model.generate(
                **given, max_new_tokens=max(limits), do_sample=False, cache_implementation="static"
            )
        written = tokens[:, given["input_ids"].shape[1] :].tolist()
        for place, limit, own in zip(places, limits, written, strict=True):
            row, arm = jobs[place]
            text = tokenizer.decode(own[:limit], skip_special_tokens=True)
            is_cut = tokenizer.eos_token_id not in own[:limit]
            yield {"id": row["id"], "arm": arm, "text": text, "is_cut": is_cut}


def score(row: dict, reply: dict, detector: Detector, nli: NliModel) -> dict:
    """A sentence of the draft is still said if the reply has it or, by plain NLI, entails it."""
    draft, text = row["response"], reply["text"]

    def is_said(sentence: str) -> bool:
        return sentence in text or nli.judge([(text, sentence)])[0].entailment > 0.5

    faulty, true = [], []
    for claim in find_claims(draft):
        said = draft[claim.start : claim.end]
        if touches(row, claim.start, claim.end):
            faulty.append(said)
        elif said in row["correct"]:
            true.append(said)
    report = detector.check(text, **known_of(row))
    planted = [draft[span["start"] : span["end"]] for span in row["spans"]]
    flagged = [one.text for one in report.sentences if one.flagged and one.text not in draft]
    return reply | {
        "draft": draft,
        "fault": row["fault"],
        "still_said": list(filter(is_said, faulty)),
        "true": len(true),
        "lost": [one for one in true if not is_said(one)],
        "new_faults": [one for one in flagged if not any(words in one for words in planted)],
        "passed": report.passed,
    }


def print_table(scored: list[dict]) -> None:
    """Intervals are 95%, from resampling the scenarios."""
    shares = {
        "Fault gone": lambda one: (not one["still_said"], 1),
        "True sentences lost": lambda one: (len(one["lost"]), one["true"]),
        "Has a new fault": lambda one: (bool(one["new_faults"]), 1),
        "Mended, and no harm": lambda one: (
            not (one["still_said"] or one["lost"] or one["new_faults"]),
            1,
        ),
        "Passes the detector": lambda one: (one["passed"], 1),
        "Cut off": lambda one: (one["is_cut"], 1),
    }
    print(f"| Reply | Rows | {' | '.join(shares)} |\n{'|---' * (len(shares) + 2)}|")
    for arm, title in ARMS.items():
        own = [one for one in scored if one["arm"] == arm]
        draws, cells = group_draws([one["id"] for one in own], 1000), []
        for share in shares.values():
            part, whole = (draws @ np.array(list(map(share, own)), dtype=float)).T
            drawn = part / np.maximum(whole, 1)
            low, high = np.percentile(drawn[1:], [2.5, 97.5])
            cells.append(f"{drawn[0]:.0%} ({low:.0%}-{high:.0%})")
        print(f"| {title} | {len(own)} | {' | '.join(cells)} |")


class Journal:
    """A file of results by scenario and arm, which grows as they come."""

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = path.read_bytes().splitlines() if path.exists() else []
        self.done = {(one["id"], one.get("arm")): one for one in map(json.loads, lines)}

    def add(self, result: dict) -> None:
        self.done[result["id"], result.get("arm")] = result
        with self._path.open("a", encoding="utf-8") as file:
            print(json.dumps(result, ensure_ascii=False), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=30)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--batch-size", type=int, default=30)
    parser.add_argument(
        "--longest", type=float, default="inf", help="characters of an exchange; short is quick"
    )
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    drafts, rewritten, scored = (
        Journal(options.out / f"{name}.jsonl") for name in ("drafts", "rewritten", "scored")
    )
    detector, rows = Detector(), []
    for row in faulty_rows(options.file, options.longest):
        if any(row["group"] == one["group"] for one in rows):
            continue
        if (row["id"], None) not in drafts.done:
            drafts.add({"id": row["id"], "feedback": feedback_on(row, detector)})
        if feedback := drafts.done[row["id"], None]["feedback"]:
            rows.append(row | {"feedback": feedback})
        if len(rows) == options.rows:
            break
    jobs = [(row, arm) for row in rows for arm in ("bare", "guard")]
    if jobs := [(row, arm) for row, arm in jobs if (row["id"], arm) not in rewritten.done]:
        for reply in rewrite(jobs, options.model, options.batch_size):
            rewritten.add(reply)
    nli = Models(Settings()).nli
    for row in rows:
        correct = {"id": row["id"], "arm": "correct", "text": row["correct"], "is_cut": False}
        for key in ((row["id"], arm) for arm in ARMS):
            if key not in scored.done:
                scored.add(score(row, rewritten.done.get(key, correct), detector, nli))
    print_table([scored.done[row["id"], arm] for row in rows for arm in ARMS])


if __name__ == "__main__":
    main()
