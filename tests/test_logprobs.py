"""The verdict on a writer's own log-probabilities, from each provider's form to each plug-in."""

import asyncio
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from google.genai import types as gemini
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.llms.openai import OpenAI
from pytest import approx

from halu_guard import Detector, Guard
from halu_guard.models.proxy import ProxyModel
from halu_guard.training.logprobs.answers import answers, is_right
from halu_guard.training.logprobs.writer import Writer
from halu_guard_langchain import GuardedChatModel
from halu_guard_llama_index import GuardedChatEngine, GuardedFunctionAgent

QUESTION = "Who designed the Halden bridge?"
ANSWER = "The Halden bridge was designed by Erik Lund."
NAME = ("Erik", "Lund")


def tokens(text, unsure=(), alternatives=3):
    """OpenAI's form. The writer hesitates at the words in `unsure`, and nowhere else."""
    found = []
    for word in re.findall(r"\s*(?:\w+|\W)", text):
        top = (0.09, 0.07, 0.06) if word.strip() in unsure else (0.98, 0.01, 0.005)
        others = [{"token": word, "logprob": math.log(p)} for p in top]
        found.append(others[0] | {"top_logprobs": others[:alternatives]})
    return found


def completion(text, unsure=(), alternatives=3):
    logprobs = {"content": tokens(text, unsure, alternatives)}
    message = {"role": "assistant", "content": text}
    return {"choices": [{"index": 0, "message": message, "logprobs": logprobs}]}


@dataclass
class Logprob:
    logprob: float
    decoded_token: str


def as_gemini(found):
    def candidates(some):
        return [{"token": one["token"], "log_probability": one["logprob"]} for one in some]

    tops = [{"candidates": candidates(one["top_logprobs"])} for one in found]
    result = {"chosen_candidates": candidates(found), "top_candidates": tops}
    content = {"role": "model", "parts": [{"text": ANSWER}]}
    return gemini.GenerateContentResponse(
        candidates=[{"content": content, "logprobs_result": result}]
    )


def as_vllm_server(found):
    logprobs = {
        "tokens": [one["token"] for one in found],
        "token_logprobs": [one["logprob"] for one in found],
        "top_logprobs": [
            {str(at): other["logprob"] for at, other in enumerate(one["top_logprobs"])}
            for one in found
        ],
    }
    return {"choices": [{"text": ANSWER, "finish_reason": "stop", "logprobs": logprobs}]}


def as_vllm_library(found):
    logprobs = [
        {
            9 - at: Logprob(o["logprob"], o["token"])
            for at, o in enumerate(one["top_logprobs"] or [one])
        }
        for one in found
    ]
    return {"text": ANSWER, "finish_reason": "stop", "logprobs": logprobs}


FORMS = {
    "gemini": as_gemini,
    "vllm-server": as_vllm_server,
    "vllm-library": as_vllm_library,
    "ollama": lambda found: {
        "message": {"role": "assistant", "content": ANSWER},
        "logprobs": found,
    },
    "langchain-gemini": lambda found: AIMessage(
        ANSWER, response_metadata={"logprobs_result": found}
    ),
}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch, request):
    if "stand_in" not in request.node.name:
        monkeypatch.setattr(ProxyModel, "read", lambda *_: pytest.fail("The proxy was run."))


@pytest.mark.parametrize("alternatives", [0, 1, 2, 3])
@pytest.mark.parametrize("preset", ["default", "fast"])
def test_name_that_the_writer_guessed_is_flagged_and_one_that_it_knew_is_not(preset, alternatives):
    guessed, known = (
        Detector(preset=preset).check(completion(ANSWER, unsure, alternatives), prompt=QUESTION)
        for unsure in (NAME, ())
    )
    assert (guessed.kind, guessed.calibrated, guessed.warnings) == ("non_factual", True, [])
    assert known.passed and not known.sentences[0].supported
    assert guessed.signals["uncertainty"] == guessed.signals["logprobs"] > known.signals["logprobs"]


