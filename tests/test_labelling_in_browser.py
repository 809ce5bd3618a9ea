"""Labelling on the page, in headless Chromium: mark, reload, download, and use the rows."""

import base64
import json
import re
import zlib
from dataclasses import replace
from pathlib import Path

import pytest
from browsing import LOWEST_CONTRAST, launched, needs_browser, settle, shown
from playwright.sync_api import expect
from reports import checked, claim, unscored
from typer.testing import CliRunner

from halu_guard import Exchange
from halu_guard.audit.logs import read_exchanges
from halu_guard.cli import app
from halu_guard.page.document import Page
from halu_guard.schema.messages import Reasoning
from halu_guard.schema.report import Call
from halu_guard.training.rows import read_rows
from halu_guard.verdict.weights import load_weights

pytestmark = needs_browser

TESTS = Path(__file__).parent
NO_STORAGE = "Object.defineProperty(window, 'localStorage', { get() { throw new Error(); } })"
FULL_STORAGE = """const set = Storage.prototype.setItem;
Storage.prototype.setItem = function (key, value) {
  if (value) throw new DOMException("", "QuotaExceededError");
  set.call(this, key, value);
}"""


@pytest.fixture(scope="module")
def browser():
    yield from launched()


@pytest.fixture
def tab(browser):
    """Any complaint of the browser, or any request for more than the file, fails the test."""
    context, events = browser.new_context(), []
    context.on("console", lambda what: events.append(str(what)))
    context.on("weberror", lambda what: events.append(str(what.error)))
    context.on("request", lambda sent: sent.url.startswith("file:") or events.append(sent.url))
    yield context.new_page()
    context.close()
    assert events == []


@pytest.fixture
def visit(tab, tmp_path):
    """Write rows as a page, and open it. Each sentence is a claim, with the row's `score`."""

    def run(rows, name="page.html", title="log.jsonl", reports=None, **options):
        page = Page(title, **options)
        for row, report in zip(rows, reports or map(report_on, rows), strict=True):
            page.add(report, row)
        (tmp_path / name).write_bytes("".join(page.chunks()).encode())
        tab.goto((tmp_path / name).as_uri())
        settle(tab)

    return run


def report_on(row):
    score = row.get("score", 0.1)
    found = re.finditer(r"[^\s.!][^.!]*\.", row["response"])
    claims = [claim(one[0], start=one.start(), score=score) for one in found]
    calls = [Call(name=one["name"]) for one in row.get("tool_calls", ())]
    return checked(*claims, id=row.get("id"), tool_calls=calls, signals={"grounding": score})


def reply(name, text="It is red. It is old. It is big.", **more):
    return {"id": name, "response": text, "sources": [f"On {name}."], **more}


def card(tab, name):
    return tab.get_by_role("article", name=name, exact=True)


def press(tab, name, word, part="The whole reply"):
    card(tab, name).get_by_role("group", name=part).get_by_role("button", name=word).click()


def states(tab):
    return dict(zip(shown(tab), tab.locator(".state").all_inner_texts(), strict=True))


def download(tab, button="Download all"):
    with tab.expect_download() as waiting:
        tab.get_by_role("button", name=button).click()
    return Path(waiting.value.path())


