import asyncio
import json

import psycopg
import pytest
import redis

from fanbench.inputs.workload_files import bundled_workloads
from fanbench_impls.clients.bucket import Bucket
from support.cli import accounted_for, fanbench, summary_of
from support.mock_server import mock_server
from support.selection import slow_except

SMALL = ["--users", "200", "--rate", "400", "--duration", "0.5s", "--warmup", "0", "--repeats", "1"]
SMALL += ["--set", "audit.lag=30s", "--set", "load.timeout=60s"]
TESTED_APART = ("steady", "expiry", "cache-outage")
OTHER_WORKLOADS = [
    name
    for name in bundled_workloads()
    if name.startswith(("shortener/", "pastebin/")) and not name.endswith(TESTED_APART)
]
BRIEF_LIVES = ["--rate", "200", "--duration", "2s", "--set", "dataset.life=0.3s", "--set", "dataset.revisit=1.5s"]


def on(*urls):
    return [part for url in urls for part in ("--set", f"store.url={url}")]


def counterexample_kinds(summary):
    return {trial["impl"]: {each["kind"] for each in trial["counterexamples"]} for trial in summary["trials"]}


def test_every_shortener_gets_one_trace_and_leaves_the_users_servers_as_they_were(postgres_url, redis_url, tmp_path):
    cache = redis.Redis.from_url(f"{redis_url}/5")
    cache.set("precious", "data")
    with psycopg.connect(postgres_url, autocommit=True) as database:
        database.execute("CREATE TABLE links AS SELECT 'precious' AS code")
        schemas = database.execute("SELECT nspname FROM pg_namespace ORDER BY 1").fetchall()
        flags = [*SMALL, *on(postgres_url, f"{redis_url}/5"), "--out", tmp_path]
        summary = summary_of("run", "shortener/steady", *flags, page=True)
        assert database.execute("SELECT nspname FROM pg_namespace ORDER BY 1").fetchall() == schemas
        assert database.execute("SELECT * FROM links").fetchall() == [("precious",)]
    assert cache.keys() == [b"precious"]

    trials = {trial["impl"]: trial for trial in summary["trials"]}
    assert {impl: trial["verdict"] for impl, trial in trials.items()} == dict.fromkeys(
        ["counter", "hash", "pool", "snowflake"], "valid"
    )
    assert len({trial["trace_sha256"] for trial in trials.values()}) == 1
    assert [trials[impl]["metrics"]["shorten.db_queries"] for impl in ("hash", "snowflake")] == [1, 1]
    # One query for each link, and one claim for them all.
    counter = trials["counter"]
    assert (
        counter["work_by_operation"]["shorten"]["db_queries"] == counter["operations"]["shorten"]["requests"]["ok"] + 1
    )
    for trial in trials.values():
        assert accounted_for(trial["requests"])
        assert (trial["metrics"]["cache_hits/cache_lookups"], trial["metrics"]["redirect.db_queries"]) == (100, 0)
        assert trial["stored_bytes"] > 200 * 100
    page = (tmp_path / "dashboard.html").read_text()
    assert all(
        words in page.lower()
        for words in ("cache hit ratio", "database queries per request", "collisions", "data stored")
    )
    password = postgres_url.partition("@")[0].rpartition(":")[2]
    assert password not in page + (tmp_path / "manifest.json").read_text()


@pytest.mark.parametrize("impl", slow_except(["inline", "object", "kv"], "object"))
def test_a_pastebin_keeps_its_expiry_and_leaves_other_buckets_alone(impl, postgres_url, redis_url, s3_url, tmp_path):
    async def put_aside():
        await neighbour.create()
        await neighbour.put("precious", b"data")

    neighbour = Bucket(s3_url, f"neighbour-of-{impl}")
    asyncio.run(put_aside())
    flags = [*SMALL, *BRIEF_LIVES, *on(postgres_url, redis_url, s3_url), "--impl", impl, "--out", tmp_path]
    [trial] = summary_of("run", "pastebin/expiry", *flags)["trials"]
    assert (trial["impl"], trial["verdict"]) == (impl, "valid")
    assert trial["checked"]["reads_after_expiry"] > 0
    assert (trial["work"].get("object_calls", 0) > 0) == (impl == "object")
    assert asyncio.run(neighbour.get("precious")) == b"data"


