"""Train the multilingual judge: scenarios in six languages, and English ones that carry over."""

import gzip
import json
import random
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from halu_guard.annotate.evidence import collect_evidence
from halu_guard.models.adapter import MULTILINGUAL_JUDGE, Adapter
from halu_guard.models.bundle import Models
from halu_guard.schema.settings import MULTILINGUAL_NLI
from halu_guard.signals.heads import Scorer
from halu_guard.training.judge.course import Course, Progress, follow
from halu_guard.training.judge.examples import Example, Row, by_evidence, deed_examples, examples
from halu_guard.training.judge.head import Read, fit_head
from halu_guard.training.judge.mix import deed_evidences, evidences, is_held_out, training_rows
from halu_guard.training.judge.planting import without_sources
from halu_guard.training.judge.scenarios import scenario_rows
from halu_guard.training.judge.undoing import Undoing, undone
from halu_guard.training.rows import Row as ParsedRow
from halu_guard.training.rows import parse_row
from halu_guard.training.training import Figures, with_figures

# There are few scenarios, and the threshold needs more of them than one in eight.
_HELD_OUT = 5
# For each stage and English set: how many evidences, and how many clean and faulty claims of each.
_ENGLISH = (
    {
        **{"scenarios": (330, 2, 2), "everyday": (130, 2, 2), "aimed": (70, 2, 2)},
        **{"ragtruth": (50, 2, 2), "ragbench": (30, 2, 1), "tau_agents": (40, 2, 1)},
    },
    {"ragtruth": (30, 2, 1)},
    {"scenarios": (250, 2, 2), "aimed": (150, 2, 2), "ragtruth": (40, 2, 2), "sgd": (40, 1, 1)},
    {"scenarios": (100, 2, 2), "ragtruth": (30, 2, 1), "tau_agents": (20, 2, 1)},
)
# The English exchanges whose claimed actions are put beside the calls alone.
_DEEDS = (130, 0, 130, 0)
_ACTING = ("scenarios", "everyday", "aimed")
# The clean and the faulty claims of each scenario in another language.
_OWN = ((2, 2), (5, 4), (3, 3), (3, 3))
# The short scenarios on claimed actions are kept for the last stage.
_ON_DEEDS = "languages-deeds-"
# A stage ends after so many claims.
_CLAIMS = (640, 1920, 1280, 5600)
_RATES = ((1.0, 0.9), (0.9, 0.0), (1.0, 1.0), (1.0, 0.0))
_BATCH = 16
# The share of scenarios that are also given another's sources, as when retrieval fails.
_MISLED = 0.05
# So few scenarios fit the head that the counts of words only add noise.
_FOR_THE_HEAD = (
    "fault denied worst_word doubted_share undone done "
    "value_absent value_miscalculated value_not_backed"
).split()
# At the English head's 5%, under a third of the faults would be caught.
_FALSE_ALARMS = 0.08


def language_rows(everyday: Path, *, held_out: bool) -> list[Row]:
    """The training rows in other languages: those that teach the judge, or those that do not."""
    rows = [
        row for file in sorted(everyday.glob("languages/*.toml")) for row in scenario_rows(file)
    ]
    with gzip.open(everyday / "train.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows += [row for row in map(json.loads, lines) if row["task"] == "languages"]
    return [row for row in rows if (zlib.crc32(row["group"].encode()) % _HELD_OUT == 0) == held_out]


def train_multilingual_judge(
    data: Path, everyday: Path, folder: Path, models: Models, progress: Progress
) -> Adapter:
    """`models` are those for other languages."""

    def of_stage(stage: int) -> list[Example]:
        groups = _own(stage, everyday, models) + _english(stage, data, everyday)
        random.Random(stage).shuffle(groups)
        return [example for group in groups for example in group][: _CLAIMS[stage]]

    course = Course(MULTILINGUAL_JUDGE, MULTILINGUAL_NLI, _RATES, of_stage, batch=_BATCH)
    return follow(course, folder, models.device, progress)


def held_out_replies(everyday: Path) -> list[ParsedRow]:
    """The replies in other languages that the head for sources judges, and that trained nothing."""
    # Under the names by which they were held out, all would fall into one of the head's folds.
    named = (
        {**row, "group": f"{row['group']}/head"} for row in language_rows(everyday, held_out=True)
    )
    rows = [parse_row(row, row["id"]) for row in named]
    return [row for row in rows if collect_evidence(row.exchange).ever_had_sources]


def fit_multilingual_head(reads: Sequence[Read]) -> tuple[Scorer, Figures]:
    """`reads` are those of `held_out_replies`."""
    return with_figures(reads, *fit_head(reads, _FOR_THE_HEAD, _FALSE_ALARMS))


def _own(stage: int, everyday: Path, models: Models) -> list[list[Example]]:
    chance, found = random.Random(f"languages {stage}"), []
    groups = by_evidence(language_rows(everyday, held_out=False))
    if stage < len(_RATES) - 1:
        groups = [group for group in groups if not group[0]["group"].startswith(_ON_DEEDS)]
    for group in groups:
        found.append(examples(group, _OWN[stage], chance, models.embedder))
        if chance.random() < _MISLED and (
            lost := without_sources(group[0], chance.choice(groups)[0])
        ):
            found.append(examples(lost, (1, 2), chance, models.embedder))
        found += _deeds(group, chance)
    return found


def _deeds(group: Sequence[Row], chance: random.Random) -> list[list[Example]]:
    unearned = undone(group[0], chance.choice(get_args(Undoing)), chance)
    return [
        deed_examples(rows, 1, chance) for rows in (group, [unearned] if unearned else []) if rows
    ]


def _english(stage: int, data: Path, everyday: Path) -> list[list[Example]]:
    found: list[list[Example]] = []
    acting: list[list[Row]] = []
    for name, (count, *most) in _ENGLISH[stage].items():
        chance = random.Random(f"{MULTILINGUAL_JUDGE} {name} {stage}")
        rows = [row for row in training_rows(name, data, everyday) if not is_held_out(row)]
        chosen = evidences(name, rows, count, chance)
        found += [examples(own, (most[0], most[1]), chance, None) for own in chosen]
        acting += deed_evidences(rows, chance) if name in _ACTING else ()
    return found + [deed_examples(own, 1, chance) for own in chance.sample(acting, _DEEDS[stage])]
