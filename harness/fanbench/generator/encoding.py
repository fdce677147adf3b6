"""Encodes HTTP/1.1 requests. Nothing that a user supplies can end a line or add a request."""

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote

import msgspec

from fanbench.core.deployment import UNCOUNTED_HEADER
from fanbench.core.trace import UPLOAD_URL

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")

_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_PRINTABLE = "".join(map(chr, range(0x21, 0x7F))).replace("#", "")
# The body's framing is ours to state.
_FRAMING = ("content-length", "transfer-encoding")
CONNECTION_HEADER = b"\r\nConnection:"
"""Always written in this letter case, so that a whole batch can be searched for it quickly."""
_ASKS_TO_CLOSE = re.compile(rb"(?:[^\r]++\r\n)+Connection:[^\r]*\b(?i:close)\b")
_SAFE_STARTS = tuple(f"{method} ".encode() for method in SAFE_METHODS)
_UNCOUNTED = b"\r\n%b: 1\r\n" % UNCOUNTED_HEADER.encode()


def escape_target(target: str) -> str:
    """Percent-encodes what cannot stand in a request line, and leaves the rest as it was written."""
    if target.isascii() and target.isprintable() and " " not in target and "#" not in target:
        return target
    return quote(target, safe=_PRINTABLE, errors="surrogateescape")


def encode_request(method: str, target: str, headers: Iterable[tuple[str, str]] = (), body: bytes = b"") -> bytes:
    """`target` is a path with any query. Raises ValueError, with a message that repeats no value."""
    if method not in SAFE_METHODS and (not _TOKEN.fullmatch(method) or method == "CONNECT"):
        raise ValueError("the method is not one that can be sent")
    if not target or target[0] != "/":
        raise ValueError("the path must begin with /")
    return framed(method, escape_target(target), header_lines(headers) if headers else "", body)


def header_lines(headers: Iterable[tuple[str, str]]) -> str:
    lines = ""
    for name, value in headers:
        written = _written_name(name)
        if not value.isprintable() and CONTROL.search(value):
            raise ValueError(f"the header {name} has a line break or control character in its value")
        if written:
            lines += f"{written}: {value.strip()}\r\n"
    return lines


@lru_cache(maxsize=256)
def _written_name(name: str) -> str:
    """Returns "" for a header that is left out."""
    if not _TOKEN.fullmatch(name):
        raise ValueError("a header's name has a character that HTTP does not allow")
    if name.lower() in _FRAMING:
        return ""
    return "Connection" if name.lower() == "connection" else name


def framed(method: str, target: str, lines: str, body: bytes) -> bytes:
    """Joins parts that have been checked and escaped."""
    length = f"Content-Length: {len(body)}\r\n" if body or method in ("POST", "PUT", "PATCH") else ""
    return f"{method} {target} HTTP/1.1\r\n{lines}{length}\r\n".encode("utf-8", "surrogateescape") + body


def asks_to_close(request: bytes) -> bool:
    return _ASKS_TO_CLOSE.match(request) is not None


def is_safe(request: bytes) -> bool:
    """Returns whether sending the request twice changes nothing."""
    return request.startswith(_SAFE_STARTS)


def uncounted(request: bytes) -> bytes:
    return request.replace(b"\r\n", _UNCOUNTED, 1)


def value_in(reply: bytes, field: str) -> bytes:
    """Returns a field of a JSON reply, escaped for a later request, or b"" for null. Raises ValueError."""
    try:
        value = msgspec.json.decode(reply)[field]
    except (LookupError, TypeError, RecursionError) as error:
        raise ValueError(error) from None
    if field == UPLOAD_URL:
        return str(value).encode()
    return b"" if value is None else quote(str(value), safe="").encode()
