"""The commands that give a verdict, on a service with a log-in that is right and one that is wrong one time in ten."""

import itertools
import json

import pytest

from support.cli import fanbench
from support.mock_server import mock_server

CAUSE = "the reply lacks the expected text"
HEAD = """
system = "http"
audit.lag = "5s"
load = { rate = 100, duration = "0.3s", warmup = 0, arrivals = "constant" }
"""
ORDER = """
setup = [{ method = "POST", path = "/login" }]
[[journeys]]
name = "buy"
steps = [
    { name = "order", method = "POST", path = "/orders", extract.id.regex = "[0-9]+" },
    { name = "read", think = "20ms", path = "/orders/${id}", expect.contains = "order ${id}" },
]
"""


def reply(text, status=200, header="Server: shop"):
    return f"HTTP/1.1 {status} X\r\n{header}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()


def shop(wrong_every=10**9):
    numbers = itertools.count(1)

    async def answer(request):
        if request.target == "/login":
            return reply("", 200, "Set-Cookie: sid=1")
        if request.header("cookie") != ["sid=1"]:
            return reply("", 403)
        if request.method == "POST":
            return reply(str(next(numbers)), 201)
        number = int(request.target.rpartition("/")[2])
        return reply(f"order {number}" if number % wrong_every else "someone else's")

    return answer


@pytest.fixture
def services(tmp_path):
    (tmp_path / "w.toml").write_text(HEAD + ORDER)
    with mock_server(shop()) as right, mock_server(shop(wrong_every=10)) as wrong:
        yield right.url, wrong.url


def said(folder, *arguments, status=0):
    done = fanbench(*arguments, cwd=folder, page=True)
    assert done.returncode == status, done.stdout + done.stderr
    return " ".join(done.stdout.split())


@pytest.mark.slow
def test_run_does_not_rank_the_wrong_service_and_compare_names_the_step(tmp_path, services):
    right, wrong = services
    text = said(tmp_path, "run", "w.toml", "--target", right, "--target", wrong, "--repeats", 3, "--out", "run")
    assert text.startswith(
        f"Failed checks: target 2 gave 9 replies that were not as expected. read: {CAUSE}, in 9 of 90"
    )
    assert f"target 1 is {right} target 2 is {wrong}" in text
    assert "Not ranked (failed checks): target 2" in text
    assert "Every reply, for read; 9 failed a check" in (tmp_path / "run/dashboard.html").read_text()
    text = said(tmp_path, "compare", "run", "run", "--match", "target 1=target 2", status=1)
    assert f"10% of read requests failed a check ({CAUSE}), against 0%" in text


@pytest.mark.slow
def test_a_gate_whose_new_side_fails_a_check_is_regressed(tmp_path, services):
    text = said(tmp_path, "gate", "w.toml", "--base-target", services[0], "--target", services[1], status=1)
    assert f"regressed: target: requests not ok: 10% of read requests failed a check ({CAUSE})" in text


@pytest.mark.slow
def test_capacity_is_in_journeys_and_the_wrong_service_has_none(tmp_path, services):
    search = [
        "--set",
        "limits.buy.p50=5s",
        "--min-rate",
        50,
        "--max-rate",
        100,
        "--precision",
        "100%",
        "--repeats",
        2,
    ]
    targets = ["--target", services[0], "--target", services[1]]
    text = said(tmp_path, "capacity", "w.toml", *targets, *search, "--out", "c", status=1)
    assert "target 1: At least 100 journeys/s (200 requests/s)" in text
    assert f"At 50 journeys/s it fails a check. read: {CAUSE}" in text
    found = json.loads((tmp_path / "c/capacity.json").read_text())
    assert found["rates_count"] == "journeys"
    figures = [(each["capacity_per_s"], each["requests_per_s"], each["binds"]) for each in found["contenders"]]
    assert figures == [(100, 200, ""), (None, None, "failed checks")]
    assert found["verdict"].startswith("target 1 takes the most load")
    assert "Journeys a second" in (tmp_path / "c/dashboard.html").read_text()


def test_a_site_that_redirects_everything_is_named_unless_that_is_expected(tmp_path):
    async def answer(request):
        return reply("", 302, "Location: /sign-in")

    with mock_server(answer) as mock:
        load = ["load", mock.url, "--rate", 100, "--duration", "0.3s", "--set", "audit.lag=5s"]
        for name, expect in (("bare", []), ("expected", ["--expect-status", 302])):
            text = said(tmp_path, *load, *expect, "--out", name)
            assert "where the time went" in text
            assert "Statuses: 30 \u00d7 302" in text
            page = (tmp_path / name / "dashboard.html").read_text()
            assert "Mean time in each phase" in page
            assert text.startswith("No reply was a 2xx") == ("No reply was a 2xx" in page) == (not expect)
