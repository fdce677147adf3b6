"""A restored store holds what a seeded one holds, on real servers."""

from contextlib import ExitStack
from dataclasses import replace

import msgspec
import numpy as np
import psycopg
import pytest
from redis import Redis

from fanbench.core.errors import InputError, ServiceError
from fanbench.core.workload import Store
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.machine.affinity import Affinity
from fanbench.runner.deploy.checkouts import CheckoutProvider
from fanbench.runner.deploy.local import LocalDeployer
from fanbench.runner.deploy.selection import contenders_of
from fanbench.runner.deploy.snapshots import Snapshots
from fanbench.servers.server import Setup
from fanbench.systems.feed.api.seed import Seed
from fanbench.systems.registry import SYSTEMS
from fanbench_impls.registry import PROVIDERS
from support.cli import summary_of
from support.servers import located

slow = pytest.mark.slow


class StoreOnly(LocalDeployer):
    def _start(self, deployment, *_):
        self.deployment = deployment
        return []


def deployer_of(workload, supervisor, store=None, **limits):
    provider = PROVIDERS[workload.system]
    [contender] = contenders_of(workload, provider)
    for server in provider.services(contender):
        located(server, supervisor)
    deployer = StoreOnly(workload.system, provider, store or Store(), supervisor, Affinity())
    deployer.locate([contender], print)
    deployer.restore_from(Snapshots(supervisor, **limits))
    return deployer, contender


def workload_of(name, impl, store, *assignments):
    adjustments = Adjustments(["load.duration=2s", "load.warmup=0", f"store={store}", *assignments], users=200)
    return msgspec.structs.replace(resolve_workload(name, SYSTEMS, adjustments), impls=[impl])


def redis_contents(url, namespace):
    readers = {
        b"set": lambda redis, key: redis.smembers(key),
        b"hash": lambda redis, key: redis.hgetall(key),
        b"zset": lambda redis, key: redis.zrange(key, 0, -1, withscores=True),
        b"stream": lambda redis, key: (redis.xlen(key), len(redis.xinfo_groups(key))),
        # The memory of a string includes its spare capacity.
        b"string": lambda redis, key: (redis.get(key), redis.memory_usage(key), redis.ttl(key) > 0),
    }
    with Redis.from_url(url) as redis:
        return {key.replace(namespace.encode(), b""): readers[redis.type(key)](redis, key) for key in redis.keys("*")}


def postgres_contents(url, namespace):
    with psycopg.connect(url) as database:
        schema = f"fanbench_{namespace}"
        tables = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [schema]).fetchall()
        return {name: sorted(database.execute(f"SELECT t::text FROM {schema}.{name} t")) for (name,) in tables}


def contents(deployer, contender, prepared, snapshot=None):
    with deployer.running(contender, (prepared.dataset_file, prepared.present_ms), print, snapshot=snapshot):
        urls, namespace = deployer.deployment.urls, deployer.deployment.namespace
        dumps = {"redis": redis_contents, "postgres": postgres_contents}
        return {server: dumps[server](url, namespace) for server, url in urls.items()}


@pytest.mark.parametrize(
    ("name", "impl", "store", "settings"),
    [
        pytest.param("feed/gate", "grouped", "redis", ["group_size=7"], marks=slow),
        pytest.param("feed/gate", "grouped", "postgres", ["group_size=7", "group_tiers=true"], marks=slow),
        pytest.param("feed/gate", "push", "redis", ["inbox_size=20"], marks=slow),
        pytest.param("feed/gate", "pull", "redis", [], marks=slow),
        pytest.param("feed/gate", "adaptive", "redis", [], marks=slow),
        pytest.param("feed/gate", "adaptive", "postgres", [], marks=slow),
        pytest.param("shortener/cache-size", "counter", "postgres", [], marks=slow),
        pytest.param("pastebin/steady", "kv", "postgres", [], marks=slow),
    ],
)
def test_a_later_repeat_is_restored_to_what_seeding_gives(supervisor, tmp_path, name, impl, store, settings):
    workload = workload_of(name, impl, store, *settings)
    workload = msgspec.structs.replace(workload, sweep={})
    deployer, contender = deployer_of(workload, supervisor)
    system = SYSTEMS[workload.system]
    snapshot = deployer.snapshot_of(contender, system.prepare(workload, tmp_path).dataset_file, print)
    assert snapshot is not None
    later = system.prepare(workload, tmp_path, 1)
    assert deployer.snapshot_of(contender, later.dataset_file, print) is snapshot
    seeded = contents(deployer, contender, later)
    assert all(seeded.values())
    assert contents(deployer, contender, later, snapshot) == seeded


