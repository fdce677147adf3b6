"""The Python interface."""

import asyncio
import json
import pkgutil
import re
import shutil
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import psutil
import pyarrow.compute as pc
import pytest

import fanbench
from support.cli import eventually, is_gone
from support.mock_server import OK, mock_server

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/fixtures/format-1"
LENIENT = {"audit.lag": "5s"}
JOURNEY = """
system = "http"
load = { duration = "400ms", warmup = "200ms", rate = 100 }
[[journeys]]
name = "visit"
steps = [{ name = "first", path = "/first" }, { name = "second", path = "/second" }]
"""


def test_a_failing_load_is_returned_inside_an_event_loop_and_its_secrets_are_in_no_command_line(tmp_path, monkeypatch):
    command_lines = []

    async def refuse(request):
        if request.number == 0:
            command_lines.extend(" ".join(child.cmdline()) for child in psutil.Process().children(recursive=True))
        return OK.replace(b"200", b"500")

    async def cell():
        secrets = {"headers": {"Authorization": "plantedheader"}, "body": "plantedbody"}
        return fanbench.load(
            server.url, rate=np.int64(50), duration=timedelta(seconds=0.2), warmup=0.1, set=LENIENT, **secrets
        )

    monkeypatch.chdir(tmp_path)
    with mock_server(refuse) as server:
        result = asyncio.run(cell())
    monkeypatch.chdir(ROOT)
    assert (result.exit_status, result.folder.parent) == (1, tmp_path / "results")
    assert result.summary == json.loads((result.folder / "summary.json").read_text())
    assert result.history["warmup"].to_pylist() == [True] * 5 + [False] * 10
    assert set(result.history["status"].to_pylist()) == {500}
    assert (server.requests[-1].header("authorization"), server.requests[-1].body) == (
        ["plantedheader"],
        b"plantedbody",
    )
    assert any("fanbench.cli.piped" in line for line in command_lines)
    manifest = (result.folder / "manifest.json").read_text()
    assert "fanbench load --rate 50" in manifest
    assert "planted" not in "".join([*command_lines, manifest])


@pytest.mark.slow
def test_a_run_in_a_thread_gives_no_latency_to_a_skipped_step(tmp_path, capfd):
    async def refuse(request):
        return OK.replace(b"200", b"500")

    (workload := tmp_path / "journey.toml").write_text(JOURNEY)
    with mock_server(refuse) as server:
        flags = {"target": [server.url], "repeats": 2, "set": LENIENT, "out": tmp_path / "run", "quiet": True}
        result = asyncio.run(asyncio.to_thread(fanbench.run, workload, **flags))
    assert capfd.readouterr() == ("", "")
    assert set(result.history["repeat"].to_pylist()) == {0, 1}
    timed = {(row["operation"], row["latency_ms"] is not None) for row in result.history.to_pylist()}
    assert {(name.endswith("first"), has_latency) for name, has_latency in timed} == {(True, True), (False, False)}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"duration": "soon"}, "^--duration: 'soon' is not a duration"),
        pytest.param({"duration": 1, "rat": 1}, "No such option.*--rat", marks=pytest.mark.slow),
        pytest.param({}, "Missing option '--duration'", marks=pytest.mark.slow),
        pytest.param({"duration": 1, "body": {"a": 1}}, "json.dumps", marks=pytest.mark.slow),
        ({"duration": 1, "body": b"a"}, "not bytes"),
    ],
)
def test_bad_input_raises_with_the_cause_and_sends_nothing(flags, message, tmp_path):
    with mock_server() as server, pytest.raises(fanbench.FanbenchError, match=message):
        fanbench.load(server.url, rate=10, out=tmp_path / "run", **flags)
    assert not server.requests
    assert not (tmp_path / "run").exists()


