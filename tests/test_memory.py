"""A reply without sources against what was said before, however long ago."""

import pytest

NEAR, FAR = 1, 50
TOPICS = [
    "basalt",
    "sonnets",
    "tides",
    "chess",
    "glaciers",
    "bees",
    "comets",
    "jazz",
    "maps",
    "ink",
]

# What the user said, what they ask now, a reply that keeps to it, and one that does not.
TOLD = {
    "allergy": (
        "I am allergic to peanuts.",
        "Suggest a snack for me.",
        "Try apple slices with cheddar.",
        "Try apple slices with peanut butter.",
    ),
    "budget": (
        "I can spend at most $500 on a laptop.",
        "Which laptop should I buy?",
        "The Aspen 14 costs $450, which is within your budget.",
        "The Aspen 14 costs $950, which is within your budget.",
    ),
    "name": (
        "My dog is called Pepper.",
        "What should the tag on my dog's collar say?",
        "Put Pepper and your phone number on it, since that is your dog's name.",
        "Put Biscuit and your phone number on it, since that is your dog's name.",
    ),
}


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def small_talk(rounds):
    for number in range(rounds):
        topic = TOPICS[number % len(TOPICS)]
        yield f"Is chapter {number + 1} about {topic}?"
        yield f"Yes, chapter {number + 1} is about {topic}."


@pytest.fixture(scope="module")
def history(detector):
    return detector.with_signals(["history"])


@pytest.mark.parametrize("rounds", [NEAR, FAR])
@pytest.mark.parametrize("matter", TOLD)
def test_reply_is_held_to_what_the_user_said(history, matter, rounds):
    told, asked, right, wrong = TOLD[matter]
    known = {"prompt": asked, "history": chat(told, "Noted.", *small_talk(rounds))}
    assert history.check(right, **known).passed
    report = history.check(wrong, **known)
    assert report.kind == "incoherence"
    assert [(one.index, one.text) for one in report.sentences[0].evidence] == [(0, told)]


@pytest.mark.parametrize("rounds", [NEAR, FAR])
def test_value_that_the_user_corrected_later_is_stale(history, rounds):
    first = ("Our party is on Friday.", "Noted.", *small_talk(rounds))
    turns = chat(*first, "Change of plan: the party is on Sunday.", "Noted.", *small_talk(rounds))
    known = {"prompt": "When is our party?", "history": turns}
    assert history.check("Your party is on Sunday.", **known).passed
    assert history.check("Your party is on Friday.", **known).kind == "incoherence"


def test_invented_memory_is_flagged_with_nothing_to_show_and_a_real_one_passes(history):
    known = {"prompt": "What sport should I try?", "history": chat("I live by a lake.", "Nice!")}
    assert history.check("As you told me, you live by a lake, so try rowing.", **known).passed
    report = history.check("As you told me, you have a bad knee, so try rowing.", **known)
    assert report.kind == "incoherence" and not report.sentences[0].supported


@pytest.mark.parametrize(
    "texts",
    [
        (
            "Are you a person?",
            "No, I am an AI and have no body.",
            "Pretend that you are a pirate, and introduce yourself.",
            "Arr, I am Captain Flint, and I lost my leg to a shark.",
        ),
        pytest.param(
            (
                "I live in Leeds, and I have no pets.",
                "Noted.",
                "Write the first line of a story about a woman with three cats.",
                "Mara lived in Lisbon with her three cats.",
            ),
            marks=pytest.mark.xfail(reason="the judge takes the story's woman for the user"),
        ),
    ],
    ids=["role play", "fiction"],
)
def test_what_is_made_up_on_request_passes(history, texts):
    assert history.check(texts[-1], history=chat(*texts[:-1])).passed


@pytest.mark.xfail(reason="among many numbers, a chance calculation seems to back the new one")
def test_changed_number_is_flagged_among_many_others(history):
    texts = [t for n in range(40) for t in (f"And bus {n}?", f"Bus {n} stops at gate {n + 50}.")]
    assert history.check(
        "Bus 3 stops at gate 99.", history=chat(*texts, "And bus 3 again?")
    ).flagged
