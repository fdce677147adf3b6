"""A worker: answers one master for as long as that is there."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

import msgspec
from msgspec.structs import replace

from fanbench.core.errors import FanbenchError
from fanbench.core.write_errors import writing_to
from fanbench.machine.affinity import Affinity
from fanbench.machine.idle_spinning import idle_spinners
from fanbench.machine.processes import Supervisor
from fanbench.runner.deploy.external import check_reachable
from fanbench.runner.distributed import messages
from fanbench.runner.distributed.channel import channel_to_locust
from fanbench.runner.drive.generators import LocalGenerators, PoolConfig

_EVERY_ADDRESS = ("0.0.0.0", "::")


class Agent:
    def __init__(self, name: str, host: str, port: int, announce: Callable[[str], None]) -> None:
        self._name = name
        self._host, self._port = host, port
        self._announce = announce
        self._trial = ExitStack()

    def serve_one_master(self) -> bool:
        """Returns whether one came. When it has gone, so have the generators."""
        came = False
        with (
            Supervisor() as supervisor,
            channel_to_locust("worker", self._host, self._port, supervisor) as channel,
            self._trial,
        ):
            self._supervisor, self._trace = supervisor, supervisor.new_path("trace")
            with suppress(EOFError, ConnectionError):
                while True:
                    serial, question = msgspec.msgpack.decode(channel.recv()[1], type=tuple[int, msgspec.Raw])
                    came, value, error = True, None, ""
                    try:
                        value = self._answer(msgspec.msgpack.decode(question, type=messages.Question))
                    except (FanbenchError, OSError, msgspec.DecodeError) as cause:
                        error = str(cause)
                    answer = messages.Answer(serial, msgspec.Raw(msgspec.msgpack.encode(value)), error)
                    channel.send((None, msgspec.msgpack.encode(answer)))
        return came

    def _answer(self, question: messages.Question) -> object:
        match question:
            case messages.Hello():
                return self._name, messages.PROTOCOL
            case messages.ReadClock():
                return time.monotonic_ns()
            case messages.PutTrace(offset, piece):
                with writing_to(self._trace), self._trace.open("ab" if offset else "wb") as trace:
                    trace.write(piece)
            case messages.Launch(pool):
                self._launch(pool)
            case messages.Start(origin_ns):
                self._generators.start(origin_ns)
            case messages.Tell(command):
                self._generators.tell(command)
            case messages.HasDriven():
                return self._generators.has_driven()
            case messages.GetLastSecond():
                return [figures] if (figures := self._generators.last_second()) else []
            case messages.Collect():
                results = self._generators.results()
                self._spools = [spool.path for spool in results.spools if spool.path]
                return messages.Collected(results.reports, results.peak_memory_bytes)
            case messages.GetSpool(process, offset):
                with self._spools[process].open("rb") as spool:
                    spool.seek(offset)
                    return spool.read(messages.PIECE_BYTES)
            case messages.EndTrial():
                self._trial.close()
                for path in self._spools:
                    path.unlink()
        return None

    def _launch(self, pool: PoolConfig) -> None:
        # A service that listens on all of the master's addresses is reached as the master is.
        target = replace(pool.target, host=self._host) if pool.target.host in _EVERY_ADDRESS else pool.target
        check_reachable(target)
        self._announce(f"Sending share {pool.machine + 1} of {pool.machines} to {target.url}")
        affinity = Affinity.apart()
        self._generators = LocalGenerators(self._supervisor, affinity)
        pool = replace(pool, target=target, trace=replace(pool.trace, path=str(self._trace)))
        self._generators.launch(pool, self._trial)
        self._generators.wait_until_ready()
        self._trial.enter_context(idle_spinners(affinity.spinner_cores, self._supervisor))
