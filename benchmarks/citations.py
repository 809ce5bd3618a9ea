"""Right citations flagged and swapped ones caught, with intervals and a word-overlap baseline.

python benchmarks/citations.py DATA --out FOLDER
python benchmarks/citations.py DATA --out FOLDER --split train --preset fast

Each answer is checked as it is, and again with the marks of every other rightly cited sentence
turned to sources that it does not cite. A citation is right if an expert found that it backs its
whole sentence (`expertqa`), or if it is in a correct reply (`everyday`). FOLDER gets the reports,
and a stopped run resumes, so name a new one after any change.
"""

import argparse
import gzip
import json
import random
import re
from pathlib import Path

from traffic import EVERYDAY, INPUT, share

from halu_guard import Detector, Report
from halu_guard.text.sentences import all_sentences
from halu_guard.text.words import find_words
from halu_guard.training.judge.mix import training_rows

MARK = re.compile(r"\[(\d{1,2})\]")
ROWS = 100


def cited_answers(data: Path, name: str, split: str) -> list[dict]:
    """The rows with two or more numbered sources. `right` has the rightly cited sentences."""
    path = (EVERYDAY if name == "everyday" else data / name) / f"{split}.jsonl.gz"
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    if name == "everyday":
        rows += training_rows("scenarios", data, EVERYDAY) if split == "train" else []
        rows = [row for row in rows if not row["label"] and "reworded" not in row]
    found = []
    for row in rows:
        text, numbered = row["response"], numbers_of(row)
        right = [(s["start"], s["end"]) for s in row.get("sentences", ()) if s["label"] == 0]
        right = [
            (start, end)
            for start, end in (right if "sentences" in row else all_sentences(text))
            if set() < set(MARK.findall(text[start:end])) <= numbered.keys()
        ]
        if right and len(numbered) > 1:
            found.append(row | {"right": right})
    return random.Random(0).sample(found, len(found))


def numbers_of(row: dict) -> dict[str, str]:
    """Each source by the number that it opens with, or else by its place."""
    sources = row.get("sources") or []
    labels = [MARK.match(text) for text in sources]
    numbers = [label[1] for label in labels] if all(labels) else range(1, len(sources) + 1)
    return dict(zip(map(str, numbers), sources, strict=True))


def swapped(row: dict) -> dict:
    """A copy whose `wrong` sentences cite other sources. No offset moves."""
    chance, text, wrong = random.Random(row["id"]), row["response"], []
    for start, end in row["right"][chance.randrange(min(2, len(row["right"]))) :: 2]:
        own = sorted(set(MARK.findall(text[start:end])))
        others = [n for n in numbers_of(row) if n not in own and len(n) == len(own[0])]
        if len(others) >= len(own) and len({len(n) for n in own}) == 1:
            new = dict(zip(own, chance.sample(others, len(own)), strict=True))
            changed = MARK.sub(lambda mark, new=new: f"[{new[mark[1]]}]", text[start:end])
            text = text[:start] + changed + text[end:]
            wrong.append((start, end))
    return row | {"response": text, "wrong": wrong}


def by_overlap(row: dict, start: int, end: int) -> bool:
    """Whether another source has more of the sentence's words than the cited ones have."""

    def stems(text: str) -> set[str]:
        return {word.stem for word in find_words(text) if word.content}

    sentence, sources = row["response"][start:end], numbers_of(row)
    said, cited = stems(sentence), set(MARK.findall(sentence))
    own = len(said & stems(" ".join(sources[number] for number in cited)))
    return any(len(said & stems(text)) > own for n, text in sources.items() if n not in cited)


def figures(rows: list[dict], reports: list[Report]) -> list[str]:
    """For the right and the swapped sentences: flagged as `wrong_citation`, at all, by overlap."""
    columns = []
    for key, first in (("right", 0), ("wrong", 1)):
        outcomes = []
        for row, report in zip(rows[first::2], reports[first::2], strict=True):
            for start, end in row[key]:
                kinds = {s.kind for s in report.sentences if s.start < end and start < s.end}
                flags = ("wrong_citation" in kinds, any(kinds), by_overlap(row, start, end))
                outcomes.append((str(row["group"]), flags))
        columns.append(
            [str(len(outcomes)), *(share([(g, f[n]) for g, f in outcomes]) for n in range(3))]
        )
    return [" | ".join(pair) for pair in zip(*columns, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", default=["everyday", "expertqa"])
    parser.add_argument("--split", choices=["test", "train"], default="test")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--rows", type=int, default=ROWS, help="the first of a fixed order")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the models' outputs")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    detector = Detector(preset=options.preset, cache=options.cache)
    print("| Set | | Right citations | Swapped citations |\n" + "|---" * 4 + "|")
    for name in options.sets:
        answers = cited_answers(options.data, name, options.split)[: options.rows]
        rows = [one for row in answers for one in (row, swapped(row))]
        path = options.out / f"{name}.{options.split}.{options.preset}.jsonl"
        with path.open("a+", encoding="utf-8") as file:
            file.seek(0)
            for row in rows[len(file.readlines()) :]:
                (report,) = detector.check_many([{key: row.get(key) for key in INPUT}])
                print(report.model_dump_json(), file=file, flush=True)
            file.seek(0)
            reports = list(map(Report.model_validate_json, file))[: len(rows)]
        titles = ("Sentences", "Flagged as `wrong_citation`", "Flagged as any kind", "Word overlap")
        for title, line in zip(titles, figures(rows, reports), strict=True):
            print(f"| {name} | {title} | {line} |", flush=True)


if __name__ == "__main__":
    main()
