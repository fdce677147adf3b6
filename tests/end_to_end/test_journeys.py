import asyncio
import itertools
import json
import signal
from collections import Counter

import pyarrow.parquet as pq
import pytest

from support.cli import accounted_for, eventually, fanbench, running, summary_of
from support.mock_server import OK, mock_server

HEAD = """
system = "http"
repeats = 1
audit.lag = "5s"
load = { rate = 100, duration = "1s", warmup = 0, arrivals = "constant" }
variables.n.uniform = [1, 1_000_000]
"""
SHARE = """
[[setup]]
method = "POST"
path = "/login"
body = '{"user": "kim", "password": "${env.SHOP_PASSWORD}"}'
extract.token = { json = "auth.token" }

[[journeys]]
name = "share"

[[journeys.steps]]
name = "create"
method = "POST"
path = "/notes"
headers = { Authorization = "Bearer ${token}" }
body = '{"text": "note ${n}"}'
extract.id = { json = "link", regex = "([^/]+)$" }

[[journeys.steps]]
name = "read"
think = "100ms"
path = "/notes/${id}"
expect = { status = 200, contains = "note ${n}" }
"""
ENV = {"SHOP_PASSWORD": 'open "sesame"'}


def reply(body, status=200, *headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = [f"HTTP/1.1 {status} X", "Content-Type: application/json", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + body


def notes(wrong_every=0, fail_every=0, create_s=lambda number: 0):
    stored, numbers = {}, itertools.count(1)

    async def answer(request):
        if request.target == "/login":
            if json.loads(request.body)["password"] != ENV["SHOP_PASSWORD"]:
                return reply({"error": "no"}, 401)
            return reply({"auth": {"token": "tokentokentoken"}}, 200, "Set-Cookie: sid=sessionsession; HttpOnly")
        if request.header("cookie") != ["sid=sessionsession"]:
            return reply({}, 403)
        if request.method == "POST":
            await asyncio.sleep(create_s(number := next(numbers)))
            if request.header("authorization") != ["Bearer tokentokentoken"] or number % (fail_every or 10**9) == 0:
                return reply({}, 500)
            stored[number] = json.loads(request.body)["text"]
            return reply({"link": f"https://elsewhere.invalid/notes/{number}"}, 201)
        number = int(request.target.rpartition("/")[2])
        return reply({"text": "privateprivate" if number % (wrong_every or 10**9) == 0 else stored[number]})

    return answer


def run(folder, text, answer, *flags, status=0, env=ENV):
    (folder / "w.toml").write_text(HEAD + text)
    with mock_server(answer) as mock:
        arguments = ["run", folder / "w.toml", "--target", mock.url, "--out", folder / "run", *flags]
        return summary_of(*arguments, env=env, status=status)["trials"][0], mock.requests


def counts(trial):
    return {name: tuple(each["requests"].values()) for name, each in trial["operations"].items()}


@pytest.mark.parametrize("processes", [1, 3])
def test_a_journey_logs_in_follows_a_link_and_counts_every_step(tmp_path, processes):
    trial, requests = run(tmp_path, SHARE, notes(), "--set", f"load.processes={processes}")
    assert trial["verdict"] == "valid"
    assert counts(trial) == dict.fromkeys(["share", "create", "read"], (100, 100, 0, 0, 0))
    assert (trial["requests"]["ok"], len(requests)) == (200, 201)
    assert trial["statuses"] == {"200": 100, "201": 100}
    share, create, read = trial["operations"].values()
    assert (create["statuses"], read["statuses"], share["steps"]) == ({"201": 100}, {"200": 100}, ["create", "read"])
    rows = pq.read_table(tmp_path / "run" / trial["history"] / "history.parquet").to_pylist()
    for first, second in zip(rows[::2], rows[1::2], strict=True):
        assert (first["operation"], second["operation"], second["journey"]) == ("create", "read", "share")
        assert second["sent_ns"] >= second["due_ns"] == first["done_ns"] + 100_000_000
    saved = b"".join(path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file())
    assert not any(secret in saved for secret in (b"sesame", b"tokentoken", b"sessionsession", b"note $"))


def test_a_wrong_answer_fails_that_share_with_an_example_that_shows_no_value(tmp_path):
    trial, _ = run(tmp_path, SHARE, notes(wrong_every=10), "--set", "load.processes=2")
    cause = "read: the reply lacks the expected text"
    assert counts(trial) == {"share": (100, 90, 10, 0, 0), "create": (100, 100, 0, 0, 0), "read": (100, 90, 10, 0, 0)}
    assert trial["failures"] == {cause: 10}
    assert trial["failure_examples"] == {cause: "status 200, application/json, 26 bytes: {text: text}"}
    history = pq.read_table(tmp_path / "run" / trial["history"] / "history.parquet").to_pylist()
    assert Counter(
        (row["operation"], row["outcome"], row["failed_check"]) for row in history if row["failed_check"]
    ) == {("read", "failed", cause): 10}


def test_after_a_step_that_is_not_ok_the_rest_is_dropped_and_that_is_not_overload(tmp_path):
    trial, requests = run(tmp_path, SHARE, notes(fail_every=4), "--set", "limits.read.p90=5s")
    assert counts(trial) == {"share": (100, 75, 25, 0, 0), "create": (100, 75, 25, 0, 0), "read": (100, 75, 0, 0, 25)}
    assert trial["failures"] == {"status 500": 25, "earlier step not ok": 25}
    assert (len(requests), trial["overloaded"], trial["limits"][0]["met"]) == (176, False, False)
    assert trial["operations"]["read"]["tail_ms"][0][1] > 0


def test_a_stall_in_the_first_step_shows_in_the_journeys_latency_in_full(tmp_path):
    """With one connection, the journeys that arrive during the stall wait it out too."""
    stalling = notes(create_s=lambda number: 0.8 * (number == 10))
    trial, _ = run(tmp_path, SHARE, stalling, "--set", "load.connections=1")
    share = trial["operations"]["share"]
    assert share["requests"]["ok"] == 100
    assert share["latency_ms"]["max"] >= 900
    assert share["latency_ms"]["p50"] >= 400


def test_think_time_is_not_lost_goodput(tmp_path):
    trial, _ = run(tmp_path, SHARE.replace("100ms", "1500ms"), notes())
    assert trial["operations"]["read"]["requests"]["ok"] == 100
    assert trial["operations"]["read"]["goodput_per_s"] > 50


def test_a_step_that_times_out_ends_its_journey(tmp_path):
    hanging = notes(create_s=lambda number: 60 * (number == 5))
    trial, _ = run(tmp_path, SHARE, hanging, "--set", "load.timeout=2s")
    assert counts(trial) == {"share": (100, 99, 0, 1, 0), "create": (100, 99, 0, 1, 0), "read": (100, 99, 0, 0, 1)}


def test_a_failed_set_up_stops_the_run_with_the_status(tmp_path):
    (tmp_path / "w.toml").write_text(HEAD + SHARE)
    with mock_server(notes()) as mock:
        done = fanbench("run", "w.toml", "--target", mock.url, env={"SHOP_PASSWORD": "hunter2"}, cwd=tmp_path)
    assert (done.returncode, len(mock.requests)) == (2, 1)
    assert "failed at 'POST /login': status 401" in " ".join(done.stderr.split())
    assert "hunter2" not in done.stderr


def test_each_account_logs_in_once_and_keeps_its_own_values_and_cookies(tmp_path):
    (tmp_path / "accounts.csv").write_text("User;Password\n" + "".join(f"u{at};p&{at}\n" for at in range(20)))
    text = """
        variables.account.csv = "accounts.csv"
        [[setup]]
        path = "/form"
        extract.csrf = { regex = 'name="csrf" value="(\\d+)"' }
        [[setup]]
        method = "POST"
        path = "/login"
        headers.Content-Type = "application/x-www-form-urlencoded"
        body = "csrf=${csrf}&user=${account.user}&password=${account.password}"
        expect.status = 303
        extract.home = { header = "location" }
        [[requests]]
        name = "home"
        path = "${home}"
        expect.json = { user = "${account.user}", page = "/of/${account.user}?tab=1" }
        [[requests]]
        name = "unknown"
        path = "/missing"
        expect.status = [404, 410]
    """
    users = {}

    async def answer(request):
        if request.target == "/form":
            return reply(b'<input name="csrf" value="%d">' % request.number, 200, f"Set-Cookie: s={request.number}")
        session = request.header("cookie")[0].removeprefix("s=")
        if request.target == "/login":
            user = request.body.decode().split("&")[1].removeprefix("user=")
            assert request.body.decode() == f"csrf={session}&user={user}&password=p%26{user[1:]}"
            users[session] = user
            return reply(b"", 303, f"Location: http://elsewhere.invalid/of/{user}?tab=1#top")
        return reply({"user": users[session], "page": request.target}, 404 if request.target == "/missing" else 200)

    trial, requests = run(tmp_path, text, answer)
    assert (trial["requests"]["ok"], trial["statuses"]) == (100, {"200": 50, "404": 50})
    assert len(set(users.values())) == len(users) == 20
    assert len({request.header("cookie")[0] for request in requests if request.target == "/missing"}) > 10


def test_each_journey_has_a_cookie_jar_of_its_own(tmp_path):
    text = """
        [[requests]]
        path = "/plain"
        [[journeys]]
        name = "visit"
        steps = [
            { path = "/in", extract.me = { json = "me" } },
            { path = "/who", think = "30ms", expect.json.cookie = "me=${me}" },
            { path = "/out" },
            { path = "/who", expect.json.cookie = "" },
        ]
    """

    async def answer(request):
        cookie = {"/in": f"me={request.number}", "/out": "me=; Max-Age=0"}.get(request.target)
        body = {"me": request.number, "cookie": "".join(request.header("cookie"))}
        return reply(body, 200, *([f"Set-Cookie: {cookie}"] if cookie else []))

    trial, requests = run(tmp_path, text, answer, "--set", "load.processes=2")
    assert {name: ok for name, (_, ok, *_) in counts(trial).items()} == {
        "GET /plain": 50,
        "visit": 50,
        "GET /in": 50,
        "GET /who": 100,
        "GET /out": 50,
    }
    assert not any(request.header("cookie") for request in requests if request.target in ("/in", "/plain"))


def test_a_regex_that_never_ends_makes_the_trial_invalid_and_is_named(tmp_path):
    text = (
        '[[journeys]]\nname = "j"\nsteps = [{ name = "s", method = "POST", path = "/", extract.x.regex = "(a|aa)+$" }]'
    )

    async def answer(request):
        return reply(b"a" * 80 + b"!")

    trial, _ = run(tmp_path, text, answer, status=1)
    assert trial["verdict"] == "invalid"
    assert trial["reasons"] == ["in the step 's', extract.x.regex took over 0.25 s on one reply; simplify it"]


def test_an_interrupt_does_not_wait_for_think_time(tmp_path):
    text = '[[journeys]]\nname = "j"\nsteps = [{ path = "/a" }, { path = "/b", think = "30m" }]'
    (tmp_path / "w.toml").write_text(HEAD + text)

    async def answer(request):
        return OK

    arguments = ["run", tmp_path / "w.toml", "--duration", "60s", "--out", tmp_path / "run", "--json"]
    with mock_server(answer) as mock, running(*arguments, "--target", mock.url) as process:
        eventually(lambda: len(mock.requests) > 20)
        process.send_signal(signal.SIGINT)
        trial = json.loads(process.communicate(timeout=60)[0])["trials"][0]
    assert accounted_for(trial["requests"])
    second = trial["operations"]["GET /b"]["requests"]
    assert second["dropped"] == second["scheduled"] == trial["operations"]["j"]["requests"]["dropped"] > 20


def test_relative_links_are_followed_from_the_set_up_and_from_a_step(tmp_path):
    async def answer(request):
        return reply({"next": "tickets" if request.target == "/app/home" else "?page=2"})

    (tmp_path / "w.toml").write_text(
        HEAD
        + """
        setup = [{ path = "/app/home", extract.first.json = "next" }]
        [[journeys]]
        name = "browse"
        steps = [{ name = "one", path = "${first}", extract.next.json = "next" }, { name = "two", path = "${next}" }]
        """
    )
    with mock_server(answer) as mock:
        summary_of("run", "w.toml", "--target", mock.url, "--duration", "0.1s", cwd=tmp_path)
    assert Counter(each.target for each in mock.requests) == {
        "/app/home": 1,
        "/app/tickets": 10,
        "/app/tickets?page=2": 10,
    }


def test_a_run_that_made_no_trial_does_not_offer_to_resume(tmp_path):
    (tmp_path / "w.toml").write_text(HEAD + SHARE)
    with mock_server(notes()) as mock:
        done = fanbench("run", "w.toml", "--target", mock.url, cwd=tmp_path, env={"SHOP_PASSWORD": "wrong"})
    assert (done.returncode, "401" in done.stderr, "To go on" in done.stderr) == (2, True, False)
