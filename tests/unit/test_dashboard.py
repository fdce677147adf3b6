import html
import json
import re

import pytest

from fanbench.core.summary import Counterexample, Drain, Note, Requests, Spread
from fanbench_dashboards.charts.axes import log_axis
from fanbench_dashboards.charts.freshness import freshness_chart
from fanbench_dashboards.charts.metric import metric_chart
from fanbench_dashboards.charts.processes import cpu_chart, memory_chart
from fanbench_dashboards.charts.spread import reached, spread_chart
from fanbench_dashboards.charts.tail import tail_chart
from fanbench_dashboards.charts.timeline import timeline_chart
from fanbench_dashboards.contenders import contenders_of
from fanbench_dashboards.page import render_page
from fanbench_dashboards.rendering import packed_plotly_js
from fanbench_dashboards.tables.backlog import backlog_table
from fanbench_dashboards.tables.freshness import freshness_table
from fanbench_dashboards.tables.operations import operations_table
from fanbench_dashboards.tables.ranks import limits_table, ranks_table
from fanbench_dashboards.tables.trials import trials_table
from fanbench_dashboards.tables.work import work_apart_table, work_table
from fanbench_dashboards.theme import styles_of
from fanbench_dashboards.trust import audit_of
from support.results import decided, design, rivals, threshold_sweep
from support.summaries import (
    HOSTILE,
    METRICS,
    comparison,
    freshness,
    hostile,
    many_routes,
    repeats,
    run_of,
    trial,
    without_samples,
)

WRONG = {"verdict": "wrong", "counterexamples": [Counterexample("duplicate", "post 7 came twice")]}
INVALID = {"verdict": "invalid", "reasons": ["the generator was late"]}
FIGURE = re.compile(r'<script type="application/json">(.*?)</script>', re.DOTALL)


def page_of(*runs):
    return render_page(runs).replace(packed_plotly_js(), "")


def sections(page):
    return re.findall(r'<section id="run1-(\w+)"', page)


def contenders_from(*trials):
    return contenders_of(run_of(trials).summary)


def texts(row):
    return [cell.text for cell in row]


def first_metric(trials):
    summary = run_of(trials).summary
    return ranks_table(summary, contenders_of(summary)).rows[0][1:]


def lines(chart):
    return [trace for trace in chart.figure.data if trace.mode == "lines+markers" and trace.hovertext]


def test_sections_come_in_order():
    expected = ["conclusion", "findings", "contenders", "tail", "time", "freshness", "cost", "trust", "repeat"]
    assert sections(page_of(comparison())) == expected


def test_the_conclusion_leads_and_the_command_ends():
    page = page_of(comparison())
    expected = [
        "Use push or hybrid; which is better is undecided.",
        "At a glance",
        "The idea of pull.",
        "Undecided against push: hybrid 11 ms",
        "9 of 9 trials valid",
        "One trace for every trial (SHA-256 abababababab)",
        "9,000 scheduled: 9,000 ok, 0 failed, 0 timed out, 0 dropped",
        "900 writes, 63 final pages",
        "300 times",
        "fanbench run shop/rush --seed 7",
        "0123abc",
        "Some CPU, 8 cores, 16 GB",
    ]
    places = [page.index(expected[0]), *(page.rindex(text) for text in expected[1:])]
    assert places == sorted(places)


def test_sections_without_data_are_left_out():
    assert sections(page_of(many_routes())) == [
        "conclusion",
        "findings",
        "contenders",
        "tail",
        "time",
        "trust",
        "repeat",
    ]


def test_a_run_without_trials_says_so():
    page = page_of(run_of([], complete=False))
    assert sections(page) == ["conclusion", "findings", "trust", "repeat"]
    assert "No trial finished." in page


def test_an_interrupted_run_without_samples_warns_at_the_top():
    page = page_of(without_samples())
    assert page.index("cut short. Only") < page.index('id="run1-trust"')
    assert not re.search(r"\bNaN\b|>None<", page)


