import os
import sys
from types import SimpleNamespace

import pytest

from fanbench.machine import idle_spinning, spinner
from fanbench.machine.affinity import Affinity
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
