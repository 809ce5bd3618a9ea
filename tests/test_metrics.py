import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as reference

from halu_guard import Exchange, InputError, Report
from halu_guard.training.baseline import WordOverlap
from halu_guard.training.evaluation import evaluate
from halu_guard.training.metrics import group_draws, measure
from halu_guard.training.rows import LabelledSpan, Row
from halu_guard.training.wikibio import chance, five_metrics


def test_metrics_agree_with_scikit_learn_under_ties_and_weights():
    random = np.random.default_rng(0)
    labels, scores = random.integers(0, 2, 200), random.random(200).round(1)
    flags = scores >= 0.5
    weights = group_draws([str(i // 4) for i in range(200)], 3)
    ours = measure(labels, scores, flags, weights)
    for name, function, said in [
        ("auroc", reference.roc_auc_score, scores),
        ("auc_pr", reference.average_precision_score, scores),
        ("precision", reference.precision_score, flags),
        ("recall", reference.recall_score, flags),
        ("f1", reference.f1_score, flags),
    ]:
        assert ours[name] == approx([function(labels, said, sample_weight=w) for w in weights])


def test_calibration_error_by_hand():
    # Bin 0.9: says 0.95, is 0.5. Bin 0.1: says 0.15, is 0. Each holds half of the rows.
    figures = measure([1, 0, 0, 0], [0.95, 0.95, 0.15, 0.15], [1, 1, 0, 0], np.ones((1, 4)))
    assert figures["ece"] == approx([0.3])


def test_bootstrap_keeps_a_group_together():
    weights = group_draws(["a", "b", "a", "c"], 50)
    assert (weights[:, 0] == weights[:, 2]).all()
    assert (weights[:, 0] != weights[:, 1]).any()


def test_wikibio_metrics_leave_wholly_invented_passages_out_of_nonfact_star():
    gold = [[0, 0.5, 1], [1, 1], [0, 0]]
    # The invented passage scores lowest, which may hurt every column but NonFact*.
    figures = five_metrics(gold, [[2, 3, 4], [0, 0], [1, 1]], [0.5, 1, 0])
    assert figures[0] < 100
    assert (figures[1], *figures[3:]) == approx((100, 100, 100))
    assert chance(gold) == approx((400 / 7, 20, 300 / 7, 0, 0))


def unchecked(identifier, **fields):
    defaults = {"status": "no_claims", "threshold": 0.5, "passed": True, "detector": "test"}
    return Report(id=identifier, **defaults | fields)


ROW = Row(Exchange(id=1, response="No idea."), True, [LabelledSpan(start=0, end=7)], "g", "QA")


def test_hallucination_outside_every_claim_counts_as_a_miss():
    results = evaluate([ROW], [unchecked(1)], WordOverlap(), draws=5)
    ours = {r.level: r.metrics["recall"].value for r in results if r.scorer == "halu-guard"}
    assert ours == {"reply": 0, "sentence": 0}


@pytest.mark.parametrize(
    ("reports", "message"),
    [
        ([], "1 rows but 0 reports"),
        ([unchecked(2)], "not about row 1"),
        ([unchecked(1, status="error", error={"code": "c", "message": "m"})], "was not checked"),
    ],
)
def test_reports_that_do_not_cover_the_rows_are_refused(reports, message):
    with pytest.raises(InputError, match=message):
        evaluate([ROW], reports, WordOverlap())
