"""Fill in the labels that nobody gave.

Most sentences show no speech act, but taking that for granted would teach the network to miss them.
So a linear model first learns from the written sentences which words point to each label.
A sentence without such words counts as a "no", and most others stay unlabelled.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import expit
from sklearn.feature_extraction.text import CountVectorizer

from halu_guard.text.clauses import has_question_mark
from halu_guard.text.intent_model import tokens
from halu_guard.training.intents.gaps import GAP
from halu_guard.training.intents.sentences import ASIDE, LABELS, Sentence

Vector = NDArray[np.float64]

# Below the first probability a label counts as "no", and from the second as "yes". Only where a
# single word tells the label is the linear model good enough to say "yes".
_CUTS = {
    **dict.fromkeys(LABELS, (0.35, 1.0)),
    **dict.fromkeys(("hearsay", "change", "directive"), (0.55, 1.0)),
    **dict.fromkeys(("refusal", "dispute"), (0.7, 1.0)),
    **{"correction": (0.75, 1.0), "open_ended": (0.25, 1.0)},
    **{"hedge": (0.3, 0.5), "addition": (0.3, 0.5), "regret": (0.35, 0.7), "wish": (0.35, 0.8)},
}
_ALIKE = 0.8
# An assistant seldom says these, so it takes more to doubt one of its sentences.
_OF_USERS = "question request dispute wish hearsay follow_up open_ended".split()
_UNLIKE_A_USER = 0.93
# What a word's weight costs, in written lines.
_PENALTY = 0.4


def targets(sentences: Sequence[Sentence]) -> NDArray[np.float32]:
    """A row for each sentence and a column for each label: 1, 0, or NaN where it is not known."""
    written = {_key(one): one.known for one in sentences if one.origin == "written"}
    known = [one.known | written.get(_key(one), {}) for one in sentences]
    given = np.array([[own.get(name, np.nan) for name in LABELS] for own in known])
    guesses = _guesses(sentences, given)
    low, high = np.array([_CUTS[name] for name in LABELS]).T
    is_assistants = np.array([one.origin != "user" and "aside" in one.known for one in sentences])
    low = np.where(is_assistants[:, None] & np.isin(LABELS, _OF_USERS), _UNLIKE_A_USER, low)
    found = np.select([~np.isnan(given), guesses < low, guesses > high], [given, 0, 1], np.nan)

    origins = np.array([one.origin for one in sentences])
    asks = np.array([has_question_mark(one.text) for one in sentences])
    aside, is_open = found[:, ASIDE], np.isnan(given[:, ASIDE])
    aside[is_open & (origins == "marked") & (guesses[:, ASIDE] > _ALIKE)] = 1
    # Only an assistant's words are ever set aside.
    aside[is_open & np.isin(origins, ("user", "written"))] = np.nan
    aside[is_open & asks] = 1
    # The everyday scenarios mark no honest refusal as an aside, since the judge checks those.
    may_decline = guesses[:, LABELS.index("refusal")] > _ALIKE
    aside[(origins != "written") & (aside == 0) & may_decline] = np.nan
    # A question counts as a request whatever this label says.
    found[asks, LABELS.index("request")] = np.nan
    return found.astype(np.float32)


def line_weights(sentences: Sequence[Sentence]) -> Vector:
    """A line counts for more with gaps or many wordings, but not for as many sentences."""
    wordings = Counter(one.line for one in sentences)
    shares = {line: n**-0.7 * (2 if GAP.search(line) else 1) for line, n in wordings.items()}
    return np.array([shares[one.line] if one.line else 1.0 for one in sentences])


def _key(sentence: Sentence) -> str:
    return " ".join(tokens(sentence.text)).lower()


def _guesses(sentences: Sequence[Sentence], given: Vector) -> Vector:
    counter = CountVectorizer(tokenizer=tokens, token_pattern=None, ngram_range=(1, 3), binary=True)
    texts = [GAP.sub("_", one.text) for one in sentences]
    is_written = np.array([one.origin == "written" for one in sentences])
    counts = counter.fit(np.array(texts, object)[is_written]).transform(texts).astype(float)
    lines, columns = line_weights(sentences), []
    for known in given.T:
        # The sentences of the other sets stand in for "no", since few of them are "yes".
        sides = (is_written & (known == 1), is_written & (known == 0), ~is_written & (known != 1))
        yes, no, others = (lines * side / max(lines @ side, 1) for side in sides)
        penalty = _PENALTY / max(lines @ sides[0], 1)
        columns.append(_pointing(counts, yes, 0.3 * no + 0.7 * others, penalty))
    return np.column_stack(columns)


def _pointing(counts: csr_matrix, yes: Vector, no: Vector, penalty: float) -> Vector:
    """Logistic regression with no negative weight, so that a long sentence cannot drown its cue."""
    common = counts[:, counts.T @ yes > 2 * penalty]

    def loss(weights: Vector) -> tuple[float, Vector]:
        logits = common @ weights[1:] + weights[0]
        slopes = (yes + no) * expit(logits) - yes
        value = (yes + no) @ np.logaddexp(0, logits) - yes @ logits
        gradient = np.append(slopes.sum(), common.T @ slopes + penalty)
        return value + penalty * weights[1:].sum(), gradient

    bounds = [(None, None), *[(0, None)] * common.shape[1]]
    best = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-4).x
    return np.asarray(expit(common @ best[1:] + best[0]))
