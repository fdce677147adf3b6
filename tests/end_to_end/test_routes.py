"""A service with routes of its own as a contender."""

import json

import pyarrow.parquet as pq
import pytest

from fanbench.machine.ports import free_ports
from support.cli import fanbench, running, summary_of
from support.foreign import Links, Notes, Timelines, reply
from support.mock_server import mock_server

QUICK = ["--warmup", "0.2s", "--repeats", 1, "--set", "audit.lag=30s", "--store", "memory"]
PASTES = ["pastebin/steady", *QUICK, "--users", 40, "--duration", "1.5s"]
PASTES += ["--set", "load.per_second={read_paste = 60, create_paste = 30, read_new = 60, read_unknown = 10}"]
EXPIRING = ["--set", "dataset.expiring_share=0.5", "--set", "dataset.life=700ms"]
LINKS = ["shortener/steady", *QUICK, "--users", 60, "--duration", "0.5s", "--rate", 200]
FEED = ["feed/churn", *QUICK, "--users", 60, "--duration", "2s", "--rate", 150, "--set", "load.quiet=700ms"]
FEED += ["--set", "load.per_second.read_more=20", "--set", "load.drain=10s", "--set", "dataset.history_days=60"]


@pytest.fixture
def run(tmp_path):
    def run(call, service, routes, *flags, prefix="", impl="target", **options):
        (tmp_path / "routes.toml").write_text(routes)
        with mock_server(service) as run.mock:
            flags = [*flags, "--impl", impl, "--target", run.mock.url + prefix, "--routes", tmp_path / "routes.toml"]
            return call("run", *flags, "--out", tmp_path / "run", env=Notes.ENV, **options)

    return run


def target_in(summary):
    (trial,) = (trial for trial in summary["trials"] if trial["impl"] == "target")
    return trial


def kinds(trial):
    return {each["kind"] for each in trial["counterexamples"]}


@pytest.mark.slow
def test_a_pastebin_gets_our_trace_and_checker_and_none_of_its_secrets_is_saved(run, tmp_path):
    summary = run(summary_of, Notes(), Notes.ROUTES, *PASTES, prefix="/app", impl="inline")
    ours, theirs = summary["trials"]
    assert (theirs["impl"], theirs["verdict"], theirs["unchecked"]) == ("target", "valid", ["expiry"])
    assert theirs["trace_sha256"] == ours["trace_sha256"]
    assert theirs["requests"]["ok"] == theirs["requests"]["scheduled"] == ours["requests"]["scheduled"]
    assert theirs["checked"] == ours["checked"]
    assert theirs["operations"]["read_new"]["requests"]["ok"] > 0
    assert {request.target for request in run.mock.requests} == {
        f"/app/{to}" for to in ("ping", "login", "notes", "query")
    }
    saved = [path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    (history,) = (tmp_path / "run" / theirs["history"]).glob("history*")
    saved.append(str(pq.read_table(history).to_pylist()).encode())
    assert b"a+50" in saved[-1]
    assert not [secret for secret in Notes.SECRETS for text in saved if secret.encode() in text]


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "kind"), [("loses", "lost"), ("trims", "altered"), ("swaps", "altered")])
def test_a_pastebin_that_fails_one_paste_in_seven_is_wrong(run, fault, kind):
    trial = target_in(run(summary_of, Notes(fault), Notes.ROUTES, *PASTES, prefix="/app", status=1))
    assert (trial["verdict"], kinds(trial)) == ("wrong", {kind})


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "found"), [("", set()), ("keeps", {"expired"})])
def test_expiry_is_checked_where_it_is_mapped(run, fault, found):
    routes = Notes.ROUTES + Notes.EXPIRING
    trial = target_in(run(summary_of, Notes(fault), routes, *PASTES, *EXPIRING, prefix="/app", status=len(found)))
    assert (kinds(trial), trial["unchecked"]) == (found, [])


def test_a_workload_with_expiry_is_refused_where_it_is_not(run):
    done = run(fanbench, Notes(), Notes.ROUTES, *PASTES, *EXPIRING, prefix="/app")
    assert (done.returncode, run.mock.requests) == (2, [])
    assert "no [create_expiring_paste], whose request can use ${text}, ${expires_in_s}" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("lowers", "found"), [(False, set()), (True, {"altered"})])
