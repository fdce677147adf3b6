"""Journeys together with the rest of fanbench: prefixes, HEAD, closing, sweeps, limits and exports."""

import pytest

from support.cli import fanbench, summary_of
from support.mock_server import OK, mock_server

HEAD = """
system = "http"
repeats = 1
audit.lag = "5s"
load = { rate = 40, duration = "0.5s", warmup = 0, arrivals = "constant" }
"""
PAIR = """
[[journeys]]
name = "pair"
steps = [{ name = "one", path = "/one" }, { name = "two", path = "/two", think = "300ms" }]
"""


def run(folder, text, url, *flags):
    (folder / "w.toml").write_text(HEAD + text)
    return summary_of("run", folder / "w.toml", "--target", url, "--out", folder / "run", *flags)["trials"]


def test_a_prefix_a_head_step_and_a_step_that_closes_its_connection(tmp_path):
    text = """
        setup = [{ method = "HEAD", path = "/in/now", extract.home.header = "Location" }]
        [[journeys]]
        name = "visit"
        steps = [
            { name = "peek", method = "HEAD", path = "${home}", extract.size.header = "Content-Length" },
            { name = "close", path = "/in/${size}", headers.connection = "Close", expect.contains = "ok" },
            { name = "last", path = "/last" },
        ]
    """

    async def answer(request):
        if request.method != "HEAD":
            return OK
        return b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\nLocation: /api/home\r\nSet-Cookie: s=1\r\n\r\n"

    with mock_server(answer) as mock:
        [trial] = run(tmp_path, text, f"{mock.url}/api")
    assert trial["operations"]["visit"]["requests"]["ok"] == 20
    assert {(request.target, *request.header("cookie")) for request in mock.requests} == {
        ("/api/in/now",),
        ("/api/home",),
        ("/api/in/99", "s=1; s=1"),
        ("/api/last", "s=1"),
    }
    last_on_each_connection = {request.writer: request.number for request in mock.requests}.values()
    assert {request.number for request in mock.requests if request.header("connection")} <= {*last_on_each_connection}


def test_a_sweep_varies_the_journeys_a_second_and_limits_name_steps_and_journeys(tmp_path):
    text = PAIR + '[sweep]\nrate = [20, 60]\n[limits]\ntwo.p50 = "30s"\npair.p50 = "299ms"\npair.max = "30s"'
    with mock_server() as mock:
        trials = run(tmp_path, text, mock.url)
    assert sorted((trial["operations"]["pair"]["requests"]["ok"], trial["requests"]["ok"]) for trial in trials) == [
        (10, 20),
        (30, 60),
    ]
    assert [[limit["met"] for limit in trial["limits"]] for trial in trials] == [[True, False, True]] * 2


def test_an_hlog_has_each_step_that_was_not_skipped_in_its_journeys_second(tmp_path):
    histogram = pytest.importorskip("hdrh.histogram").HdrHistogram
    firsts = iter(range(1_000))

    async def answer(request):
        return OK.replace(b"200", b"500") if request.target == "/one" and next(firsts) < 5 else OK

    with mock_server(answer) as mock:
        run(tmp_path, PAIR, mock.url, "--duration", "1.5s")
    assert fanbench("export", tmp_path / "run", "--format", "hlog", "--out", tmp_path / "a.hlog").returncode == 0
    rows = [line.split(",") for line in (tmp_path / "a.hlog").read_text().splitlines() if line[0].isdigit()]
    assert [(row[0], histogram.decode(row[3]).get_total_count()) for row in rows] == [("0.000", 75), ("1.000", 40)]
