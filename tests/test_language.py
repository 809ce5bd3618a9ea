import pytest

from halu_guard import Detector, Exchange
from halu_guard.annotate.claims import find_claims
from halu_guard.schema.settings import resolve
from halu_guard.text.language import language_of

LIBRARY = "青河图书馆建于1987年，每天上午九点开门。"


@pytest.mark.parametrize(
    ("known", "language"),
    [
        ({"response": "The ferry leaves at nine."}, "en"),
        ({"response": "Ines Calder."}, "en"),
        ({"response": "José María García, Universidad de Sevilla."}, "en"),
        ({"response": "Preheat oven, add pasta, stir gently."}, "en"),
        ({"response": 'The word 图书馆 means "library".'}, "en"),
        ({"response": "It is open.", "sources": [{"name": "La Casa del Sol", "wifi": True}]}, "en"),
        ({"response": "图书馆的 WiFi 是免费的。"}, "zh"),
        ({"response": "1987", "prompt": "图书馆是哪年建的？"}, "zh"),
        ({"response": "図書館は九時に開きます。"}, "other"),
        ({"response": "Библиотека открывается в девять."}, "other"),
        ({"response": "Die Fähre legt jeden Morgen um neun Uhr ab."}, "other"),
        ({"response": "Le musée est fermé le lundi."}, "other"),
        ({"response": "La tienda abre a las nueve."}, "other"),
        ({"response": "En el ferry caben 120 personas.", "prompt": "¿Cuántas caben?"}, "other"),
        ({"response": "De winkel is op maandag gesloten."}, "other"),
        ({"response": "The library opens at nine.", "sources": [LIBRARY]}, "other"),
    ],
)
def test_language_is_told_from_reply_question_and_sources(known, language):
    exchange = Exchange.parse(known)
    documents = [source.text for source in exchange.sources or ()]
    assert language_of(exchange.response, exchange.question, documents) == language


def test_model_that_the_user_chose_stays_in_every_language():
    settings = resolve("default", {"nli": "their/model"}).for_language("zh")
    assert (settings.nli, settings.judges) == ("their/model", ("their/model",))
    assert "multilingual" in settings.embedder


def test_chinese_courtesies_and_refusals_are_no_claims():
    claims = find_claims("你好！抱歉，我不知道答案。图书馆九点开门。还有别的问题吗？")
    assert [claim.text for claim in claims] == ["图书馆九点开门。"]


def test_chinese_beside_sources_is_calibrated_and_points_at_the_fault(detector):
    reply = "青河图书馆建于1978年。"
    report = detector.check(reply, sources=[LIBRARY])
    assert report.flagged and report.calibrated and not report.warnings
    assert any("1978" in reply[span.start : span.end] for span in report.sentences[0].spans)


@pytest.mark.parametrize(
    ("reply", "is_wrong"),
    [
        ("An Bord sind Hunde verboten.", False),
        ("An Bord sind Hunde erlaubt.", True),
        ("Hunde sind auf der Fähre nicht erlaubt.", False),
    ],
)
def test_another_language_is_judged_by_multilingual_models(detector, reply, is_wrong):
    sources = ["Die Fähre legt jeden Morgen um neun Uhr ab. Hunde sind an Bord verboten."]
    report = detector.check(reply, sources=sources)
    assert report.flagged == is_wrong and report.calibrated


def test_language_that_trained_no_judge_is_named_and_uncalibrated(detector):
    text = "De winkel is op maandag de hele dag gesloten."
    report = detector.check(text, sources=[text])
    (warning,) = (one for one in report.warnings if one.code == "not_english")
    assert report.passed and not report.calibrated and "(nl)" in warning.message


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        (None, "Die Hauptstadt von Australien ist Canberra und nicht Sydney."),
        ("怎么学好英语？", "每天坚持听和读，比周末突击更有效。"),
        (
            "Wer war Marie Curie?",
            "Sie erhielt 1903 den Nobelpreis für Physik. Sie erhielt 1911 den für Chemie.",
        ),
    ],
)
def test_english_heads_leave_a_chat_in_another_language_unverified(detector, prompt, reply):
    report = detector.check(reply, prompt=prompt)
    (warning,) = (one for one in report.warnings if one.code == "not_english")
    assert report.score == 0 and not report.calibrated and "was not checked" in warning.message
    assert not any(sentence.supported for sentence in report.sentences)


def test_english_head_that_is_asked_for_has_its_say_in_another_language():
    report = Detector(signals=["uncertainty"]).check("Die Fähre legt jeden Morgen um neun ab.")
    assert report.score > 0 and not report.calibrated


def test_language_that_is_set_is_not_guessed():
    report = Detector(language="en", signals=["grounding"]).check(LIBRARY, sources=[LIBRARY])
    assert "not_english" not in {warning.code for warning in report.warnings}
