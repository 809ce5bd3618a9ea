"""Each speech act's precision and recall, on the written sentences that trained nothing.

python benchmarks/intents.py data/speech_acts
"""

import argparse
from pathlib import Path
from typing import get_args

from halu_guard.text.assertions import asserted
from halu_guard.text.intent import Intent, expresses
from halu_guard.training.intents.sentences import written_sentences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    sentences = [one for one in written_sentences(parser.parse_args().folder) if one.is_held_out]
    print("| Label | Found | Found wrongly | Precision | Recall |\n|---|---|---|---|---|")
    for label in ("aside", *get_args(Intent)):
        found: dict[bool, list[bool]] = {True: [], False: []}
        for one in sentences:
            if label in one.known:
                says = not asserted(one.text) if label == "aside" else expresses(one.text, label)
                found[one.known[label]].append(says)
        right, wrong = sum(found[True]), sum(found[False])
        print(
            f"| `{label}` | {right} of {len(found[True])} | {wrong} of {len(found[False])} "
            f"| {right / max(right + wrong, 1):.2f} | {right / len(found[True]):.2f} |"
        )


if __name__ == "__main__":
    main()
