import os
import socket
import subprocess
import sys

import pytest

from fanbench.machine.attribution import listeners_at
from fanbench.machine.listeners import Listeners, listeners_of
from fanbench.machine.usage import ResourceMeter
from fanbench.machine.watched import WatchedProcess

PARENT = """
import os, signal, sys, time
signal.signal(signal.SIGCHLD, getattr(signal, sys.argv[1]))
def step():
    print(flush=True)
    os.read(0, 1)
step()
for _ in range(2):
    if not os.fork():
        while time.process_time() < 0.1: pass
        step()
        os._exit(0)
    try: os.wait()
    except ChildProcessError: pass
step()
"""


@pytest.mark.parametrize("handling", ["SIG_DFL", "SIG_IGN"])
def test_a_child_that_was_sampled_and_has_ended_is_counted_once(handling):
    command = [sys.executable, "-S", "-c", PARENT, handling]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as parent:
        parent.stdout.readline()
        meter = ResourceMeter([WatchedProcess(parent.pid)])
        for _ in range(3):
            parent.stdin.write(b"x")
            parent.stdout.readline()
            [cost] = meter.costs()
    assert 0.19 < cost.cpu_s < 0.28


def test_the_process_behind_a_unix_socket_is_found(tmp_path):
    path = str(tmp_path / "s")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        assert listeners_at([(path, 0)]) == {os.getpid()}
        assert listeners_of(path, os.getpid()) == Listeners(True, [])
        assert listeners_of(path, other.pid) == Listeners(False, [os.getpid()])
