"""Servers of the user's: how we log in to them, what we leave on them, and what they do to a trial."""

import signal
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest
import trustme
from redis import Redis, RedisError

from fanbench.core.errors import InputError, ServiceError
from fanbench.core.workload import Contender, Store
from fanbench.inputs.workloads import Adjustments, resolve_settings, resolve_workload
from fanbench.machine.affinity import Affinity
from fanbench.machine.ports import free_port
from fanbench.runner.deploy.local import LocalDeployer
from fanbench.runner.network.relays import Relays
from fanbench.runner.network.urls import relayed
from fanbench.servers.server import Setup
from fanbench.systems.registry import SYSTEMS
from fanbench_impls.clients.bucket import Bucket
from fanbench_impls.clients.redis import RedisClient
from fanbench_impls.codes.cache.redis import cache_client
from fanbench_impls.registry import PROVIDERS
from fanbench_impls.serving.errors import StoreUnavailable
from support.cli import eventually
from support.mock_server import mock_server
from support.servers import located

CLIENTS = ["hiredis", "redis-py", "asyncio-redis"]


@pytest.fixture
def start(supervisor):
    """Starts a server that a test may spoil, and returns its processes and URL."""
    with ExitStack() as stack:
        yield lambda name: located(name, supervisor).start(Setup(supervisor, stack))


@contextmanager
def deployed(supervisor, url, system="feed", impl="pull", store="redis", dataset=None, assignments=()):
    contender = Contender(impl, impl, store, resolve_settings(SYSTEMS[system], assignments)[0])
    deployer = LocalDeployer(system, PROVIDERS[system], Store(url=url), supervisor, Affinity())
    deployer.locate([contender], print)
    with deployer.running(contender, dataset, print) as running:
        yield running


def limit(redis, policy, room_bytes=500_000):
    redis.config_set("maxmemory", redis.info()["used_memory"] + room_bytes, "maxmemory-policy", policy)


def fill(redis, tag=""):
    """Another application's writes, four times the room that is left."""
    with suppress(RedisError):
        for number in range(200):
            redis.set(f"{{{tag}}}other:{number}", bytes(10_000), ex=600)


def dataset_in(folder):
    prepared = SYSTEMS["feed"].prepare(
        resolve_workload("feed/steady", SYSTEMS, Adjustments(users=1_000, rate=1)), folder
    )
    return prepared.dataset_file, prepared.present_ms


@pytest.mark.parametrize("policy", ["volatile-lru", "allkeys-lru"])
def test_eviction_during_a_trial_is_named_with_its_remedy(start, supervisor, policy):
    _, url = start("redis")
    with Redis.from_url(url) as redis:
        limit(redis, policy)
        fill(redis)
        redis.config_set("maxmemory", 0)
        with deployed(supervisor, url) as trial:
            assert redis.info()["evicted_keys"] > 0
            assert trial.interference() == []
            limit(redis, policy)
            fill(redis)
            [sentence] = trial.interference()
    assert all(words in sentence for words in ("your Redis evicted", policy, "eviction", "raise its maxmemory"))


def test_eviction_during_seeding_is_named(start, supervisor, tmp_path):
    _, url = start("redis")
    with Redis.from_url(url) as redis:
        limit(redis, "allkeys-lru", 50_000_000)
        for number in range(1_000):
            redis.set(f"other:{number}", bytes(10_000))
        limit(redis, "allkeys-lru", 100_000)
        assert redis.info()["evicted_keys"] == 0
    with deployed(supervisor, url, dataset=dataset_in(tmp_path)) as trial:
        assert "your Redis evicted" in trial.interference()[0]


def test_a_dataset_that_does_not_fit_is_refused_with_the_remedy_and_removed(start, supervisor, tmp_path):
    _, url = start("redis")
    with Redis.from_url(url) as redis:
        limit(redis, "noeviction")
        with (
            pytest.raises(ServiceError, match="refused writes; raise its maxmemory"),
            deployed(supervisor, url, dataset=dataset_in(tmp_path)),
        ):
            pass
        assert redis.dbsize() == 0


@pytest.mark.slow
def test_eviction_on_any_node_of_a_cluster_is_named(start, supervisor):
    _, url = start("redis-cluster")
    with Redis(port=urlsplit(url).port) as first, deployed(supervisor, url, store="redis-cluster") as trial:
        assert trial.interference() == []
        slots = first.execute_command("CLUSTER", "SLOTS")
        # The tag "a" lies in the last third of the slots, and the URL names the node of the first.
        port = max(slots)[2][1]
        with Redis(port=port) as last:
            limit(last, "volatile-lru")
            fill(last, "a")
        [sentence] = trial.interference()
    assert f"your Redis node 127.0.0.1:{port} evicted" in sentence


