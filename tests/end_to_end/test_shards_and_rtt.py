import pytest

from support.cli import summary_of

slow = pytest.mark.slow
SMALL = ["--users", 100, "--warmup", 0, "--set", "audit.lag=5s"]
SHORT = [*SMALL, "--rate", 100, "--duration", 1, "--repeats", 1]


def roles_in(trial):
    return [process["role"] for process in trial["processes"]]


@slow
@pytest.mark.parametrize(
    ("flags", "relayed"),
    [
        ("--impl push --set store.shards=2", ["redis", "redis#2"]),
        ("--impl push --store redis-cluster --set store.shards=2", ["redis-cluster"] * 2),
        ("--impl push --store postgres --set replica_lag=1s", ["postgres", "postgres-replica"]),
    ],
)
def test_every_server_is_behind_a_relay_that_no_contender_pays_for(can_start, flags, relayed, tmp_path):
    can_start(relayed[0])
    summary = summary_of("run", "feed/steady", *SHORT, *flags.split(), "--set", "store.rtt=5ms", "--out", tmp_path)
    [trial] = summary["trials"]
    assert trial["verdict"] == "valid"
    assert min(trial["latency_ms"]["p50"], trial["network"]["measured_ms"]) > 4.8
    assert [relay["server"] for relay in trial["network"]["relays"]] == relayed
    assert all(relay["connections"] and relay["cpu_s"] for relay in trial["network"]["relays"])
    assert [role for role in roles_in(trial) if role not in ("api", "worker")] == [
        each.split("#")[0] for each in relayed
    ]
    assert "at store.rtt = 5 ms" in summary["facts"]["Store round trip"]


@slow
def test_a_shard_that_is_killed_behind_its_relay_comes_back_and_loses_nothing(can_start, tmp_path):
    can_start("redis")
    flags = [
        "--impl",
        "push",
        "--rate",
        60,
        "--duration",
        4,
        "--repeats",
        1,
        "--set=store.shards=2",
        "--set=store.rtt=1ms",
    ]
    [trial] = summary_of("run", "feed/store-restart", *SMALL, *flags, "--out", tmp_path)["trials"]
    assert (trial["verdict"], trial["lost"]) == ("valid", 0)
    assert [fault["hit"] for fault in trial["faults"]] == [1, 1]
    assert 0 < trial["requests"]["failed"] < trial["requests"]["ok"]


@slow
def test_shards_are_restored_and_make_the_same_inbox_writes_as_one_server(can_start, tmp_path):
    can_start("redis")
    flags = ["--impl", "hybrid", "--rate", 100, "--duration", 1, "--repeats", 2, "--set", "sweep.store.shards=[1,3]"]
    trials = summary_of("run", "feed/steady", *SMALL, *flags, "--out", tmp_path)["trials"]
    one, three = ([each for each in trials if each["contender"].endswith(f"(shards={n})")] for n in (1, 3))
    assert {each["verdict"] for each in trials} == {"valid"}
    assert [roles_in(each).count("redis") for each in one + three] == [1, 1, 3, 3]
    assert [each["work"]["inbox_writes"] for each in one] == [each["work"]["inbox_writes"] for each in three]
    assert three[0]["stored_bytes"] > 0.8 * one[0]["stored_bytes"]


@slow
def test_automatic_shards_leave_a_store_that_has_none_alone(can_start, monkeypatch, tmp_path):
    can_start("redis")
    monkeypatch.setattr("fanbench.inputs.machine_size._CPU_PER_OPERATION_S", 1)
    for module in ("inputs.workloads", "runner.deploy.contenders"):
        monkeypatch.setattr(f"fanbench.{module}.usable_cores", lambda: 8)
    flags = ["--impl", "pull", "--store", "redis,memory-log", "--set", "api_processes=1", "--set", "load.processes=1"]
    summary = summary_of("run", "feed/23k", *SHORT, *flags, "--out", tmp_path)
    assert [roles_in(each).count("redis") for each in summary["trials"]] == [2, 1]
    assert (
        "2 Redis shards (memory-log cannot be sharded), for 8 usable cores" in summary["facts"]["Sized to the machine"]
    )
