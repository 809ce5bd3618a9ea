"""The word-overlap baseline: boosted trees on 15 surface features per sentence, then noisy-or.

It shares only the sentence splitter with the detector, so that work on one cannot move the other.
"""

import re
from collections.abc import Sequence

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.model_selection import GroupKFold

from halu_guard.schema.errors import InputError
from halu_guard.schema.exchange import Exchange
from halu_guard.text.sentences import Range, all_sentences
from halu_guard.training.metrics import Floats, best_f1_threshold
from halu_guard.training.rows import Row

_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
_FOLDS = 3


class WordOverlap:
    """Trained on `rows`; without any, a sentence's score is its share of new content words."""

    def __init__(self, rows: Sequence[Row] = ()) -> None:
        self.name = "word overlap" if rows else "word overlap, untrained"
        self.reply_threshold = self.sentence_threshold = 0.5
        self._trees: HistGradientBoostingClassifier | None = None
        if rows:
            self._fit(rows)

    def sentence_scores(self, exchange: Exchange, ranges: Sequence[Range]) -> Floats:
        """One score per range of the reply."""
        features = _features(exchange, ranges)
        if self._trees is None or not ranges:
            return features[:, 0]
        return np.asarray(self._trees.predict_proba(features)[:, 1])

    def reply_score(self, exchange: Exchange) -> float:
        """The noisy-or of the reply's sentences."""
        return float(
            1 - np.prod(1 - self.sentence_scores(exchange, all_sentences(exchange.response)))
        )

    def _fit(self, rows: Sequence[Row]) -> None:
        parts = [
            (place, row, all_sentences(row.exchange.response)) for place, row in enumerate(rows)
        ]
        x = np.vstack([_features(row.exchange, ranges) for _, row, ranges in parts])
        owner = np.array([place for place, _, ranges in parts for _ in ranges])
        y = np.array(
            [bool(row.spans_in(*r)) if row.spans else row.label for _, row, rs in parts for r in rs]
        )
        groups = [rows[place].group for place in owner]
        if len(set(groups)) < _FOLDS or len(set(y)) < 2:
            raise InputError("The baseline needs training rows of both labels, in three groups.")
        held_out = np.zeros(len(y))
        for train, test in GroupKFold(_FOLDS).split(x, y, groups):
            held_out[test] = _trees().fit(x[train], y[train]).predict_proba(x[test])[:, -1]
        replies = 1 - np.exp(np.bincount(owner, np.log1p(-held_out), minlength=len(rows)))
        self.sentence_threshold = best_f1_threshold(y, held_out)
        self.reply_threshold = best_f1_threshold([row.label for row in rows], replies)
        self._trees = _trees().fit(x, y)


def _trees() -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(
        max_iter=200, learning_rate=0.05, max_depth=5, early_stopping=False, random_state=0
    )


def _grams(words: list[str], size: int) -> list[tuple[str, ...]]:
    return [tuple(words[i : i + size]) for i in range(len(words) - size + 1)]


def _features(exchange: Exchange, ranges: Sequence[Range]) -> Floats:
    texts = [source.text for source in exchange.sources or ()]
    texts += [message.content for message in exchange.history or ()] + [exchange.prompt or ""]
    source = _TOKEN.findall(" ".join(texts).lower())
    known, prefixes = set(source), {word[:5] for word in source}
    seen = {gram for size in (2, 3, 4) for gram in _grams(source, size)}
    table = []
    for start, end in ranges:
        tokens = _TOKEN.findall(exchange.response[start:end])
        words = [token.lower() for token in tokens]
        content = [word for word in words if word.isalpha() and word not in ENGLISH_STOP_WORDS]
        numbers = [word for word in words if word[0].isdigit()]
        names = [token.lower() for token in tokens[1:] if token[0].isupper()]
        groups = [
            [word not in known for word in content],
            [word[:5] not in prefixes for word in content],
            [word not in known for word in numbers],
            [word not in known for word in names],
        ]
        grams = [[gram not in seen for gram in _grams(words, size)] for size in (2, 3, 4)]
        shares = [sum(new) / max(len(new), 1) for new in groups + grams]
        lengths = [len(words), len(exchange.response), len(source)]
        table.append([*shares, *map(sum, groups), start / len(exchange.response), *lengths])
    return np.array(table, dtype=float).reshape(len(ranges), 15)
