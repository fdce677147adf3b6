"""Statuses, failed checks, journeys and phases in what is shown and decided, on made-up runs."""

import csv
import io

import pytest
from msgspec.structs import replace
from rich.console import Console

from fanbench.analysis.capacity.pairs import pairs_of
from fanbench.analysis.capacity.passing import causes_of_failing
from fanbench.analysis.capacity.rate_search import RateSearch
from fanbench.analysis.capacity.seeded_search import SeededSearch
from fanbench.analysis.failures import is_mostly_not_ok
from fanbench.analysis.findings import limit_figure
from fanbench.analysis.overload_wording import how_found
from fanbench.analysis.ranks import ranks_of
from fanbench.analysis.regression.verdict import compare
from fanbench.analysis.regression.wording import headline
from fanbench.analysis.reply_alarms import reply_alarms
from fanbench.analysis.sustained import sustained_of
from fanbench.analysis.time_spent import phases_of
from fanbench.cli.terminal import print_comparison
from fanbench.core.capacity import Scope
from fanbench.core.comparison import Criteria
from fanbench.core.phases import Phase
from fanbench.core.summary import (
    EXTERNAL,
    LimitResult,
    Metric,
    Percentiles,
    Profile,
    Requests,
    Search,
    SearchTrial,
    Timeline,
)
from fanbench.exports.spreadsheet import as_csv
from fanbench_dashboards.page import render_page
from support.summaries import HOSTILE, bare_trial, comparison, operation, run_of

P50 = Metric("latency.p50", "latency p50", "ms", kind="latency", headline=True)
LACKS = "the reply lacks the expected text"
PHASES = {
    "waiting": Phase(requests=2000, p50_ms=0.1, p99_ms=0.4, mean_ms=0.5),
    "connect": Phase(requests=4, p50_ms=2, p99_ms=3, mean_ms=0.25),
    "tls": Phase(requests=0),
    "first_byte": Phase(requests=2000, p50_ms=4, p99_ms=9, mean_ms=4.25),
}


def journey(label="target", ms=10.0, repeat=0, wrong=0, refused=0, cause=LACKS, step="read", count=1000, **changes):
    """`refused` journeys fail at their first step, and `wrong` fail a check in the second."""
    ok, reached, check = count - wrong - refused, count - refused, f"{step}: {cause}"

    def of(requests, statuses, **more):
        statuses = {status: each for status, each in statuses.items() if each}
        return replace(operation(ms, count), requests=requests, statuses=statuses, **more)

    operations = {
        "share": of(Requests(count, ok, count - ok), {}, steps=["create", step]),
        "create": of(Requests(count, reached, refused), {"201": reached, "500": refused}),
        step: of(Requests(count, ok, wrong, 0, refused), {"200": reached}, skipped=refused),
    }
    if not reached:
        operations[step] = replace(operations[step], latency_ms=Percentiles(), service_ms=Percentiles(), tail_ms=[])
    failures = {"earlier step not ok": refused, "status 500": refused, check: wrong}
    found = bare_trial(
        label,
        ms,
        repeat,
        store=EXTERNAL,
        settings={"url": f"http://127.0.0.1/{label[-1]}"},
        requests=Requests(2 * count, reached + ok, wrong + refused, 0, refused),
        offered_per_s=count,
        goodput_per_s=(reached + ok) / 2,
        operations=operations,
        skipped=refused,
        statuses=operations["create"].statuses | operations[step].statuses,
        failures={cause: each for cause, each in failures.items() if each},
        failure_examples={check: "status 200, 26 bytes"} if wrong else {},
        metrics={"latency.p50": ms / 4},
    )
    return replace(found, **changes)


def thrice(label="target", ms=10.0, **changes):
    return [journey(label, ms * (1 + repeat / 1000), repeat, **changes) for repeat in range(3)]


def http_run(trials, **workload):
    run = run_of(trials, metrics=[P50])
    return replace(run, manifest=replace(run.manifest, workload={"system": "http", **workload}))


def printed(run):
    out = Console(file=io.StringIO(), width=80, markup=False)
    print_comparison(run.summary, out, run.manifest.workload)
    return [" ".join(line.split()) for line in out.file.getvalue().splitlines()]


def test_failed_checks_come_first_with_their_share_and_an_example():
    run = http_run(thrice("target 1") + thrice("target 2", wrong=100))
    lines, page = printed(run), render_page([run])
    assert lines[:3] == [
        "Failed checks: target 2 gave 300 replies that were not as expected.",
        f"read: {LACKS}, in 300 of 3,000 requests (10%).",
        "One such reply: status 200, 26 bytes",
    ]
    assert "target 2 is http://127.0.0.1/2" in lines
    assert page.index("in 300 of 3,000 requests") < page.index("trials valid")
    assert "No warnings" not in page


