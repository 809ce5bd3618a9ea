"""Signals without evidence must not drown those that have some."""

import pytest

from halu_guard.annotate.graph.mentions import is_on_speaker


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("I was born in Graz in 1961.", True),
        ("i work nights at a bakery", True),
        ("My sister's dog is called Rex.", True),
        ("Pizza is my favourite food.", True),
        ("I think that Sydney is the capital of Australia.", False),
        ("Sydney is the capital, as I said.", False),
        ("We use only a tenth of our brains.", False),
        ("You can see Paris from Lyon.", False),
        ("Elizabeth I ruled until 1650.", False),
        ("World War I ended in 1920.", False),
    ],
)
def test_claim_is_on_its_speaker_only_if_no_clause_is_about_the_world(parse, sentence, expected):
    assert is_on_speaker(parse(sentence)) == expected


def test_no_guess_takes_what_speakers_say_of_themselves_for_non_factual(detector):
    reply = "I was born in Graz in 1961. Mara Voss won the Thale Prize in 1987."
    for name in ("uncertainty", "dialogue"):
        report = detector.with_signals([name]).check(reply, prompt="Who won the Thale Prize?")
        own, other = report.sentences
        assert own.score == 0 < other.score


def test_small_talk_scores_far_below_a_contradiction_although_it_strays(detector):
    history = chat("any pets?", "i have two cats", "nice, i just got back from work")
    strays = detector.check("i collect old maps and i play the cello", history=history)
    assert strays.score < 0.05
    assert detector.check("i have never had a pet", history=history).score > 0.3


def test_summary_of_turns_that_lie_far_back_is_on_the_topic(detector):
    history = chat(
        "I want a nightly backup of /srv/photos to my NAS, using rsync.",
        "Use cron at 03:30, keep removed files, and log to /var/log/photo-backup.log.",
        "Skip weekends, nothing changes then.",
        "Use 1-5 in the day-of-week field.",
        "I don't want email alerts.",
        "Then redirect all output.",
        "Describe the final setup in one sentence.",
    )
    summary = "At 03:30, rsync copies /srv/photos to your NAS and keeps any removed files."
    stray = "Emperor penguins breed on the sea ice, and the males incubate the eggs all winter."
    on_topic = detector.with_signals(["relevance"])
    assert on_topic.check(summary, history=history).score == 0
    assert on_topic.check(stray, history=history).flagged