def test_several_runs_get_a_part_each_and_share_one_plotly():
    page = render_page([comparison(), many_routes()])
    assert re.findall(r"<h1>(.*)</h1>", page) == ["shop/rush", "load"]
    assert "not compared with each other" in page
    assert page.count(packed_plotly_js()) == 1


def test_different_traces_are_named():
    audit = audit_of(run_of([trial("push"), trial("pull", trace_sha256="cd" * 32)]))
    assert audit["Trace"].startswith("2 different traces")
    assert "cdcdcdcdcdcd for pull" in audit["Trace"]


def test_unchecked_answers_are_not_called_right():
    assert "not checked" in audit_of(many_routes())["Answers checked"]


def test_the_ranks_show_outcomes_intervals_and_ratios():
    push, pull, hybrid = first_metric(comparison().summary.trials)
    assert (push.text, push.tag, push.details) == ("9.97 ms", "undecided", ["7.77 to 12.8 ms"])
    assert (hybrid.tag, " ".join(hybrid.details[1:])) == ("undecided", "against push: 0.684 to 1.77 times")
    assert (pull.tag, pull.details[1:]) == ("beaten by 2", ["10\N{MULTIPLICATION SIGN} the best", "over the limit"])


def test_a_wide_interval_does_not_look_like_a_win():
    cells = first_metric(repeats("a", 10, 10, 10) + repeats("b", 20, 20, 20) + repeats("c", 5, 50, 500, limits=[]))
    assert [(cell.tag, cell.tone) for cell in cells[1:]] == [("beaten by 1", "plain"), ("undecided", "plain")]


def test_only_a_decided_lead_is_green():
    level = repeats("a", 100, 101, 102, limits=[]) + repeats("b", 101, 102, 104, limits=[])
    assert [(cell.tag, cell.tone) for cell in first_metric(level)] == [("equivalent", "plain")] * 2
    cells = first_metric(level + repeats("c", 200, 201, 202, limits=[]))
    assert [(cell.tag, cell.tone) for cell in cells] == [*[("equivalent, best", "good")] * 2, ("beaten by 2", "plain")]


def test_green_marks_nothing_that_misses_a_limit_and_no_run_with_warnings():
    summary = rivals(design("quick", 1, 3000), design("sound", 10, 20)).summary
    quick, _ = ranks_table(summary, contenders_of(summary)).rows[0][1:]
    assert (quick.tag, quick.tone) == ("best", "plain")
    green = re.compile(r'class="(?:conclusion )?good')
    assert len(green.findall(page_of(decided()))) > 1
    warned = rivals(design("a"), design("b", 30), notes=[Note("Look out.", "warning")])
    assert not green.search(page_of(warned))


def test_the_spread_is_the_median_of_the_repeats_and_stops_where_followers_never_saw_the_post():
    def seen(*delays_ms):
        return trial(spreads=[Spread(kind="famous", at_s=0.5, probes=4, seen_ms=list(delays_ms))])

    assert reached([seen(10, 20, 30), seen(12, 40, 90), seen(50, 60, 70, 80)], 0.5, "famous") == [
        (0, 0),
        (12, 25),
        (40, 50),
        (70, 75),
    ]


def test_the_spread_shares_its_time_axis_with_the_backlog_and_the_reads():
    summary = decided().summary
    chart = spread_chart(contenders_of(summary), summary, "famous")
    push = {trace.yaxis: trace for trace in lines(chart) if trace.name == "push"}
    assert (push["y"].x[-1], push["y"].y, push["y2"].y, push["y3"].y) == (
        3.5,
        (0, 25, 50, 75, 100),
        (0, 700, 0),
        (10, 20),
    )
    assert push["y2"].hovertext[1].endswith("700 deliveries")
    assert chart.title in html.unescape(page_of(decided()).partition("At a glance")[0])


def test_the_peak_backlog_is_in_a_table():
    table = backlog_table(contenders_from(trial()), "deliveries")
    assert (table.head[1].text, texts(table.rows[0])) == ("Peak backlog (deliveries)", ["push", "700", "500 ms"])