@pytest.mark.slow
@pytest.mark.usefixtures("postgres_url", "redis_service")
def test_the_harness_starts_its_own_servers_and_measures_them(tmp_path):
    [trial] = summary_of("run", "pastebin/steady", *SMALL, "--impl", "inline", "--out", tmp_path)["trials"]
    assert trial["verdict"] == "valid"
    assert [process["role"] for process in trial["processes"]] == ["postgres", "redis", "api", "sweeper"]


@pytest.mark.parametrize("workload", slow_except(OTHER_WORKLOADS, "pastebin/surge"))
def test_every_other_bundled_workload_runs_to_valid_trials(workload, postgres_url, redis_url, tmp_path):
    impl, rate = ("counter", 400) if workload.startswith("shortener/") else ("inline", 20)
    flags = [*SMALL, "--rate", rate, "--impl", impl, *on(postgres_url, redis_url), "--out", tmp_path]
    summary = summary_of("run", workload, *flags)
    assert {trial["verdict"] for trial in summary["trials"]} == {"valid"}
    assert len(summary["trials"]) == (len(summary["contenders"]) if summary["sweep"] else 1)


@pytest.mark.parametrize(("workload", "kind"), [("shortener/steady", "false success"), ("pastebin/steady", "altered")])
def test_an_error_page_with_status_200_is_a_wrong_answer(workload, kind, tmp_path):
    async def answer(request):
        status, body = b"200 OK", b"<h1>Something went wrong</h1>"
        if request.method == "POST":
            status, body = b"201 Created", json.dumps({"code": f"c{request.number}"}).encode()
        elif not request.target.startswith(("/c", "/healthz")):
            status = b"404 Not Found"
        return b"HTTP/1.1 %b\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body)

    with mock_server(answer) as mock:
        flags = [*SMALL, "--impl", "target", "--target", mock.url, "--set", "load.quiet=100ms", "--out", tmp_path]
        summary = summary_of("run", workload, *flags, status=1)
    assert (summary["trials"][0]["verdict"], counterexample_kinds(summary)) == ("wrong", {"target": {kind}})


def test_a_sweep_is_drawn_as_curves(tmp_path):
    flags = [*SMALL, "--store", "memory", "--impl", "counter,hash", "--set", "sweep.cache_size=[2KB, 1MB]"]
    summary = summary_of("run", "shortener/steady", *flags, "--counts", "--out", tmp_path, page=True)
    assert [point["x"] for point in summary["sweep"]["points"]] == [2_000, 1_000_000]
    hits = {trial["contender"]: trial["metrics"]["cache_hits/cache_lookups"] for trial in summary["trials"]}
    small, large = ([hits[label] for label in point["series"]] for point in summary["sweep"]["points"])
    assert max(small) < 90 < min(large)
    assert "By cache size" in (tmp_path / "dashboard.html").read_text()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("sweep.cache_sise=[1, 2]", "cache_size"),
        ("sweep.code_length=[7, 1]", "raise code_length"),
        ("sweep.cache_size=[1MB, lots]", "lots"),
        ("cache_client=redispy", "redis-py"),
        ("store.url=mysql://127.0.0.1:1/db", "postgresql://"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(setting, words, tmp_path):
    refused = fanbench("run", "shortener/steady", *SMALL, "--set", setting, "--out", tmp_path / "run")
    assert (refused.returncode, words in refused.stderr, (tmp_path / "run").exists()) == (2, True, False), (
        refused.stderr
    )