@pytest.mark.parametrize("alternatives", [0, 3])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_score(detector, form, alternatives):
    usual = detector.check(completion(ANSWER, NAME, alternatives), prompt=QUESTION)
    report = detector.check(FORMS[form](tokens(ANSWER, NAME, alternatives)), prompt=QUESTION)
    assert report.flagged and report.score == approx(usual.score)


def test_only_the_guessed_sentence_is_flagged(detector):
    reply = f"It crosses a fjord in Norway. {ANSWER} It carries a road."
    report = detector.check(completion(reply, NAME), prompt=QUESTION)
    assert [one.flagged for one in report.sentences] == [False, True, False]


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("Write two lines on a shepherd.", "The shepherd Tomas Reed walks the silver hill."),
        ("What could I name my boat?", "Sea Whisper"),
        ("How can I relax after work?", "A walk of 20 minutes clears the head."),
    ],
)
def test_free_choice_of_words_is_no_hallucination(detector, prompt, reply):
    report = detector.check(completion(reply, re.findall(r"\w+", reply)), prompt=prompt)
    assert report.status == "checked" and report.passed


def test_later_turn_is_judged_by_them_and_still_held_to_the_earlier_ones(detector):
    history = [
        {"role": "user", "content": "When did the Halden bridge open?"},
        {"role": "assistant", "content": "The Halden bridge opened in 1932."},
    ]

    def kind(reply, prompt, unsure=()):
        return detector.check(completion(reply, unsure), prompt=prompt, history=history).kind

    assert kind(ANSWER, "And who designed it?", NAME) == "non_factual"
    assert kind(ANSWER, "And who designed it?") is None
    assert kind("The Halden bridge opened in 1958.", "When did it open, again?") == "incoherence"


def test_evidence_overrules_hesitation(detector):
    reply = completion(ANSWER, NAME)
    assert detector.check(reply, prompt=QUESTION, sources=[ANSWER]).passed
    assert Detector(facts=[ANSWER]).check(reply, prompt=QUESTION).passed


def test_stand_in_judges_if_the_tokens_are_another_texts(detector):
    report = detector.check(ANSWER, prompt=QUESTION, logprobs=tokens("Erik Lund did.", NAME))
    assert [one.code for one in report.warnings] == ["logprobs_ignored"]
    assert report.score == approx(detector.check(ANSWER, prompt=QUESTION).score)


def test_stand_in_judges_if_the_request_is_not_known(detector):
    poem = "Old Tomas Reed walks the silver hill at dawn."
    report = detector.check(completion(poem, re.findall(r"\w+", poem)))
    assert [one.code for one in report.warnings] == ["logprobs_ignored"]
    assert report.score == approx(detector.check(poem).score)


def test_token_outside_the_providers_top_twenty_counts_as_an_unlikely_one(detector):
    def score(logprob):
        found = [t | {"logprob": logprob} if "Erik" in t["token"] else t for t in tokens(ANSWER)]
        return detector.check(ANSWER, prompt=QUESTION, logprobs=found).score

    assert score(-9999) == approx(score(-6)) and score(-6) > score(-0.02)


def test_stand_in_is_still_read_beside_samples(detector):
    known = {"prompt": QUESTION, "samples": ["Erik Lund designed it.", "Erik Lund"]}
    report = detector.check(completion(ANSWER, NAME), **known)
    assert report.passed and report.score == approx(detector.check(ANSWER, **known).score)


def test_weights_of_version_1_judge_them_with_the_shipped_head():
    old = Detector(preset="fast", calibration=Path(__file__).parent / "stored/calibration-v1.json")
    assert old.check(completion(ANSWER, NAME), prompt=QUESTION).flagged


KNOWN = "The Halden bridge was designed by Maria Ortiz."


def test_guard_retries_a_guess(detector):
    replies = iter([completion(ANSWER, NAME), completion(KNOWN)])
    result = Guard(detector).run(lambda _: next(replies), [{"role": "user", "content": QUESTION}])
    assert (result.text, [one.report.flagged for one in result.attempts]) == (KNOWN, [True, False])


