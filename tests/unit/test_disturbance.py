"""Runs the monitor on a simulated machine of two cores, so that no test depends on the load of the real one."""

import os
import socket
import sys
from collections import Counter
from types import SimpleNamespace

import pytest

from fanbench.analysis.disturbance import disturbance, machine_load
from fanbench.core.machine_load import MachineLoad
from fanbench.core.warm_up import WarmUp
from fanbench.core.workload import Audit
from fanbench.machine import attribution, monitor, process_table, quiet
from fanbench.machine.kernel import CoreTimes
from fanbench.machine.process_table import Status
from fanbench_dashboards.contenders import contenders_of
from fanbench_dashboards.tables.trials import trials_table
from support.summaries import run_of, trial

HARNESS = os.getpid()
SHELL, SERVER, GENERATOR, SPINNER, KWORKER, NEIGHBOUR, DATABASE, CHILD = range(HARNESS + 1, HARNESS + 9)
WINDOW_S = 0.2


class Machine:
    def __init__(self, monkeypatch):
        self.now_s = self.idle_s = self.stolen_s = 0
        self.cpu_s, self.wait_s, self.statuses, self.sockets = Counter(), Counter(), {}, {SERVER, GENERATOR, DATABASE}
        self.add(SHELL, 0)
        for pid in (HARNESS, NEIGHBOUR, DATABASE):
            self.add(pid, SHELL)
        self.add(SERVER, HARNESS)
        self.add(GENERATOR, HARNESS)
        self.add(SPINNER, HARNESS, has_idle_priority=True)
        self.add(KWORKER, 0, is_kernel=True)
        for module in (attribution, monitor):
            monkeypatch.setattr(module, "status_of", self.statuses.get)
        monkeypatch.setattr(attribution, "process_ids", lambda: set(self.statuses))
        monkeypatch.setattr(attribution, "may_hold_a_socket", self.sockets.__contains__)
        monkeypatch.setattr(monitor, "cpu_s_of", self.cpu_s.__getitem__)
        monkeypatch.setattr(monitor, "waits_of", lambda pid: {"main": self.wait_s[pid]})
        monkeypatch.setattr(monitor, "own_cores", lambda: [0, 1])
        monkeypatch.setattr(monitor, "core_times", lambda _: CoreTimes(0, self.stolen_s, self.idle_s, 0))

    def add(self, pid, parent, **changes):
        self.statuses[pid] = Status(parent, pid, SHELL, False, False, 0)._replace(**changes)

    def watch(self, server=SERVER, knows_every_process=True):
        self.monitor = monitor.MachineMonitor(lambda: [server], [GENERATOR], knows_every_process)
        self.monitor.sample(lambda: self.now_s)
        self.calm(2)

    def runs(self, seconds, cores, waiting=None, stolen=0):
        """`cores` says how many cores each process takes, and `waiting` how many of its threads wait."""
        for _ in range(round(seconds / WINDOW_S)):
            self.cpu_s.update({pid: share * WINDOW_S for pid, share in cores.items()})
            self.wait_s.update({pid: share * WINDOW_S for pid, share in (waiting or {}).items()})
            self.idle_s += (2 - sum(cores.values()) - stolen) * WINDOW_S
            self.stolen_s += stolen * WINDOW_S
            self.now_s += WINDOW_S
            self.monitor.sample(lambda: self.now_s)

    def calm(self, seconds):
        self.runs(seconds, {SERVER: 0.4, GENERATOR: 0.1, SPINNER: 1.4, NEIGHBOUR: 0.05}, {SERVER: 0.1}, stolen=0.01)

    def reason(self, **audit):
        return disturbance(machine_load(*self.monitor.end()), Audit(**audit))


@pytest.fixture
def machine(monkeypatch):
    return Machine(monkeypatch)


@pytest.mark.parametrize("knows_every_process", [True, False])
def test_one_second_of_a_neighbour_is_caught_unless_a_second_of_lag_is_tolerated(machine, knows_every_process):
    machine.watch(knows_every_process=knows_every_process)
    machine.runs(1, {NEIGHBOUR: 1.6, SERVER: 0.3, GENERATOR: 0.1}, {SERVER: 4})
    machine.calm(3)
    assert "other programs took up to 1.6 of 2 cores" in machine.reason()
    assert "waited 1,000 ms for a core in the second from 2 s" in machine.reason()
    assert machine.reason(lag_s=1) == ""


def test_stolen_time_disturbs(machine):
    machine.watch()
    machine.runs(0.2, {SERVER: 0.4, SPINNER: 0.6}, stolen=1)
    assert "the hypervisor took 220 ms" in machine.reason()


@pytest.mark.parametrize(
    ("cores", "waiting"),
    [
        pytest.param({SERVER: 1.5, GENERATOR: 0.3, NEIGHBOUR: 0.2}, {SERVER: 5}, id="saturated beside light work"),
        pytest.param({SERVER: 1, KWORKER: 1}, {SERVER: 2}, id="the kernel's work"),
        pytest.param({SERVER: 1, HARNESS: 1}, {SERVER: 2}, id="the harness's work"),
        pytest.param({SERVER: 0.4, NEIGHBOUR: 1}, {SERVER: 0.01}, id="a neighbour that delays nothing"),
        pytest.param({SERVER: 0.6, NEIGHBOUR: 1}, {SERVER: 0.15}, id="little more waiting than usual"),
        pytest.param({SERVER: 0.3, NEIGHBOUR: 0.5}, {SERVER: 2}, id="throttled while a core is free"),
        pytest.param({SPINNER: 2}, {}, id="a server that sleeps"),
    ],
)
def test_what_does_not_disturb(machine, cores, waiting):
    machine.watch()
    machine.runs(1.4, cores, waiting)
    assert machine.reason() == ""


