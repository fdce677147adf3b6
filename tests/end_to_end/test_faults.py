from contextlib import suppress

import psutil
import pytest

from support.cli import accounted_for, eventually, fanbench, is_gone, running, summary_of
from support.feeds import REAL_STORES, urls_of
from support.selection import slow_except

ONCE = ["--repeats", 1, "--warmup", 0, "--set", "audit.lag=5s"]
SMALL = ["--users", 300, "--rate", 60, *ONCE]


def on_shared_servers(request, store):
    return ["--store", store, *(f"--set=store.url={url}" for url in urls_of(request, store).values())]


def timed(*assignments):
    """Sets the times of the workload's events, which would come too close together if they shrank with the trial."""
    return [f"--set=events.{each}" for each in assignments]


@pytest.mark.parametrize("impl", slow_except(["push", "grouped"], "push"))
@pytest.mark.parametrize("store", REAL_STORES)
def test_workers_that_are_killed_in_mid_fan_out_lose_and_double_nothing(request, store, impl, tmp_path):
    # The first writes to a new keyspace are slow. A warm-up would leave the workers with jobs that are not counted.
    slower = 3 if store == "cassandra" else 1
    kills_s = [round(0.8 * slower, 1), round(1.6 * slower, 1)]
    flags = ["--impl", impl, *on_shared_servers(request, store), "--duration", 2 * slower, "--set", "job_lease=1s"]
    # At this cap the celebrity's post outlasts the first kill, even when both workers share it.
    flags += ["--set", f"delivery_cap={100 // slower}"]
    flags += timed("0.at=0s", f"1.at={kills_s[0]}s", "1.lasting=0.1s", f"2.at={kills_s[1]}s")
    summary = summary_of("run", "feed/worker-crash", *SMALL, *flags, "--out", tmp_path, page=True)
    [trial] = summary["trials"]
    assert (trial["verdict"], trial["lost"]) == ("valid", 0)
    assert [fault["hit"] for fault in trial["faults"]] == [1 if store == "memory-log" else 2, 1]
    assert trial["work_apart"]["redelivery"]["inbox_writes"] > 0, "no job was in hand"
    assert trial["checked"]["final_feeds"] >= 300
    assert accounted_for(trial["requests"])
    assert [event["at_s"] for event in summary["events"]] == [0, *kills_s]
    assert "Recovery and losses" in (tmp_path / "dashboard.html").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("redis_service")
@pytest.mark.parametrize("durable", [True, False])
@pytest.mark.parametrize("store", ["redis", "memory-log"])
def test_a_restart_loses_posts_unless_the_store_is_durable(store, durable, tmp_path):
    flags = ["--impl", "hybrid", "--store", store, "--duration", "2s", "--set", f"store.durable={str(durable).lower()}"]
    flags += timed("0.at=0.3s", "0.lasting=0.7s", "1.at=1.8s", "1.lasting=0.2s")
    summary = summary_of("run", "feed/store-restart", *SMALL, *flags, "--out", tmp_path, status=int(not durable))
    [trial] = summary["trials"]
    assert (trial["verdict"], trial["lost"] > 0) == (("valid", False) if durable else ("wrong", True))
    if store == "redis":
        # So short an outage fails few of memory-log's requests, since it reads on until its lease runs out.
        assert trial["faults"][0]["not_ok"] >= trial["failures"]["status 503"] / 2 > 0
    assert ("appendfsync always" if durable else "no persistence") in summary["facts"]["Durability"]


@pytest.mark.parametrize("store", REAL_STORES)
def test_processes_that_are_started_while_their_store_is_down_wait_for_it(can_start, store, tmp_path):
    can_start(store)
    kills = ['at="0.2s", process="store", lasting="1.3s"', 'at="0.4s", process="api"', 'at="0.4s", process="worker"']
    # The workers of memory-log die with its API process.
    events = ", ".join(f'{{kind="kill", {each}}}' for each in (kills[:2] if store == "memory-log" else kills))
    flags = ["--impl", "push", "--store", store, "--duration", "1.6s", "--set", f"events=[{events}]"]
    [trial] = summary_of("run", "feed/store-restart", *SMALL, *flags, "--out", tmp_path)["trials"]
    assert (trial["verdict"], trial["lost"]) == ("valid", 0)


