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


def test_chinese_is_parsed_by_its_own_pipeline_and_marked_uncalibrated(detector):
    report = detector.check("青河图书馆建于1978年。", sources=[LIBRARY])
    assert report.flagged and not report.calibrated
    assert [warning.code for warning in report.warnings] == ["not_english"]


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
    assert report.flagged == is_wrong and not report.calibrated
    assert "not_english" in {warning.code for warning in report.warnings}


def test_language_that_is_set_is_not_guessed():
    report = Detector(language="en", signals=["grounding"]).check(LIBRARY, sources=[LIBRARY])
    assert "not_english" not in {warning.code for warning in report.warnings}
