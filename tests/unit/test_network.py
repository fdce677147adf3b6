import pytest
from msgspec.structs import replace

from fanbench.analysis.combining import differences
from fanbench.analysis.network import audit_relays
from fanbench.analysis.trend_points import point_of
from fanbench.core.errors import InputError
from fanbench.core.network import Network, RelayLoad
from fanbench.core.redis_url import redis_options, with_relays
from fanbench.core.workload import Audit
from fanbench.inputs.sweeps import points_of
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.systems.registry import SYSTEMS
from support.cli import fanbench
from support.summaries import comparison


@pytest.mark.parametrize("assignment", ["store.rtt=99us", "store.rtt=101ms", "store.rtt=500", "sweep.rtt=0,50us"])
def test_a_round_trip_outside_the_range_is_refused(assignment):
    with pytest.raises(InputError, match="0, or from 100us to 100ms"):
        resolve_workload("feed/steady", SYSTEMS, Adjustments([assignment]))


def test_a_sweep_of_the_round_trip_has_labels_with_units():
    points = points_of(resolve_workload("feed/network-sweep", SYSTEMS), SYSTEMS["feed"])
    assert [point.label for point in points] == ["rtt=0", "rtt=0.5 ms", "rtt=1 ms", "rtt=2 ms"]
    assert [point.x for point in points] == [point.workload.store.rtt_s for point in points] == [0, 5e-4, 1e-3, 2e-3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("feed/steady --store memory --set store.rtt=1ms", "nothing to delay"),
        ("feed/steady --store memory --set store.shards=2", "feed on memory cannot be sharded"),
        ("feed/steady --store redis,postgres --set store.shards=2", "feed on postgres cannot be sharded"),
        ("crawler/discovery --set store.shards=2", "crawler on redis cannot be sharded"),
        ("feed/steady --set store.shards=2 --set store.url={redis}", "store.url names yours"),
    ],
)
def test_what_cannot_be_delayed_or_sharded_is_refused(arguments, message, redis_url, tmp_path):
    done = fanbench("run", *arguments.format(redis=redis_url).split(), "--out", tmp_path)
    assert done.returncode == 2
    assert message in " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("changes", "latency_p99_ms", "reason"),
    [
        ({"busiest_share": 0.5, "late_p50_ms": 0.04, "late_p99_ms": 1.5}, 3, None),
        ({"late_p99_ms": 5}, 100, None),
        ({"late_p99_ms": 5}, 10, "lag p99 is 5 ms"),
        ({"late_p50_ms": 0.06}, 100, "0.12 ms too long"),
        ({"busiest_share": 0.95}, 100, "could not keep up"),
        ({"connections": 0}, 100, "no effect"),
    ],
)
def test_a_relay_that_was_busy_late_or_unused_spoils_the_trial(changes, latency_p99_ms, reason):
    network = Network(rtt_ms=0.5, relays=[RelayLoad(server="redis", **{"connections": 2} | changes)])
    assert [reason in each for each in audit_relays(network, Audit(), latency_p99_ms)] == [True] * bool(reason)


def test_a_node_without_a_relay_is_never_reached_directly():
    url = with_relays("rediss+cluster://one:7000", {("one", 7000): 1, ("two", 7000): 2})
    options = redis_options(url.replace("//one", "//two"))
    assert (options["host"], options["port"], options["server_hostname"]) == ("127.0.0.1", 2, "two")
    with pytest.raises(ValueError, match="no relay"):
        redis_options(url.replace("//one", "//three"))


def test_runs_differ_in_the_round_trip_but_not_in_lacking_the_key():
    def with_store(**keys):
        run = comparison()
        return replace(run, manifest=replace(run.manifest, workload={"store": {"name": "redis", **keys}}))

    earlier, direct, delayed = with_store(), with_store(rtt=0.0, shards=None), with_store(rtt=0.0005, shards=None)
    assert differences([earlier, direct]) == []
    assert differences([direct, delayed]) == ["store.rtt (0.0 against 0.0005)"]
    first, second, third = (point_of("run", run, []) for run in (earlier, direct, delayed))
    assert second.break_from(first, timed=True) == ""
    assert "store.rtt" in third.break_from(second, timed=True)
