"""Locust's runner, as a process that only passes messages on: `python -m … master|worker HOST PORT SOCKET`.

Importing Locust patches a whole process for gevent, so no other module of the harness does.
"""

import os
import sys
from multiprocessing.connection import Client
from typing import Any

# Locust reads these as it is imported. A master that was killed should not keep its workers from the next one.
os.environ |= {"LOCUST_HEARTBEAT_LIVENESS": "5", "LOCUST_MASTER_HEARTBEAT_TIMEOUT": "10"}

import gevent
import gevent.socket
from locust.env import Environment
from locust.runners import STATE_MISSING, MasterRunner, Runner

_TOPIC = "fanbench"
_ROSTER_EVERY_S = 0.1


def main(side: str, host: str, port: str, socket_path: str) -> None:
    line, environment = Client(socket_path), Environment()
    runner: Runner
    if side == "master":
        runner = environment.create_master_runner(host, int(port))
    else:
        runner = environment.create_worker_runner(host, int(port))

    def pass_in(msg: Any, **_: object) -> None:
        line.send((msg.node_id, msg.data))

    def pass_out() -> None:
        try:
            while True:
                gevent.socket.wait_read(line.fileno())
                peer, data = line.recv()
                runner.send_message(_TOPIC, data, peer)
        except EOFError:
            runner.quit()

    def tell_roster(master: MasterRunner) -> None:
        told = None
        while True:
            if (roster := [each.id for each in master.clients.values() if each.state != STATE_MISSING]) != told:
                line.send((None, told := roster))
            gevent.sleep(_ROSTER_EVERY_S)

    runner.register_message(_TOPIC, pass_in)
    gevent.spawn(pass_out)
    if isinstance(runner, MasterRunner):
        gevent.spawn(tell_roster, runner)
    runner.greenlet.join()
    # Its farewell is still on its way.
    gevent.sleep(_ROSTER_EVERY_S)


if __name__ == "__main__":
    main(*sys.argv[1:])
