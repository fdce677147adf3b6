import os
import sys
from types import SimpleNamespace

import pytest

from fanbench.machine import affinity, idle_spinning, spinner
from fanbench.machine.affinity import Affinity
from fanbench.machine.kernel import groups_by_session
from fanbench.machine.processes import Supervisor

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it is about Linux's scheduler")


def test_a_small_virtual_machine_spins_when_idle_unless_its_store_waits_for_the_disk(monkeypatch):
    monkeypatch.delenv("FANBENCH_KEEP_AWAKE", raising=False)
    monkeypatch.setattr(idle_spinning, "own_cores", lambda: [0, 1])
    monkeypatch.setattr(idle_spinning, "is_virtual", lambda: True)
    monkeypatch.setattr(idle_spinning, "has_cpu_quota", lambda: False)
    assert idle_spinning.cores_for_spinners(waits_for_disk=False) == (0, 1)
    assert idle_spinning.cores_for_spinners(waits_for_disk=True) == ()
    monkeypatch.setenv("FANBENCH_KEEP_AWAKE", "1")
    assert idle_spinning.cores_for_spinners(waits_for_disk=True) == (0, 1)


@linux_only
def test_servers_keep_the_users_priority_and_the_generator_is_scheduled_apart_from_them():
    with (
        Supervisor() as supervisor,
        supervisor.start("server", ["cat"], Affinity().server) as server,
        supervisor.start("generator", ["cat"], Affinity().generator) as generator,
    ):
        assert os.getpriority(os.PRIO_PROCESS, server.pid) == os.nice(0)
        assert os.getpriority(os.PRIO_PROCESS, generator.pid) <= os.nice(0)
        assert (os.getsid(server.pid), os.getsid(generator.pid)) == (os.getsid(0), generator.pid)


@pytest.mark.parametrize(
    ("by_session", "privileged", "niceness"), [(True, False, 0), (False, True, 0), (False, False, 5)]
)
def test_servers_are_lowered_only_where_the_generator_cannot_be_raised(monkeypatch, by_session, privileged, niceness):
    monkeypatch.setattr(affinity, "groups_by_session", lambda: by_session)
    monkeypatch.setattr(affinity, "_may_lower_niceness", lambda: privileged)
    with Supervisor() as supervisor, supervisor.start("server", ["cat"], Affinity.apart().server) as server:
        assert os.getpriority(os.PRIO_PROCESS, server.pid) == min(19, os.nice(0) + niceness)


def test_asking_for_the_privilege_leaves_our_niceness_alone():
    before = os.nice(0)
    affinity._may_lower_niceness()
    assert os.nice(0) == before


@pytest.mark.parametrize(
    ("enabled", "group", "file", "expected"),
    [
        ("1", "0::/user.slice/a.scope", "user.slice/memory.max", True),
        ("0", "0::/user.slice/a.scope", "user.slice/memory.max", False),
        ("1", "0::/user.slice/a.scope", "user.slice/cpu.weight", False),
        ("1", "0::/", "cpu.weight", False),
        ("1", "1:cpu,cpuacct:/", "cpu/release_agent", True),
        ("1", "1:cpu,cpuacct:/docker/1f", "cpu/cpu.shares", False),
    ],
)
def test_sessions_count_only_outside_a_control_group_with_a_cpu_weight(tmp_path, enabled, group, file, expected):
    files = {"proc/sys/kernel/sched_autogroup_enabled": enabled, "proc/self/cgroup": group, f"sys/fs/cgroup/{file}": ""}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert groups_by_session(tmp_path) == expected


@linux_only
def test_a_spinner_rests_while_the_cores_are_busy_and_then_spins_again(monkeypatch):
    spare_shares, did, now_s, spare_s = [0.9, 0.1, 0.1, 0.9, 0.9], [], [0.0], [0.0]

    def passes(what):
        did.append(what)
        now_s[0] += 1
        spare_s[0] += 2 * spare_shares.pop(0)

    monkeypatch.setattr(spinner, "time", SimpleNamespace(monotonic=lambda: now_s[0], sleep=lambda _: passes("rest")))
    monkeypatch.setattr(
        spinner, "os", SimpleNamespace(sched_yield=lambda: passes("spin"), getppid=lambda: 7 if spare_shares else 1)
    )
    monkeypatch.setattr(spinner, "_spare_s", lambda _: spare_s[0])
    spinner.spin({0: 100, 1: 101}, harness=7)
    assert did == ["spin", "spin", "rest", "rest", "spin"]