@pytest.mark.parametrize(
    ("system", "impl", "store", "assignments", "holds_data"),
    [
        ("shortener", "counter", "postgres", [], False),
        ("pastebin", "kv", "postgres", [], True),
        ("social", "pull", "postgres", ['features=["engagement"]'], True),
    ],
)
def test_only_a_redis_that_is_purely_a_cache_may_evict(
    start, supervisor, postgres_url, system, impl, store, assignments, holds_data
):
    _, url = start("redis")
    with (
        Redis.from_url(url) as redis,
        deployed(supervisor, [url, postgres_url], system, impl, store, assignments=assignments) as trial,
    ):
        limit(redis, "volatile-lru")
        fill(redis)
        assert redis.info()["evicted_keys"] > 0
        assert any("evicted" in sentence for sentence in trial.interference()) == holds_data


def test_refused_writes_a_flush_and_a_restart_are_named(start, supervisor):
    [server], url = start("redis")
    with Redis.from_url(url) as redis, deployed(supervisor, url) as trial:
        limit(redis, "noeviction")
        fill(redis)
        assert "refused writes; raise its maxmemory" in trial.interference()[0]
        redis.flushall()
        assert "was flushed" in trial.interference()[1]
        server.signal_with_children(signal.SIGKILL)
        assert "no longer answers" in trial.interference()[0]
        server.restart()
        server.wait_until_ready()
        [sentence] = trial.interference()
    assert "your Redis restarted" in sentence


@pytest.mark.slow
def test_a_restart_of_postgresql_is_named(start, supervisor):
    [server], url = start("postgres")
    with deployed(supervisor, url, store="postgres") as trial:
        assert trial.interference() == []
        server.signal_with_children(signal.SIGKILL)
        server.restart()
        server.wait_until_ready()
        [sentence] = trial.interference()
    assert "your PostgreSQL restarted" in sentence


@pytest.fixture(scope="module")
def with_users(redis_service, supervisor, tmp_path_factory):
    """A Redis whose default user may do nothing, on a port, a TLS port and a socket."""
    folder, port, tls_port = tmp_path_factory.mktemp("redis"), free_port(), free_port()
    (authority := trustme.CA()).cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    (folder / "redis.conf").write_text(
        f"bind 127.0.0.1\nport {port}\nunixsocket redis.sock\nsave ''\n"
        f"tls-port {tls_port}\ntls-cert-file server.pem\ntls-key-file server.pem\ntls-auth-clients no\n"
        "user default on nopass -@all\nuser open on nopass ~* +@all\nuser kim on >p@ss ~* +@all\n"
    )
    with supervisor.start("redis", [redis_service._program, "redis.conf"], None, folder) as server:
        eventually(lambda: "Ready to accept" in server.output())
        yield {"at": f"127.0.0.1:{port}", "tls": f"127.0.0.1:{tls_port}", "folder": folder}


@pytest.mark.anyio
@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    ("url", "database"),
    [
        ("redis://open@{at}", 0),
        ("redis://{at}?username=open", 0),
        ("redis://{at}/3?username=kim&password=p%40ss", 3),
        ("redis://kim@{at}/3?password=p%40ss&db=4", 4),
        ("redis://kim:p%40ss@{at}/5?username=nobody&password=wrong", 5),
        ("unix://open@{folder}/redis.sock?db=6", 6),
        ("rediss://open@{tls}/7?ssl_ca_certs={folder}/ca.pem", 7),
    ],
)
async def test_a_url_means_what_it_means_to_redis_py(with_users, client, url, database):
    url, key = url.format(**with_users), f"{client} {url}".encode()
    ours = cache_client(client, url, [])
    await ours.call((b"SET", key, b"here"))
    await ours.close()
    with Redis.from_url(url) as reference:
        assert (reference.get(key), reference.client_info()["db"]) == (b"here", database)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://open@{at}?db=one", "bad value"),
        ("redis://kim@{at}", "WRONGPASS"),
        ("rediss://open@{tls}", "certificate verify failed"),
        ("rediss://open@{tls}?ssl_cert_reqs=sometimes", "ssl_ options"),
    ],
)
async def test_a_url_that_cannot_work_is_refused_with_the_cause(with_users, url, cause):
    with pytest.raises(StoreUnavailable, match=cause), closing(RedisClient(url.format(**with_users))) as redis:
        await redis.send((b"PING",), bytes)


