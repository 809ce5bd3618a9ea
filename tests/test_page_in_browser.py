"""The page as people use it, in headless Chromium."""

import pytest
from browsing import LOWEST_CONTRAST, launched, needs_browser, settle, shown
from reports import checked, claim, evidence, flagged, supported, unscored, unverified

from halu_guard.page.document import Page

pytestmark = needs_browser

MIXED = [
    supported(id="backed"),
    unscored(id="greeting"),
    flagged(0.6, "unsupported", id="doubtful"),
    unverified(id="open"),
    unscored("Line 5 is not JSON.", id="broken"),
    flagged(0.9, id="wrong"),
]
WORST_FIRST = ["wrong", "doubtful", "broken", "open", "backed", "greeting"]
OPEN_ALL = "document.querySelectorAll('details').forEach((one) => (one.open = true))"


@pytest.fixture(scope="module")
def browser():
    yield from launched()


@pytest.fixture
def visit(browser, tmp_path):
    """Open reports as a page. Any complaint of the browser, or any request, fails the test."""
    path, events, tabs = tmp_path / "page.html", [], []

    def run(reports, row=None, **options):
        page = Page("logs")
        for report in reports:
            page.add(report, row)
        path.write_bytes("".join(page.chunks()).encode())
        tabs.append(tab := browser.new_page(**options))
        for event in "console", "pageerror", "dialog":
            tab.on(event, lambda what: events.append(str(what)))
        tab.on("request", lambda sent: sent.url == path.as_uri() or events.append(sent.url))
        tab.goto(path.as_uri(), timeout=120_000)
        settle(tab)
        return tab

    run.events = events
    yield run
    for tab in tabs:
        tab.close()
    assert events == []


def style(locator, name):
    return locator.evaluate_all(f"(all) => all.map((node) => getComputedStyle(node).{name})")


def test_the_worst_come_first_and_no_two_standings_look_alike(visit):
    tab = visit(MIXED)
    assert shown(tab) == WORST_FIRST
    pills = tab.locator("article .verdict")
    assert [" ".join(text.split()) for text in pills.all_inner_texts()] == [
        "✗ Flagged: contradicts a source",
        "✗ Flagged: unsupported",
        "! Not checked",
        "? Unverified",
        "✓ Supported",
        "– No claims",
    ]
    assert len(set(style(pills, "color"))) == 5
    assert tab.locator(".tiles b").all_inner_texts() == ["2", "1", "1", "1", "1"]


def test_filter_search_and_order_work_together(visit):
    tab = visit(MIXED)
    tab.locator(".tiles button", has_text="Likely").click()
    assert shown(tab) == ["wrong", "doubtful"]
    tab.get_by_label("Order").select_option("input")
    assert shown(tab) == ["doubtful", "wrong"]
    tab.get_by_role("button", name="Unsupported").click()
    assert shown(tab) == ["doubtful"]
    tab.get_by_role("searchbox").fill("CAFE captain")
    assert shown(tab) == []
    assert tab.get_by_role("status").inner_text() == "No reply matches"
    tab.get_by_role("button", name="Unsupported").click()
    assert shown(tab) == ["open"]
    tab.get_by_role("searchbox").fill("120 people")
    assert shown(tab) == ["doubtful", "wrong"]


def test_the_keyboard_alone_filters_searches_and_opens_a_graph(visit):
    tab = visit(MIXED)
    for key in "Tab", "Enter":
        tab.keyboard.press(key)
    assert shown(tab) == ["wrong", "doubtful"]
    tab.keyboard.type("/doubt")
    assert shown(tab) == ["doubtful"]
    assert not tab.locator(".semantic").is_visible()
    for key in "Tab", "Tab", "Tab", "Enter":
        tab.keyboard.press(key)
    assert tab.locator(".semantic li").inner_text().split() == ["1", "ferry", "holds", "210", "4.2"]


