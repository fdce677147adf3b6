"""A Redis client that sends the commands of one iteration of the event loop as one pipeline.

It sits straight on hiredis's packer and reader, since a general client costs several times the
command itself. It never retries: a write whose reply was lost may have happened.
"""

import asyncio
import hashlib
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import islice
from ssl import SSLContext
from typing import Any, TypeVar, cast

import hiredis

from fanbench.core.redis_url import redis_options
from fanbench_impls.serving.errors import SILENCE_S, StoreUnavailable
from fanbench_impls.serving.work import count_call

T = TypeVar("T")
Command = tuple[bytes | str | int, ...]

_pack = cast(Callable[[Command], bytes], hiredis.pack_command)
# A long pipeline is sent in parts, so that Redis works on the first while this process makes the next.
_COMMANDS_PER_WRITE = 32
_CHECKS = 8
_INCOMPLETE = object()
_CLOSED = "the connection was closed"


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest().encode()

    def __call__(self, keys: Sequence[bytes], *arguments: bytes | int) -> Command:
        return (b"EVALSHA", self.sha, len(keys), *keys, *arguments)


def unchanged(reply: Any) -> Any:
    return reply


def ignored(_reply: Any) -> None:
    return None


def options_of(url: str) -> dict[str, Any]:
    try:
        return redis_options(url)
    except ValueError:
        # Its own message may quote part of the password.
        raise StoreUnavailable("Redis's URL has a port or an option, such as ?db=, with a bad value") from None


def _tls_context(options: Mapping[str, Any]) -> SSLContext:
    from redis import RedisError
    from redis.asyncio.connection import SSLConnection

    try:
        return SSLConnection(**{name: options[name] for name in options if name.startswith("ssl_")}).ssl_context.get()
    except (RedisError, OSError, ValueError) as error:
        raise StoreUnavailable(f"the ssl_ options of Redis's URL cannot be used: {error}") from None


async def connect(options: Mapping[str, Any], protocol: asyncio.BaseProtocol) -> None:
    loop = asyncio.get_running_loop()
    if "unix_socket_path" in options:
        await loop.create_unix_connection(lambda: protocol, options["unix_socket_path"])
    else:
        tls = _tls_context(options) if "ssl" in options else None
        await loop.create_connection(
            lambda: protocol, options["host"], options["port"], ssl=tls, server_hostname=options.get("server_hostname")
        )


class Batches:
    """Commands given while the number stays the same share a round trip, also on several servers side by side."""

    __slots__ = ("number",)

    def __init__(self) -> None:
        self.number = 0


