"""Sends a request's body to the URL that an earlier reply gave, as a client does with a pre-signed one."""

from collections.abc import Callable
from urllib.parse import urlsplit

from msgspec.structs import replace

from fanbench.core.deployment import UNCOUNTED_HEADER
from fanbench.core.errors import InputError
from fanbench.core.history import SHORTAGES, NoStatus
from fanbench.core.trace import PLACEHOLDER, Trace
from fanbench.generator.encoding import encode_request, uncounted
from fanbench.generator.fetcher import Fetcher
from fanbench.generator.target import Target

_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_MOST_SERVERS = 16


def encode_upload(body: bytes) -> bytes:
    return b"PUT /%b HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (PLACEHOLDER, len(body), body)


def is_upload(request: bytes) -> bool:
    return request.startswith(b"PUT /" + PLACEHOLDER)


class Uploader:
    def __init__(self, target: Target, trace: Trace, connections: int, timeout_s: float) -> None:
        self._hosts = {target.host, *_LOOPBACK, *trace.upload_hosts}
        self._target = target
        self._connections, self._timeout_s = connections, timeout_s
        self._fetchers: dict[Target, Fetcher] = {}

    async def send(self, url: bytes, request: bytes, must_wait: Callable[[], None] | None = None) -> tuple[int, int]:
        """Returns the time of sending, or 0, and the status. Only the allowed hosts are contacted."""
        try:
            parts = urlsplit(url.decode())
            server = Target.parse(f"{parts.scheme}://{parts.netloc}", self._target.verify)
        except (ValueError, InputError):
            return 0, NoStatus.reference_not_bound
        if server not in self._fetchers:
            if server.host not in self._hosts or len(self._fetchers) == _MOST_SERVERS:
                return 0, NoStatus.reference_not_bound
            self._fetchers[server] = Fetcher(self._as_deployed(server), self._connections, self._timeout_s)
        head, _, body = request.partition(b"\r\n\r\n")
        upload = encode_request("PUT", (parts.path or "/") + f"?{parts.query}" * bool(parts.query), body=body)
        if UNCOUNTED_HEADER.encode() in head:
            upload = uncounted(upload)
        sent_ns, status, _ = await self._fetchers[server].fetch(server.addressed([upload])[0], must_wait)
        return 0 if status in SHORTAGES else sent_ns, status

    def _as_deployed(self, server: Target) -> Target:
        """The target's name stands for the same machine in an upload's URL."""
        target = self._target
        if server.host != target.host:
            return server
        connect_to = target.connect_to
        if connect_to and server.port != target.port:
            connect_to = ("localhost" if target.is_unix_socket else connect_to[0], server.port)
        return replace(server, connect_to=connect_to, cert=target.cert, key=target.key)

    @property
    def shortages(self) -> set[int]:
        return {number for fetcher in self._fetchers.values() for number in fetcher.pool.shortages}

    def close(self) -> None:
        for fetcher in self._fetchers.values():
            fetcher.pool.close()
