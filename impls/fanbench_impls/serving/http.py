"""Serves a system's routes on granian's RSGI interface."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Protocol, TypeVar

import msgspec

from fanbench_impls.serving.errors import Refusal, StoreUnavailable

T = TypeVar("T")

_JSON = [("content-type", "application/json")]
# granian stops accepting at this many open connections, and its default would stall a large pool.
_MAX_CONNECTIONS = 16_384


class Scope(Protocol):
    method: str
    path: str
    query_string: str
    headers: Mapping[str, str]


class Exchange(Protocol):
    def __call__(self) -> Awaitable[bytes]: ...
    def __aiter__(self) -> AsyncIterator[bytes]: ...
    def response_empty(self, status: int, headers: list[tuple[str, str]]) -> None: ...
    def response_bytes(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None: ...


Reply = tuple[int, bytes]
Routes = Callable[[Scope, Exchange], Awaitable[Reply]]


async def read_json(scope: Scope, exchange: Exchange, shape: type[T], max_bytes: int) -> T:
    length = scope.headers.get("content-length")
    if length is not None and int(length) <= max_bytes:
        body = await exchange()
    else:
        body = b""
        async for chunk in exchange:
            body += chunk
            if len(body) > max_bytes:
                raise Refusal(413, f"a body may have at most {max_bytes:,} bytes")
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(400, f"bad body: {error}") from None


async def serve(routes: Routes, host: str, port: int) -> None:
    # Imported here so that workers, which serve nothing, start sooner.
    from granian.constants import HTTPModes, Interfaces
    from granian.log import LogLevels
    from granian.server.embed import Server

    async def application(scope: Scope, exchange: Exchange) -> None:
        try:
            status, body = await routes(scope, exchange)
        except Refusal as refusal:
            status, body = refusal.status, msgspec.json.encode({"error": str(refusal)})
        except StoreUnavailable as error:
            status, body = 503, msgspec.json.encode({"error": f"the store is unavailable: {error}"})
        if body:
            exchange.response_bytes(status, _JSON, body)
        else:
            exchange.response_empty(status, [])

    # Embedded, so that each API process is one process, which the harness can measure and end.
    await Server(
        application,
        address=host,
        port=port,
        interface=Interfaces.RSGI,
        http=HTTPModes.http1,
        websockets=False,
        backlog=4096,
        backpressure=_MAX_CONNECTIONS,
        log_level=LogLevels.error,
    ).serve()
