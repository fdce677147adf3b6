import html
import json

import pytest
from msgspec.structs import replace

from fanbench.analysis.trend_wording import as_document, conclusion, findings_of
from fanbench.analysis.trends import trends_of
from fanbench.archive.folder import RunFolder
from fanbench.core.errors import InputError
from fanbench.core.manifest import Machine
from fanbench.core.summary import Metric
from fanbench.exports.formats import Format, exported
from fanbench_dashboards.charts.trend import trend_chart
from fanbench_dashboards.contenders import contenders_of, contenders_of_trends
from support.cli import fanbench
from support.summaries import HOSTILE, at_commit, freshness, repeats, run_of, trial


def sourced(*runs):
    return [(f"run{number}", run) for number, run in enumerate(runs)]


def test_runs_are_ordered_by_when_their_commits_were_made_and_changes_come_last():
    run = run_of(repeats("push", 10))
    east = replace(run, manifest=replace(run.manifest, commit="east", committed_at="2025-01-02T01:00:00+09:00"))
    (trend,) = trends_of(sourced(at_commit(run, 1, "-dirty"), at_commit(run, 3), at_commit(run, 2), east), [])
    assert [each.source for each in trend.points] == ["run3", "run2", "run1", "run0"]


def test_workloads_and_counts_are_kept_apart():
    trials = repeats("push", 10)
    trends = trends_of(sourced(run_of(trials), run_of(trials, name="other"), run_of(trials, counts_only=True)), [])
    assert [trend.name for trend in trends] == ["other", "shop/rush, counts", "shop/rush"]
    assert [metric.key for metric in trends[1].metrics] == ["put.rows_written"]


def test_no_line_crosses_a_change_of_trace_or_reaches_a_wrong_run():
    changes = [{}, {}, {"trace_sha256": "cd"}, {"trace_sha256": "cd", "verdict": "wrong"}]
    runs = [at_commit(run_of(repeats("push", 10 * day, **each)), day) for day, each in enumerate(changes, 1)]
    (trend,) = trends_of(sourced(*runs), ["get.p99"])
    line = trend_chart(trend, contenders_of(runs[0].summary), trend.metrics[0]).figure.data[-1]
    assert trend.breaks == ["", "", "another trace", ""]
    assert line.y == (10, 20, None, 30, None, 40)
    assert line.marker.symbol[-1].endswith("-open")


def test_a_misspelt_metric_is_refused():
    with pytest.raises(InputError, match=r"get\.p99"):
        trends_of(sourced(run_of(repeats("push", 10))), ["gte.p99"])


def history(*p99s_ms, contender="push", **changes):
    """One run a day from the first, with a little noise. A change is a function of the day."""
    return [
        at_commit(
            run_of([trial(contender, ms * (1 + day % 3 / 200), **{key: each(day) for key, each in changes.items()})]),
            day,
        )
        for day, ms in enumerate(p99s_ms, 1)
    ]


def changes(runs, key="get.p99"):
    return as_document(trends_of(sourced(*runs), [key]))["change_points"]


def on_machine(run, cpu):
    return replace(run, manifest=replace(run.manifest, machine=Machine("Linux", cpu, 8, 1)))


STEP = [10] * 6 + [12.5] * 6


def test_a_step_is_named_in_the_terminal_the_json_and_on_the_page(tmp_path):
    for number, run in enumerate(history(*STEP, contender=HOSTILE)):
        RunFolder.create(tmp_path / "runs" / str(number), "", run.manifest).save(run.summary)
    done = fanbench("trend", tmp_path / "runs", "--metric", "get.p99", "--json", "--out", tmp_path / "trend.html")
    document, page = json.loads(done.stdout), (tmp_path / "trend.html").read_text()
    (found,) = document["change_points"]
    assert (found["commit"], found["previous_commit"], found["outcome"]) == ("00000007", "00000006", "worse")
    assert (found["contender"], found["ratio"]) == (HOSTILE, pytest.approx(1.25))
    assert found["text"].endswith("(+25%), at 00000007. The last commit measured before it is 00000006.")
    assert done.stderr.splitlines()[-1] == f"Conclusion: {document['conclusion']['text']}"
    assert document["conclusion"]["text"] in html.unescape(page.partition("<figure")[0])
    assert found["text"] in " ".join(done.stderr.split())
    assert found["text"] in page
    assert "<img src=x" not in page


