import shlex
import signal
import time

import pyarrow.parquet as pq
import pytest
import redis

from fanbench.inputs.workload_files import bundled_workloads
from support.cli import (
    SMALL,
    accounted_for,
    children_with,
    eventually,
    fanbench,
    is_driving,
    is_gone,
    start,
    strict_json,
    summary_of,
)
from support.selection import slow_except

pytestmark = pytest.mark.usefixtures("redis_service")

BRIEF = [*SMALL, "--users", "200", "--duration", "0.5s", "--set", "workers=1"]
FEED_WORKLOADS = [name for name in bundled_workloads() if name.startswith("feed/")]


def test_four_strategies_get_one_trace_on_the_users_graph(tmp_path):
    graph = tmp_path / "follows.csv"
    graph.write_text("follower,followee\n" + "".join(f"u{a},u{b}\n" for a in range(60) for b in range(a // 3)))
    flags = [*SMALL[2:], "--graph", graph, "--set", "group_size=10", "--set", "celebrity_threshold=30"]
    summary = summary_of(
        "run", "feed/steady", *flags, "--rate", 600, "--duration", "0.5s", "--warmup", "0.3s", "--out", tmp_path / "run"
    )

    trials = {trial["impl"]: trial for trial in summary["trials"]}
    assert {impl: trial["verdict"] for impl, trial in trials.items()} == dict.fromkeys(trials, "valid")
    assert list(trials) == ["push", "pull", "hybrid", "grouped"]
    assert len({trial["trace_sha256"] for trial in trials.values()}) == 1
    writes = {impl: trial["work"]["inbox_writes"] for impl, trial in trials.items()}
    assert 0 == writes["pull"] < writes["hybrid"] < writes["push"] == writes["grouped"]

    push = trials["push"]
    reads, posts = (push["operations"][name]["requests"]["ok"] for name in ("read_feed", "publish"))
    assert accounted_for(push["requests"])
    assert push["probe_polls"] > 0
    assert push["work_by_operation"]["publish"]["jobs"] == posts, "the warm-up is not counted"
    assert push["work_by_operation"]["read_feed"]["round_trips"] <= 2 * reads, "nor are probes or the final reads"
    assert [process["role"] for process in push["processes"]] == ["redis", "api", "worker", "worker"]

    history = pq.read_table(tmp_path / "run" / push["history"] / "history.parquet").to_pydict()
    assert sum(due >= 0 for due in history["due_ns"]) == push["requests"]["scheduled"]
    assert all(
        due <= sent <= done for due, sent, done in zip(*map(history.get, ("due_ns", "sent_ns", "done_ns")), strict=True)
    )
    assert strict_json((tmp_path / "run/summary.json").read_text()) == summary

    command = shlex.split(strict_json((tmp_path / "run/manifest.json").read_text())["command"])
    again = summary_of(*command[1:], "--impl", "pull", "--store", "memory", "--out", tmp_path / "again")
    assert again["trials"][0]["trace_sha256"] == push["trace_sha256"]
    assert fanbench("report", tmp_path / "run", tmp_path / "again", "--out", tmp_path / "both.html").returncode == 0
    assert "pull (again)" in (tmp_path / "both.html").read_text()


@pytest.mark.parametrize("workload", slow_except(FEED_WORKLOADS, "feed/celebrity-burst"))
def test_every_bundled_workload_runs_to_a_valid_trial(workload, tmp_path):
    swept = {"feed/threshold-sweep": "celebrity_threshold=100", "feed/network-sweep": "store.rtt=2ms"}
    one_point = ["--set", swept[workload]] if workload in swept else []
    flags = [*BRIEF, *one_point, "--duration", "1.2s", "--impl", "hybrid", "--out", tmp_path]
    summary = summary_of("run", workload, *flags, page=True)
    [trial] = summary["trials"]
    assert (trial["verdict"], trial["drain"]["drained"]) == ("valid", True)
    assert trial["checked"]["reads"] > 0 < trial["checked"]["final_feeds"]
    assert 0 < len(summary["conclusion"]["text"].split()) <= 60
    assert 500_000 < (tmp_path / "dashboard.html").stat().st_size < 2_000_000


@pytest.mark.slow
def test_a_delivery_that_outlasts_the_drain_is_waited_for_timed_and_checked_in_full(tmp_path):
    flags = [*BRIEF, "--users", 50, "--impl", "push", "--set", "delivery_cap=3000", "--set", "load.drain=500ms"]
    flags += ["--set", "dataset.followers_checked=all", "--out", tmp_path]
    [trial] = summary_of("run", "feed/ten-million-followers", *flags)["trials"]
    assert (trial["verdict"], trial["checked"]["passive_feeds"]) == ("valid", 9_988)
    assert trial["work"]["inbox_writes"] >= 10_000
    assert trial["metrics"]["last_delivery"] > trial["metric_floors"]["last_delivery"] > 2_500
    assert trial["freshness"]["celebrity"]["never_seen"] == 0


@pytest.mark.slow
def test_paused_workers_show_as_freshness_and_backlog(tmp_path):
    pause = 'events=[{at="0s", kind="pause", process="worker", count=2, lasting="1.5s"}]'
    flags = [*SMALL, "--duration", "1.5s", "--impl", "push", "--set", pause, "--set", "limits.freshness.max=1s"]
    [trial] = summary_of("run", "feed/steady", *flags, "--enforce", "--out", tmp_path, status=1)["trials"]
    assert (trial["verdict"], trial["faults"][0]["hit"]) == ("valid", 2)
    assert trial["freshness"]["ordinary"]["earliest_ms"]["max"] > 1_000
    assert max(backlog for _, backlog in trial["timeline"]["backlog"]) > 100


@pytest.mark.slow
def test_the_page_cache_shows_as_freshness_and_is_no_wrong_answer(tmp_path):
    flags = [*SMALL, "--impl", "pull", "--set", "page_cache=1s", "--out", tmp_path]
    [trial] = summary_of("run", "feed/churn", *flags)["trials"]
    assert trial["verdict"] == "valid"
    assert trial["freshness_ms"]["max"] > 500
    assert trial["metrics"]["page_hits/page_lookups"] > 0


@pytest.mark.slow
def test_a_backlog_that_outlasts_the_deadline_is_not_a_wrong_answer(tmp_path):
    flags = [*BRIEF, "--impl", "push", "--set", "delivery_cap=10", "--set", "load.drain=200ms", "--out", tmp_path]
    [trial] = summary_of("run", "feed/steady", *flags, status=3)["trials"]
    assert (trial["verdict"], trial["drain"]["drained"], trial["counterexamples"]) == ("invalid", False, [])
    assert trial["freshness"]["ordinary"]["never_seen"] > 0
    assert {limit["name"]: limit["met"] for limit in trial["limits"]}["freshness.p99"] is False


@pytest.mark.slow
def test_a_late_generator_is_invalid_and_tried_once_more(tmp_path):
    flags = [*BRIEF, "--users", 50, "--impl", "pull", "--store", "memory", "--duration", "0.1s"]
    flags += ["--set", "audit.lag=0", "--set", "audit.lag_share=0"]
    summary = summary_of("run", "feed/steady", *flags, "--out", tmp_path, status=3)
    assert [trial["verdict"] for trial in summary["discarded"] + summary["trials"]] == ["invalid", "invalid"]
    assert "lag p99" in summary["trials"][0]["reasons"][0]


@pytest.mark.parametrize("stop", slow_except([signal.SIGINT, signal.SIGKILL], signal.SIGINT))
def test_a_stopped_run_keeps_its_finished_trials_and_leaves_no_process(stop, tmp_path):
    scratch, out = tmp_path / "scratch", tmp_path / "run"
    scratch.mkdir()
    flags = [*BRIEF, "--duration", "2s", "--impl", "pull,push,hybrid", "--out", out]
    run = start("run", "feed/steady", *flags, env={"TMPDIR": str(scratch)})
    eventually(lambda: children_with(run, "worker") and is_driving(run))
    time.sleep(0.4)
    children = run.children(recursive=True)
    run.send_signal(stop)
    run.communicate()

    eventually(lambda: all(map(is_gone, children)) and not any(scratch.iterdir()))
    summary = strict_json((out / "summary.json").read_text())
    assert (summary["complete"], summary["trials"][0]["verdict"]) == (False, "valid")
    if stop == signal.SIGINT:
        cut = summary["trials"][1]
        assert (run.returncode, cut["complete"], accounted_for(cut["requests"])) == (130, False, True)
        assert cut["requests"]["ok"] > 0
    assert fanbench("report", out).returncode == 0


def test_the_users_own_redis_keeps_its_data_and_its_password(redis_url, tmp_path):
    own = redis.Redis.from_url(f"{redis_url}/3")
    own.execute_command("ACL", "SETUSER", "bench", "on", ">s3cr@t", "~fanbench:*", "+@all", "-flushall", "-flushdb")
    own.set("precious", "data")
    url = redis_url.replace("://", "://bench:s3cr%40t@") + "/3"
    flags = [*BRIEF, "--impl", "grouped", "--set", f"store.url={url}", "--out", tmp_path]
    done = fanbench("run", "feed/churn", *flags, page=True)
    assert done.returncode == 0, done.stderr
    assert own.keys() == [b"precious"]
    assert not any(b"s3cr" in path.read_bytes() for path in tmp_path.glob("*.json"))
    assert "s3cr%40t" not in done.stdout + done.stderr + (tmp_path / "dashboard.html").read_text()

    wrong = url.replace("s3cr", "other")
    refused = fanbench("run", "feed/churn", *SMALL, "--set", f"store.url={wrong}", "--out", tmp_path / "refused")
    assert (refused.returncode, "WRONGPASS" in refused.stderr) == (2, True)
    assert not (tmp_path / "refused").exists()
