import os
import shutil
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import Page, sync_playwright

from fanbench_dashboards.page import render_page
from support.summaries import HOSTILE, comparison, hostile, many_routes, run_of, without_samples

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


@pytest.fixture(scope="module")
def browser():
    on_path = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    path = os.environ.get("FANBENCH_CHROMIUM") or next(on_path, None)
    if path is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("no Chromium on PATH or in FANBENCH_CHROMIUM")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def page_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("dashboard") / "dashboard.html"
    runs = [comparison(), hostile(), many_routes(), without_samples(), run_of([])]
    path.write_text(render_page(runs), encoding="utf-8")
    return path


@pytest.fixture(scope="module", params=[LAPTOP, PHONE])
def visit(browser, page_file, request):
    page = browser.new_page(viewport={"width": request.param, "height": 800})
    seen = Visit(page)
    page.on("console", lambda message: message.type in ("error", "warning") and seen.complaints.append(message.text))
    page.on("pageerror", lambda error: seen.complaints.append(str(error)))
    page.on("request", lambda sent: seen.requests.append(sent.url))
    page.goto(page_file.as_uri())
    page.wait_for_selector("body[data-drawn]", timeout=120_000)
    yield seen
    page.close()


def test_it_loads_without_errors_or_requests(visit, page_file):
    assert visit.complaints == []
    assert visit.requests == [page_file.as_uri()]


def test_every_chart_is_drawn_with_axis_titles_and_a_way_to_read_it(visit):
    assert visit.page.locator("#run1 figure").count() == 10
    for figure in visit.page.locator("figure").all():
        assert figure.locator(".cartesianlayer .trace").count() > 0
        assert figure.locator(".xtitle").text_content()
        assert figure.locator("figcaption").text_content()
    assert visit.page.locator("#run1-time .infolayer text[class$=title]").all_text_contents() == [
        "Time since the warm-up ended (s)",
        "Latency p50 (ms, log)",
        "Latency p99 (ms, log)",
        "Goodput (requests/s)",
        "Backlog (deliveries)",
    ]


def test_legends_and_labels_leave_room_for_the_data(visit):
    for chart in visit.page.locator("#run1 .chart").all():
        assert chart.locator(".nsewdrag").first.bounding_box()["width"] > chart.bounding_box()["width"] / 2


def test_the_toolbar_offers_nothing_that_leaves_the_machine(visit):
    titles = visit.page.locator(".modebar-btn").evaluate_all("all => all.map(button => button.dataset.title)")
    assert {title.split()[0] for title in titles} == {"Download", "Reset"}


def test_hostile_text_is_inert(visit):
    page = visit.page
    chart = page.locator("#run2-tail .chart").first
    chart.evaluate("chart => Plotly.Fx.hover(chart, [{curveNumber: 0, pointNumber: 0}])")
    assert HOSTILE.replace(" ", "") in chart.locator(".hovertext").text_content(timeout=5000).replace(" ", "")
    assert page.locator("#run2 h1").text_content() == HOSTILE
    assert page.evaluate("window.hacked") is None
    assert page.locator("img, b, svg a").count() == 0


def test_the_page_does_not_scroll_sideways(visit):
    visit.page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert visit.page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
