import pytest

from halu_guard.text.exact import find_exact
from halu_guard.text.foreign.numbers import number_of
from halu_guard.text.foreign.sums import sums_in
from halu_guard.text.language import locale_of_reply
from halu_guard.text.sentences import all_sentences
from halu_guard.text.values import find_values, in_english_notation


@pytest.mark.parametrize(
    ("locale", "said", "same", "other"),
    [
        ("de", "1.249,50 €", "€1,249.50", "€1.25"),
        ("de", "am 3. Mai 2027", "May 3, 2027", "March 5, 2027"),
        ("de", "am 13.08.", "August 13", "August 14"),
        ("de", "um 18 Uhr", "6 pm", "7 pm"),
        ("de", "zwei Wochen", "14 days", "2 days"),
        ("de", "2,5 Mio. €", "€2,500,000", "€2.50"),
        ("es", "el 4 de marzo", "March 4", "April 3"),
        ("es", "a las 5 de la tarde", "17:00", "15:00"),
        ("es", "veinte por ciento", "20%", "2%"),
        ("fr", "1 550 €", "€1,550", "€550"),
        ("fr", "à 10 h 30", "10:30", "10:00"),
        ("fr", "un mois", "1 month", "1 year"),
        ("pt", "no dia 24/10", "October 24", "October 10"),
        ("pt", "na sexta-feira", "Friday", "Saturday"),
        ("ja", "1万2,000円", "12,000", "2,000"),
        ("ja", "午後3時半", "15:30", "15:00"),
        ("ja", "令和9年3月15日", "March 15, 2027", "March 15, 2009"),
        ("ja", "平成元年1月8日", "January 8, 1989", "January 8, 1988"),
        ("pt", "02/10/2027", "2027-10-02", "2027-02-10"),
        ("ja", "３割", "30%", "3%"),
        ("zh", "三千五百元", "3,500", "3,050"),
        ("zh", "2027年5月12日", "May 12, 2027", "May 12, 2026"),
        ("zh", "零下14℃", "-14℃", "-4℃"),
    ],
)
def test_value_in_another_language_meets_its_english_form(locale, said, same, other):
    (value,) = find_values(in_english_notation(said, locale), locale=locale)
    assert any(map(value.follows_from, find_values(same)))
    assert not any(map(value.follows_from, find_values(other)))


def test_value_keeps_its_place_in_the_text_as_it_was_written():
    text = "Nach drei Wochen, also am 3. Mai, ist es fertig."
    assert [text[v.start : v.end] for v in find_values(text, locale="de")] == [
        "drei Wochen",
        "3. Mai",
    ]


@pytest.mark.parametrize(
    ("locale", "text"),
    [("de", "ein guter Rat"), ("fr", "un vélo neuf"), ("zh", "一个十分好的统一方案")],
)
def test_article_or_part_of_a_word_is_no_number(locale, text):
    assert find_values(text, locale=locale) == []


@pytest.mark.parametrize(
    ("locale", "words", "number"),
    [
        ("de", "dreihundertvierundzwanzig", 324),
        ("de", "zwei und drei", None),
        ("es", "dos mil quinientos treinta y uno", 2531),
        ("es", "dieciséis", 16),
        ("fr", "quatre-vingt-dix-sept", 97),
        ("fr", "soixante et onze", 71),
        ("pt", "quatrocentos e vinte mil", 420_000),
        ("pt", "dois e três", None),
    ],
)
def test_number_words_are_put_together(locale, words, number):
    assert number_of(words, locale) == number


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Wir liefern am 3. April in den 2. Stock. Danke!", 2),
        ("Die Lieferung erfolgt am 3. April 2027.", 1),
        ("Das kostet ggf. 5 € inkl. Versand.", 1),
        ("I am 25. April is my sister.", 2),
        ("Roll the die 3. Then move.", 2),
    ],
)
def test_german_ordinal_ends_no_sentence_and_an_english_number_does(text, count):
    assert len(all_sentences(text)) == count


def test_id_is_found_between_chinese_characters():
    text = "订单号ORD-88231已发货"
    assert [text[one.start : one.end] for one in find_exact(text)] == ["ORD-88231"]


@pytest.mark.parametrize(
    ("locale", "text", "verdicts"),
    [
        ("de", "1.250 - 300,50 = 949,50", [True]),
        ("de", "1.250 - 300,50 = 959,50", [False]),
        ("de", "1.250 + 0.5 = 1.75", []),
        ("de", "2 Stunden + 30 Minuten = 150 Minuten", []),
        ("es", "2 millones + 500.000 = 2.500.000", []),
        ("zh", "12 × 3 = 38", [False]),
    ],
)
def test_sum_is_wrong_only_if_it_is_so_however_it_is_read(locale, text, verdicts):
    assert [one.holds for one in sums_in(text, locale)] == verdicts


def test_short_reply_is_in_the_language_of_its_question():
    assert locale_of_reply("3,95 €.", "Was kostet das Etikett für die Rücksendung?", []) == "de"
