"""What the head reads of one claim. Nothing here depends on the reply's other claims."""

import math

from halu_guard.annotate.judged import Judged
from halu_guard.evidence.matching import UNBACKED, Mark, Match
from halu_guard.evidence.passages import Cell, Passage
from halu_guard.evidence.questions import for_plain_model
from halu_guard.models.judge import Judgement
from halu_guard.papers.formulas.projections import logit
from halu_guard.text.values import find_values
from halu_guard.text.words import Word, find_words, ngrams

# Two new words out of three are a paraphrase as often as not, so a share of few words counts less.
_PRIOR_WORDS = 2
_NEGATION_REACH = 60


def features_of(judged: Judged) -> dict[str, float]:
    """Counts are drawn in by a logarithm, so that none outweighs the rest."""
    match, entries = judged.match, judged.index.entries
    if not (judged.judgement and judged.judgement.words):
        match = for_plain_model(match, judged.index)
    counts = {
        mark: len(match.marked(mark)) for mark in Mark if Mark.PLAIN < mark < Mark.BEST_EVIDENCE
    }
    whole = sum(counts.values()) + _PRIOR_WORDS
    read = [entries[place].passage for place in match.read if entries[place].can_back]
    words, best = find_words(match.statement), find_words(read[0].text) if read else []
    known = {pair for passage in read for pair in ngrams(find_words(passage.text), 2)}
    pairs, is_negated = ngrams(words, 2), any(word.negation for word in words)
    absent = set(match.marked(Mark.WORD_ABSENT))
    names = sum(match.statement[start].isupper() for start, _ in absent if start)
    stated = [cell for passage in read for cell in passage.cells if _is_affirmed(cell, words)]
    features = {mark.name.lower(): math.log1p(count) for mark, count in counts.items()}
    features |= {
        "absent_share": counts[Mark.WORD_ABSENT] / whole,
        "best_share": (counts[Mark.WORD_IN_BEST] + counts[Mark.VALUE_IN_BEST]) / whole,
        "new_pairs": len(pairs - known) / (len(pairs) + _PRIOR_WORDS),
        "absent_names": math.log1p(names),
        "negation_differs": is_negated != any(word.negation for word in best),
        "affirms_false_field": any(cell.value == "no" for cell in stated),
        "affirms_null_field": any(cell.value == "unknown" for cell in stated),
        "on_record": bool(read and read[0].cells),
    }
    # A sentence that is the source's but for one value has changed that value.
    features["rival_value"] = bool(read) and _has_rival(match, read[0], judged.index.locale)
    features["rival_in_same_words"] = features["rival_value"] * features["best_share"]
    features["absent_share_on_record"] = features["absent_share"] * features["on_record"]
    deed = judged.deed.judgement if judged.deed else None
    # The request for an action reads like its proof, so the more doubtful answer counts.
    if answers := [one for one in (judged.judgement, deed) if one]:
        features |= _of_judge(max(answers, key=lambda one: one.doubt), features["absent_share"])
    if deed:
        doubt = logit(deed.doubt)
        features |= {"undone": max(doubt, 0), "done": max(-doubt, 0)}
    return {name: float(value) for name, value in features.items()}


def _of_judge(judgement: Judgement, absent_share: float) -> dict[str, float]:
    fault = judgement.doubt
    features = {
        "fault": logit(fault),
        "denied": logit(judgement.contradicted),
        # New words matter when the meaning is new too.
        "doubted_share": fault * absent_share,
    }
    if judgement.words:
        features["worst_word"] = max(value for *_, value in judgement.words)
    return features


def _has_rival(match: Match, passage: Passage, locale: str | None) -> bool:
    """Whether the passage has another value in place of one that nothing backs."""
    said, unbacked = find_values(match.statement, locale=locale), match.marked(*UNBACKED)
    others = [v for v in passage.values if not any(one.follows_from(v) for one in said)]
    return any(
        bool(one.parts) == bool(other.parts)
        for one in said
        if (one.start, one.end) in unbacked
        for other in others
    )


def _is_affirmed(cell: Cell, words: list[Word]) -> bool:
    """Whether the claim has the last word of a field's key, with no negation near it."""
    if cell.value not in ("no", "unknown"):
        return False
    key = [word.stem for word in find_words(cell.key) if word.content][-1:]
    return any(
        not any(w.negation and abs(w.start - word.start) < _NEGATION_REACH for w in words)
        for word in words
        if word.stem in key
    )