def test_steps_stand_beneath_their_journey_and_a_skipped_one_has_no_latency():
    run = http_run([journey(refused=1000)])
    lines = printed(run)
    at = lines.index("share (journey) 1,000 0 2.5 10")
    assert lines[at + 1 : at + 3] == ["create 1,000 0 2.5 10 1,000 \u00d7 500", "read 1,000 0 - - 1,000 skipped"]
    assert "requests scheduled 2,000" in lines
    assert "(mostly: status 500)" in " ".join(lines)
    page = render_page([run])
    assert all(text in page for text in ("1,000 skipped", "1,000 \u00d7 500", "includes its think time"))
    assert ">0 ms" not in page


def test_a_built_in_system_shows_statuses_only_when_a_request_failed():
    run = comparison()
    with_statuses = [replace(each, statuses={"200": 1000}, phases=PHASES) for each in run.summary.trials]
    assert printed(run_of(with_statuses)) == printed(run)
    assert any("statuses" in line for line in printed(run_of([journey(store="redis", refused=1)])))


def test_names_and_causes_stay_text():
    page = render_page([http_run([journey(wrong=5, step=HOSTILE, cause=HOSTILE, phases=PHASES)])])
    assert "<img src=x" not in page
    assert "<script>window.hacked" not in page


@pytest.mark.parametrize(
    ("statuses", "workload", "is_said"),
    [
        ({"302": 9}, {}, True),
        ({"302": 9, "404": 1}, {"requests": [{"name": "get", "expect": {"status": 302}}]}, True),
        ({"302": 9}, {"requests": [{"name": "get", "expect": {"status": [301, 302]}}]}, False),
        ({"302": 9}, {"journeys": [{"steps": [{"name": "get", "expect": {"status": 302}}]}]}, False),
        ({"302": 9}, {"system": "shortener"}, False),
        ({"302": 9, "200": 1}, {}, False),
        ({}, {}, False),
    ],
)
def test_a_service_that_never_answers_2xx_is_named_unless_that_was_expected(statuses, workload, is_said):
    operations = {"get": replace(operation(1, 10), statuses=statuses)}
    run = http_run([bare_trial(store=EXTERNAL, statuses=statuses, operations=operations)], **workload)
    assert bool(reply_alarms(run.summary, run.manifest.workload)) == is_said
    assert printed(run)[0].startswith("No reply was a 2xx") == is_said


def test_phases_are_pooled_by_their_replies_and_shown():
    other = {"first_byte": Phase(requests=6000, p50_ms=1, p99_ms=1, mean_ms=0.25)}
    pooled = phases_of([journey(phases=PHASES), journey(phases=other), journey()])
    assert {key: each.mean_ms for key, each in pooled.items()} == {
        "waiting": 0.125,
        "connect": 0.0625,
        "first_byte": 1.25,
    }
    run = http_run([journey(phases=PHASES)])
    assert "first byte 2,000 4.25 4 9" in printed(run)
    assert "4.25 ms (85%)" in render_page([run])
    assert "connecting 0.25 -" in printed(http_run([journey("a", phases=PHASES), journey("b", phases=other)]))


def test_the_spreadsheet_has_statuses_and_marks_journeys():
    rows = list(csv.DictReader(io.StringIO(as_csv(http_run([journey(wrong=7, refused=3)])).decode())))
    columns = ("operation", "scheduled", "status_500", "skipped", "failed_checks", "journey_steps")
    assert [tuple(row[name] for name in columns) for row in rows] == [
        ("(all)", "2000", "3", "3", "7", ""),
        ("share", "1000", "", "", "", "create; read"),
        ("create", "1000", "3", "", "", ""),
        ("read", "1000", "", "3", "7", ""),
    ]


@pytest.mark.parametrize(
    ("failing", "is_ranked"),
    [
        ({"wrong": 1}, False),
        ({"wrong": 1, "cause": "status 200, expected 404"}, False),
        ({"wrong": 1, "cause": "status 503, expected 200 or 204"}, True),
        ({"wrong": 15, "cause": "status 503, expected 200"}, False),
    ],
)
def test_a_quick_contender_that_fails_its_checks_does_not_win_or_pass_a_rate(failing, is_ranked):
    run = http_run(thrice("quick", 1, **failing) + thrice("right", 10))
    assert [each.rank for each in ranks_of(run.summary, P50)] == ([1, 2] if is_ranked else [None, 1])
    assert causes_of_failing(run.summary.trials[0])[:1] == ([] if is_ranked else ["failed checks"])