def rows_in(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def labels(tab, button="Download all"):
    return {row["id"]: row["label"] for row in rows_in(download(tab, button))}


def words(row, key):
    return [row["response"][span["start"] : span["end"]] for span in row[key]]


def label_in_turn(tab, count, key_for):
    for _ in range(count):
        name = tab.locator("article:focus h3").inner_text()
        tab.keyboard.press(key_for(name))
        tab.evaluate("lastKey")


def test_from_a_log_to_marks_to_figures_and_a_calibration(tab, tmp_path, monkeypatch):
    def run(command):
        result = CliRunner().invoke(app, f"{command} --preset fast")
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.chdir(tmp_path)
    rows = [
        {"id": f"{key}{n}", "response": f"Hall {n} seats {seats + n}.", "sources": [source]}
        for n in range(24)
        for source in [f"Hall {n} seats {100 + n}."]
        for key, seats in [("r", 100), ("w", 500)]
    ]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run("check log.jsonl --html page.html")
    tab.goto(Path("page.html").absolute().as_uri())
    tab.get_by_role("button", name="Label a random sample").click()
    label_in_turn(tab, 10, lambda name: name[0])
    expect(tab.locator("#progress")).to_contain_text("Needs more labels")
    tab.reload()
    tab.get_by_role("button", name="Label a random sample").click()
    label_in_turn(tab, 36, lambda name: name[0])
    expect(tab.locator("#progress")).to_contain_text("Enough to calibrate")

    path = download(tab, "Download the sample (46)")
    assert all(row["label"] == (row["id"][0] == "w") for row in rows_in(path))
    assert len({row["group"] for row in rows_in(path)}) == len({r["id"][1:] for r in rows_in(path)})
    figures = json.loads(run(f"eval {path} --json").splitlines()[0])
    assert figures["count"] == 46 and figures["metrics"]["auroc"]["value"] > 0.9
    assert "Replies with sources (46)" in run(f"calibrate {path} --out calibration.json")
    assert len(load_weights("fast", Path("calibration.json")).scalings) == 1
    run(f"train {path} --out weights.json")
    assert load_weights("fast", Path("weights.json")).validation[f"{path.name}, sources"]["rows"]

    run("check log.jsonl --html page.html --no-labels")
    tab.reload()
    assert len(shown(tab)) == 25 and not tab.get_by_role("button", name="Wrong").count()


def test_only_what_was_said_is_downloaded(visit, tab):
    calls = [{"name": "paint", "arguments": {}}]
    rows = [*map(reply, ["none", "some", "each", "one", "whole", "but", "undone"])]
    visit([*rows, reply("call", "It is red.", tool_calls=calls)])
    press(tab, "some", "Right", "Sentence 1")
    for number in 1, 2, 3:
        press(tab, "each", "Right", f"Sentence {number}")
    press(tab, "one", "Right", "Sentence 1")
    press(tab, "one", "Wrong", "Sentence 2")
    press(tab, "whole", "Wrong")
    press(tab, "but", "Right")
    press(tab, "but", "Wrong", "Sentence 3")
    press(tab, "undone", "Right")
    press(tab, "undone", "Right")
    press(tab, "call", "Right", "Sentence 1")
    assert states(tab)["call"] == states(tab)["some"] == "Partly marked, so not labelled yet"
    press(tab, "call", "Wrong", "Call 1")
    tab.reload()
    path = download(tab)
    got = {row["id"]: row for row in rows_in(path)}
    assert labels(tab) == {"each": 0, "one": 1, "whole": 1, "but": 1, "call": 1}
    assert got["each"]["spans"] == got["call"]["spans"] == [] and "spans" not in got["whole"]
    assert (words(got["one"], "spans"), words(got["one"], "unlabelled_spans")) == (
        ["It is old."],
        ["It is big."],
    )
    assert (words(got["but"], "spans"), got["but"]["unlabelled_spans"]) == (["It is big."], [])
    tab.get_by_label("Show").select_option("partly")
    assert shown(tab) == ["some"]

    reports = path.with_name("reports.jsonl")
    reports.write_text("\n".join(report_on(row).model_dump_json() for row in got.values()))
    printed = CliRunner().invoke(app, f"eval {path} --reports {reports} --json").stdout
    sentences = json.loads(printed.splitlines()[-1])
    assert (sentences["level"], sentences["count"], sentences["positives"]) == ("sentence", 9, 2)


def test_spans_count_code_points_and_any_text_comes_back(visit, tab):
    markup = '</script><img src=x.png onerror=alert(1)> "\\ \u2028\u202e'
    text = "👩‍👩‍👧 Hi!\r\n𝒯he \ud83d ferry 🚢 holds 210. It is 🟥."
    calls = [{"name": "pay", "arguments": {"9": 12345678901234567890, "1": 1.0}}]
    visit([reply("odd", text, prompt=markup, tool_calls=calls)], title=markup)
    for number in 1, 3:
        press(tab, "odd", "Wrong", f"Sentence {number}")
    tab.get_by_text("Whole input", exact=True).click()
    expect(tab.locator("dd").first).to_have_text(markup.replace("\u202e", "\ufffd"))
    expect(tab.locator("dd").last).to_contain_text("12345678901234567890")
    assert tab.locator("img").count() == 0
    (row,) = rows_in(download(tab))
    assert (row["response"], row["prompt"]) == (text, markup)
    assert words(row, "spans") == ["👩‍👩‍👧 Hi!", "It is 🟥."]
    assert json.dumps(row["tool_calls"][0]["arguments"]) == json.dumps(calls[0]["arguments"])


def as_checked(exchange):
    def kept(message):
        parts = (Reasoning() if isinstance(one, Reasoning) else one for one in message.parts)
        return replace(message, parts=tuple(parts))

    history = exchange.history and list(map(kept, exchange.history))
    names = [source.names for source in exchange.sources or ()]
    return exchange.model_dump(exclude={"history"}), history, exchange.prompt_message, names


def test_every_form_of_log_is_downloaded_as_it_was_checked(visit, tab):
    files = [TESTS / "cases" / "providers.jsonl", *sorted((TESTS / "logs").iterdir())]
    rows = [line.value for file in files for line in read_exchanges(file)]
    tool = {"type": "function", "function": {"name": "pay", "parameters": {"type": "object"}}}
    document = {"type": "document", "title": "FAQ", "source": {"type": "text", "data": "Free."}}
    rows += [
        {"response": "", "tool_calls": [{"name": "pay", "arguments": "{broken"}], "tools": [tool]},
        {"response": "No.", "sources": [], "tools": [], "history": [], "samples": ["Yes."]},
        {"response": "No.", "sources": [{"text": "A", "metadata": {"title": "FAQ"}}, {"n": 1}]},
        {"response": "No.", "logprobs": [{"token": "No.", "logprob": -0.5, "bytes": [78]}]},
        {"response": "No.", "prompt": [document, {"type": "text", "text": "Is it?"}]},
        {"response": "No.", "provider_citations": [{"cited_text": "A", "end": 3, "place": 0}]},
    ]
    visit(rows, reports=[unscored()] * len(rows))
    tab.keyboard.type("j" + "r" * len(rows))
    again = read_rows(download(tab, f"Download all labelled ({len(rows)})"))
    assert [as_checked(row.exchange) for row in again] == [
        as_checked(Exchange.parse(row)) for row in rows
    ]


def test_the_file_holds_nothing_that_no_check_reads(visit, tmp_path):
    def content():
        html = (tmp_path / "page.html").read_text(encoding="utf-8")
        blocks = re.findall(r'<script type="text/plain".*?>(.*?)</script>', html)
        return html + "".join(zlib.decompress(base64.b64decode(one)).decode() for one in blocks)

    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,PRIVATE"}}
    history = [
        {"role": "system", "content": "The rules."},
        {"role": "user", "content": [image], "user_email": "PRIVATE"},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "PRIVATE"}]},
    ]
    sources = [{"text": "Uncited.", "metadata": {"owner": "PRIVATE"}}]
    row = reply("a", history=history, sources=sources, api_key="PRIVATE", conversation_id="PRIVATE")
    visit([row])
    assert "The rules." in content() and "Uncited." in content() and "PRIVATE" not in content()
    visit([row], labels=False)
    assert "The rules." not in content() and "Uncited." not in content()


