"""Headless Chromium, for the tests of the page."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = os.environ.get("HALU_GUARD_BROWSER") or next(filter(None, map(shutil.which, _NAMES)), "")
needs_browser = pytest.mark.skipif(
    not CHROMIUM, reason="No Chromium is on PATH. Install one, or name it in HALU_GUARD_BROWSER."
)

# The lowest contrast, by WCAG's formula, between any text and what lies behind it.
LOWEST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  return Math.min(...[...document.querySelectorAll("main :not(svg *, noscript)")]
    .filter((node) => [...node.childNodes].some((child) => child.nodeType === Node.TEXT_NODE))
    .map((node) => luminance(getComputedStyle(node).color) / luminance(behind(node)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


def launched():
    # Playwright keeps an event loop running, so it must end before other modules' tests start.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )


def settle(tab):
    tab.wait_for_selector("#cards:not([aria-busy=true])", state="attached", timeout=120_000)


def shown(tab):
    settle(tab)
    return tab.locator("article h3").all_inner_texts()