def test_the_history_of_a_released_run_agrees_with_its_summary():
    result = fanbench.open(RELEASED)
    assert result.summary == json.loads((RELEASED / "summary.json").read_text())
    measured = result.history.filter(~pc.field("warmup"))
    groups = measured.group_by(["contender", "repeat"]).aggregate([([], "count_all"), ("latency_ms", "max")])
    found = {(row["contender"], row["repeat"]): row for row in groups.sort_by("contender").to_pylist()}
    assert len(found) == len(result.summary["trials"]) == 6
    for trial in result.summary["trials"]:
        row = found[trial["contender"], trial["repeat"]]
        assert row["count_all"] == trial["requests"]["scheduled"]
        assert row["latency_ms_max"] == pytest.approx(trial["latency_ms"]["max"], rel=0.01)


@pytest.mark.parametrize(("harm", "message"), [(Path.unlink, "lacks the history of pull"), (Path.touch, "is damaged")])
def test_a_summary_opens_without_its_history_which_is_never_given_in_part(harm, message, tmp_path):
    path = shutil.copytree(RELEASED, tmp_path / "run") / "trials/002-pull/history.parquet"
    path.write_bytes(b"")
    harm(path)
    result = fanbench.open(tmp_path / "run")
    assert result.summary["complete"]
    with pytest.raises(fanbench.FanbenchError, match=message):
        _ = result.history


def test_what_is_not_a_run_is_refused_and_a_gate_names_its_runs(tmp_path):
    for path in (tmp_path, tmp_path / "missing", __file__):
        with pytest.raises(fanbench.FanbenchError, match="is not a run folder"):
            fanbench.open(path)
    (tmp_path / "comparison.json").touch()
    with pytest.raises(fanbench.FanbenchError, match=r"its runs are .*base and .*new"):
        fanbench.open(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_caller_that_is_stopped(number, tmp_path):
    program = """
import signal, sys, fanbench, psutil
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    fanbench.load(sys.argv[1], rate=20, duration="1m", out=sys.argv[2])
except KeyboardInterrupt:
    print("children:", psutil.Process().children())
"""
    with (
        mock_server() as server,
        psutil.Popen([sys.executable, "-c", program, server.url, tmp_path], stdout=subprocess.PIPE) as caller,
    ):
        eventually(lambda: len(server.requests) > 3)
        family = caller.children(recursive=True)
        caller.send_signal(number)
        printed = caller.communicate(timeout=30)[0]
        eventually(lambda: all(map(is_gone, family)), timeout_s=0 if number == signal.SIGINT else 20)
    assert len(family) >= 3
    if number == signal.SIGINT:
        assert printed == b"children: []\n"
        assert [trial["verdict"] for trial in fanbench.open(tmp_path).summary["trials"]] == ["invalid"]


@pytest.mark.slow
def test_a_run_returns_while_what_its_reset_started_is_still_running(tmp_path, capsys):
    (workload := tmp_path / "journey.toml").write_text(JOURNEY)
    reset = f"echo restarted; sleep 60 & echo $! > {tmp_path / 'pid'}"
    with mock_server() as server:
        result = fanbench.run(workload, target=server.url, reset=reset, repeats=1, set=LENIENT, out=tmp_path / "run")
    left = psutil.Process(int((tmp_path / "pid").read_text()))
    assert not is_gone(left)
    left.kill()
    assert result.exit_status == 0
    assert "restarted" in capsys.readouterr().err


def test_importing_the_package_imports_none_of_its_modules():
    program = "import sys, fanbench; print([name for name in sys.modules if name.startswith('fanbench')])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "['fanbench']\n"


@pytest.mark.slow
def test_the_example_of_the_docs_counts_every_measured_request(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    with mock_server() as server:
        program = example.replace("http://127.0.0.1:8000/", server.url).replace("rate=", f"set={LENIENT}, rate=")
        printed = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=tmp_path, timeout=120)
    assert printed.startswith("valid ")
    assert "'count_all': 600" in printed
    assert server.requests[-1].header("x-user-id") == ["7"]


def test_no_module_can_replace_a_public_name_by_being_imported():
    for module in pkgutil.iter_modules(fanbench.__path__):
        # Importing Locust patches the standard library for gevent.
        if module.name != "locust_users":
            __import__(f"fanbench.{module.name}")
    assert all(callable(getattr(fanbench, name)) for name in fanbench.__all__)
    assert fanbench.load is fanbench.api.load