@pytest.mark.parametrize("store", ["redis", pytest.param("postgres", marks=slow)])
def test_an_author_whom_the_probe_readers_make_a_celebrity_is_restored_as_one(supervisor, tmp_path, store):
    prepared = SYSTEMS["feed"].prepare(workload_of("feed/gate", "hybrid", store), tmp_path)
    seed = Seed.load(prepared.dataset_file)
    author = np.intersect1d(seed.followees[seed.probe_follows], seed.post_authors)[0]
    seed = replace(seed, passive_authors=np.array([author]), passive_counts=np.array([5]))
    seed.save(prepared.dataset_file)
    workload = workload_of("feed/gate", "hybrid", store, f"celebrity_threshold={seed.follower_counts()[author]}")
    deployer, contender = deployer_of(workload, supervisor)
    snapshot = deployer.snapshot_of(contender, prepared.dataset_file, print)
    assert snapshot is not None
    assert contents(deployer, contender, prepared, snapshot) == contents(deployer, contender, prepared)


@pytest.mark.parametrize(
    ("settings", "store", "limits"),
    [
        (["inbox_life=1h"], Store(), {}),
        ([], Store(durable=True), {}),
        ([], Store(), {"most_bytes": 1_000}),
    ],
    ids=["keys that expire soon", "a durable store", "no room"],
)
def test_a_store_that_cannot_be_restored_leaves_no_snapshot(supervisor, tmp_path, settings, store, limits):
    workload = workload_of("feed/gate", "push", "redis", *settings)
    deployer, contender = deployer_of(workload, supervisor, store, **limits)
    before = set(supervisor.scratch.glob("*snapshot*"))
    assert deployer.snapshot_of(contender, SYSTEMS["feed"].prepare(workload, tmp_path).dataset_file, print) is None
    assert set(supervisor.scratch.glob("*snapshot*")) == before


@slow
def test_a_server_of_the_users_is_seeded(supervisor, tmp_path, redis_url):
    workload = workload_of("feed/gate", "push", "redis", f"store.url={redis_url}")
    deployer, contender = deployer_of(workload, supervisor, workload.store)
    assert deployer.snapshot_of(contender, SYSTEMS["feed"].prepare(workload, tmp_path).dataset_file, print) is None


@slow
def test_a_gate_restores_neither_side_if_one_can_only_seed(supervisor, tmp_path):
    (package := tmp_path / "fanbench" / "core").mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    (package / "deployment.py").write_text("class Provider: ...")
    [contender] = contenders_of(workload_of("feed/gate", "push", "redis"), PROVIDERS["feed"])
    errands = ["-P", "-m", "fanbench_impls.serving.errands", "feed"]
    old, new = (CheckoutProvider("a", roots, errands, supervisor) for roots in ([tmp_path], []))
    with old.process, new.process:
        CheckoutProvider.restore_if_all_can([old, new])
        assert not old.can_restore(contender)
        assert not new.can_restore(contender)
        with_passive, without = (
            SYSTEMS["feed"].size(resolve_workload(name, SYSTEMS)) for name in ("feed/demo", "feed/gate")
        )
        assert (old.footprints(contender, without), list(new.footprints(contender, with_passive))) == ({}, ["redis"])
        with pytest.raises(InputError, match=r"older than dataset\.passive_users"):
            old.footprints(contender, with_passive)
        CheckoutProvider.restore_if_all_can([new, new])
        assert new.can_restore(contender)


@slow
def test_a_run_seeds_each_contender_once_and_its_restored_trials_answer_rightly(tmp_path, monkeypatch):
    seeded, provider = [], PROVIDERS["feed"]
    seed_shared = provider.seed_shared
    monkeypatch.setattr(provider, "seed", lambda _: pytest.fail("a trial was seeded afresh"))
    monkeypatch.setattr(provider, "seed_shared", lambda each: (seeded.append(each.contender.impl), seed_shared(each)))
    flags = ["--impl", "push,hybrid", "--users", 300, "--repeats", 2, "--duration", "1s", "--set", "audit.lag=5s"]
    trials = summary_of("run", "feed/gate", *flags, "--out", tmp_path / "run")["trials"]
    assert seeded == ["push", "hybrid"]
    assert [trial["verdict"] for trial in trials] == ["valid"] * 4


def test_a_snapshot_that_redis_refuses_is_an_error(supervisor, tmp_path):
    (tmp_path / "appendonly.aof").write_bytes(b"SET name text\r\nSADD name 1\r\n")
    with ExitStack() as stack, pytest.raises(ServiceError, match="WRONGTYPE"):
        located("redis", supervisor).restore(Setup(supervisor, stack), tmp_path)
