from itertools import pairwise

import pytest

from fanbench.analysis.combining import differences
from fanbench.cli.running import config_of
from fanbench.core.errors import InputError
from fanbench.inputs.machine_size import API, GENERATORS, SHARDS, WORKERS, processes_for, usable_cores
from fanbench.inputs.sweeps import points_of
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.runner.provenance import manifest_of
from fanbench.systems.registry import SYSTEMS
from support.summaries import Run, comparison

FULL_RATE = 24_305


@pytest.fixture
def on_cores(monkeypatch):
    def resolve(cores, *assignments, **adjustments):
        monkeypatch.setattr("fanbench.inputs.workloads.usable_cores", lambda: cores)
        return resolve_workload("feed/23k", SYSTEMS, Adjustments(assignments, **adjustments))

    return resolve


def numbers(workload):
    settings = workload.settings
    return settings["api_processes"], settings["workers"], workload.load.processes, workload.store.shards


@pytest.mark.parametrize("rate", [0, 100, FULL_RATE, 1_000_000])
def test_more_cores_never_give_fewer_processes_or_many_more_than_the_cores(rate):
    chosen = {cores: processes_for(cores, rate) for cores in range(1, 257)}
    assert all(fewer[key] <= more[key] for fewer, more in pairwise(chosen.values()) for key in fewer)
    for cores, each in chosen.items():
        assert 1 <= min(each.values()) <= max(each.values()) <= 64
        assert sum(each.values()) <= max(4, cores + 2)
        # The generators get cores of their own, and the servers need the rest.
        assert each[GENERATORS] <= max(1, cores / 3)


def test_two_cores_or_a_light_load_get_one_of_each_and_the_full_rate_stops_growing():
    one_of_each = {API: 1, WORKERS: 1, GENERATORS: 1, SHARDS: 1}
    assert processes_for(2, FULL_RATE) == processes_for(0.5, FULL_RATE) == processes_for(256, 500) == one_of_each
    assert processes_for(4, FULL_RATE)[API] > 1
    assert processes_for(256, FULL_RATE) == processes_for(16, FULL_RATE)


@pytest.mark.parametrize(("quota", "usable"), [(None, 8), (2.5, 2.5), (64, 8)])
def test_the_usable_cores_are_the_fewer_of_the_affinity_and_the_quota(monkeypatch, quota, usable):
    monkeypatch.setattr("fanbench.inputs.machine_size.own_cores", lambda: list(range(8)))
    monkeypatch.setattr("fanbench.inputs.machine_size.cpu_quota_cores", lambda: quota)
    assert usable_cores() == usable


def test_auto_follows_the_cores_and_the_rate_and_gives_way_to_a_number(on_cores):
    large = on_cores(64)
    assert numbers(large) == tuple(processes_for(64, FULL_RATE)[key] for key in (API, WORKERS, GENERATORS, SHARDS))
    assert numbers(on_cores(2)) == numbers(on_cores(64, rate=100)) == (1, 1, 1, 1) != numbers(large)
    given = on_cores(64, "api_processes=7", "store.shards=5")
    assert (numbers(given), given.auto) == ((7, *numbers(large)[1:3], 5), [WORKERS, GENERATORS])
    assert on_cores(64, "load.connections=1").load.processes == 1
    assert numbers(config_of(large, None, counts_only=True).workload) == (1, 1, 1, 1)


def test_every_point_of_a_sweep_has_the_processes_that_its_highest_rate_needs(on_cores):
    swept = on_cores(64, f"sweep.rate=[100,{FULL_RATE}]", "sweep.store.shards=[1,3]", rate=100)
    points = points_of(swept, SYSTEMS["feed"])
    assert {numbers(point.workload) for point in points} == {(*numbers(on_cores(64))[:3], each) for each in (1, 3)}
    assert SHARDS not in swept.auto


def test_the_machine_leaves_the_trace_alone_and_shows_in_the_manifest(on_cores, tmp_path):
    small, large = (on_cores(cores, "load.duration=0.02s", "load.warmup=0", users=200) for cores in (2, 64))
    assert len({SYSTEMS["feed"].prepare(each, tmp_path).trace.sha256 for each in (small, large)}) == 1
    runs = [Run(manifest_of(each, "", {}, ""), comparison().summary) for each in (small, large)]
    assert {each.split()[0] for each in differences(runs)} >= {API, GENERATORS, SHARDS}


@pytest.mark.parametrize("assignment", ["worker_concurrency=auto", "auto=[]", "store.shards=0", "store.shards=65"])
def test_auto_is_for_its_four_keys_and_shards_are_bounded(on_cores, assignment):
    with pytest.raises(InputError, match=assignment.partition("=")[0]):
        on_cores(2, assignment)
