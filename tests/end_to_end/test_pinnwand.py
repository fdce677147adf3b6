"""pinnwand, a real pastebin, with the files in examples/pinnwand."""

import hashlib
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from fanbench.core.errors import ServiceError
from fanbench.servers.cache import FETCH_TIMEOUT_S, folder_for, install_once, is_installed, mark_installed
from support.cli import fanbench, summary_of

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples/pinnwand"
QUICK = ["--duration", "3s", "--warmup", "0.5s", "--set", "audit.lag=5s"]


@pytest.fixture(scope="module")
def serve():
    requirements = EXAMPLE / "requirements.txt"
    folder = folder_for(f"pinnwand {hashlib.sha256(requirements.read_bytes() + sys.version.encode()).hexdigest()[:12]}")

    def install():
        for command in ([sys.executable, "-m", "venv", folder], [folder / "bin/pip", "install", "-r", requirements]):
            done = subprocess.run(command, capture_output=True, text=True, timeout=FETCH_TIMEOUT_S, check=False)
            if done.returncode:
                raise ServiceError(f"pinnwand could not be installed: {done.stderr}")
        mark_installed(folder)

    try:
        if not is_installed(folder):
            install_once(folder, install)
    except ServiceError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
    return ["--serve", shlex.join(map(str, [folder / "bin/python", EXAMPLE / "serve.py"]))]


def test_the_journey_makes_reads_and_removes_a_paste(serve, tmp_path):
    (trial,) = summary_of("run", EXAMPLE / "journey.toml", *serve, *QUICK, "--repeats", 1, "--out", tmp_path)["trials"]
    assert trial["verdict"] == "valid"
    journeys = trial["operations"]["share"]["requests"]
    assert journeys["ok"] == journeys["scheduled"] > 0
    assert trial["statuses"] == {"200": 2 * journeys["ok"], "302": 2 * journeys["ok"], "404": journeys["ok"]}


def test_it_is_checked_and_ranked_beside_our_implementations_with_its_cpu(serve, can_start, tmp_path):
    can_start("postgres")
    flags = ["--routes", EXAMPLE / "routes.toml", "--impl", "inline,kv", "--users", 200, "--repeats", 2]
    summary = summary_of("run", "pastebin/steady", *serve, *flags, *QUICK, "--out", tmp_path)
    assert list(summary["contenders"]) == ["inline", "kv", "target"]
    assert {trial["verdict"] for trial in summary["trials"]} == {"valid"}
    for trial in (trial for trial in summary["trials"] if trial["impl"] == "target"):
        assert {each["trace_sha256"] for each in summary["trials"] if each["repeat"] == trial["repeat"]} == {
            trial["trace_sha256"]
        }
        assert trial["requests"]["ok"] == trial["requests"]["scheduled"]
        assert min(trial["checked"][what] for what in ("writes", "read_contents", "final_pastes")) > 0
        assert trial["unchecked"] == ["expiry"]
        assert trial["metrics"]["cpu"] > 0
    compared = {(pair["metric"], *sorted([pair["a"], pair["b"]])) for pair in summary["pairs"]}
    assert compared >= {(metric, ours, "target") for metric in ("read_paste.p50", "cpu") for ours in ("inline", "kv")}
    findings = " ".join(fanbench("report", tmp_path).stdout.split())
    assert "Not ranked" not in findings
    assert "target" in findings.partition("CPU per operation: ")[2].partition("Data stored: ")[0]