def test_marks_follow_their_reply_into_a_new_page_and_nowhere_else(visit, tab):
    visit([reply("a"), reply("b"), reply("c"), reply("c") | {"id": "twin"}])
    for name in "abc":
        press(tab, name, "Wrong", "Sentence 2")
    again = [reply("new"), reply("c", score=0.4), reply("c") | {"id": "twin"}]
    again += [reply("b", sources=["Another source."]), reply("a") | {"id": "moved"}]
    visit(again)
    assert labels(tab) == {"c": 1, "moved": 1}
    expect(tab.locator("#absent")).to_contain_text("1 reply that you marked")
    assert "It is" not in tab.evaluate("JSON.stringify(localStorage)")
    for other in {"name": "other.html"}, {"title": "other.jsonl"}:
        visit(again, **other)
        assert set(states(tab).values()) == {"The whole reply is"}


def test_a_fault_outlives_a_change_in_how_sentences_are_cut(visit, tab):
    row = reply("a", "It is red. It is old.")
    visit([row])
    press(tab, "a", "Wrong", "Sentence 2")
    visit([row], reports=[checked(claim(row["response"]), id="a")])
    assert words(rows_in(download(tab))[0], "spans") == ["It is old."]
    expect(tab.locator(".claim [aria-pressed=true]")).to_have_count(0)
    press(tab, "a", "Right", "Sentence 1")
    assert labels(tab) == {"a": 1}


def test_two_tabs_share_their_marks_and_all_can_be_deleted(visit, tab):
    visit([reply("a"), reply("b")])
    other = tab.context.new_page()
    other.goto(tab.url)
    press(other, "a", "Right")
    press(tab, "b", "Wrong")
    expect(card(tab, "a")).to_contain_text("Labelled right")
    assert labels(tab) == {"a": 0, "b": 1}
    tab.once("dialog", lambda question: question.accept())
    tab.get_by_text("How to label").click()
    tab.get_by_role("button", name="Delete all marks").click()
    expect(other.get_by_role("button", name="Download all labelled (0)")).to_be_disabled()