class RedisClient(asyncio.Protocol):
    """Connects on first use, and again after a failure.

    `timeout_s` of silence fails what is waiting, and then all that is sent until the server answers again.
    """

    def __init__(
        self,
        url: str,
        scripts: Sequence[Script] = (),
        timeout_s: float = SILENCE_S,
        batches: Batches | None = None,
        relocate: Callable[[], Awaitable[str]] | None = None,
    ) -> None:
        """`relocate` looks the URL up again after a failure."""
        self._options = options_of(url)
        self._relocate = relocate
        self._has_failed = self._is_silent = False
        self._scripts = scripts
        self._timeout_s = timeout_s
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._ready = self._batch_begun = False
        self._watchdog: asyncio.TimerHandle | None = None
        self._reader = hiredis.Reader(notEnoughData=_INCOMPLETE)
        self._unsent: list[bytes] = []
        self._waiting: deque[tuple[asyncio.Future[Any] | None, Callable[[Any], Any]]] = deque()
        self._reads = 0
        self._failure = _CLOSED
        self.batches = batches or Batches()
        self.write_number = 0
        """While this stays the same, Redis has seen none of the commands that were given since it changed."""

    def call(self, command: Command, decode: Callable[[Any], T]) -> "asyncio.Future[T]":
        """Sends a command, and counts it as work of the current operation."""
        count_call(self.batches.number)
        return self.send(command, decode)

    def send(self, command: Command, decode: Callable[[Any], T]) -> "asyncio.Future[T]":
        if self._is_silent:
            return self._refused_for_silence()
        if not self._batch_begun:
            self._batch_begun = True
            self._loop.call_soon(self._end_batch)
        future = self._loop.create_future()
        self._unsent.append(_pack(command))
        self._waiting.append((future, decode))
        if len(self._unsent) >= _COMMANDS_PER_WRITE:
            self._flush()
        return future

    def call_many(self, packed: bytes, commands: int, decode: Callable[[list[Any]], T]) -> "asyncio.Future[T]":
        """Sends commands that are encoded already, as one call. If one is refused, all that is waiting fails."""
        replies: list[Any] = []

        def collect(first: Any) -> None:
            # Takes all that have arrived without a step of Python for each.
            arrived = [first, *islice(iter(self._reader.gets, _INCOMPLETE), commands - len(replies) - 1)]
            replies.extend(arrived)
            if hiredis.ReplyError in map(type, arrived):
                raise next(reply for reply in arrived if type(reply) is hiredis.ReplyError)
            if len(replies) < commands:
                self._waiting.appendleft((None, collect))

        if not self._is_silent:
            self._unsent.append(packed)
            self._waiting.append((None, collect))
        return self.call((b"PING",), lambda _: decode(replies))

    def close(self) -> None:
        if self._connecting is not None:
            self._connecting.cancel()
        self._abort("the client was closed")

    def _refused_for_silence(self) -> "asyncio.Future[Any]":
        if self._connecting is None:
            self._connecting = self._loop.create_task(self._connect())
        self.write_number += 1
        _refuse(future := self._loop.create_future(), self._silence())
        return future

    def _silence(self) -> str:
        return f"no reply within {self._timeout_s:g} s"

    def _end_batch(self) -> None:
        self._batch_begun = False
        self.batches.number += 1
        self._flush()

    def _flush(self) -> None:
        if self._ready and self._transport is not None:
            self._transport.write(b"".join(self._unsent))
            self.write_number += 1
            self._unsent.clear()
        elif self._connecting is None and self._unsent:
            self._connecting = self._loop.create_task(self._connect())

    async def _connect(self) -> None:
        try:
            if self._has_failed and self._relocate is not None:
                self._options = options_of(await self._relocate())
            async with asyncio.timeout(self._timeout_s):
                await connect(self._options, self)
        except (OSError, StoreUnavailable) as error:
            self._is_silent = isinstance(error, TimeoutError)
            self._fail(str(error) or "connecting timed out")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # Otherwise uvloop holds every write until the end of the iteration.
        self._transport.set_write_buffer_limits(0)
        self._reader = hiredis.Reader(notEnoughData=_INCOMPLETE)
        handshake = self._handshake()
        self._waiting.appendleft((None, self._handshake_done))
        self._waiting.extendleft((None, ignored) for _ in handshake)
        self._transport.write(b"".join(map(_pack, [*handshake, (b"PING",)])))
        self._watch()

    def _handshake(self) -> list[Command]:
        options = self._options
        handshake: list[Command] = []
        if "username" in options:
            handshake.append((b"AUTH", options["username"], options["password"]))
        if database := options.get("db"):
            handshake.append((b"SELECT", database))
        return handshake + [(b"SCRIPT", b"LOAD", script.source) for script in self._scripts]

    def _handshake_done(self, _reply: Any) -> None:
        # Commands wait for this: after a refused SELECT they would land in the wrong database.
        self._ready, self._is_silent = True, False
        self._flush()

    def data_received(self, data: bytes) -> None:
        self._reads += 1
        reader, waiting = self._reader, self._waiting
        reader.feed(data)
        try:
            while waiting and (reply := reader.gets()) is not _INCOMPLETE:
                future, decode = waiting.popleft()
                if type(reply) is hiredis.ReplyError:
                    _refuse(future, str(reply))
                    # A new connection loads the scripts again, and looks for the node that has the slot now.
                    if future is None or str(reply).startswith(("NOSCRIPT", "MOVED")):
                        return self._abort(str(reply))
                elif future is None:
                    decode(reply)
                elif not future.cancelled():
                    future.set_result(decode(reply))
        except hiredis.ReplyError as error:
            self._abort(str(error))
        except hiredis.ProtocolError:
            self._abort("the server does not speak the Redis protocol")
        return None

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail(str(exc) if exc else self._failure)

    def _watch(self, reads: int = -1, checks: int = 0) -> None:
        # Checks are counted, not timed, so that a stall of this process is not taken for a silent server.
        checks = checks + 1 if self._waiting and reads == self._reads else 0
        if checks == _CHECKS:
            self._is_silent = True
            self._abort(self._silence())
        else:
            self._watchdog = self._loop.call_later(self._timeout_s / _CHECKS, self._watch, self._reads, checks)

    def _abort(self, failure: str) -> None:
        self._failure = failure
        self._ready = False
        if self._transport is None:
            self._fail(failure)
        else:
            self._transport.abort()

    def _fail(self, failure: str) -> None:
        if self._watchdog is not None:
            self._watchdog.cancel()
        self._transport = self._connecting = self._watchdog = None
        self._ready, self._has_failed = False, True
        self._failure = _CLOSED
        self._unsent.clear()
        self.batches.number += 1
        self.write_number += 1
        while self._waiting:
            _refuse(self._waiting.popleft()[0], failure)


def _refuse(future: "asyncio.Future[Any] | None", failure: str) -> None:
    if future is not None and not future.done():
        future.set_exception(StoreUnavailable(failure))
        # Of two calls sent together only the first may be awaited; this keeps the second out of the log.
        future.exception()