def test_a_step_is_marked_on_its_own_chart():
    (trend,) = trends_of(sourced(*history(*STEP)), ["get.p99", "put.rows_written"])
    (contenders,) = contenders_of_trends([trend])
    marked, other = (trend_chart(trend, contenders, metric).figure.layout for metric in trend.metrics)
    assert [(each.x0, each.line.color) for each in marked.shapes] == [(5.5, contenders[0].style.colour)]
    assert [each.text for each in marked.annotations] == ["+25% at 00000007"]
    assert not other.shapes


@pytest.mark.parametrize("key", ["trace_sha256", "store"])
def test_another_trace_or_store_is_not_blamed_on_a_commit(key):
    assert changes(history(*STEP, **{key: lambda day: "old" if day <= 6 else "new"})) == []


def test_another_machine_is_not_blamed_on_a_commit():
    assert changes([on_machine(run, "old" if at < 6 else "new") for at, run in enumerate(history(*STEP))]) == []


def test_a_step_is_found_once_where_two_machines_take_turns():
    runs = history(*(ms * factor for ms in STEP for factor in (1, 3)))
    (found,) = changes([on_machine(run, str(at % 2)) for at, run in enumerate(runs)])
    assert f"{13:08x}" in found["possible_commits"]


@pytest.mark.parametrize("verdict", ["wrong", "invalid"])
def test_runs_in_doubt_make_no_step(verdict):
    assert changes(history(10, 10, *STEP, verdict=lambda day: "valid" if day <= 8 else verdict)) == []


def test_a_commit_without_a_valid_run_may_be_the_cause():
    (found,) = changes(history(*STEP, verdict=lambda day: "invalid" if day == 7 else "valid"))
    assert (found["previous_commit"], found["possible_commits"]) == ("00000006", ["00000007", "00000008"])
    assert found["text"].endswith("any of the 2 commits from 00000007 to 00000008.")


def test_several_runs_of_one_commit_are_one_commit():
    *steady, slow = history(*[10] * 8, 20)
    assert changes([*steady, *[slow] * 5]) == []
    (found,) = changes(history(*STEP) * 2)
    assert (found["previous_commit"], found["possible_commits"]) == ("00000006", ["00000007"])


def test_more_repeats_with_traces_of_their_own_make_neither_a_break_nor_a_step():
    def run_on(day):
        rows = [50] if day <= 6 else [50, 900, 70]
        trials = [
            trial(repeat=at, trace_sha256=str(at), metrics={"put.rows_written": each}) for at, each in enumerate(rows)
        ]
        return at_commit(run_of(trials), day)

    (trend,) = trends_of(sourced(*map(run_on, range(1, 13))), ["put.rows_written"])
    assert (any(trend.breaks), trend.series_searched, trend.changes) == (False, 1, [])


def test_every_change_of_an_exact_count_is_named():
    trials = [trial(metrics={"put.rows_written": rows}) for rows in (0, 0, 200, 201, 0)]
    runs = [at_commit(run_of([each], counts_only=True), day) for day, each in enumerate(trials, 1)]
    trends = trends_of(sourced(*runs), [])
    assert conclusion(trends) == (
        "There are 3 change points: 2 for the worse and 1 for the better. "
        "For push in shop/rush, counts, rows written per put got worse, from 200 to 201 (+0.5%), at 00000004."
    )
    assert [each.text.partition(". ")[0] for each in findings_of(trends)] == [
        "Rows written per put got better, from 201 to 0 (-100%), at 00000005",
        "Rows written per put got worse, from 200 to 201 (+0.5%), at 00000004",
        "Rows written per put got worse, from 0 to 200, at 00000003",
    ]


