"""Paper 1's equations against numbers worked out by hand."""

import math

import pytest
from pytest import approx

from halu_guard.papers.formulas import projections
from halu_guard.papers.formulas import uncertainty as eq

# First: max 0.5, mean 0.3, variance (0.04 + 0 + 0.04) / 3 = 0.026667; decay 1 + e^-0.5 = 1.606531.
# Second: max 0.9, mean 1/3, variance (0.321111 + 0.074711 + 0.086044) / 3 = 0.160622; decay 2.
TOP = [[0.5, 0.3, 0.1, 0.05], [0.9, 0.06, 0.04, 0.0]]


@pytest.mark.parametrize(
    ("switches", "expected"),
    [
        ({}, [1.606531 / 0.526667, 2 / 1.060622]),
        ({"maximum": False}, [1.606531 / 0.0266667, 2 / 0.160622]),
        ({"variance": False}, [1.606531 / 0.5, 2 / 0.9]),
        ({"decay": False}, [1 / 0.526667, 1 / 1.060622]),
    ],
)
def test_token_uncertainty_and_its_ablations(switches, expected):
    assert eq.token_uncertainty(TOP, k=3, **switches) == approx(expected, rel=1e-5)


def test_one_candidate_has_no_variance():
    assert eq.token_uncertainty(TOP, k=1) == approx([3.213061, 2.222222], rel=1e-5)


def test_missing_candidates_are_left_out_of_the_variance():
    # Variance of 0.6 and 0.2 is 0.04.
    assert eq.token_uncertainty([[0.6, 0.2, math.nan]], k=3) == approx([2 / 0.64])


def test_propagation_weighs_subjects_by_attention_and_divides_by_intensity():
    relations = [eq.Relation(2.0, 0.3, 0.4, 0.6), eq.Relation(4.0, 0.1, 0.2, 0.4)]
    assert eq.relation_intensity(relations) == approx(0.4)  # (0.5 + 0.3) / 2
    assert eq.propagated_uncertainty(relations) == approx(2.5)  # (0.6 + 0.4) / 0.4


def test_nothing_propagates_without_a_triple():
    assert eq.propagated_uncertainty([]) == 0


def test_zero_intensity_stays_finite():
    assert math.isfinite(eq.propagated_uncertainty([eq.Relation(2.0, 0.3, 0.0, 0.0)]))


def test_entity_uncertainty_is_the_mean_of_own_plus_weighted_propagated():
    # (2 + (3 + 0.65 * 2.5)) / 2
    assert eq.entity_uncertainty([2, 3], [0, 2.5], propagation_weight=0.65) == approx(3.3125)
    assert eq.entity_uncertainty([], [], propagation_weight=0.65) is None


def test_global_uncertainty_interpolates():
    # Rank 0.8 * 3 = 2.4 lies between 4 and 8.
    assert eq.global_uncertainty([8, 1, 4, 2], quantile=0.8) == approx(5.6)


def test_sentence_uncertainty_mixes_the_two_or_keeps_the_global():
    assert eq.sentence_uncertainty(3.0, 5.0, entity_weight=0.7) == approx(3.6)
    assert eq.sentence_uncertainty(None, 5.0, entity_weight=0.7) == 5.0


def test_passage_uncertainty_weighs_each_sentence_by_its_neighbours_contradiction():
    contradiction = {(1, 0): 0.5, (0, 1): 0.1, (2, 0): 0.2, (0, 2): 0.9}
    # (2 * 0.5 + 4 * 0.1 + 2 * 0.2 + 6 * 0.9) / 4
    assert eq.passage_uncertainty([2, 4, 6], contradiction) == approx(1.8)
    assert eq.passage_uncertainty([2, 4, 6], {}) is None


def test_adjacent_and_average_variants():
    assert eq.adjacent_links(3) == [(0, 1), (1, 2)]
    assert eq.average_uncertainty([2, 4, 9]) == 5


def test_projections():
    assert projections.inverse(3) == approx(0.75)
    assert projections.sigmoid(math.log(3)) == approx(0.75)
    assert projections.logistic(8 + 4 * math.log(3), midpoint=8, scale=4) == approx(0.75)
    assert projections.sigmoid(-1e6) == 0