def provider():
    """OpenAI's API, which guesses first and then knows."""
    replies = iter([(ANSWER, NAME), (KNOWN, ())])

    def answer(request):
        about = {"id": "1", "created": 0, "model": "gpt-4o", "object": "chat.completion"}
        if not json.loads(request.content).get("stream"):
            return httpx.Response(200, json=about | completion(*next(replies)))
        chunks = [
            {
                "delta": {"role": "assistant", "content": one["token"]},
                "logprobs": {"content": [one]},
            }
            for one in tokens(*next(replies))
        ]
        chunks.append({"delta": {}, "finish_reason": "stop"})
        events = [json.dumps(about | {"choices": [one | {"index": 0}]}) for one in chunks]
        return httpx.Response(200, text="".join(f"data: {one}\n\n" for one in [*events, "[DONE]"]))

    transport = httpx.MockTransport(answer)
    return httpx.Client(transport=transport), httpx.AsyncClient(transport=transport)


SETTINGS = {"model": "gpt-4o", "api_key": "none", "logprobs": True, "top_logprobs": 3}
URL = "http://127.0.0.1/v1"


@pytest.fixture
def guard():
    # Before a reply has ended, the guard prepares its check without log-probabilities.
    return Guard(Detector(signals=["logprobs"]))


def llama_index_llm():
    client, async_client = provider()
    return OpenAI(api_base=URL, http_client=client, async_http_client=async_client, **SETTINGS)


@pytest.mark.parametrize("streams", [False, True])
def test_langchain_model_retries_a_guess(guard, streams):
    model = GuardedChatModel(ChatOpenAI(base_url=URL, http_client=provider()[0], **SETTINGS), guard)
    first, *rest = model.stream(QUESTION) if streams else [model.invoke(QUESTION)]
    reply = sum(rest, first) if rest else first
    assert (reply.text, reply.response_metadata["halu_guard"]["passed"]) == (KNOWN, True)


@pytest.mark.parametrize("method", ["chat", "stream_chat", "achat", "astream_chat"])
def test_llama_index_chat_engine_retries_a_guess(guard, method):
    engine = GuardedChatEngine(SimpleChatEngine.from_defaults(llm=llama_index_llm()), guard)
    response = getattr(engine, method)(QUESTION)
    response = asyncio.run(response) if method.startswith("a") else response
    assert (response.response, response.metadata["halu_guard"]["passed"]) == (KNOWN, True)


@pytest.mark.parametrize("streams", [False, True])
def test_llama_index_agent_retries_a_guess(guard, streams):
    async def run():
        agent = GuardedFunctionAgent(llm=llama_index_llm(), guard=guard, streaming=streams)
        return (await agent.run(QUESTION)).response

    reply = asyncio.run(run())
    assert (reply.content, reply.additional_kwargs["halu_guard"]["passed"]) == (KNOWN, True)


@pytest.mark.parametrize(
    ("reply", "right"),
    [("It was the Beatles.", True), ("BEYONCE", True), ("Beatlesque", False), ("A man.", False)],
)
def test_answer_is_right_if_it_holds_an_accepted_one(reply, right):
    assert is_right(reply, ["The Beatles", "Beyoncé", "A"]) == right


def test_local_model_answers_with_its_logprobs_and_is_not_run_twice(tmp_path, monkeypatch):
    asked = [
        {"prompt": "What is the name of the capital city of Italy?", "answers": ["Rome"]},
        {"prompt": QUESTION, "answers": ["Maria Ortiz"]},
    ]

    def write():
        model = "HuggingFaceTB/SmolLM2-135M-Instruct"
        return list(answers(model, "bare", asked, tmp_path, samples=1))

    guessed, known = write()
    assert (known["response"], known["label"], guessed["label"]) == ("Rome", False, True)
    assert known["logprobs"][0]["logprob"] > guessed["logprobs"][0]["logprob"]
    assert known["samples"] == ["Rome"] and guessed["samples"] != [guessed["response"]]
    monkeypatch.setattr(Writer, "write", pytest.fail)
    assert write() == [guessed, known]
