"""Opens pages in Chromium."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import Page, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP, PHONE = 1280, 375


@dataclass
class Visit:
    page: Page
    complaints: list = field(default_factory=list)
    requests: list = field(default_factory=list)


@contextmanager
def new_tab():
    """The tests of a file share one tab, since a new one takes seconds to compile plotly.js again."""
    on_path = filter(None, map(shutil.which, ["chromium", "chromium-tab", "google-chrome"]))
    path = os.environ.get("FANBENCH_CHROMIUM") or next(on_path, None)
    if path is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("no Chromium on PATH or in FANBENCH_CHROMIUM")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield chromium.new_page()
        chromium.close()


@contextmanager
def visiting(page, page_file, width, fragment=""):
    seen = Visit(page)
    listeners = {
        "console": lambda message: message.type in ("error", "warning") and seen.complaints.append(message.text),
        "pageerror": lambda error: seen.complaints.append(str(error)),
        "request": lambda sent: seen.requests.append(sent.url),
    }
    page.goto("about:blank")
    page.set_viewport_size({"width": width, "height": 800})
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        page.goto(page_file.as_uri() + fragment, timeout=120_000)
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        yield seen
    finally:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
