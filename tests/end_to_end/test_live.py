"""The figures that are shown while a load runs."""

import asyncio
import re

import pytest

from fanbench.cli import progress
from support.cli import fanbench, strict_json
from support.mock_server import OK, mock_server
from support.terminal import on_terminal

FAILED = b"HTTP/1.1 500 X\r\nContent-Length: 0\r\n\r\n"


def test_a_terminal_shows_errors_and_then_a_server_that_hangs(tmp_path):
    seen = set()

    async def answer(request):
        while "errors" in seen and "hang" not in seen:
            await asyncio.sleep(0.02)
        return FAILED if request.number % 2 else OK

    with mock_server(answer) as mock:
        flags = ["--rate", 100, "--duration", "1m", "--warmup", 0, "--processes", 2, "--timeout", "1m"]
        with on_terminal("load", mock.url, *flags, "--out", tmp_path, "--json") as terminal:
            terminal.wait_for(r"now: [1-9]\d* ok/s, p50 [\d.]+ m?s, p99 [\d.]+ m?s, [1-9]\d+ errors, \d+ in flight")
            seen.add("errors")
            terminal.wait_for(r"now: 0 ok/s, no replies, 0 errors, [1-9][\d,]+ in flight")
            seen.add("hang")
    assert max(map(len, terminal.lines("now: |sending"))) <= 80
    assert strict_json(terminal.stdout)["trials"][0]["requests"]["failed"] > 0


@pytest.mark.slow
def test_a_log_gets_a_plain_line_now_and_then(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_LOG_EVERY_S", 0.4)
    with mock_server() as mock:
        flags = ["--rate", 100, "--duration", "2s", "--warmup", 0, "--set", "audit.lag=5s"]
        done = fanbench("load", mock.url, *flags, "--out", tmp_path, "--json")
    assert strict_json(done.stdout)["trials"][0]["requests"]["ok"] == 200
    assert re.search(r"^now: \d+ ok/s, p50 .*, 0 errors, \d+ in flight$", done.stderr, re.MULTILINE)
    assert "\x1b" not in done.stderr
