"""The generated dialogues that train the judge and the heads for earlier turns."""

from halu_guard.training.dialogue.generated import judge_rows, unseen_rows
from halu_guard.training.dialogue.rare import Reply, figures_of, fit_rare
from halu_guard.training.judge.examples import by_evidence, labelled_claims


def test_head_is_fitted_to_topics_that_the_judge_never_saw():
    taught, unseen = ({row["group"] for row in rows()} for rows in (judge_rows, unseen_rows))
    assert taught and unseen and not taught & unseen


def test_judge_learns_that_a_value_which_the_user_replaced_is_denied():
    changed = [row for row in judge_rows() if row["scene"] == "changed"]
    for rows in by_evidence(changed):
        claims = labelled_claims(rows, rows[0]["history"][-1]["content"])
        assert {one.allowed for one in claims} == {
            (True, False, False, False),
            (False, False, True, False),
        }


def test_assistants_own_earlier_word_never_teaches_the_judge_support():
    repeats = [row for row in judge_rows() if row["scene"] == "repeated" and not row["label"]]
    claims = labelled_claims(repeats, None)
    assert claims and not any(one.allowed[0] or one.allowed[2] for one in claims)


def test_head_flags_no_more_true_replies_of_a_set_than_its_rate_allows():
    def replies(source, label, start):
        return [Reply(source, f"{n}", label, [{"x": start + n / 100}]) for n in range(200)]

    hard = replies("hard", False, 1)
    rows = [*replies("easy", False, 0), *replies("easy", True, 2), *hard]
    loose, _ = fit_rare(rows, {}, {})
    strict, scores = fit_rare(rows, {}, {"hard": 0.02})
    figures = figures_of("head", rows, scores)
    flagged = [sum(model(one.inputs[0]) >= 0.5 for one in hard) for model in (loose, strict)]
    assert flagged[0] > 20 and flagged[1] <= 5
    assert figures["hard/head"]["false_alarms"] == 0.02 and figures["easy/head"]["recall"] > 0.4