def test_a_hiccup_does_not_spoil_a_long_trial(machine):
    machine.watch()
    machine.runs(0.2, {NEIGHBOUR: 1.6, SERVER: 0.4}, {SERVER: 0.8})
    assert machine.reason()
    machine.calm(80)
    assert machine.reason() == ""


@pytest.mark.parametrize(
    "status", [{"parent": SERVER}, {"parent": HARNESS}, {"parent": 1, "group": SERVER}], ids=["child", "gate", "orphan"]
)
def test_a_process_that_descends_from_ours_is_no_neighbour(machine, status):
    machine.watch()
    machine.add(CHILD, **status)
    machine.runs(1, {CHILD: 1.6, SERVER: 0.4}, {SERVER: 2})
    assert machine.reason() == ""


def test_children_that_come_and_go_between_samples_are_the_servers_own(machine):
    machine.watch()
    for window in range(1, 6):
        machine.add(SERVER, HARNESS, reaped_cpu_s=1.6 * WINDOW_S * window)
        machine.runs(WINDOW_S, {CHILD: 1.6, SERVER: 0.4}, {SERVER: 2})
    assert machine.reason() == ""


@pytest.mark.parametrize("busy", ["a database", "its child", "an unseen process"])
def test_what_may_stand_behind_a_users_service_is_no_neighbour(machine, busy):
    machine.add(SERVER, SHELL)
    if busy == "its child":
        machine.add(CHILD, DATABASE)
    machine.watch(knows_every_process=False)
    machine.runs(1.4, {DATABASE if busy == "a database" else CHILD: 1.6, SERVER: 0.4}, {SERVER: 2, GENERATOR: 0.5})
    assert machine.reason() == ""


@pytest.mark.parametrize("host", [SHELL, HARNESS], ids=["parent", "thread"])
def test_a_mock_in_the_process_above_or_in_our_own_keeps_its_stall(machine, host):
    machine.watch(server=host, knows_every_process=False)
    machine.runs(1.4, {host: 1.9, GENERATOR: 0.1}, {host: 2, GENERATOR: 0.5})
    assert machine.reason() == ""
    machine.add(CHILD, SHELL, session=CHILD)
    machine.runs(1, {CHILD: 1.5, host: 0.5}, {host: 1})
    assert machine.reason()


def test_without_proc_there_is_no_evidence(machine):
    machine.statuses.clear()
    machine.monitor = monitor.MachineMonitor(list, [], True)
    machine.monitor.begin(lambda: 0)
    assert machine_load(*machine.monitor.end()) is None


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_real_processes_are_read_from_proc(supervisor):
    with supervisor.start("server", ["cat"]) as child, socket.create_server(("127.0.0.1", 0)) as listener:
        status = process_table.status_of(child.pid)
        assert status == Status(HARNESS, os.getpgid(child.pid), os.getsid(0), False, False, 0)
        os.sched_setscheduler(child.pid, os.SCHED_IDLE, os.sched_param(0))
        assert process_table.status_of(child.pid).has_idle_priority
        assert list(process_table.waits_of(child.pid)) == [str(child.pid)]
        assert [process_table.may_hold_a_socket(pid) for pid in (child.pid, HARNESS)] == [False, True]
        assert attribution.listeners_at([listener.getsockname()]) == {HARNESS}
    assert (process_table.status_of(child.pid), process_table.cpu_s_of(child.pid)) == (None, None)


@pytest.mark.parametrize(("busy_for_s", "is_quiet", "waited_s"), [(0, True, 0.5), (2, True, 2.5), (60, False, 5)])
def test_the_wait_for_a_quiet_machine_is_bounded(monkeypatch, busy_for_s, is_quiet, waited_s):
    slept = []
    monkeypatch.setattr(quiet, "time", SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append))
    monkeypatch.setattr(quiet, "own_cores", lambda: [0, 1])
    monkeypatch.setattr(quiet, "core_times", lambda _: CoreTimes(2 * min(sum(slept), busy_for_s), 0, 0, 0))
    assert (quiet.wait_until_quiet(5), sum(slept)) == (is_quiet, waited_s)


def test_the_table_of_trials_shows_the_machines_load_and_the_warm_up():
    load = MachineLoad(cores=2, watched_s=5, others_cpu_s=2, others_peak_cores=1.8, stolen_s=0.05, servers_wait_s=0.9)
    noisy = trial(verdict="invalid", disturbed=True, machine=load, warm_up=WarmUp(seconds=60, steady=False))
    summary = run_of([noisy, trial(repeat=1)]).summary
    first, second = trials_table(summary, contenders_of(summary)).rows
    assert first[2].details[0] == "disturbed"
    assert [cell.details for cell in first[-3:-1]] == [["not steady"], ["peak 90%", "0.5% stolen"]]
    assert [cell.text for cell in first[-2:]] == ["20%", "900 ms"]
    assert len(first) == len(second)
