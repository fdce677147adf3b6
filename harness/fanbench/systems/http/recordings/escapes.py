"""Undoes what servers do to a request's text when they log it. Bytes that are not UTF-8 become surrogates."""

import json
import re
from urllib.parse import unquote

_BACKSLASH = re.compile(rb'\\(x[0-9A-Fa-f]{2}|["\\bnrtv])')
_ESCAPED = {b"b": b"\b", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v", b'"': b'"', b"\\": b"\\"}
_HEX_RUN = re.compile(r"\\\\|((?:\\x[0-9A-Fa-f]{2})+)")
_HASH = re.compile(rb"#([0-9A-F]{2})")
# The characters that CloudFront encodes and that can stand in a request line. Any other %NN is the client's own.
_CLOUDFRONT = re.compile(r"%(?:2[257]|3[CE]|5[B-E]|60|7[B-E])")
_IIS_DECODED = re.compile(r"[+#?]|%(?![0-9A-Fa-f]{2})")


def backslashes(text: str) -> str:
    r"""Apache and nginx write a quote as \" or \x22."""
    if "\\" not in text:
        return text
    raw = _BACKSLASH.sub(lambda found: _ESCAPED.get(found[1]) or bytes([int(found[1][1:], 16)]), text.encode())
    return raw.decode(errors="surrogateescape")


def as_json(line: str) -> str:
    r"""Without `escape=json`, nginx writes \xNN, which JSON does not have."""
    return _HEX_RUN.sub(lambda run: json.dumps(backslashes(run[1]))[1:-1] if run[1] else run[0], line)


def hashes(text: str) -> str:
    """HAProxy writes a quote as #22."""
    if "#" not in text:
        return text
    return _HASH.sub(lambda found: bytes([int(found[1], 16)]), text.encode()).decode(errors="surrogateescape")


def cloudfront_url(text: str) -> str:
    """CloudFront encodes a URL once more, so that the client's %20 is logged as %2520."""
    return _CLOUDFRONT.sub(lambda found: unquote(found[0]), text)


def cloudfront_agent(text: str) -> str:
    """A space is %20, or %2520 in older logs."""
    return unquote(text.replace("%2520", " "), errors="surrogateescape")


def iis_path(text: str) -> str:
    """IIS logs the path decoded, with + for a space. By default it refuses a path that holds a real +."""
    return _IIS_DECODED.sub(lambda found: "%20" if found[0] == "+" else f"%{ord(found[0]):02X}", text)


def pluses(text: str) -> str:
    """IIS writes a space as +. Two in a row are a space and the + that crawlers put before their address."""
    return text.replace("+", " ").replace("  ", " +")