def test_a_sweep_marks_its_range_and_its_limits_and_uses_plain_names():
    page = page_of(threshold_sweep())
    assert "celebrity_threshold=" not in page
    curve = json.loads(FIGURE.search(page.partition('id="run1-sweep-2"')[2])[1])
    assert [shape["label"]["text"] for shape in curve["layout"]["shapes"]] == ["limit: freshness.p99 ≤ 2 s", "advised"]
    assert [len(trace["x"]) for trace in curve["data"] if trace.get("name") == "misses a limit"] == [1]


def test_a_charts_data_is_safe_in_a_spreadsheet():
    chart = tail_chart(contenders_from(trial("=cmd()")), "get")
    assert chart.for_script()["csv"].splitlines()[1] == "'=cmd(),50,2.5,2.5,2.5"


def test_a_meaningless_interval_is_not_spelt_out():
    (cell,) = first_metric(repeats("push", 6, 96, limits=[]))
    assert (cell.text, cell.details) == ("24 ms", ["interval over 10,000\N{MULTIPLICATION SIGN} wide"])


def test_the_unranked_are_given_their_reason():
    cells = first_metric(repeats("a", 1, 1, **WRONG) + repeats("b", 2, 2, **INVALID) + repeats("c", 9))
    reasons = ["unranked: wrong answers", "unranked: no valid trial", "unranked: one repeat"]
    assert [cell.details[-1] for cell in cells] == reasons
    assert not any(cell.tag for cell in cells)


def test_limits_are_met_missed_or_not_judged():
    table = limits_table(
        contenders_from(*repeats("a", 9, 10), *repeats("b", 40, 60), trial("c", 70), trial("d", **WRONG))
    )
    assert texts(table.rows[0]) == ["get.p99 ≤ 50 ms", "met", "missed in 1 of 2", "missed", "not judged"]


def test_a_line_is_the_median_inside_the_range_of_valid_repeats():
    chart = tail_chart(contenders_from(*repeats("push", 8, 12, 40), trial("push", 4000, 3, **INVALID)), "get")
    band, line = chart.figure.data[:2]
    assert line.y == (3, 6, 12)
    assert band.y == (10, 20, 40, 8, 4, 2)
    assert chart.figure.layout.shapes[0].y0 == 50


def test_trials_that_were_left_out_or_tried_again_are_listed():
    summary = run_of([trial(), trial(repeat=1, **INVALID)], discarded=[trial(repeat=1, **INVALID)]).summary
    verdicts = [(row[2].text, *row[2].details) for row in trials_table(summary, contenders_of(summary)).rows]
    assert verdicts == [("valid",), ("invalid", "left out of the figures"), ("invalid", "discarded and tried again")]


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        (WRONG, "pull (wrong answers)"),
        (INVALID, "pull (invalid)"),
        ({"requests": Requests(1000, 500, 500), "failures": {"HTTP 503": 500}}, "pull (50.0% not ok)"),
    ],
)
def test_a_doubtful_contender_is_marked_in_every_chart(changes, name):
    figures = FIGURE.findall(page_of(run_of([trial("push"), trial("pull", **changes)])))
    assert len(figures) == 10 + (changes is INVALID)
    for figure in map(json.loads, figures):
        legend = [trace["name"] for trace in figure["data"] if trace.get("showlegend")]
        rows = [text.replace("<br>", " ") for text in figure["layout"]["yaxis"].get("ticktext", [])]
        assert name in legend + rows


def test_the_timeline_shares_one_axis_and_runs_through_the_drain():
    summary = run_of([trial()]).summary
    chart = timeline_chart(contenders_of(summary), summary.events, summary.backlog_unit)
    drawn = {trace.yaxis: trace.y for trace in lines(chart)}
    assert drawn == {"y": (1, 2), "y2": (10, 20), "y3": (490, 510), "y4": (0, 700, 0)}
    assert chart.figure.layout.xaxis.range == (0, 2.5)
    assert [(shape.x0, shape.x1) for shape in chart.figure.layout.shapes] == [(0.5, 1.5), (2, 2)]


