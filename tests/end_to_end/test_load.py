"""The generator against servers that misbehave. Bounds on time are those that the server's script forces."""

import asyncio
import gzip
import json
import signal
import socket
import ssl
import threading
import time

import pyarrow.parquet as pq
import pytest
import trustme

from fanbench.machine.ports import free_port
from fanbench.runner.drive.generators import LocalGenerators
from support.cli import accounted_for, fanbench, summary_of
from support.mock_server import OK, after, mock_server

# A test machine may be busy, and a trial that is tried again would be seen twice.
LENIENT = ["--set", "audit.lag=30s"]


@pytest.fixture
def load(tmp_path):
    def load(url, rate, duration, *flags, out="run", **options):
        arguments = ["load", url, "--rate", rate, "--duration", duration, *LENIENT, *flags, "--out", tmp_path / out]
        [trial] = summary_of(*arguments, **options)["trials"]
        assert accounted_for(trial["requests"])
        return trial

    return load


def saved_bytes(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    tables = [str(pq.read_table(path).to_pydict()).encode() for path in files if path.suffix == ".parquet"]
    return b"".join([*(path.read_bytes() for path in files), *tables])


def history_of(folder, trial):
    return pq.read_table(folder / "run" / trial["history"] / "history.parquet").to_pydict()


def test_one_process_and_four_send_exactly_the_same_trace(load):
    with mock_server() as mock:
        one, four = load(mock.url, 300, "0.3s"), load(mock.url, 300, "0.3s", "--processes", 4, out="four")
    assert (one["requests"]["ok"], four["requests"]["ok"], len(mock.requests)) == (90, 90, 180)
    assert one["trace_sha256"] == four["trace_sha256"]


@pytest.mark.slow
def test_half_a_request_a_second(load):
    with mock_server() as mock:
        assert load(mock.url, 0.5, "4s")["requests"]["ok"] == len(mock.requests) == 2


def test_replies_that_outlast_the_schedule_are_waited_for(load):
    with mock_server(after(0.5)) as mock:
        trial = load(mock.url, 500, "0.2s")
    assert trial["requests"]["ok"] == len(mock.requests) == 100
    assert trial["latency_ms"]["p50"] >= 500


@pytest.mark.parametrize("processes", [1, 2])
def test_the_totals_add_up_after_ctrl_c(processes, tmp_path):
    async def interrupts(request):
        if request.number == 20:
            signal.raise_signal(signal.SIGINT)
        return await after(0.2)(request)

    with mock_server(interrupts) as mock:
        flags = ["--rate", 100, "--duration", "2m", "--processes", processes, "--out", tmp_path]
        summary = summary_of("load", mock.url, *flags, status=130)
    [trial] = summary["trials"]
    assert (summary["complete"], accounted_for(trial["requests"])) == (False, True)
    assert trial["requests"]["ok"] == len(mock.requests) < 12_000


@pytest.mark.parametrize("connections", [1, 1_000])
def test_a_stall_shows_in_proportion_to_the_requests_due_in_it(load, connections, tmp_path):
    async def stalls(request):
        if request.number == 20:
            time.sleep(0.7)
        return OK

    with mock_server(stalls) as mock:
        trial = load(mock.url, 200, "0.5s", "--connections", connections)
    history = history_of(tmp_path, trial)
    assert sorted(history["done_ns"])[20] >= history["due_ns"][20] + 700e6, "only 20 were answered before its end"
    # One request falls due every 5 ms, so the eleventh of those that the stall held up waited for this long.
    assert trial["latency_ms"]["p90"] >= 650
    assert mock.most_connections <= connections + 1, "one more only checks that the server is up"
    if connections == 1:
        assert trial["service_ms"]["p90"] < trial["latency_ms"]["p90"] / 2, "only one request was in flight"
        assert trial["lag_ms"]["p90"] < trial["latency_ms"]["p90"] / 2, "and waiting for it is not lag"


def test_requests_that_time_out_stay_in_the_tail(load, tmp_path):
    async def every_tenth_is_slow(request):
        await asyncio.sleep(60 if request.number % 10 == 0 else 0)
        return OK

    with mock_server(every_tenth_is_slow) as mock:
        trial = load(mock.url, 500, "0.2s", "--timeout", "0.5s")
    history = history_of(tmp_path, trial)
    in_time = sum(done - due < 500e6 for due, done in zip(history["due_ns"], history["done_ns"], strict=True))
    assert trial["requests"]["timed_out"] >= len(mock.requests[::10]) > 0
    assert (trial["requests"]["ok"], trial["requests"]["failed"]) == (in_time, 0)
    assert trial["latency_ms"]["p99"] >= 500


@pytest.mark.slow
def test_a_saturated_server_keeps_its_goodput(load):
    async def one_at_a_time(request):
        async with turn:
            await asyncio.sleep(0.05)
        return OK

    turn = asyncio.Lock()
    with mock_server(one_at_a_time) as mock:
        trial = load(mock.url, 80, "4s", "--timeout", "1s", "--connections", 4, status=1)
    assert trial["verdict"] == "valid"
    assert trial["requests"]["dropped"] > trial["requests"]["ok"] > 2 * trial["requests"]["timed_out"]


def test_a_short_run_has_finite_figures_and_a_page(load, tmp_path):
    with mock_server() as mock:
        trial = load(mock.url, 100, "0.3s", "--arrivals", "poisson", page=True)
    assert 0 < trial["latency_ms"]["p50"] <= trial["latency_ms"]["p99"] <= trial["latency_ms"]["max"]
    assert "Over time" in (tmp_path / "run/dashboard.html").read_text()


def test_a_generator_that_is_far_behind_gives_up_without_waiting_for_the_timeout(load, monkeypatch):
    # The schedule has ended before the generator hears of its start.
    monkeypatch.setattr(LocalGenerators, "lead_s", -5)
    with mock_server() as mock:
        trial = load(mock.url, "100k", "1s", "--connections", 1, "--timeout", "10m", status=3)
    assert (trial["verdict"], "could not keep up" in trial["reasons"][-1]) == ("invalid", True)
    assert trial["failures"] == {"generator behind": 100_000 - len(mock.requests)}


@pytest.mark.slow
def test_an_impossible_rate_is_invalid_and_gives_the_true_rate(load):
    with mock_server() as mock:
        trial = load(mock.url, "5M", "1s", "--connections", 16, status=3)
    assert (trial["verdict"], trial["requests"]["scheduled"]) == ("invalid", 5_000_000)
    assert trial["sent_per_s"] <= trial["requests"]["ok"] == len(mock.requests)
    assert "could not keep up" in trial["reasons"][-1]


FRAMINGS = {
    "head": (b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n", "ok"),
    "no-content": (b"HTTP/1.1 204 No Content\r\n\r\n", "ok"),
    "not-modified": (b"HTTP/1.1 304 Not Modified\r\nContent-Length: 500\r\n\r\n", "ok"),
    "redirect": (b"HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n", "ok"),
    "chunked": (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", "ok"),
    "interim": (b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK, "ok"),
    "large": (b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n" + b"x" * 1_000_000, "ok"),
    "close-announced": (b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok", "ok"),
    "close-ends-body": (b"HTTP/1.0 200 OK\r\n\r\nall of it", "ok"),
    "close-cuts-body": (b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\nnot all", "failed"),
    "close-cuts-chunks": (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n", "failed"),
    "close-cuts-head": (b"HTTP/1.1 200 OK\r\nServer: half", "failed"),
    "close-in-silence": (b"", "failed"),
    "close-after-junk": (b"SSH-2.0-not-http\r\n", "failed"),
    "client-error": (b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n", "failed"),
    "server-error": (b"HTTP/1.1 503 Unavailable\r\nContent-Length: 0\r\n\r\n", "failed"),
}


def test_every_way_of_framing_a_reply(tmp_path):
    async def framed(request):
        name = request.target[1:]
        reply = FRAMINGS[name][0]
        if request.number % 2:
            request.writer.write(reply[:20])
            await asyncio.sleep(0.002)
            reply = reply[20:]
        if not name.startswith("close"):
            return reply
        request.writer.write(reply)
        return None

    requests = [
        f'[[requests]]\nname = "{name}"\npath = "/{name}"\nmethod = "{"HEAD" if name == "head" else "GET"}"\n'
        for name in FRAMINGS
    ]
    workload = tmp_path / "framing.toml"
    workload.write_text('system = "http"\nload = { rate = 500, arrivals = "constant" }\n' + "".join(requests))
    flags = ["--duration", "0.3s", "--warmup", 0, "--repeats", 1, *LENIENT, "--out", tmp_path / "run"]
    with mock_server(framed) as mock:
        [trial] = summary_of("run", workload, "--target", mock.url, *flags)["trials"]
    for name, (_, outcome) in FRAMINGS.items():
        requests = trial["operations"][name]["requests"]
        assert requests[outcome] == requests["scheduled"] > 0, name
    assert len(mock.requests) == 150


def test_a_server_that_never_answers(load):
    with mock_server(after(60)) as mock:
        trial = load(mock.url, 200, "0.2s", "--timeout", "0.3s", "--connections", 5, status=1)
    assert trial["requests"]["timed_out"] + trial["requests"]["dropped"] == 40
    assert trial["latency_ms"]["p50"] >= 299


def test_a_server_that_closes_idle_connections(load):
    with mock_server(idle_s=0.01) as mock:
        trial = load(mock.url, 5, "1s")
    assert trial["requests"]["ok"] == len(mock.requests) >= 5


def test_a_server_that_is_not_there_is_a_message(tmp_path):
    done = fanbench("load", f"http://127.0.0.1:{free_port()}/", "--rate", 5, "--duration", 1, cwd=tmp_path)
    assert (done.returncode, "cannot connect" in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_an_invalid_trial_with_writes_is_not_sent_twice(load):
    with mock_server() as mock:
        load(mock.url, 100, "0.1s", "--body", "x", "--set", "audit.lag=0", "--set", "audit.lag_share=0", status=3)
    assert len(mock.requests) == 10


def test_the_request_arrives_as_typed_and_its_credentials_are_not_saved(load, tmp_path):
    headers = ["-H", "X-Api-Key: s3cret-a", "--header=Cookie: id=s3cret-b", "-H", "Host: shop.test"]
    body = '{"password": "s3cret-c", "price": "${5}", "é": 1}'
    with mock_server() as mock:
        url = mock.url.replace("://", "://me:s3cret%2Dd@") + "/a b/%41?q=s3cret-e&page=2&${x}#part"
        load(url, 20, "0.1s", *headers, "--method", "put", "--body", body, page=True)
    request = mock.requests[0]
    assert (request.method, request.target, request.body.decode()) == ("PUT", "/a%20b/%41?q=s3cret-e&page=2&${x}", body)
    assert [request.header(name) for name in ("host", "x-api-key", "cookie", "authorization", "content-type")] == [
        *(["shop.test"], ["s3cret-a"], ["id=s3cret-b"], ["Basic bWU6czNjcmV0LWQ="], ["application/json"])
    ]
    saved = saved_bytes(tmp_path / "run")
    assert (b"s3cret" in saved, b"bWU6czNjcmV0" in saved, b"page=2" in saved) == (False, False, True)


def test_https_checks_the_certificate_unless_told_not_to(load, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    with mock_server(tls=context) as mock:
        refused = fanbench("load", mock.url, "--rate", 20, "--duration", 1, "--out", tmp_path / "refused")
        assert (refused.returncode, "--insecure" in refused.stderr, mock.requests) == (2, True, [])
        trusted = load(mock.url, 100, "0.1s", env={"SSL_CERT_FILE": str(tmp_path / "authority.pem")})
        unchecked = load(mock.url, 100, "0.1s", "--insecure", out="unchecked")
    assert trusted["requests"]["ok"] == unchecked["requests"]["ok"] == 10


def test_a_replay_goes_to_the_target_alone_in_time_order(tmp_path):
    async def redirects(request):
        return f"HTTP/1.1 302 Found\r\nLocation: {recorded.url}/moved\r\nContent-Length: 0\r\n\r\n".encode()

    def entry(second, path, **request):
        headers = [{"name": "Authorization", "value": "Bearer s3cret-a"}, {"name": "Host", "value": "recorded.test"}]
        request = {"method": "GET", "url": recorded.url + path, "headers": headers} | request
        return {"startedDateTime": f"2026-01-01T00:00:0{second}.250Z", "request": request}

    form = {"mimeType": "application/x-www-form-urlencoded", "params": [{"name": "a", "value": "b"}]}
    with mock_server() as recorded, mock_server(redirects) as mock:
        entries = [
            entry(4, "/users/22"),
            entry(0, "/users/11?token=s3cret-b"),
            entry(2, "/form", method="POST", postData=form),
        ]
        har = tmp_path / "session.har.gz"
        har.write_bytes(gzip.compress(json.dumps({"log": {"entries": entries}}).encode()))
        dry = summary_of("replay", har, "--target", mock.url, "--dry-run")
        assert (dry["requests"], dry["skipped"], dry["span_s"], mock.requests) == (3, 0, 4, [])
        flags = ["--speed", 20, "--connections", 1, "-H", "X-Token: s3cret-c", *LENIENT, "--out", tmp_path / "run"]
        [trial] = summary_of("replay", har, "--target", f"{mock.url}/api/", *flags, page=True)["trials"]
    sent = [(request.target, request.body) for request in mock.requests]
    assert sent == [("/api/users/11?token=s3cret-b", b""), ("/api/form", b"a=b"), ("/api/users/22", b"")]
    assert (mock.requests[0].header("host"), recorded.most_connections) == ([mock.url[7:]], 0)
    assert {name: each["requests"]["ok"] for name, each in trial["operations"].items()} == {
        "GET /users/{id}": 2,
        "POST /form": 1,
    }
    assert history_of(tmp_path, trial)["due_ns"] == [0, 100_000_000, 200_000_000]
    assert b"s3cret" not in saved_bytes(tmp_path / "run")


def test_a_limit_on_p95_allows_5_percent_of_errors(load):
    async def answer(request):
        return OK.replace(b"200", b"500") if request.number < 5 else OK

    limits = ["--set", "limits.latency.p95=1m", "--set", "limits.latency.p99=1m"]
    with mock_server(answer) as mock:
        trial = load(mock.url, 500, "0.2s", "--body", "a=1", *limits)
    assert {each["name"]: each["met"] for each in trial["limits"]} == {"latency.p95": True, "latency.p99": False}
    assert mock.requests[0].header("content-type") == ["application/x-www-form-urlencoded"]


def test_https_on_a_plain_port_is_explained(tmp_path):
    def refuse():
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, daemon=True).start()
        url = f"https://127.0.0.1:{listener.getsockname()[1]}"
        done = fanbench("load", url, "--rate", 10, "--duration", "1s", cwd=tmp_path)
    assert done.returncode == 2
    assert "did not answer with TLS; use http://" in " ".join(done.stderr.split())
