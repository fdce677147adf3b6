import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import pytest
from playwright.sync_api import Page, sync_playwright

from fanbench.advisor.answer import advice_of
from fanbench.advisor.model.candidates import Candidates
from fanbench.advisor.model.costs import reference
from fanbench.analysis.regression.verdict import compare
from fanbench.analysis.trends import trends_of
from fanbench.core.comparison import Criteria
from fanbench.core.summary import Run
from fanbench_dashboards.advice_page import render_advice
from fanbench_dashboards.before_and_after import render_comparison
from fanbench_dashboards.linked_pages import render_linked
from fanbench_dashboards.page import render_page
from fanbench_dashboards.rendering import INDEX, PLOTLY
from fanbench_dashboards.trend_page import render_trends
from support.asking import question_of
from support.summaries import HOSTILE, at_commit, comparison, hostile, many_routes, repeats, run_of, without_samples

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
def tab():
    """All tests share one tab, since a new one takes seconds to compile plotly.js again."""
    on_path = filter(None, map(shutil.which, ["chromium", "chromium-tab", "google-chrome"]))
    path = os.environ.get("FANBENCH_CHROMIUM") or next(on_path, None)
    if path is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("no Chromium on PATH or in FANBENCH_CHROMIUM")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield chromium.new_page()
        chromium.close()


@pytest.fixture(scope="module")
def page_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("dashboard") / "dashboard.html"
    runs = [comparison(), hostile(), many_routes(), without_samples(), run_of([])]
    path.write_text(render_page(runs), encoding="utf-8")
    return path


@pytest.fixture(scope="module", params=[PHONE, pytest.param(LAPTOP, marks=pytest.mark.slow)])
def visit(tab, page_file, request):
    with visiting(tab, page_file, request.param) as seen:
        yield seen


@contextmanager
def visiting(page, page_file, width):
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
        page.goto(page_file.as_uri(), timeout=120_000)
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        yield seen
    finally:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)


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


def before_and_after():
    runs = [Run(hostile().manifest, run_of(repeats(HOSTILE, ms, ms + 1, ms), name=HOSTILE).summary) for ms in (20, 40)]
    return render_comparison(compare(*runs, Criteria(), (HOSTILE, HOSTILE)), *runs)


def trend():
    runs = [hostile(), without_samples(), run_of([]), *(at_commit(comparison(), day) for day in range(1, 29))]
    return render_trends(trends_of([(HOSTILE, run) for run in runs], []))


def advice():
    question = replace(question_of(users="300", reads="100", posts="10"), name=HOSTILE, source=HOSTILE)
    candidates = Candidates(question.scenario.with_rare_burst(), ["pull", "hybrid"], {"redis": reference()})
    return render_advice(advice_of(question, candidates, reference().accuracy, HOSTILE, warnings=[HOSTILE]))


@pytest.mark.slow
@pytest.mark.parametrize("render", [before_and_after, trend, advice])
def test_the_other_pages_are_drawn_on_a_phone_with_hostile_text_inert(render, tab, tmp_path):
    (path := tmp_path / "page.html").write_text(render(), encoding="utf-8")
    with visiting(tab, path, PHONE) as seen:
        page = seen.page
        assert (seen.complaints, seen.requests) == ([], [path.as_uri()])
        assert page.locator("figure:has(.scatterlayer .point)").count() == page.locator("figure").count() >= 3
        assert HOSTILE in page.locator("main").inner_text()
        assert (page.evaluate("window.hacked"), page.locator("img, b, svg a").count()) == (None, 0)
        assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


@pytest.mark.slow
def test_linked_pages_share_one_plotly_and_lead_to_each_other(tab, tmp_path):
    files = render_linked([comparison(), comparison(), hostile()])
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert [name for name, text in files.items() if len(text) > 1_000_000] == [PLOTLY]
    pages = [name for name in files if name not in (PLOTLY, INDEX)]
    assert len(pages) == 3
    with visiting(tab, tmp_path / pages[0], PHONE) as seen:
        assert seen.requests == [(tmp_path / name).as_uri() for name in (pages[0], PLOTLY)]
        assert seen.page.locator(".cartesianlayer .trace").count() > 0
        seen.page.get_by_text("All results").click()
        seen.page.wait_for_url(f"**/{INDEX}")
        assert [link.get_attribute("href") for link in seen.page.locator("h2 a").all()] == pages
        assert seen.page.locator("h2 a").last.text_content() == HOSTILE
        assert seen.complaints == []