def test_posts_never_seen_are_lower_bounds():
    summary = run_of([trial(freshness={"famous": freshness(800, never_seen=4)})]).summary
    contenders = contenders_of(summary)
    traces = freshness_chart(contenders, "famous").figure.data
    assert [trace.x for trace in traces if trace.marker.symbol == "triangle-up"] == [(90, 99)]
    assert texts(freshness_table(contenders).rows[0])[2:7] == ["2", "20", "4", "≥ 200 ms", "≥ 800 ms"]
    assert ranks_table(summary, contenders).rows[1][1].text == "≥ 800 ms"
    assert metric_chart(summary, contenders, METRICS[1]).figure.layout.annotations[0].text == "≥ 800 ms"


def test_kinds_of_author_share_a_scale():
    plain, famous = (freshness_chart(contenders_from(trial()), kind).figure.layout for kind in ("plain", "famous"))
    assert plain.yaxis.range == famous.yaxis.range
    assert famous.shapes[0].y0 == 2000


def test_cpu_and_memory_are_split_by_role():
    def parts(chart):
        return {bar.name: bar.x[0] for bar in chart.figure.data if bar.type == "bar"}

    contenders = contenders_from(*repeats("push", 9, 10))
    requests_and_polls = 1_060
    cpu_ms = {"api": 600 / requests_and_polls, "worker": 200 / requests_and_polls}
    assert parts(cpu_chart(contenders)) == pytest.approx(cpu_ms)
    assert parts(memory_chart(contenders)) == pytest.approx({"api": 40, "worker": 60})
    assert "probes' polls" in cpu_chart(contenders).how_to_read


def test_work_is_per_operation_with_rebuilds_apart():
    contenders = contenders_from(
        trial("push", work_apart={"rebuild": {"rows_written": 70}}),
        trial("pull", drain=Drain(False, 60)),
        trial("outside", work={}, work_by_operation={}),
    )
    assert texts(work_table(contenders).rows[0]) == ["put", "rows written", "50", "≥ 50", "\N{EN DASH}"]
    assert texts(work_apart_table(contenders).rows[0])[:3] == ["rebuild", "rows written", "70"]


def test_many_operations_get_a_row_each_but_no_chart_each():
    run = many_routes()
    table = operations_table(contenders_of(run.summary))
    assert len(table.rows) == 50
    assert texts(table.rows[7])[:8] == ["GET /route/7", "target", "20", "0", "10", "2 ms", "4 ms", "8 ms"]
    assert len(FIGURE.findall(page_of(run))) == 2


def test_a_colour_belongs_to_an_implementation():
    everyone = ["push", "pull", "hybrid", "grouped", "mine"]
    assert styles_of(everyone) == [styles_of([impl])[0] for impl in everyone]
    assert len({look.colour for look in styles_of(everyone)}) == 5


def test_contenders_of_one_implementation_differ_by_dash():
    first, second = styles_of(["hybrid", "hybrid"])
    assert first.colour == second.colour
    assert first.dash != second.dash


def test_coinciding_lines_show_their_markers_in_different_places():
    first, second = lines(tail_chart(contenders_from(trial("push"), trial("pull"))))
    assert (first.marker.size, second.marker.size) == ((8, 0, 8), (0, 8, 0))


def test_log_ticks_are_ordinary_numbers():
    assert log_axis("ms", [0, 0.1, 20_000])["ticktext"][1:-1] == ["0.1", "1", "10", "100", "1,000", "10,000"]


def test_hostile_text_stays_text():
    page = page_of(hostile())
    assert not re.search(r'<img|<b>|<!--|<a href="x"|<script>window', page)
    assert html.unescape(re.search(r"<h1>(.*)</h1>", page)[1]) == HOSTILE
    for figure in FIGURE.findall(page):
        assert "<" not in figure
        labels = json.dumps(json.loads(figure) | {"csv": ""})
        assert set(re.findall(r"<[^>]*>?", labels)) <= {"<br>", "<offered>"}
        assert "hovertemplate" not in labels
