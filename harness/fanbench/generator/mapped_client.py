"""Speaks the contract to a mapped service, for what is not on a schedule: seeding, stats and the final reads."""

import asyncio
from collections.abc import Callable, Iterable, Mapping

import uvloop

from fanbench.core.errors import ServiceError
from fanbench.core.history import NoStatus, describe_status, is_ok
from fanbench.core.routes import NOT_FOUND, RouteMap
from fanbench.core.script import Values
from fanbench.core.trace import Trace
from fanbench.generator.checks import describe_reply
from fanbench.generator.client import Client
from fanbench.generator.connection import Reply
from fanbench.generator.encoding import encode_request, uncounted
from fanbench.generator.fetcher import Fetcher
from fanbench.generator.reading import Unreadable
from fanbench.generator.target import Target
from fanbench.generator.translation import MappedRoute, Translator

_Take = Callable[[int, MappedRoute, Values, Reply], bool]


class MappedClient(Client):
    def __init__(self, target: Target, mapping: RouteMap, timeout_s: float) -> None:
        super().__init__(target, timeout_s)
        self._address, self._wait_s, self._file_name = target, timeout_s, mapping.file_name
        self._translator = Translator(mapping)
        self._open: tuple[asyncio.AbstractEventLoop, Fetcher] | None = None

    def get(self, path: str, headers: Mapping[str, str] | None = None) -> tuple[int, bytes]:
        """A route that the service lacks gives 404, and nothing is sent."""
        translated = self._translator.translated(uncounted(encode_request("GET", path, (headers or {}).items())))
        if translated is None:
            return NOT_FOUND, b""
        request, route, values = translated
        was_open = self._open is not None
        if self._open is None:
            loop: asyncio.AbstractEventLoop = uvloop.new_event_loop()
            self._open = loop, loop.run_until_complete(self._new_fetcher(1))
        loop, fetcher = self._open
        _, reply = loop.run_until_complete(fetcher.fetch_reply(self._address.addressed([request])[0]))
        if was_open and reply.status == NoStatus.connection_closed:
            # The server may have closed the connection while it lay idle.
            self.close()
            return self.get(path, headers)
        return route.reply(reply, values)

    def send(self, requests: Iterable[bytes], at_once: int) -> list[tuple[int, bytes]]:
        """As `send_all` does. Raises ServiceError for a write that fails, or a reply that lacks what is extracted."""
        replies: dict[int, tuple[int, bytes]] = {}
        failures: list[str] = []

        def take(number: int, route: MappedRoute, values: Values, reply: Reply) -> bool:
            status, cause = route.status(reply), ""
            try:
                replies[number] = status, route.body(reply, values) if is_ok(status) else b""
            except Unreadable as error:
                cause = f"{error}; "
            if cause or not (is_ok(status) or (status == NOT_FOUND and route.contract.may_be_missing)):
                got = describe_reply(reply) if status > 0 else describe_status(status)
                where = f"the route [{route.contract.name}] of {self._file_name}"
                failures.append(f"{where} failed at {self._address.url}: {cause}it got {got}")
            return not failures

        self._exchange(enumerate(requests), at_once, take)
        if failures:
            raise ServiceError(failures[0])
        return [replies[number] for number in range(len(replies))]

    def scan(
        self, requests: Iterable[tuple[int, bytes]], at_once: int, take: Callable[[int, int, bytes], bool]
    ) -> None:
        self._exchange(requests, at_once, lambda key, route, values, reply: take(key, *route.reply(reply, values)))

    def close(self) -> None:
        super().close()
        if self._open is not None:
            (loop, fetcher), self._open = self._open, None
            fetcher.pool.close()
            loop.run_until_complete(asyncio.sleep(0))
            loop.close()

    async def _new_fetcher(self, connections: int) -> Fetcher:
        return Fetcher(self._address, connections, self._wait_s)

    def _exchange(self, requests: Iterable[tuple[int, bytes]], at_once: int, take: _Take) -> None:
        pending, going = iter(requests), True

        async def in_sequence(fetcher: Fetcher) -> None:
            nonlocal going
            while going and (taken := next(pending, None)):
                translated = self._translator.translated(taken[1])
                assert translated is not None
                request, route, values = translated
                _, reply = await fetcher.fetch_reply(self._address.addressed([request])[0])
                going = going and take(taken[0], route, values, reply)

        async def send_all() -> None:
            fetcher = await self._new_fetcher(at_once)
            try:
                await asyncio.gather(*(in_sequence(fetcher) for _ in range(at_once)))
            finally:
                fetcher.pool.close()

        # A server with one worker could not take these while an idle connection held it.
        self.close()
        uvloop.run(send_all())


def client_for(target: Target, trace: Trace, timeout_s: float) -> Client:
    return Client(target, timeout_s) if trace.mapping is None else MappedClient(target, trace.mapping, timeout_s)