def test_a_shortener_is_checked_and_its_writes_by_get_are_not_repeated_to_warm_it_up(run, lowers, found):
    flags = [flag for flag in LINKS if flag not in ("--warmup", "0.2s")] + ["--set", "load.per_second.shorten=4000"]
    flags += ["--set", "load.warmup=0.5s", "--set", "load.max_warmup=2s"]
    trial = target_in(run(summary_of, Links(lowers), Links.ROUTES, *flags, status=len(found)))
    assert (kinds(trial), trial["requests"]["failed"]) == (found, 0)
    writes = sum(request.target.startswith("/add") for request in run.mock.requests)
    assert trial["checked"]["writes"] > 0
    assert writes == 5 + 60 + trial["checked"]["writes"]


@pytest.mark.slow
@pytest.mark.parametrize("routes", [Timelines.ROUTES, Timelines.WITH_LINK_AND_STATS], ids=["last id", "link and stats"])
def test_a_feed_is_seeded_probed_drained_and_read_back_through_its_routes(run, routes):
    ours, theirs = run(summary_of, Timelines(delay_s=0.3), routes, *FEED, impl="pull")["trials"]
    assert (theirs["verdict"], theirs["trace_sha256"]) == ("valid", ours["trace_sha256"])
    assert theirs["requests"]["ok"] == theirs["requests"]["scheduled"]
    assert theirs["unchecked"] == ours["unchecked"]
    assert "second pages under load" not in theirs["unchecked"]
    assert theirs["metrics"]["freshness_ordinary.p50"] >= 300
    assert any(request.target == "/queue" for request in run.mock.requests) == ("[stats]" in routes)
    assert any("max_id" in request.target and not request.header("x-uncounted") for request in run.mock.requests)
    assert all(request.target.startswith(("/users/", "/queue")) for request in run.mock.requests)


@pytest.mark.slow
def test_a_feed_that_loses_posts_is_wrong(run):
    assert "lost post" in kinds(target_in(run(summary_of, Timelines(loses=True), Timelines.ROUTES, *FEED, status=1)))


@pytest.mark.slow
def test_the_passive_followers_of_a_feed_are_read_back(run):
    flags = ["feed/steady", *QUICK, "--duration", "1s", "--rate", 100, "--set", "dataset.users=60"]
    flags += [
        "--set",
        "dataset.mean_followers=10",
        "--set",
        "dataset.passive_users=200",
        "--set",
        "dataset.celebrities=[150]",
    ]
    trial = target_in(run(summary_of, Timelines(), Timelines.WITH_LINK_AND_STATS, *flags))
    assert (trial["verdict"], trial["checked"]["passive_feeds"] > 0) == ("valid", True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("/ping", "/pong", "[health] of routes.toml must succeed"),
        ('json = "token"', 'json = "key"', "failed at 'number 1'"),
        ('path = "/notes"', 'path = "/new"', "[create_paste] of routes.toml failed"),
        ('"Location"', '"Link"', "nothing for extract.code; it got status 303"),
        ('"/n/([^?]+)"', '"/(n)/"', "no new paste could be read back"),
        ("note.content", "content", "nothing for extract.text; it got status 200"),
        ("statuses.missing = 410", "", "[read_paste] of routes.toml failed"),
    ],
)
def test_a_route_that_does_not_work_is_found_before_any_trial(run, tmp_path, old, new, message):
    done = run(fanbench, Notes(), Notes.ROUTES.replace(old, new), *PASTES, prefix="/app", impl="inline")
    assert (done.returncode, (tmp_path / "run").exists()) == (2, False)
    assert message in " ".join(done.stderr.split())


@pytest.mark.parametrize(("old", "advice"), [("ok = 302,", "statuses.ok"), (", missing = 303", "statuses.missing")])
def test_a_status_of_its_own_is_asked_about_and_not_called_wrong(run, old, advice):
    done = run(fanbench, Links(), Links.ROUTES.replace(old, ""), *LINKS)
    assert (done.returncode, advice in done.stderr) == (2, True)