def test_a_short_history_is_not_called_flat():
    found = as_document(trends_of(sourced(*history(10, 10, 30, 30)), []))["conclusion"]
    assert (found["outcome"], found["text"][:25]) == ("undecided", "There are too few commits")


def test_a_score_near_100_is_judged_on_what_it_misses():
    recall = Metric("recall", "recall", "%", "higher", kind="quality")
    runs = history(*STEP, metrics=lambda day: {"recall": 99.9 if day <= 6 else 99.0})
    (found,) = changes([replace(run, summary=replace(run.summary, metrics=[recall])) for run in runs], "recall")
    assert (found["before"], found["after"], found["outcome"]) == (99.9, 99.0, "worse")


FRESH = "freshness_famous.p99"


@pytest.mark.parametrize(("floor", "count"), [(5, 0), (11.5, 1)])
def test_a_step_in_freshness_counts_only_if_polling_can_tell_it(floor, count):
    polled = {
        "metrics": lambda day: {FRESH: STEP[day - 1]},
        "metric_floors": lambda day: {FRESH: floor - (day < 7) * 2},
    }
    assert len(changes(history(*STEP, **polled), FRESH)) == count


@pytest.mark.parametrize(("key", "floor"), [(FRESH, 300), ("freshness_famous.p50", 180), ("freshness.p99", 720)])
def test_a_freshness_interval_reaches_down_to_the_polling_floor(key, floor):
    run = run_of(repeats("push", 9, 10, 11, metric_floors={FRESH: 300}, freshness={"famous": freshness(800)}))
    (trend,) = trends_of(sourced(run), [key])
    bars = trend_chart(trend, contenders_of(run.summary), trend.metrics[0]).figure.data[-2]
    assert bars.y[0] == floor


def test_an_exported_freshness_interval_reaches_down_to_the_polling_floor(tmp_path):
    content, _ = exported(run_of(repeats("push", 9, 10, 11, metric_floors={FRESH: 300})), tmp_path, Format.bencher)
    assert json.loads(content)[f"shop/rush: push: {FRESH}"]["latency"]["lower_value"] == pytest.approx(300e6)


def test_a_contender_has_the_colour_of_its_runs_page_in_every_trend():
    mixed = run_of([trial("push, 4 workers", impl="push"), trial("pull on redis", impl="pull")])
    stores = run_of([trial(f"hybrid on {each}", impl="hybrid", store=each) for each in ("a", "b")], name="stores")
    older = at_commit(run_of(stores.summary.trials[1:], name="older"), 1)
    on_pages = {each.label: each.style for run in (mixed, stores) for each in contenders_of(run.summary)}
    drawn = [each for own in contenders_of_trends(trends_of(sourced(stores, older, mixed), [])) for each in own]
    assert [each.style for each in drawn] == [on_pages[each.label] for each in drawn]
    assert len(drawn) == 5


def test_contenders_that_never_shared_a_run_are_told_apart():
    runs = [run_of([trial(label, impl="push")]) for label in ("old push", "new push")]
    ((old, new),) = contenders_of_trends(trends_of(sourced(*runs), []))
    assert old.style.colour == new.style.colour
    assert old.style.dash != new.style.dash


def test_a_service_that_broke_in_its_newest_commits_is_not_called_unchanged():
    runs = history(*[10] * 12, verdict=lambda day: "wrong" if day > 8 else "valid")
    found = as_document(trends_of(sourced(*runs), ["get.p99"]))["conclusion"]
    assert found["outcome"] == "undecided"
    assert found["text"].endswith("The search leaves out the last 4 runs of push (wrong answers) in shop/rush.")


def test_a_kernel_patch_does_not_hide_a_step():
    runs = [
        replace(run, manifest=replace(run.manifest, machine=Machine(f"Linux 6.{day}", "Some CPU", 8, 16e9 + day)))
        for day, run in enumerate(history(*[10] * 6, *[20] * 6))
    ]
    (trend,) = trends_of(sourced(*runs), ["get.p99"])
    assert [change.at for change in trend.changes] == [6]