@pytest.mark.parametrize(("wrong", "outcome"), [(0, "a_better"), (1, "undecided")])
def test_a_wrong_reply_at_a_high_rate_keeps_the_higher_capacity_from_winning(wrong, outcome):
    scope = Scope(start_per_s=100, least_per_s=100, most_per_s=800, precision=1, repeats=3)
    searches = {
        "quick": RateSearch({100: thrice(), 400: thrice(), 800: thrice(wrong=wrong, refused=100)}, scope),
        "right": RateSearch({100: thrice(), 200: thrice(refused=100)}, scope),
    }
    assert [(pair.a, pair.outcome) for pair in pairs_of(http_run([]).summary, searches)] == [("quick", outcome)]


def compared(base, new):
    return compare(http_run(base), http_run(new), Criteria())


def test_a_comparison_names_the_step_that_failed_and_not_those_that_it_skipped():
    found = compared(thrice(), thrice(refused=100))
    assert found.verdict == "regressed"
    assert "10% of create requests were not ok (status 500), against 0%" in headline(found)


def test_fewer_errors_do_not_hide_wrong_replies():
    found = compared(thrice(wrong=100, cause="status 500, expected 200"), thrice(wrong=100))
    assert found.verdict == "regressed"
    assert f"10% of read requests failed a check ({LACKS}), against 0%" in headline(found)


def test_one_wrong_reply_is_no_pass_and_the_same_on_both_sides_is_a_warning():
    assert compared(thrice(), thrice()).verdict == "pass"
    assert compared(thrice(), [*thrice()[:2], journey(repeat=2, wrong=1)]).verdict == "inconclusive"
    assert "Both sides of target failed checks" in compared(thrice(wrong=5), thrice(wrong=5)).warnings[0]


def test_a_service_is_down_when_most_journeys_fail_though_half_the_requests_are_ok():
    assert (is_mostly_not_ok(journey(wrong=1000)), is_mostly_not_ok(journey(wrong=400))) == (True, False)
    found = compared(thrice(wrong=1000), thrice(wrong=1000))
    assert found.verdict == "invalid"
    assert "1,000 of 1,000 journeys were not ok" in headline(found)


def test_later_steps_that_are_under_way_at_the_end_are_not_a_pile_up():
    """Each reply takes 200 ms, so 100 first steps and 200 second steps end after the 2 s."""
    slow = Timeline(p50_ms=[200, 200])
    assert causes_of_failing(journey(goodput_per_s=850, timeline=slow)) == []
    assert causes_of_failing(journey(goodput_per_s=750, timeline=slow)) == ["throughput"]


def test_the_search_after_an_overload_is_in_journeys_and_its_table_in_requests():
    full = journey(overloaded=True, goodput_per_s=400)
    assert SeededSearch(Search(500), [full]).next_rate() == 150
    search = Search(500, [SearchTrial(150, journey(count=300))])
    summary = run_of([full], searches={"target": search}).summary
    (found,) = sustained_of(summary)
    assert (found.offered_per_s, found.per_s) == (1000, 300)
    assert found.text.startswith("150 journeys/s (300 requests/s)")
    assert "divide them by 2" in how_found(summary, [found])


@pytest.mark.parametrize("expect", [{"status": 404}, {"contains": "a"}])
def test_an_expected_status_is_advised_only_where_none_is_given(expect):
    operations = {"get": replace(operation(1, 10), statuses={"401": 9})}
    trial = bare_trial(store=EXTERNAL, statuses={"401": 9}, operations=operations)
    run = http_run([trial], requests=[{"name": "get", "expect": expect}])
    [alarm] = reply_alarms(run.summary, run.manifest.workload)
    assert ("--expect-status" in alarm.text) == ("status" not in expect)


def test_a_missed_limit_says_that_its_counts_are_of_one_repeat():
    missed = LimitResult("read.p99", 50, None, False, "7 of 74 read requests were not ok")
    assert limit_figure([missed]) == missed.note
    assert limit_figure([missed, missed]) == "7 of 74 read requests were not ok in one repeat"


def test_the_urls_of_targets_are_not_headed_as_an_explanation():
    run = http_run(thrice())
    summary = replace(run.summary, contenders={"target": Profile(idea="Your service at http://127.0.0.1/t.")})
    page = render_page([replace(run, summary=summary)])
    assert ("<h2>What was tested</h2>" in page, "<h2>The designs</h2>" in page) == (True, False)