def test_without_routes_a_service_that_lacks_the_contract_is_found_before_any_trial(tmp_path):
    async def not_found(request):
        return reply(404)

    with mock_server(not_found) as mock:
        done = fanbench("run", *PASTES, "--impl", "inline", "--target", mock.url, "--out", tmp_path / "run")
    assert (done.returncode, (tmp_path / "run").exists()) == (2, False)
    assert "POST /v1/pastes: status 404" in done.stderr
    assert "--routes" in done.stderr


@pytest.mark.slow
def test_without_routes_a_health_route_is_optional(tmp_path):
    links = []

    async def shortener(request):
        if request.method == "POST":
            links.append(json.loads(request.body)["url"])
            return reply(201, {"code": str(len(links) - 1)})
        return reply(301, Location=links[int(code)]) if (code := request.target[1:]).isdigit() else reply(404)

    with mock_server(shortener) as mock:
        summary = summary_of("run", *LINKS, "--impl", "target", "--target", mock.url, "--out", tmp_path)
    assert target_in(summary)["verdict"] == "valid"


def test_a_changed_routes_file_stops_a_resume(fake_trials, tmp_path):
    routes, saved = tmp_path / "routes.toml", tmp_path / "run/summary.json"
    with mock_server(Links()) as mock:
        flags = ["run", *LINKS, "--repeats", 2, "--impl", "target", "--target", mock.url, "--routes", routes]
        flags += ["--out", saved.parent]
        routes.write_text(Links.ROUTES)
        assert fanbench(*flags).returncode == 0
        summary = json.loads(saved.read_text())
        saved.write_text(json.dumps(summary | {"complete": False, "trials": summary["trials"][:1]}))
        routes.write_text(Links.ROUTES.replace("?long", "?custom=no&long"))
        other = fanbench(*flags)
        assert (other.returncode, "not made with the same --routes" in other.stderr) == (2, True)
        routes.write_text(f"# A comment changes nothing.\n{Links.ROUTES}")
        assert fanbench(*flags).returncode == 0


@pytest.mark.slow
def test_a_gate_maps_both_sides(tmp_path):
    (routes := tmp_path / "routes.toml").write_text(Links.ROUTES)
    flags = [flag for flag in map(str, LINKS) if flag not in ("--repeats", "1")]
    with mock_server(Links()) as base, mock_server(Links(lowers=True)) as new:
        sides = ["--base-target", base.url, "--target", new.url]
        done = fanbench("gate", *flags, *sides, "--routes", routes, "--budget", "10s", "--out", tmp_path / "gate")
    assert done.returncode == 1, done.stderr
    verdicts = [
        json.loads((tmp_path / "gate" / side / "summary.json").read_text())["trials"][0]["verdict"]
        for side in ("base", "new")
    ]
    assert verdicts == ["valid", "wrong"]


@pytest.mark.slow
def test_a_capacity_search_maps_its_trials(tmp_path):
    (routes := tmp_path / "routes.toml").write_text(Links.ROUTES)
    flags = [flag for flag in map(str, LINKS) if flag not in ("--repeats", "1")]
    with mock_server(Links(lowers=True)) as mock:
        flags += ["--impl", "target", "--target", mock.url, "--routes", routes]
        done = fanbench("capacity", *flags, "--out", tmp_path / "run")
    assert (done.returncode, "came back as" in (tmp_path / "run/summary.json").read_text()) == (1, True), done.stderr


@pytest.mark.slow
def test_a_load_worker_sends_the_mapped_requests(run):
    master = f"127.0.0.1:{free_ports(1)[0]}"
    with running("worker", "--master", master):
        flags = [*PASTES, "--workers", 1, "--listen", master]
        trial = target_in(run(summary_of, Notes(), Notes.ROUTES, *flags, prefix="/app", process=True))
    assert (trial["verdict"], trial["requests"]["ok"]) == ("valid", trial["requests"]["scheduled"])
    assert trial["operations"]["read_new"]["requests"]["ok"] > 0
