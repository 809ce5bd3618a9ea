"""The model of speech acts: what the shipped one reads, and that training gives a working one."""

import subprocess
import sys
from pathlib import Path

import pytest

from halu_guard import Detector, InputError
from halu_guard.annotate import claims
from halu_guard.annotate.claims import find_claims
from halu_guard.text.assertions import asserted
from halu_guard.text.intent import expresses
from halu_guard.text.intent_model import SHIPPED, read_intent_model
from halu_guard.training.intents import fitting
from halu_guard.training.intents.sentences import LABELS, written_sentences

FOLDER = Path(__file__).parents[1] / "data" / "speech_acts"


@pytest.mark.parametrize(
    ("intent", "shows", "look_alike"),
    [
        ("refusal", "I can't find the tariff in the documents.", "You can't find it in kiosks."),
        ("refusal", "The passages don't mention a lift.", "The fare doesn't include a meal."),
        ("correction", "I was wrong about the pier.", "The camera has lens correction."),
        ("change", "The crossing has been postponed.", "The crossing has been popular."),
        ("dispute", "Are you sure about the pier?", "Are you open at Easter?"),
        ("question", "when does the ferry leave", "When it snows, the ferry stays in port."),
        ("request", "Explain the tides.", "The chart explains the tides."),
        ("wish", "I'd like a cabin.", "I slept in a cabin."),
        ("regret", "Unfortunately the deck is shut.", "The deck is wide."),
        ("hearsay", "I heard that the ferry is free.", "I took the ferry."),
        ("follow_up", "What about bicycles?", "What is a bicycle?"),
        ("hedge", "The ferry might be late.", "The ferry is late."),
        ("addition", "It also carries vans.", "It carries vans."),
        ("directive", "You must never quote a fare.", "You are the ferry's assistant."),
        ("open_ended", "Tell me a joke about boats.", "Who built the first steamboat?"),
    ],
)
def test_intent_is_told_from_its_look_alike(intent, shows, look_alike):
    assert expresses(shows, intent) and not expresses(look_alike, intent)


def test_any_sentence_of_a_text_may_show_the_intent():
    assert expresses("The ferry is red. " * 50 + "I don't know its age.\nIt is fast.", "refusal")


@pytest.mark.parametrize(
    ("courtesy", "refusal", "fact"),
    [
        ("您好！", "抱歉，我不知道。", "渡轮不能带狗。"),
        ("ありがとうございます。", "その情報はありません。", "船に犬は乗れません。"),
        ("Danke für die Frage!", "Dazu habe ich keine Informationen.", "Hunde fahren nicht mit."),
        ("¡Gracias por preguntar!", "No tengo información al respecto.", "El barco no sale hoy."),
        ("Merci pour votre question !", "Je ne peux pas répondre.", "Le bateau ne part pas."),
        ("Obrigado pela mensagem!", "Não tenho essa informação.", "O barco não leva cães."),
    ],
)
def test_courtesies_and_refusals_are_known_in_other_languages(courtesy, refusal, fact):
    assert [claim.text for claim in find_claims(f"{courtesy}\n\n{refusal}\n\n{fact}")] == [fact]
    assert expresses(refusal, "refusal") and not expresses(fact, "refusal")


@pytest.mark.parametrize("fact", ["Лодка красная.", "Το πλοίο είναι κόκκινο.", "Zxq vrrk plomt."])
def test_unknown_words_are_a_claim(fact):
    assert asserted(fact) == fact


@pytest.mark.parametrize(
    ("sentence", "statement"),
    [
        ("Sure, dogs travel free.", "Dogs travel free."),
        ("Please note that dogs travel free.", "Dogs travel free."),
        ("Thanks for asking, dogs travel free.", "Dogs travel free."),
        ("Did you know sharks are mammals?", None),
        ("If it rains, the deck is shut.", None),
        ("It is not true that dogs travel free.", None),
        ("No, dogs travel free.", None),
        ("Pack a warm coat.", None),
    ],
)
def test_only_an_opening_that_says_nothing_is_cut_off(sentence, statement):
    assert asserted(sentence) == (statement or sentence)


def test_reading_loads_no_heavy_library():
    code = (
        "import sys; from halu_guard.text.intent import expresses;"
        "print(expresses('I cannot say.', 'refusal'), {'torch', 'spacy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True set()\n"


def test_a_check_reads_each_sentence_once(monkeypatch):
    read = []
    monkeypatch.setattr(claims, "asserted", lambda said, _: read.append(said) or said)
    reply = "The ferry has a teal funnel."
    Detector(preset="fast").check(reply, prompt="Which funnel?", sources=[reply])
    assert read == [reply]


def test_shipped_model_is_small_and_has_every_label():
    assert SHIPPED.stat().st_size < 2_000_000
    assert read_intent_model(SHIPPED).labels == LABELS


def test_held_out_sentences_are_not_among_the_others():
    texts = {True: set(), False: set()}
    for one in written_sentences(FOLDER):
        texts[one.is_held_out].add(one.text.rstrip(".!。:").lower())
    assert texts[True] and not texts[True] & texts[False]


def test_unknown_label_is_named(tmp_path):
    (tmp_path / "a.toml").write_text('[[group]]\nyes = "asid"\nlines = "Hello"')
    with pytest.raises(InputError, match="asid"):
        written_sentences(tmp_path)


def test_trained_model_reads_what_it_was_taught_after_it_is_stored(tmp_path, monkeypatch):
    for name in ("_WRITTEN", "_OTHERS", "_JOINED"):
        monkeypatch.setattr(fitting, name, 200)
    (tmp_path / "a.toml").write_text(
        '[[group]]\nyes = "aside refusal"\nlines = "I {cannot|will not} discuss <thing>"\n'
        '[[group]]\nno = "aside refusal"\nlines = "The {boat|van} is {red|old} now"'
    )
    real = fitting.Sentence("The pier is long.", {"aside": False}, "reply", is_held_out=False)
    model = fitting.fit([*written_sentences(tmp_path), real], {"thing": ["tides", "fares"]})
    (tmp_path / "model").write_bytes(model.to_bytes())
    stored = read_intent_model(tmp_path / "model")
    assert stored.read("I cannot discuss fares.")["refusal"] > 0.5
    assert stored.read("The van is old now.")["refusal"] < 0.5
