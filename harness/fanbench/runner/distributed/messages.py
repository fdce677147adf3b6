"""What the master asks of a worker. Each question travels with a serial number, which its answer repeats."""

import msgspec

from fanbench.generator.config import GeneratorReport
from fanbench.runner.drive.generators import PoolConfig

DEFAULT_PORT = 5557
PIECE_BYTES = 1 << 20
# Raised with any change to these messages, or to the form of a trace or a spool.
PROTOCOL = 5


class _Question(msgspec.Struct, frozen=True, tag=True): ...


class Hello(_Question, frozen=True):
    """Answered with its name and its protocol, in every release."""


class ReadClock(_Question, frozen=True): ...


class PutTrace(_Question, frozen=True):
    offset: int
    piece: bytes


class Launch(_Question, frozen=True):
    """Answered when its generators are ready."""

    pool: PoolConfig


class Start(_Question, frozen=True):
    origin_ns: int
    """On the worker's clock."""


class Tell(_Question, frozen=True):
    command: str


class HasDriven(_Question, frozen=True): ...


class GetLastSecond(_Question, frozen=True):
    """Answered with a list, which is empty if it has no figures."""


class Collect(_Question, frozen=True): ...


class GetSpool(_Question, frozen=True):
    """Answered with nothing at its end."""

    process: int
    offset: int


class EndTrial(_Question, frozen=True): ...


Question = (
    Hello | ReadClock | PutTrace | Launch | Start | Tell | HasDriven | GetLastSecond | Collect | GetSpool | EndTrial
)


class Collected(msgspec.Struct, frozen=True):
    reports: list[GeneratorReport]
    peak_memory_bytes: int


class Answer(msgspec.Struct, frozen=True):
    serial: int
    value: msgspec.Raw
    error: str = ""