@pytest.mark.slow
@pytest.mark.anyio
@pytest.mark.parametrize(
    ("url", "refusal"),
    [
        ("redis://kim:p%40ss@{at}/3", None),
        ("unix://open@{folder}/redis.sock?db=6", None),
        ("rediss://open@{tls}/7?ssl_ca_certs={folder}/ca.pem", None),
        # The certificate has the relay's address, and not this name.
        ("rediss://open@localhost:{tls_port}?ssl_ca_certs={folder}/ca.pem", "mismatch"),
    ],
)
async def test_every_client_reaches_a_url_through_a_relay(with_users, supervisor, url, refusal):
    url = url.format(**with_users, tls_port=with_users["tls"].partition(":")[2])
    with ExitStack() as stack:
        through = relayed("redis", url, relays := Relays(0.001, supervisor, stack))
        for client in CLIENTS:
            ours = cache_client(client, through, [])
            with pytest.raises(StoreUnavailable, match=refusal) if refusal else nullcontext():
                await ours.call((b"SET", f"{client} {url}".encode(), b"relayed"))
            await ours.close()
        assert relays.end_measuring().relays[0].connections >= len(CLIENTS)
    if not refusal:
        with Redis.from_url(url) as reference:
            assert {reference.get(f"{client} {url}") for client in CLIENTS} == {b"relayed"}


def test_every_node_of_a_cluster_gets_the_login(start, supervisor):
    _, url = start("redis-cluster")
    with Redis(port=urlsplit(url).port) as first:
        ports = [master[1] for _, _, master in first.execute_command("CLUSTER", "SLOTS")]
    for port in ports:
        with Redis(port=port) as node:
            node.execute_command("ACL", "SETUSER", "kim", "on", ">secret", "~*", "+@all")
            node.execute_command("ACL", "SETUSER", "default", "-@all")
    with deployed(supervisor, f"{url}?username=kim&password=secret", store="redis-cluster") as trial:
        assert trial.stored_bytes() is not None
        assert trial.interference() == []


PRIMARY, REPLICA = "store.url=postgresql://127.0.0.1/a", "store.url=postgresql+replica://127.0.0.1/a"


@pytest.mark.parametrize(
    ("assignments", "cause"),
    [
        (["store=postgres", "store.replica_delay=1s"], "with replica_lag at 0"),
        (["store=postgres", PRIMARY, REPLICA], "with replica_lag at 0"),
        (["store=redis", "store.replica_delay=1s"], "no other store has a replica"),
        (["store=postgres", "replica_lag=1s", REPLICA], "not its primary"),
        (["store=postgres", "replica_lag=1s", PRIMARY, REPLICA, "store.replica_delay=1s"], "that fanbench starts"),
    ],
)
def test_a_replica_that_would_not_be_used_as_asked_is_refused(assignments, cause):
    with pytest.raises(InputError, match=cause):
        resolve_workload("feed/steady", SYSTEMS, Adjustments(assignments))


@pytest.mark.parametrize("assignments", [[PRIMARY, REPLICA], ["store.replica_delay=1s"]])
def test_a_replica_that_is_read_from_is_accepted(assignments):
    workload = resolve_workload("feed/steady", SYSTEMS, Adjustments(["store=postgres", "replica_lag=2s", *assignments]))
    assert workload.settings["replica_lag"] == 2


@pytest.mark.anyio
@pytest.mark.parametrize("region", ["us-east-1", "eu-west-2"])
async def test_a_bucket_is_created_with_its_location_outside_the_default_region(region):
    async def answer(request):
        status, body = ("404 Not Found", "<Error><Code>NoSuchBucket</Code></Error>")
        status, body = ("200 OK", "") if request.method == "PUT" else (status, body)
        return f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()

    with mock_server(answer) as mock:
        await Bucket(f"{mock.url.replace('//', '//key:secret@')}?region={region}", "a").create()
    [body] = [request.body for request in mock.requests if request.method == "PUT"]
    location = ElementTree.fromstring(body).findtext("{*}LocationConstraint") if body else None
    assert location == (None if region == "us-east-1" else region)


@pytest.mark.anyio
async def test_a_real_object_store_takes_the_location_and_gets_the_writes_that_its_url_names(s3_url, monkeypatch):
    with mock_server() as elsewhere:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", elsewhere.url)
        bucket = Bucket(f"{s3_url}?region=eu-west-2", "located")
        await bucket.create()
        await bucket.put("key", b"content")
        assert await bucket.get("key") == b"content"
        await bucket.remove()
    assert elsewhere.requests == []


@pytest.mark.slow
def test_no_snapshot_is_left_on_cassandra(supervisor, cassandra_url, redis_url):
    def snapshots():
        return set(supervisor.scratch.glob("*-cassandra/data/fanbench_*/*/snapshots/*"))

    before = snapshots()
    with deployed(supervisor, [cassandra_url, redis_url], store="cassandra"):
        assert list(supervisor.scratch.glob("*-cassandra/data/fanbench_*/posts-*"))
    assert snapshots() == before