@pytest.mark.parametrize(("fault", "is_known_at_once"), [(NO_STORAGE, True), (FULL_STORAGE, False)])
def test_the_page_says_when_marks_cannot_be_stored(visit, tab, fault, is_known_at_once):
    tab.add_init_script(fault)
    visit([reply("a")])
    assert tab.get_by_role("alert").is_visible() == is_known_at_once
    press(tab, "a", "Wrong")
    expect(tab.get_by_role("alert")).to_contain_text("cannot store your marks")
    expect(tab.locator("#guide")).to_contain_text("not stored")
    assert labels(tab) == {"a": 1}


def test_the_keyboard_alone_marks_replies_and_sentences(visit, tab):
    visit([*map(reply, "abcd")])
    tab.keyboard.type("rw")
    expect(tab.locator("#guide")).to_be_hidden()
    tab.keyboard.type("jrnnwpp")
    expect(card(tab, "b").locator(".claim").first).to_be_focused()
    expect(tab.locator("#guide")).to_be_visible()
    expect(tab.locator("#announcement")).to_have_text(
        "b: Sentence 2 wrong. Labelled wrong, in 1 place."
    )
    tab.keyboard.type("jwkui")
    expect(card(tab, "c").locator("dd").first).to_have_text("On c.")
    tab.keyboard.press("Alt+w")
    tab.keyboard.type("/wr")
    assert labels(tab) == {"a": 0, "b": 1}


def test_a_key_that_is_held_down_labels_one_reply(visit, tab):
    visit([*map(reply, "abc")])
    tab.keyboard.press("j")
    for _ in range(3):
        tab.keyboard.down("r")
    assert labels(tab) == {"a": 0}


def test_labelling_what_is_not_marked_skips_no_reply_as_the_page_turns(visit, tab):
    visit([reply(str(n)) for n in range(30)])
    tab.get_by_label("Show").select_option("unmarked")
    settle(tab)
    card(tab, "0").focus()
    tab.keyboard.type("r" * 27)
    assert list(labels(tab, "Download all labelled (27)")) == [str(n) for n in range(27)]


def test_the_sample_is_blind_to_scores_and_reaches_past_the_worst(visit, tab):
    visit([reply(str(n), score=1 - n / 200) for n in range(200)], most=40)
    expect(tab.locator("main")).to_contain_text("only a random sample of 40 replies")
    expect(tab.get_by_text("so it cannot be labelled").first).to_be_visible()
    worst = [one.get_attribute("aria-label") for one in tab.locator(".markable").all()]
    for name in worst:
        press(tab, name, "Wrong")
    expect(tab.locator("#biased")).to_contain_text("labelled outside the random sample")
    tab.get_by_role("button", name="Label a random sample").click()
    label_in_turn(tab, 12, lambda _: "r")
    fair, everything = labels(tab, "Download the sample"), labels(tab)
    assert len(fair) >= 12 and set(everything) - set(fair) <= set(worst)
    assert set(fair) < set(everything)
    assert 60 < sum(map(int, fair)) / len(fair) < 140


def test_progress_counts_groups_and_a_broken_row_cannot_be_marked(visit, tab):
    rows = [reply(name, f"It is {name}.", sources=[name[0]]) for name in ("a1", "a2", "b1", "b2")]
    visit([reply("broken"), *rows], reports=[unscored("No model."), *map(report_on, rows)])
    tab.keyboard.type("jrjrrrw")
    expect(tab.locator("#progress label")).to_have_text(["2 of 15 right", "1 of 15 wrong"])
    assert "broken" not in labels(tab)


def test_progress_leaves_out_a_reply_whose_fault_may_lie_in_a_call_alone(visit, tab):
    calls = [{"name": "paint", "arguments": {}}]
    visit([reply(name, tool_calls=calls) for name in ("right", "words", "call", "whole")])
    press(tab, "right", "Right")
    press(tab, "words", "Wrong", "Sentence 1")
    press(tab, "call", "Wrong", "Call 1")
    press(tab, "whole", "Wrong")
    expect(tab.locator("#progress label")).to_have_text(["1 of 15 right", "1 of 15 wrong"])


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_marks_are_legible_and_fit_a_narrow_window(visit, tab, scheme):
    tab.emulate_media(color_scheme=scheme)
    tab.set_viewport_size({"width": 320, "height": 640})
    visit([reply("a", prompt="x" * 300)])
    tab.get_by_text("How to label").click()
    tab.keyboard.type("jinrw")
    expect(tab.locator("dd").first).to_be_visible()
    expect(tab.locator("[aria-pressed=true]")).to_have_count(3)
    assert tab.evaluate(LOWEST_CONTRAST) >= 4.5
    assert tab.evaluate("document.documentElement.scrollWidth") == 320
