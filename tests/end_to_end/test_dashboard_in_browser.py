import csv
from dataclasses import replace

import pytest
from msgspec.structs import replace as replace_fields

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
from fanbench_dashboards.wording import TIMES
from support.asking import question_of
from support.browser import LAPTOP, PHONE, new_tab, visiting
from support.results import decided, design, overloaded, rivals, threshold_sweep
from support.summaries import HOSTILE, at_commit, comparison, hostile, many_routes, repeats, run_of, without_samples


@pytest.fixture(scope="module")
def tab():
    with new_tab() as page:
        yield page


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


@pytest.fixture
def small(tab, tmp_path):
    (path := tmp_path / "page.html").write_text(render_page([comparison()]), encoding="utf-8")
    with visiting(tab, path, LAPTOP) as seen:
        yield path, seen.page.locator("#run1-tail-1")
        assert seen.complaints == []


def ranges(figure):
    return figure.locator(".chart").evaluate("plot => [plot.layout.xaxis.range, plot.layout.yaxis.range]")


def zoom(figure, left, right):
    figure.scroll_into_view_if_needed()
    box, mouse = figure.locator(".nsewdrag").first.bounding_box(), figure.page.mouse
    mouse.move(box["x"] + left * box["width"], box["y"] + 0.4 * box["height"])
    mouse.down()
    mouse.move(box["x"] + right * box["width"], box["y"] + 0.6 * box["height"], steps=4)
    mouse.up()


def until_range_differs(figure, axis, before):
    plot = figure.locator(".chart").element_handle()
    script = "([plot, axis, before]) => String(plot.layout[axis].range) !== String(before)"
    figure.page.wait_for_function(script, arg=[plot, axis, before], timeout=20_000)


def test_hiding_rescales_zooming_keeps_ticks_and_the_link_keeps_both(small):
    path, figure = small
    whole = ranges(figure)
    assert "Drag to zoom" in figure.locator("figcaption").inner_text()
    figure.locator(".legendtoggle").nth(1).click()
    until_range_differs(figure, "yaxis", whole[1])
    assert 10 ** ranges(figure)[1][1] < 20 < 100 < 10 ** whole[1][1]
    zoom(figure, 0.5, 0.75)
    until_range_differs(figure, "xaxis", whole[0])
    figure.page.wait_for_function("document.querySelector('#run1-tail-1 [data-do=link]').hash.includes('xaxis')")
    ticks = "['.xtick', '.ytick'].every(kind => document.querySelectorAll(`#run1-tail-1 ${kind}`).length >= 2)"
    figure.page.wait_for_function(ticks, timeout=20_000)
    assert all(90 < float(text) < 99 for text in figure.locator(".xtick").all_text_contents())
    seen, link = ranges(figure), figure.locator("[data-do=link]").get_attribute("href")
    with visiting(figure.page, path, LAPTOP, link):
        assert ranges(figure) == seen
        hidden = "plot => plot.data.filter(each => each.visible === 'legendonly').map(each => each.legendgroup)"
        assert set(figure.locator(".chart").evaluate(hidden)) == {"pull"}
        figure.get_by_text("Reset").click()
        until_range_differs(figure, "xaxis", seen[0])
        assert ranges(figure) == whole


@pytest.mark.slow
def test_a_chart_is_saved_as_a_picture_and_as_its_data(small):
    _, figure = small
    saved = {}
    for kind in ("png", "csv"):
        with figure.page.expect_download() as download:
            figure.locator(f"[data-do={kind}]").click()
        assert download.value.suggested_filename == f"shop-rush-2026-01-02-0123abc-Latency-of-get.{kind}"
        saved[kind] = download.value.path()
    assert saved["png"].read_bytes().startswith(b"\x89PNG")
    assert saved["png"].stat().st_size > 20_000
    rows = list(csv.reader(saved["csv"].read_text().splitlines()))
    assert rows[0] == ["contender", "percentile", "median (ms)", "lowest (ms)", "highest (ms)"]
    assert ["pull", "99", "100", "90", "110"] in rows


@pytest.mark.slow
def test_many_long_names_leave_the_data_its_height_and_tables_their_first_column(tab, tmp_path):
    run = rivals(*(design(f"a design with the long name {at}", 10 * (at + 1)) for at in range(12)))
    (path := tmp_path / "page.html").write_text(render_page([run]), encoding="utf-8")
    with visiting(tab, path, PHONE) as seen:
        assert seen.page.locator("#run1-tail-1 .nsewdrag").bounding_box()["height"] > 240
        table = seen.page.get_by_role("region", name="Limits")
        assert table.evaluate("box => (box.scrollLeft = 9999, box.scrollLeft)") > PHONE
        first = table.locator("td").first
        assert "missed by" in first.inner_text()
        assert 0 <= first.bounding_box()["x"] < 40


@pytest.mark.slow
def test_the_index_is_a_scoreboard_of_rivals_that_leads_with_the_headlines(tab, tmp_path):
    def of_system(run, system, name):
        return name, Run(
            replace_fields(run.manifest, workload={"system": system}), replace_fields(run.summary, name=name)
        )

    runs = [("feed", threshold_sweep(), "sweep"), ("feed", decided(), "burst"), ("feed", overloaded(), "rate")]
    results = [*(of_system(run, system, name) for system, run, name in runs), ("odd", hostile())]
    files = render_linked(results, ["rate", "burst"])
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert [name for name, text in files.items() if len(text) > 1_000_000] == [PLOTLY]
    with visiting(tab, tmp_path / INDEX, PHONE) as seen:
        page, board = seen.page, seen.page.locator(".board").first
        assert seen.requests == [(tmp_path / name).as_uri() for name in (INDEX, PLOTLY)]
        assert page.locator("h2 a").all_text_contents() == ["rate", "burst"]
        assert page.locator(".board h3").all_text_contents() == ["Feed", "Feed: threshold (followers)", HOSTILE]

        def row(name):
            return [
                " ".join(each.split())
                for each in board.locator("tr:visible", has_text=name).locator("td").all_inner_texts()
            ]

        assert row("push") == [
            "push misses a limit in 1 of 2",
            f"undecided 1{TIMES} at most 240/s, overloaded",
            f"250{TIMES} 3 s, misses a limit",
        ]
        board.get_by_role("combobox").select_option("Get p99")
        assert row("pull")[1:] == ["overloaded", f"3{TIMES} 30 ms"]
        assert "The idea of hybrid." in board.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
        board.get_by_role("link", name="burst").first.click()
        page.get_by_text("All results").click()
        page.wait_for_url(f"**/{INDEX}")
        assert (seen.complaints, page.evaluate("window.hacked")) == ([], None)