def test_marks_fall_on_the_right_words_after_emoji_and_lone_surrogates(visit):
    reply = "👩‍👩‍👧 Hi!\r\n𝒯he \ud83d ferry 🚢 holds 210 people."
    start = reply.index("𝒯")
    tab = visit([checked(claim(reply[start:], start=start, wrong="210"))], {"response": reply})
    assert tab.locator("mark").all_inner_texts() == ["210"]
    assert tab.locator(".words").all_inner_texts() == [
        "👩‍👩‍👧 Hi!",
        "𝒯he \ufffd ferry 🚢 holds 210 people.",
    ]


def test_markup_in_a_reply_is_shown_and_found_as_text(visit):
    text = '"></noscript></script><img src=x.png onerror=alert(1)> &amp; <!-- {{ 7 * 7 }}'
    sentence = claim(text, wrong=text, evidence=[evidence(text, source_id=text)])
    tab = visit([supported(), checked(sentence, id=text)], {"response": text, "prompt": text})
    tab.get_by_role("searchbox").fill("<img &amp; 7")
    assert shown(tab)[0] == tab.locator("mark").inner_text() == text
    assert tab.locator("img").count() == 0


def test_the_policy_stops_a_script_that_is_not_ours(visit):
    tab = visit(MIXED)
    with tab.expect_console_message():
        tab.evaluate(
            "document.body.append(Object.assign(document.createElement('script'),"
            " { text: 'window.ran = true' }))"
        )
    assert tab.evaluate("window.ran") is None
    assert "Content Security Policy" in visit.events.pop()


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_every_text_is_legible_in_either_scheme(visit, scheme, is_dark):
    tab = visit(MIXED, color_scheme=scheme)
    (background,) = style(tab.locator("body"), "backgroundColor")
    assert (int(background.removeprefix("rgb(").split(",")[0]) < 64) == is_dark
    assert tab.evaluate(LOWEST_CONTRAST) >= 4.5


def test_evidence_is_beside_its_claim_and_on_a_narrow_window_below(visit):
    word = "x" * 300
    long = claim(f"{word} is {word}y.", wrong=word, triple=(word, "is", f"{word}y"))
    tab = visit([*MIXED, checked(long, id=word)], {"response": "", "prompt": word})
    tab.evaluate(OPEN_ALL)
    words, quote = tab.locator(".words").first, tab.locator("blockquote").first
    assert words.bounding_box()["y"] == quote.bounding_box()["y"]
    tab.set_viewport_size({"width": 320, "height": 640})
    assert words.bounding_box()["x"] == quote.bounding_box()["x"]
    rights = "(all) => all.map((node) => node.getBoundingClientRect().right)"
    assert max(tab.locator("main *:not(svg *)").evaluate_all(rights)) <= 320


def test_without_scripts_the_cards_still_show(visit):
    tab = visit(MIXED, java_script_enabled=False)
    assert shown(tab) == WORST_FIRST
    assert not tab.get_by_role("searchbox").is_visible()


def test_ten_thousand_replies_are_paged_and_all_searched(visit):
    reports = [unverified(f"Gate {n}x is open.", id=n) for n in range(9_999)]
    tab = visit([*reports, flagged(id="last")])
    assert shown(tab) == ["last", *map(str, range(24))]
    tab.get_by_role("button", name="Next").click()
    settle(tab)
    assert tab.get_by_role("status").inner_text() == "26–50 of 10,000"
    assert tab.locator("article:focus h3").inner_text() == "24"
    tab.get_by_role("spinbutton").fill("9999")
    tab.keyboard.press("Enter")
    assert shown(tab)[-1] == "9998"
    tab.get_by_role("searchbox").fill("7777x")
    assert shown(tab) == ["7777"]


def test_a_notebooks_card_follows_its_theme_and_styles_nothing_else(browser):
    tab = browser.new_page(color_scheme="light")
    outside = "<article><mark>A cell</mark></article>"
    tab.set_content(outside)
    before = style(tab.locator("article, mark"), "background")
    tab.set_content(f'<body data-jp-theme-light="false">{outside}{flagged()._repr_html_()}')
    assert style(tab.locator("article, mark"), "background")[:2] == before
    assert style(tab.locator(".halu-guard article"), "backgroundColor") == ["rgb(26, 30, 37)"]
    assert tab.locator(".halu-guard mark").inner_text() == "210"
