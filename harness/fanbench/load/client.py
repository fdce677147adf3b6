"""A plain blocking client for what is not measured: health, stats and the final sweep."""

import http.client
from collections.abc import Mapping

from fanbench.load.connection import MAX_KEPT_REPLY_BYTES
from fanbench.load.target import Target
from fanbench.model.deployment import UNCOUNTED_HEADER
from fanbench.model.history import Fault


class Client:
    def __init__(self, target: Target, timeout_s: float) -> None:
        self._prefix = target.prefix
        self._headers = {UNCOUNTED_HEADER: "1"} | (
            {"Authorization": target.authorization} if target.authorization else {}
        )
        self._connection = (
            http.client.HTTPSConnection(target.host, target.port, timeout=timeout_s, context=target.tls_context())
            if target.tls
            else http.client.HTTPConnection(target.host, target.port, timeout=timeout_s)
        )

    def get(self, path: str, headers: Mapping[str, str] | None = None) -> tuple[int, bytes]:
        """The status, and the body or a redirect's Location."""
        reused = self._connection.sock is not None
        try:
            self._connection.request("GET", self._prefix + path, headers={**self._headers, **(headers or {})})
            response = self._connection.getresponse()
            body = response.read(MAX_KEPT_REPLY_BYTES)
            if not response.isclosed():
                self.close()
        except TimeoutError:
            self.close()
            return Fault.timed_out, b""
        except (OSError, http.client.HTTPException):
            self.close()
            # The server may have closed the connection while it lay idle.
            return self.get(path, headers) if reused else (Fault.could_not_connect, b"")
        if 300 <= response.status < 400:
            body = response.getheader("location", "").encode("latin-1")
        return response.status, body

    def close(self) -> None:
        self._connection.close()
