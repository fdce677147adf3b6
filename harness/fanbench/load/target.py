"""The one server that a trial talks to."""

import ssl

from msgspec import Struct


class Target(Struct, frozen=True):
    host: str
    port: int
    tls: bool = False

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == (443 if self.tls else 80) else f"{host}:{self.port}"

    def tls_context(self) -> ssl.SSLContext | None:
        return ssl.create_default_context() if self.tls else None

    def addressed(self, requests: list[bytes]) -> list[bytes]:
        """A trace holds no Host header, so that its hash is the same for every target."""
        line = b"\r\nHost: %b\r\n" % self.authority.encode()
        return [request.replace(b"\r\n", line, 1) for request in requests]
