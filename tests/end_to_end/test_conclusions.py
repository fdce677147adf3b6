"""One conclusion in the terminal, the JSON, the page and the Markdown."""

import csv
import html
import re
import shutil
from pathlib import Path

import pytest

from support.cli import SMALL, fanbench, strict_json
from support.mock_server import mock_server

FIXTURES = Path(__file__).parents[1] / "fixtures"
BRIEF = ["--duration", "300ms", "--rate", "50", "--set", "audit.lag=5s"]
ADVISE = ["advise", "--users", "300", "--reads", "100", "--posts", "10", "--impl", "pull", "--no-trials"]


def conclusion_everywhere(done, folder, markdown, record="summary.json"):
    conclusion = strict_json((folder / record).read_text())["conclusion"]
    assert done.stdout.splitlines()[-1] == f"Conclusion: {conclusion['text']}", done.stderr
    assert conclusion["text"] in html.unescape((folder / "dashboard.html").read_text())
    assert conclusion["text"] in markdown.read_text().replace("\\", "")
    return conclusion


def test_of_a_run_with_a_celebritys_post(redis_service, tmp_path):
    out, markdown = tmp_path / "run", tmp_path / "run.md"
    done = fanbench("run", "feed/demo", *SMALL, "--impl", "push,pull", "--out", out, "--markdown", markdown)
    assert conclusion_everywhere(done, out, markdown)["outcome"] == "undecided"
    assert re.search(r"^\| pull \| [\d.]+ m?s \|", markdown.read_text(), re.MULTILINE)
    for trial in strict_json((out / "summary.json").read_text())["trials"]:
        assert [len(each["seen_ms"]) == each["probes"] >= 8 for each in trial["spreads"]] == [True, True]
        assert max(each["seen_ms"][-1] for each in trial["spreads"]) == pytest.approx(
            trial["freshness"]["celebrity"]["delay_ms"]["max"], rel=0.01, abs=0.1
        )
        assert trial["timeline"]["operation"] == "read_feed"
        assert max(filter(None, trial["timeline"]["operation_p99_ms"])) == pytest.approx(
            trial["operations"]["read_feed"]["latency_ms"]["max"], rel=0.01
        )


@pytest.mark.parametrize("command", ["load", "replay", "capacity"])
def test_of_a_service(command, tmp_path):
    out, markdown = tmp_path / "run", tmp_path / "run.md"
    (workload := tmp_path / "one.toml").write_text(
        'system = "http"\n[limits]\nlatency.p99 = "5s"\n[[requests]]\npath = "/"\n'
    )
    search = ["--min-rate", "50", "--max-rate", "50", "--repeats", "1", "--warmup", "0"]
    with mock_server() as server:
        words = {
            "load": [server.url, *BRIEF],
            "replay": [FIXTURES / "format-1-http/access.log", "--target", server.url, *BRIEF[2:]],
            "capacity": [workload, "--target", server.url, *BRIEF, *search],
        }
        done = fanbench(command, *words[command], "--out", out, "--markdown", markdown)
    record = "capacity.json" if command == "capacity" else "summary.json"
    assert conclusion_everywhere(done, out, markdown, record)["outcome"] == "winner"
    written = markdown.read_text()
    assert fanbench("report", out, "--markdown", markdown).returncode == 0
    assert markdown.read_text() == written


@pytest.mark.parametrize("name", ["README.md", "run/summary.json"])
def test_markdown_that_would_replace_something_is_refused_before_any_request(name, tmp_path):
    (tmp_path / "README.md").write_text("### Mine\n\n**Conclusion:** keep this.\n")
    with mock_server() as server:
        done = fanbench("load", server.url, *BRIEF, "--out", tmp_path / "run", "--markdown", tmp_path / name)
    assert (done.returncode, (tmp_path / "run").exists()) == (2, False)


def test_no_page_is_written_under_the_name_of_another_format(tmp_path):
    saved = shutil.copytree(FIXTURES / "format-1", tmp_path / "saved")
    assert fanbench("report", saved, "--out", tmp_path / "x.MD").returncode == 0
    assert (tmp_path / "x.MD").read_text().startswith("### feed/celebrity-burst\n\n**Conclusion:** Use pull")
    for words in (["report", saved, "--out"], ["trend", saved, "--out"], ["compare", saved, saved, "--html"]):
        done = fanbench(*words, tmp_path / "x.pdf")
        assert (done.returncode, "ends in .html" in done.stderr, (tmp_path / "x.pdf").exists()) == (2, True, False)


def test_advice_is_reported_exported_and_linked(tmp_path):
    out, markdown = tmp_path / "advice", tmp_path / "advice.md"
    conclusion = conclusion_everywhere(
        fanbench(*ADVISE, "--out", out, "--markdown", markdown), out, markdown, "advice.json"
    )
    for folder in (out, out, FIXTURES / "answers-1/advice.json"):
        assert fanbench("export", folder, "--format", "csv", "--out", tmp_path / "advice.csv").returncode == 0
        rows = list(csv.DictReader((tmp_path / "advice.csv").read_text().splitlines()))
        assert folder != out or [row["choice"] for row in rows if row["advised"] == "True"] == conclusion["use"]
        assert all(float(row["cpu_ms"]) > 0 for row in rows)
    done = fanbench("export", out, "--format", "hlog", "--out", tmp_path / "advice.hlog")
    assert (done.returncode, "use csv" in done.stderr) == (2, True)
    shutil.copytree(FIXTURES / "format-1", out / "final")
    shutil.copytree(FIXTURES / "format-1-http/run", out / "final-burst")
    assert fanbench("export", out, "--format", "hlog", "--out", tmp_path / "advice.hlog").returncode == 0
    for _ in range(2):
        assert fanbench("report", out, FIXTURES / "format-1", "--site", tmp_path / "site").returncode == 0
    assert conclusion["text"] in html.unescape((tmp_path / "site/index.html").read_text())
