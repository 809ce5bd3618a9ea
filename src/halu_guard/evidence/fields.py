"""Check what a claim says of each true, false or null field of a record that it names."""

import re
from collections import defaultdict

from halu_guard.evidence.comparison import Comparison
from halu_guard.evidence.corpus import Corpus
from halu_guard.text.sentences import Range
from halu_guard.text.words import Word, find_words, vocabulary

_CLAUSE_BREAK = re.compile(r"[;.]|\b(?:but|however|although|while|though|and (?:it|they|is|has))\b")
_DENIED_AFTER = re.compile(r"[\w ,-]{0,40}?\b(?:is|are|was|were)(?: not|n't| unav)|: no")


def compare_fields(text: str, words: list[Word], corpus: Corpus) -> Comparison:
    """`words` are located in `text`, the claim as it was written."""
    stems = vocabulary(words)
    found: dict[Word, list[tuple[str, int, Range]]] = defaultdict(list)
    for place in corpus.switches:
        statement = corpus.passages[place].statement
        if mention := _mention(statement.key, words, stems):
            verdict = "null"
            if statement.state != "null":
                agrees = _is_denied(text, words, mention[0]) == (statement.state == "no")
                verdict = "agreeing" if agrees else "clashing"
            found[mention[0]].append((verdict, place, (mention[0].start, mention[-1].end)))
    # Among several records, one that agrees may be the one that is meant; it sorts first.
    settled = [min(verdicts) for verdicts in found.values()]
    ranges = {
        name: [where for verdict, _, where in settled if verdict == name]
        for name in ("agreeing", "clashing", "null")
    }
    return Comparison(
        features={f"{name}_fields": len(places) for name, places in ranges.items()},
        absent=ranges["null"],
        clashing=ranges["clashing"],
        witnesses=[place for verdict, place, _ in sorted(settled) if verdict != "agreeing"],
    )


def _mention(key: str, words: list[Word], stems: set[str]) -> list[Word]:
    """The words that name a field: its key's last word, if half of the key is in the claim."""
    parts = find_words(key)
    content = [word.stem for word in parts if word.content]
    endings = {*content[-1:], "".join(word.stem for word in parts[-2:])} & stems
    if not endings or 2 * max(len(stems.intersection(content)), 1) < len(content):
        return []
    runs = (words[index : index + size] for index in range(len(words)) for size in (1, 2))
    return next(run for run in runs if "".join(word.stem for word in run) in endings)


def _is_denied(text: str, words: list[Word], mention: Word) -> bool:
    breaks = [match.start() for match in _CLAUSE_BREAK.finditer(text)]
    start = max((place for place in breaks if place < mention.start), default=0)
    end = min((place for place in breaks if place > mention.start), default=len(text))
    before = any(word.negation and start <= word.start < mention.start for word in words)
    return before or bool(_DENIED_AFTER.match(text, mention.end, end))
