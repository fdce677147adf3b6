import signal

import pytest

from support.cli import SMALL, eventually, fanbench, is_driving, start, strict_json, summary_of

pytestmark = pytest.mark.usefixtures("redis_service")


def stopped_in_a_later_trial(stop, out, *arguments):
    """Returns the trials that were whole by then."""

    def whole():
        saved = out / "summary.json"
        return saved.exists() and [each for each in strict_json(saved.read_text())["trials"] if each["complete"]]

    process = start(*arguments, "--out", out)
    eventually(lambda: whole() and is_driving(process))
    process.send_signal(stop)
    process.communicate()
    return whole()


@pytest.mark.parametrize("stop", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)])
def test_a_stopped_sweep_goes_on_where_it_stopped(stop, tmp_path):
    command = ["run", "feed/threshold-sweep", *SMALL, "--set", "sweep.celebrity_threshold=[20, 90]"]
    kept = stopped_in_a_later_trial(stop, tmp_path, *command)

    other = fanbench(*command, "--seed", "2", "--out", tmp_path)
    assert (other.returncode, "seed (1 against 2)" in other.stderr) == (2, True)

    summary = summary_of(*command, "--out", tmp_path)
    assert summary["complete"]
    assert [each["settings"]["celebrity_threshold"] for each in summary["trials"]] == [20, 90]
    assert summary["trials"][:1] == kept
    assert all(each["verdict"] == "valid" and (tmp_path / each["history"]).is_dir() for each in summary["trials"])
    assert "resumed" in summary["notes"][-1]["text"]
    assert fanbench(*command, "--out", tmp_path).returncode == 2


def test_a_run_in_progress_is_not_taken_for_a_stopped_one(tmp_path):
    command = ["run", "feed/steady", *SMALL, "--impl", "pull", "--duration", "60s", "--out", tmp_path]
    first = start(*command)
    eventually(lambda: is_driving(first))
    second = fanbench(*command)
    first.send_signal(signal.SIGINT)
    first.communicate()
    assert (second.returncode, "another fanbench is writing" in second.stderr) == (2, True)


def test_a_stopped_search_goes_on_and_finds_the_backlog_that_a_cap_makes(tmp_path):
    # A post has about 40 deliveries, so two workers at 200 a second keep up with some 10 posts a second.
    command = ["capacity", "feed/steady", *SMALL, "--impl", "push", "--duration", "1.5s", "--rate", "50"]
    command += ["--set", "delivery_cap=200", "--set", "load.per_second={read_feed=9, publish=1}"]
    command += ["--set", "load.drain=1s", "--set", "limits={latency.p50='5s'}", "--precision", "100%"]
    command += ["--set", "dataset.celebrities=[]", "--set", "load.arrivals=constant"]
    kept = stopped_in_a_later_trial(signal.SIGINT, tmp_path, *command)

    found = summary_of(*command, "--out", tmp_path)
    [push] = found["contenders"]
    assert (found["complete"], push["binds"], push["high_per_s"]) == (True, "backlog", 2 * push["capacity_per_s"])
    assert 50 <= push["capacity_per_s"] <= 200
    assert strict_json((tmp_path / "summary.json").read_text())["trials"][: len(kept)] == kept
    assert strict_json((tmp_path / "capacity.json").read_text()) == found
    (tmp_path / "dashboard.html").unlink()
    assert fanbench("report", tmp_path).returncode == 0
    assert "Latency against load" in (tmp_path / "dashboard.html").read_text()
