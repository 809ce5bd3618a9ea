"""Does a request ask for facts, or leave the reply open, as for a poem or for advice?

A model that hesitates, or that answers otherwise each time, is guessing only in the first case.
"""

from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc

from halu_guard.annotate.analysis import Analysis
from halu_guard.models.bundle import Models
from halu_guard.schema.settings import Settings
from halu_guard.signals.heads import PlainHead
from halu_guard.signals.scoring import Scoring
from halu_guard.text.intent import expresses
from halu_guard.text.sentences import all_sentences

_EMBEDDER = PurePath(Settings().embedder).name
_MOST_SENTENCES = 8
_LIKELY = 0.5
_GRAMMAR = "MD VBD VBN JJS NNP CD Definite=Def Definite=Ind Person=1 Person=2"


def has_readable_request(analysis: Analysis) -> bool:
    """The head reads English, through the default embedder."""
    models = analysis.models
    fits = models.language == "en" and PurePath(models.settings.embedder).name == _EMBEDDER
    return fits and bool(_sentences(analysis))


def share_of_doubt(scoring: Scoring) -> float:
    """How much of a doubt counts: all, unless each request of the turn is likelier open than not.

    Then less than half does, which flags nothing. All counts if no request can be read.
    """
    if not has_readable_request(scoring.analysis):
        return 1.0
    said, head = _sentences(scoring.analysis), scoring.head("request", PlainHead)
    asked = [one for one in said if expresses(one, "request")] or said
    features, vectors = request_inputs(asked[-_MOST_SENTENCES:], scoring.analysis.models)
    for_facts = max(map(head.model, features, vectors.tolist()))
    return 1.0 if for_facts >= _LIKELY else for_facts


def request_inputs(
    sentences: list[str], models: Models
) -> tuple[list[dict[str, float]], NDArray[np.float32]]:
    """Each sentence's grammar, and its embedding."""
    return list(map(_grammar, models.spacy.parse(sentences))), models.embedder.embed(sentences)


def _sentences(analysis: Analysis) -> list[str]:
    question = analysis.evidence.question or ""
    return [question[start:end] for start, end in all_sentences(question)]


def _grammar(doc: Doc) -> dict[str, float]:
    found = {value for token in doc for value in (token.tag_, *token.morph)}
    return {name: float(name in found) for name in _GRAMMAR.split()}
