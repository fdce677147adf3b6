import sys
import time

import psutil
import pytest

from fanbench.machine import py_spy
from fanbench.machine.processes import Supervisor, is_alive
from fanbench.machine.py_spy import NotPythonError, ProfilerError, Recorders, launcher

SERVICE = """
def start_up():
    print("ready", flush=True)

def work():
    while True:
        sum(range(1000))

start_up()
input()
print("working", flush=True)
work()
"""


@pytest.fixture
def launched(tmp_path):
    def launch():
        command = [*launcher(tmp_path), "sh", "-c", '"$0" -I -S -c "$1"; exit', sys.executable, SERVICE]
        child = supervisor.start("service", command)
        child.wait_until(lambda: child.said("ready"), 60)
        return child

    with Supervisor() as supervisor:
        yield launch


@pytest.mark.slow
def test_py_spy_is_an_ancestor_of_the_service_and_leaves_no_process(launched, tmp_path):
    child = launched()
    family = psutil.Process(child.pid).children(recursive=True)
    child.tell("")
    child.wait_until(lambda: child.said("working"), 60)
    with Recorders([child], tmp_path) as recorders:
        recorders.start()
        recorders.wait_until_sampling()
        recorders.begin()
        # This is what lets an ordinary user read the service under Yama's default.
        assert [parent.name() for parent in family[-1].parents()].count("py-spy") == 2
        time.sleep(1)
        recorders.stop()
        recorders.wait_until_written()
    for recorded in (recorders.cpu(), recorders.wall()):
        names = {frame.name for thread in recorded.threads for stack in thread for frame in stack}
        assert "work" in names
        assert "start_up" not in names
        assert recorded.sample_s > 0
    assert not any(map(is_alive, family))


def test_a_py_spy_that_fails_gives_a_cause_without_its_output(launched, tmp_path, monkeypatch):
    (program := tmp_path / "refused").write_text("#!/bin/sh\necho Permission Denied: /home/kim\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setattr(py_spy, "_program", lambda: str(program))
    child = launched()
    family = psutil.Process(child.pid).children(recursive=True)
    with Recorders([child], tmp_path) as recorders:
        recorders.start()
        with pytest.raises(ProfilerError, match=r"^this system does not let py-spy read the service's memory$"):
            recorders.wait_until_sampling()
    assert not any(map(is_alive, family))


@pytest.mark.slow
def test_a_service_is_called_not_python_even_if_py_spy_takes_long_to_find_that(launched, tmp_path, monkeypatch):
    (program := tmp_path / "slow").write_text("#!/bin/sh\nsleep 6\necho Error: No python processes found\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setattr(py_spy, "_program", lambda: str(program))
    with Recorders([launched()], tmp_path) as recorders:
        recorders.start()
        with pytest.raises(NotPythonError, match="the service is not Python"):
            recorders.wait_until_sampling()