@pytest.mark.slow
@pytest.mark.usefixtures("postgres_url")
def test_a_paused_server_does_not_outlive_a_harness_that_is_killed(tmp_path):
    events = 'events=[{at="0.1s", kind="pause", process="store", lasting="50s"}]'
    flags = ["--impl", "pull", "--store", "postgres", "--duration", "1m", "--set", events, "--out", tmp_path]
    with running("run", "feed/store-restart", *SMALL, *flags) as harness:

        def paused():
            with suppress(psutil.Error):
                return [each for each in harness.children(recursive=True) if each.status() == psutil.STATUS_STOPPED]

        eventually(lambda: len(paused() or []) > 8)
        family = harness.children(recursive=True)
        harness.kill()
        assert eventually(lambda: all(map(is_gone, family)))


@pytest.mark.usefixtures("redis_service")
def test_the_database_answers_through_a_cache_outage(postgres_url, tmp_path):
    flags = ["--users", 50, "--rate", 400, "--duration", "2.4s", "--set", f"store.url={postgres_url}", *ONCE]
    [trial] = summary_of("run", "shortener/cache-outage", *flags, "--out", tmp_path)["trials"]
    assert (trial["verdict"], trial["lost"], trial["failures"]) == ("valid", 0, {})
    assert [fault["hit"] for fault in trial["faults"]] == [1, 1, 1]
    assert trial["work"]["cache_lookups"] - trial["work"]["cache_hits"] > 100


@pytest.mark.parametrize("store", REAL_STORES)
def test_a_dropped_page_cache_misses_again_and_a_contender_without_workers_is_left_alone(request, store, tmp_path):
    events = '[{at="0.3s", kind="drop_cache"}, {at="0.3s", kind="pause", process="worker", lasting="100ms"}]'
    flags = ["--impl", "push,pull", *on_shared_servers(request, store), "--users", 50, "--duration", "0.5s"]
    flags += ["--set", "page_cache=0.4s", "--set", "workers=1"]
    trials = summary_of("run", "feed/steady", *SMALL, *flags, "--set", f"events={events}", "--out", tmp_path)["trials"]
    assert [sorted(fault["hit"] for fault in trial["faults"]) for trial in trials] == [[1, 1], [0, 1]]


@pytest.mark.usefixtures("redis_service")
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--set", "events.1.process=wroker"], "did you mean 'worker'"),
        (["--impl", "pull"], "no contender has a process"),
        (["--set", 'events.1={at="1s", kind="kil"}'], "did you mean 'kill'"),
        (["--set", 'events.1={at="1s", kind="kill"}'], "event 2 (kill) needs a process"),
        (["--set", 'events.1={at="1s", kind="pause", process="api"}'], "needs lasting"),
        (["--set", "events.1.lasting=1h"], "beyond the end"),
        (["--set", "events.0.lasting=1s"], "belong to kill and pause"),
        (["--set", "events.2.process=worker", "--set", "events.2.at=6s"], "two faults on worker touch or overlap"),
        (["--set", "replica_lag=1s"], "no other store has a replica"),
        (["--counts"], "no faults"),
        (["--set", "events.1.process=store", "--set", "store.url=OWN"], "a server of your own"),
    ],
)
def test_a_fault_that_cannot_be_carried_out_is_refused(flags, cause, redis_url, tmp_path):
    flags = [flag.replace("OWN", redis_url) for flag in flags]
    done = fanbench("run", "feed/worker-crash", *flags, "--out", tmp_path / "run")
    assert (done.returncode, (tmp_path / "run").exists()) == (2, False)
    assert cause in done.stderr
