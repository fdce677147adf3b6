import signal

import pytest

from support.cli import SMALL, eventually, fanbench, is_driving, running, strict_json, summary_of

pytestmark = pytest.mark.usefixtures("redis_service")

COUNTS = {"inbox_writes", "follows_read", "entries_read", "posts_read", "list_lookups"}


def test_the_model_counts_the_work_of_a_run_that_it_has_not_seen(tmp_path):
    run = tmp_path / "run"
    flags = ["--users", "2000", "--duration", "3s", "--seed", "7", "--out", run]
    assert fanbench("run", "feed/steady", *SMALL, "--impl", "push,pull,hybrid,adaptive", *flags).returncode == 0

    accuracy = summary_of("model", "--users", "2000", "--check", run)["accuracy"]
    worst = {miss["figure"]: miss["worst"] for miss in accuracy["misses"]}
    assert {figure: worst[figure] for figure in COUNTS if worst[figure] > 0.05} == {}

    flattering = fanbench("model", "--users", "2000", "--calibrate", run, "--check", run)
    assert (flattering.returncode, "fitted to" in flattering.stderr) == (2, True)
    assert summary_of("model", "--users", "2000", "--calibrate", run)["accuracy"]["misses"] == []


@pytest.mark.slow
def test_stopped_advice_goes_on_and_is_confirmed_by_trials(tmp_path):
    # The load is light and the limits are loose, so that a busy machine meets them.
    flags = ["--reads", "30", "--posts", "30", "--rate", "60", "--latency", "5s", "--freshness", "30s"]
    command = ["advise", *SMALL, "--repeats", "2", "--impl", "push,pull", *flags, "--out", tmp_path]
    with running(*command) as first:
        eventually(lambda: (tmp_path / "final").exists() and is_driving(first), timeout_s=240)
        first.send_signal(signal.SIGINT)
        first.wait(60)
    assert first.returncode == 130
    calibration = (tmp_path / "calibration/summary.json").read_text()

    other = fanbench(*command, "--seed", "5")
    assert (other.returncode, "another question" in other.stderr) == (2, True)

    advice = summary_of(*command)
    assert (advice["complete"], advice["basis"], advice["trials"]["seeds"]) == (True, "measured", [1])
    assert (tmp_path / "calibration/summary.json").read_text() == calibration
    best = advice["trials"]["tried"][0]
    assert (best["choice"], best["trials"], best["meets_limits"]) == (advice["choice"], 3, True)
    saved = strict_json((tmp_path / "final/summary.json").read_text())["trials"]
    costs = [each["metrics"]["cpu"] for each in saved if each["contender"] == best["choice"]["label"]]
    assert best["cpu_ms"] == pytest.approx((costs[0] * costs[1]) ** 0.5, rel=0.001)
    assert "of the finalists" in advice["model"]["accuracy"]["checked_on"]


@pytest.mark.slow
def test_a_feed_too_large_to_run_is_tried_on_a_stand_in(tmp_path):
    flags = ["--duration", "1s", "--warmup", "0", "--repeats", "2", "--set", "audit.lag=5s", "--out", tmp_path]
    advice = summary_of("advise", "--preset", "timeline", "--users", "1M", "--impl", "pull,hybrid", *flags)
    assert (advice["basis"], advice["trials"]["figures"]) == ("modelled", "measured")
    assert "10,000 users" in advice["trials"]["stand_in"]
    assert [each["trials"] for each in advice["trials"]["tried"]] == [2, 2]
