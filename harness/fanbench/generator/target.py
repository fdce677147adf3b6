"""The one server that a trial talks to."""

import base64
import re
import ssl
from pathlib import Path
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from fanbench.core.errors import InputError
from fanbench.core.secrets import redact_url
from fanbench.generator.client_certificates import load_certificate
from fanbench.generator.encoding import escape_target

_HAS_HOST = re.compile(rb"(?:[^\r]+\r\n)+host:", re.IGNORECASE)
_HAS_AUTHORIZATION = re.compile(rb"(?:[^\r]+\r\n)+authorization:", re.IGNORECASE)
_HOST_NAME = re.compile(r"[\w.:%-]+", re.ASCII)
_SOCKET_URL = re.compile(r"unix:(?P<bare>.*)|http\+unix://(?P<quoted>[^/?#]*)(?P<route>.*)", re.DOTALL)
_SOCKET_HOST = "localhost"


def socket_path(text: str) -> str:
    """Takes what follows `unix:`."""
    if not (path := text.removeprefix("//")) or "\0" in path:
        raise InputError("a Unix socket needs a path, as in unix:/run/app.sock")
    return str(Path(path).absolute())


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


class Target(Struct, frozen=True):
    host: str
    port: int
    tls: bool = False
    verify: bool = True
    prefix: str = ""
    """This is put before every request's path."""
    authorization: str = ""
    connect_to: tuple[str, int] | None = None
    """The address to use in place of the host's own. A Unix socket is its path and 0."""
    cert: str = ""
    key: str = ""
    """These are paths, so that a key is never sent to a load worker or saved."""

    @classmethod
    def parse(cls, url: str, verify: bool = True) -> "Target":
        """A user and password in the URL become Basic authorization, for requests that bring none of their own."""
        if unix := _SOCKET_URL.fullmatch(url.strip()):
            path = socket_path(unix["bare"] or unquote(unix["quoted"] or ""))
            return replace(cls.parse(f"http://{_SOCKET_HOST}{unix['route'] or ''}", verify), connect_to=(path, 0))
        try:
            parts = urlsplit(url.strip())
            host, port = parts.hostname or "", parts.port
            if not host.isascii():
                from ada_url import idna

                # As it was typed: `hostname` is in lower case, where a final capital sigma becomes another letter.
                host = idna.encode(parts.netloc.rpartition("@")[2].partition(":")[0]).decode()
            # The resolver refuses empty and overlong labels in this way, and not with an OSError.
            host.encode("idna")
        except ValueError:
            host = ""
        if not _HOST_NAME.fullmatch(host) or parts.scheme not in ("http", "https"):
            shown = redact_url(url if "://" in url else f"://{url}").removeprefix("://")
            raise InputError(f"{shown!r} is not a URL such as http://127.0.0.1:8000")
        if parts.query:
            raise InputError("a target's URL cannot have a query, since each request brings its own")
        credentials = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        authorization = "" if parts.username is None else f"Basic {base64.b64encode(credentials).decode()}"
        tls = parts.scheme == "https"
        prefix = escape_target(parts.path.rstrip("/"))
        return cls(host, port or (443 if tls else 80), tls, verify, prefix, authorization)

    @property
    def endpoint(self) -> tuple[str, int]:
        """Where connections go."""
        return self.connect_to or (self.host, self.port)

    @property
    def is_unix_socket(self) -> bool:
        return self.connect_to is not None and not self.connect_to[1]

    @property
    def endpoint_text(self) -> str:
        host, port = self.endpoint
        return f"unix:{host}" if self.is_unix_socket else f"{_bracketed(host)}:{port}"

    @property
    def direct_url(self) -> str:
        """The URL by which another program reaches the same server. With `connect_to`, the name leads elsewhere."""
        if self.is_unix_socket:
            return f"http{'s' * self.tls}+unix://{quote(self.endpoint[0], safe='')}{self.prefix}"
        return f"http{'s' * self.tls}://{self.endpoint_text if self.connect_to else self.authority}{self.prefix}"

    @property
    def authority(self) -> str:
        host = _bracketed(self.host)
        return host if self.port == (443 if self.tls else 80) else f"{host}:{self.port}"

    @property
    def url(self) -> str:
        """Returns the URL without secrets, for display."""
        if self.is_unix_socket and self.authority == _SOCKET_HOST:
            return redact_url(f"unix://{self.endpoint[0]}{self.prefix}")
        return redact_url(f"http{'s' * self.tls}://{self.authority}{self.prefix}")

    def tls_context(self) -> ssl.SSLContext | None:
        if not self.tls:
            return None
        context = ssl.create_default_context()
        context.set_alpn_protocols(["http/1.1"])
        if not self.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self.cert:
            load_certificate(context, self.cert, self.key)
        return context

    def addressed(self, requests: list[bytes], own_hosts: bool = False) -> list[bytes]:
        """Adds the host, prefix and authorization. A trace leaves them out, so that its hash fits every target."""
        if self.prefix:
            path = b" %b/" % self.prefix.encode()
            requests = [request.replace(b" /", path, 1) for request in requests]
        if self.authorization:
            header = b"\r\nAuthorization: %b\r\n" % self.authorization.encode()
            requests = [
                each if _HAS_AUTHORIZATION.match(each) else each.replace(b"\r\n", header, 1) for each in requests
            ]
        with_host = b"\r\nHost: %b\r\n" % self.authority.encode()
        if own_hosts:
            return [each if _HAS_HOST.match(each) else each.replace(b"\r\n", with_host, 1) for each in requests]
        return [request.replace(b"\r\n", with_host, 1) for request in requests]
