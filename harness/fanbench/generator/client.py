"""A plain blocking client for what is not measured: health checks, stats and the final reads."""

import http.client
import os
import re
import socket
import ssl
import time
from collections.abc import Mapping

from fanbench.core.deployment import UNCOUNTED_HEADER
from fanbench.core.errors import ServiceError
from fanbench.core.history import NoStatus
from fanbench.generator.addresses import Addresses
from fanbench.generator.client_certificates import refusal_of, wait_for_refusal
from fanbench.generator.connection import MAX_KEPT_REPLY_BYTES
from fanbench.generator.shortages import status_of
from fanbench.generator.target import Target

_FOLD = re.compile(r"\r?\n[ \t]+")


class _Connection(http.client.HTTPConnection):
    """http.client would wait out the whole timeout on each silent address, every time that it connects."""

    def __init__(self, target: Target, timeout_s: float) -> None:
        self.default_port = 443 if target.tls else 80
        super().__init__(target.host, target.port)
        self._addresses, self._tls = Addresses(target), target.tls_context()
        self._timeout_s = timeout_s

    def connect(self) -> None:
        plain = self._addresses.connect_blocking(self._timeout_s)
        if plain.family != socket.AF_UNIX:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sock = self._tls.wrap_socket(plain, server_hostname=self.host) if self._tls else plain


class Client:
    def __init__(self, target: Target, timeout_s: float) -> None:
        self._target, self._prefix = target, target.prefix
        authorization = {"Authorization": target.authorization} if target.authorization else {}
        self._headers = {UNCOUNTED_HEADER: "1"} | authorization
        self._connection = _Connection(target, timeout_s)

    def check_connection(self) -> None:
        """Connects, sends no request, and closes. Raises ServiceError if it knows the remedy, and else OSError."""
        target, began = self._target, time.monotonic()
        try:
            self._connection.connect()
            if isinstance(self._connection.sock, ssl.SSLSocket):
                wait_for_refusal(self._connection.sock, time.monotonic() - began)
        except OSError as error:
            if target.tls and (refusal := refusal_of(error, bool(target.cert))):
                raise ServiceError(f"{target.url} {refusal}") from None
            if target.connect_to and not isinstance(error, ssl.SSLError):
                cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error
                advice = "check that address and that the service is up"
                raise ServiceError(f"cannot connect to {target.endpoint_text}: {cause}; {advice}") from None
            raise
        finally:
            self.close()

    def get(self, path: str, headers: Mapping[str, str] | None = None) -> tuple[int, bytes]:
        """Returns the status, and the body or a redirect's Location."""
        reused = self._connection.sock is not None
        given = {name.lower(): value for name, value in (headers or {}).items()}
        ours = {name: value for name, value in self._headers.items() if name.lower() not in given}
        try:
            self._connection.request("GET", self._prefix + path, headers={**ours, **(headers or {})})
            response = self._connection.getresponse()
            body = response.read(MAX_KEPT_REPLY_BYTES)
            if not response.isclosed() or "close" in given.get("connection", "").lower():
                self.close()
        except TimeoutError:
            self.close()
            return NoStatus.timed_out, b""
        except (OSError, http.client.HTTPException) as error:
            self.close()
            # The server may have closed the connection while it lay idle.
            if reused:
                return self.get(path, headers)
            return status_of(error) if isinstance(error, OSError) else NoStatus.could_not_connect, b""
        if 300 <= response.status < 400:
            body = _FOLD.sub(" ", response.getheader("location", "")).strip().encode("latin-1")
        return response.status, body

    def close(self) -> None:
        self._connection.close()
