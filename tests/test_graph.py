import pytest

from halu_guard.annotate.graph.dependency import DependencyTriples
from halu_guard.annotate.graph.links import link_claims
from halu_guard.annotate.graph.triples import entities


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Marie Curie discovered radium.", {("Marie Curie", "discovered", "radium")}),
        ("She is a chemist.", {("She", "is", "chemist")}),
        ("He was born in Graz in 1961.", {("He", "born", "Graz"), ("He", "born", "1961")}),
        (
            "The farmer sold apples and bought a horse.",
            {("farmer", "sold", "apples"), ("farmer", "bought", "horse")},
        ),
        ("I met a man who owns a boat.", {("I", "met", "man"), ("man", "owns", "boat")}),
        ("The dog saw it.", set()),
    ],
)
def test_dependency_triples(parse, sentence, expected):
    (triples,) = DependencyTriples().triples([parse(sentence)])
    found = {tuple(sentence[a:b] for a, b in (t.subject, t.verb, t.object)) for t in triples}
    assert found == expected


def test_named_entity_counts_once(parse):
    sentence = "Marie Curie won two prizes."
    assert [sentence[a:b] for a, b in entities(parse(sentence))] == ["Marie Curie", "two", "prizes"]


def test_shared_entity_links_across_an_unrelated_sentence(parse):
    texts = ["Paris lies on the Seine.", "Bananas are yellow.", "Tourists love Paris."]
    assert link_claims([parse(text) for text in texts], 2) == [(0, 2)]


def test_pronoun_links_to_the_nearest_fitting_mention(parse):
    texts = ["Thomas Miller was born in 1972.", "Engines were loud.", "He raced until 1968."]
    assert link_claims([parse(text) for text in texts], 2) == [(0, 2)]


def test_links_grow_linearly(parse):
    assert len(link_claims([parse("Paris is large.")] * 200, 2)) == 1 + 2 * 198
