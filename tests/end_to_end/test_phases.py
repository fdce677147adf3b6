"""Where the time went. Bounds on time are those that the server's script forces."""

import asyncio
import ssl
import time
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
import trustme

from fanbench.generator.spool import _phases
from support.cli import fanbench, summary_of
from support.mock_server import OK, after, mock_server

LENIENT = ["--set", "audit.lag=30s"]


async def slow_body(request):
    request.writer.write(OK[:-1])
    await asyncio.sleep(0.2)
    return OK[-1:]


def means_of(figures):
    means = {name: phase["mean_ms"] for name, phase in figures["phases"].items()}
    assert sum(means.values()) == pytest.approx(figures["mean_latency_ms"], abs=1e-4)
    return means


def test_a_slow_handshake_is_charged_only_to_the_request_that_waited_for_it(tmp_path):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    context.sni_callback = lambda *_: time.sleep(0.1)
    with mock_server(tls=context) as mock:
        flags = ["--rate", 10, "--duration", "0.4s", "--connections", 1, "--insecure", *LENIENT]
        [trial] = summary_of("load", mock.url, *flags, "--out", tmp_path / "run")["trials"]
    tls = trial["phases"]["tls"]
    assert (tls["requests"], trial["phases"]["connect"]["requests"], trial["phases"]["body"]["requests"]) == (1, 1, 0)
    assert tls["p50_ms"] >= 100
    assert means_of(trial)["tls"] == pytest.approx(tls["p50_ms"] / 4, rel=1e-3)
    history = pq.read_table(tmp_path / "run" / trial["history"] / "history.parquet")
    assert [each > 0 for each in history["tls_ns"].to_pylist()] == [True, False, False, False]


def test_each_step_of_a_journey_has_its_own_phases(tmp_path):
    (tmp_path / "w.toml").write_text(
        'system = "http"\nrepeats = 1\n[load]\nrate = 20\nduration = "0.3s"\nwarmup = 0\nprocesses = 2\n'
        'arrivals = "constant"\n[[journeys]]\nname = "visit"\n'
        'steps = [{ name = "head", path = "/head" }, { name = "body", path = "/body" }]\n'
    )
    answers = {"/head": after(0.2), "/body": slow_body}
    with mock_server(lambda request: answers[request.target](request)) as mock:
        [trial] = summary_of("run", tmp_path / "w.toml", "--target", mock.url, *LENIENT, "--out", tmp_path / "run")[
            "trials"
        ]
    head, body = (next(v for k, v in trial["operations"].items() if k.endswith(name)) for name in ("head", "body"))
    assert means_of(head)["first_byte"] >= 200
    assert head["phases"]["body"]["requests"] == 0
    assert body["phases"]["body"]["requests"] == 6
    assert means_of(body)["body"] > means_of(body)["first_byte"]
    assert means_of(trial)["tls"] == 0


def test_only_the_part_of_an_opening_after_the_due_time_is_charged():
    due_ns = np.array([0, 15, 25, 40, 0])
    times = {"sent_ns": np.full(5, 50), "done_ns": np.full(5, 90), "status": np.array([200, 200, 200, 200, -1])}
    moments = np.tile([[1010], [1020], [1030], [1070]], 5)
    phases = _phases(SimpleNamespace(due_ns=due_ns, **times), moments, origin_ns=1000)
    assert [each.tolist() for each in phases] == [[10, 5, 0, 0, 0], [10, 10, 5, 0, 0], [20, 20, 20, 20, 0]]


def test_load_checks_the_status_and_the_body(tmp_path):
    replies = [b"404 X\r\nContent-Length: 4\r\n\r\n${a}", b"404 X\r\nContent-Length: 0\r\n\r\n", OK[9:]]

    async def answer(request):
        return b"HTTP/1.1 " + replies[max(0, request.number - 3)]

    with mock_server(answer) as mock:
        load = ["load", mock.url, "--rate", 30, "--duration", "0.2s", *LENIENT, "--out", tmp_path / "run"]
        assert "from 200 to 599" in fanbench(*load, "--expect-status", "2xx").stderr
        [trial] = summary_of(*load, "--expect-status", "201,404", "--expect-body", "${a}")["trials"]
    assert (trial["requests"]["ok"], trial["requests"]["failed"], len(trial["failures"])) == (4, 2, 2)
