"""Makes one request, within the limits of size and time. A redirect counts as a link, and is not followed here."""

import socket
import time
from contextlib import AsyncExitStack
from types import SimpleNamespace
from typing import NamedTuple

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from fanbench.systems.crawler.api.contract import ROBOTS_NAME

UNREACHABLE = 0
# A timeout that is noticed later than this shows that the worker was not running.
_LATE_S = 0.005


class Fetched(NamedTuple):
    status: int
    body: bytes = b""
    is_whole: bool = True
    is_html: bool = False
    location: str = ""
    modified: str = ""
    charset: str = "utf-8"
    was_tried: bool = True
    """False if the time ran out before the request was sent, through the worker's own delay."""

    @property
    def is_transient(self) -> bool:
        """Says whether the failure is worth another try."""
        return self.status in (UNREACHABLE, 429) or self.status >= 500


class _Via(AbstractResolver):
    def __init__(self, address: str) -> None:
        self._host, _, self._port = address.partition(":")

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        flags = socket.AI_NUMERICHOST
        return [
            ResolveResult(
                hostname=host, host=self._host, port=int(self._port), family=socket.AF_INET, proto=0, flags=flags
            )
        ]

    async def close(self) -> None:
        """There is nothing to close."""


async def _sent_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp would send a request again at once when a kept connection closes, and break the host's delay."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientError(str(error)) from None


async def _note_sent(_session: aiohttp.ClientSession, context: SimpleNamespace, _sent: object) -> None:
    context.trace_request_ctx["is_sent"] = True


class Fetcher:
    def __init__(self, via: str | None, stack: AsyncExitStack) -> None:
        tracing = aiohttp.TraceConfig()
        tracing.on_request_headers_sent.append(_note_sent)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, resolver=_Via(via) if via else None),
            cookie_jar=aiohttp.DummyCookieJar(),
            # A small compressed body can stand for any size.
            headers={"User-Agent": ROBOTS_NAME, "Accept-Encoding": "identity"},
            auto_decompress=False,
            middlewares=[_sent_once],
            trace_configs=[tracing],
        )
        stack.push_async_callback(self._session.close)

    async def fetch(self, method: str, url: str, max_bytes: int, timeout_s: float) -> Fetched:
        timeout = aiohttp.ClientTimeout(timeout_s, ceil_threshold=float("inf"))
        deadline, progress = time.monotonic() + timeout_s, {"is_sent": False}
        try:
            async with self._session.request(
                method, URL(url, encoded=True), allow_redirects=False, timeout=timeout, trace_request_ctx=progress
            ) as reply:
                body = b""
                while len(body) <= max_bytes and (more := await reply.content.read(max_bytes + 1 - len(body))):
                    body += more
                is_html = reply.content_type in ("text/html", "application/xhtml+xml")
                location, modified = (reply.headers.get(name, "") for name in ("Location", "Last-Modified"))
                return Fetched(
                    reply.status,
                    body[:max_bytes],
                    len(body) <= max_bytes,
                    is_html,
                    location,
                    modified and ascii(modified),
                    reply.charset or "utf-8",
                )
        except TimeoutError:
            return Fetched(UNREACHABLE, was_tried=progress["is_sent"] or time.monotonic() < deadline + _LATE_S)
        except (aiohttp.ClientError, OSError, ValueError):
            return Fetched(UNREACHABLE)
