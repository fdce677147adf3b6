"""redis-py at its best: the commands that gather while one pipeline is under way go in the next."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from redis.asyncio import Redis, SSLConnection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError, RedisError

from fanbench_impls.clients.redis import Command, Script, options_of
from fanbench_impls.codes.cache.client import TIMEOUT_S
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.work import count_call


def _verifying(name: str) -> type[SSLConnection]:
    """redis-py has no option for a certificate's name that differs from the address, as a relay's does."""

    class Connection(SSLConnection):
        def _connection_arguments(self) -> Mapping[str, Any]:
            return {**super()._connection_arguments(), "server_hostname": name}

    return Connection


class RedisPy:
    def __init__(self, url: str, scripts: Sequence[Script]) -> None:
        options = options_of(url)
        server_hostname = options.pop("server_hostname", None)
        # One timeout for each pipeline costs less than its own, which is one for each reply.
        self._redis = Redis(**options, retry=Retry(NoBackoff(), 0), socket_timeout=None, protocol=2)
        if server_hostname:
            self._redis.connection_pool.connection_class = _verifying(server_hostname)
        self._scripts = self._unloaded = scripts
        self._unsent: list[tuple[Command, asyncio.Future[Any]]] = []
        self._sending: asyncio.Task[None] | None = None
        self._batch = 0

    def call(self, command: Command) -> "asyncio.Future[Any]":
        count_call(self._batch)
        future = asyncio.get_running_loop().create_future()
        self._unsent.append((command, future))
        if self._sending is None:
            self._sending = asyncio.create_task(self._send_all())
        return future

    async def close(self) -> None:
        await self._redis.aclose()

    async def _send_all(self) -> None:
        while self._unsent:
            calls, self._unsent = self._unsent, []
            self._batch += 1
            replies = await self._send([command for command, _ in calls])
            for (_, future), reply in zip(calls, replies, strict=True):
                if isinstance(reply, NoScriptError):
                    self._unloaded = self._scripts
                if future.cancelled():
                    continue
                if isinstance(reply, Exception):
                    future.set_exception(StoreUnavailable(str(reply)))
                else:
                    future.set_result(reply)
        self._sending = None

    async def _send(self, commands: list[Command]) -> list[Any]:
        pipeline = self._redis.pipeline(transaction=False)
        for script in self._unloaded:
            pipeline.script_load(script.source)
        for name, *arguments in commands:
            assert isinstance(name, bytes)
            pipeline.execute_command(name.decode(), *arguments)
        try:
            async with asyncio.timeout(TIMEOUT_S):
                replies: list[Any] = await pipeline.execute(raise_on_error=False)
        except (RedisError, OSError) as error:
            self._unloaded = self._scripts
            return [error] * len(commands)
        self._unloaded = ()
        return replies[-len(commands) :]
