"""Each signal with the real models."""

import json
import math

import numpy as np
import pytest
from pytest import approx

from halu_guard import InputError
from halu_guard.evidence.items import Item
from halu_guard.evidence.samples.corpus import Corpus
from halu_guard.evidence.samples.values import respelled
from halu_guard.models.tokens import TokenReading
from halu_guard.schema.settings import Settings
from halu_guard.signals.running import read_signals
from halu_guard.signals.uncertainty.signal import Uncertainty, score_claims


def read(signal, analysis):
    return read_signals(analysis, [signal]).get(signal)


def logprobs(*tokens):
    top = [{"logprob": math.log(p)} for p in (0.5, 0.3, 0.1)]
    return [{"token": token, "logprob": math.log(0.5), "top_logprobs": top} for token in tokens]


def test_equations_two_to_six_over_sub_words_by_hand(analyse):
    analysis = analyse("Dogs found cats.")
    # Tokens: Do|gs| found| cats|.
    attention = np.zeros((5, 5), dtype=np.float16)
    attention[2, 2], attention[2, 1] = 0.125, 0.25  # found -> Do, gs
    attention[3, 3], attention[3, 2], attention[3, 1] = 0.25, 0.125, 0.75  # cats -> Do, gs, found
    offsets = np.array([(0, 2), (2, 4), (4, 10), (10, 15), (15, 16)])
    tokens = TokenReading(offsets, None, None, None, attention, None)
    (score,) = score_claims(analysis, tokens, np.array([1, 3, 4, 6, 5.0]), tokens, Settings())
    # U(Dogs) = 2. I = (0.25 + 0.75) / 2. U_p(cats) = 0.25 / 0.5 * 2 = 1. U_E = (2 + 6.65) / 2.
    assert score.entity == approx(4.325)
    assert score.overall == approx(5.2)
    assert score.combined == approx(0.7 * 4.325 + 0.3 * 5.2)


def test_proxy_is_less_sure_of_a_reply_without_its_context(analyse):
    reply = "Zorbin Quell keeps nineteen otters in Varnhem."
    alone = read("uncertainty", analyse(reply))
    primed = read("uncertainty", analyse(reply, prompt=f"{reply}\n{reply}"))
    assert primed.value < alone.value / 2


def test_provider_logprobs_stand_in_for_the_proxy(analyse):
    reading = Uncertainty(None, Settings()).read(analyse("Run!", logprobs=logprobs("Run", "!")))
    # No entity, so Eq. 5 alone: between 1.606531 / 0.526667 and 2 / 0.526667.
    assert reading.value == approx((1.606531 + 0.8 * 0.393469) / 0.526667, rel=1e-4)


def test_provider_logprobs_change_the_value_but_not_the_trained_features(analyse):
    given = {"content": logprobs("Dogs", " chase", " cats", ".")}
    (plain,) = read("uncertainty", analyse("Dogs chase cats.")).findings
    (provided,) = read("uncertainty", analyse("Dogs chase cats.", logprobs=given)).findings
    assert provided.value != approx(plain.value)
    assert provided.features == approx(plain.features)


def test_logprobs_of_another_text_are_never_used_in_silence(analyse):
    analysis = analyse("Dogs chase cats.", logprobs=logprobs("Other"))
    assert [w.code for w in read("uncertainty", analysis).warnings] == ["logprobs_ignored"]
    with pytest.raises(InputError, match="do not spell"):
        Uncertainty(None, Settings()).read(analysis)


def test_coherence_finds_the_contradicted_sentence_along_the_graph(analyse):
    analysis = analyse("Mara Voss was born in Graz. Bananas are yellow. Voss was born in Oslo.")
    _, unlinked, last = read("coherence", analysis).findings
    assert last.value > 0.9
    assert last.pairs[0].witness.text == "Mara Voss was born in Graz."
    assert unlinked.value is None
    assert read("coherence", analyse("Bananas are yellow. Voss was born in Oslo.")) is None


def test_grounding_applies_to_empty_sources_but_not_to_none(analyse):
    assert read("grounding", analyse("It costs 49 dollars.")) is None
    assert read("grounding", analyse("It costs 49 dollars.", sources=[])).value > 0.8


def test_evidence_is_found_by_meaning_at_the_end_of_a_long_source(analyse):
    filler = " ".join(f"Room {n} is painted every spring." for n in range(300))
    sources = ["Unrelated.", {"id": "rules", "text": f"{filler} Dogs are forbidden indoors."}]
    (finding,) = read("grounding", analyse("No pets may come in.", sources=sources)).findings
    best = finding.evidence[0]
    assert (best.index, best.source_id, best.text) == (1, "rules", "Dogs are forbidden indoors.")
    assert sources[1]["text"][best.start : best.end] == best.text


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ("It had **84,200** residents in 2021 [1].", "84,200"),
        ("The mayor is Tomas Reed.", "Tomas Reed"),
        ("It has a cheese festival.", "cheese festival"),
    ],
)
def test_offending_words_are_located(analyse, town, reply, words):
    (finding,) = read("grounding", analyse(reply, sources=[town])).findings
    (span,) = finding.spans
    assert words in reply[span.start : span.end] != reply


@pytest.mark.parametrize(
    ("reply", "affirmed"),
    [
        ("It has outdoor seating.", ["false"]),
        ("It has no outdoor seating.", []),
        ("Outdoor seating is not available.", []),
        ("It has Wi-Fi.", []),
        ("There is live music.", ["null"]),
    ],
)
def test_affirming_a_false_or_null_field_is_noted(analyse, reply, affirmed):
    record = json.dumps({"OutdoorSeating": False, "WiFi": True, "Music": None})
    (finding,) = read("grounding", analyse(reply, sources=[record])).findings
    assert [n for n in ("false", "null") if finding.features[f"affirms_{n}_field"]] == affirmed


@pytest.mark.parametrize(
    ("said", "read"),
    [
        ("About 48,000 people live there.", "About 48,200 people live there."),
        ("Over 48,000 people live there.", "Over 48,000 people live there."),
        ("84,200 people live there.", "84,200 people live there."),
        ("The trip takes thirty minutes.", "The trip takes 30 minutes."),
        ("The fare is 42.50 USD.", "The fare is 42.5 USD."),
    ],
)
def test_backed_value_is_read_as_the_sample_spells_it(models, said, read):
    source = "48,200 people live there. The trip takes 30 minutes. The fare in euros is 42.5."
    corpus = Corpus([Item(source, "source", "source")], models.embedder)
    assert respelled(said, corpus, [0, 1, 2]) == read
