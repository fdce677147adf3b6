"""Recovers the bytes of a request's body from what a HAR file kept of them."""

import base64
import json
import re
from urllib.parse import urlencode

from msgspec import Struct, field

from fanbench.systems.http.recordings.recorded import Skip

_MISSING = "its body was not recorded"
_ALTERED = "its body was not recorded as it was sent"
_FORM = "application/x-www-form-urlencoded"
_BOUNDARY = re.compile(r'boundary="?([^";]+)', re.IGNORECASE)
_OWN_BOUNDARY = "fanbench-7d1c94e6b02f5a38"
_PART_NAME = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})
_EMPTY_FILE = re.compile(rb'filename="[^"\r\n]{1,255}"\r\n(?:[^\r\n]{1,255}\r\n){0,4}\r\n(?:\r\n)?--')
_ENCODED = re.compile(r"(?:[\w.*~+!'()\[\]-]|%[0-9A-Fa-f]{2})*+", re.ASCII)


class Param(Struct, rename="camel", gc=False):
    name: str
    value: str | int | float | None = None
    file_name: str | None = None
    content_type: str | None = None

    @property
    def text(self) -> str:
        return "" if self.value is None else str(self.value)


class PostData(Struct, rename="camel", gc=False):
    mime_type: str | None = None
    text: str | None = None
    params: list[Param] | None = None
    encoding: str | None = None
    file: str | None = field(name="_file", default=None)
    """Playwright can keep the body in a file beside the archive."""


def sent_body(post: PostData, headers: dict[str, str], body_size: int) -> tuple[str, bytes]:
    """Returns the content type and the body, or raises Skip. The names in `headers` are in lower case."""
    content_type = headers.get("content-type") or post.mime_type or ""
    stated = headers.get("content-length", "").strip()
    length = int(stated) if stated.isdecimal() and len(stated) < 19 else None
    is_chunked = "transfer-encoding" in headers
    if post.text:
        body = _from_text(post.text, post.encoding, length)
        if len(body) != length:
            is_short = not is_chunked and len(body) < body_size
            _check_whole(body, content_type, headers, has_other_length=length is not None or is_short)
        return content_type, body
    if post.params:
        if "content-encoding" in headers:
            raise Skip(_ALTERED)
        content_type, text = _from_params(post.params, content_type, length or body_size)
        return content_type, text.encode(errors="surrogateescape")
    is_left_out = post.file or (post.mime_type and post.text is None and body_size < 0)
    if length or (length is None and (body_size > 0 or is_chunked or is_left_out)):
        raise Skip(_MISSING)
    return content_type, b""


def _from_text(text: str, encoding: str | None, length: int | None) -> bytes:
    if encoding and encoding.lower() == "base64":
        try:
            return base64.b64decode("".join(text.split()), validate=True)
        except ValueError:
            raise Skip("malformed entry") from None
    # Firefox and mitmproxy write bytes that are not UTF-8 as one character each.
    if len(text) == length and not text.isascii() and max(text) <= "\xff":
        return text.encode("latin-1")
    return text.encode(errors="surrogateescape")


def _check_whole(body: bytes, content_type: str, headers: dict[str, str], has_other_length: bool) -> None:
    """For a body that no Content-Length vouches for."""
    # Proxies decompress what they save, and browsers replace the bytes that are not text.
    is_decompressed = headers.get("content-encoding", "identity") != "identity" and _is_text(body)
    if is_decompressed or "\N{REPLACEMENT CHARACTER}".encode() in body:
        raise Skip(_ALTERED)
    if content_type.lower().startswith("multipart/") and _EMPTY_FILE.search(body):
        raise Skip("its uploaded file was not recorded")
    # A JSON document that parses was not cut short, but edited, as to take a password out.
    if has_other_length and not _is_json_document(body):
        raise Skip(_ALTERED)


def _is_text(body: bytes) -> bool:
    return body.decode(errors="ignore").encode() == body


def _is_json_document(body: bytes) -> bool:
    try:
        return isinstance(json.loads(body), dict | list)
    except (ValueError, RecursionError):
        return False


def _from_params(params: list[Param], content_type: str, length: int) -> tuple[str, str]:
    kind = content_type.partition(";")[0].strip().lower()
    if kind.startswith("multipart/"):
        return _multipart(params, content_type)
    if kind not in ("", _FORM):
        raise Skip("its body is not a form, but was recorded only as form fields")
    return content_type or _FORM, _form([(param.name, param.text) for param in params], length)


def _form(fields: list[tuple[str, str]], length: int) -> str:
    """Some tools save the fields as they were sent, and others decode them."""
    as_saved = "&".join(map("=".join, fields))
    encoded = urlencode(fields, errors="surrogateescape")
    if len(encoded) == length:
        return encoded
    if len(as_saved) == length and as_saved.isascii() and " " not in as_saved:
        return as_saved
    if not all(_ENCODED.fullmatch(text) for pair in fields for text in pair):
        return encoded
    if "%" in as_saved:
        return as_saved
    if "+" in as_saved:
        raise Skip("its form was recorded with a + that may be a plus or a space")
    return encoded


def _multipart(params: list[Param], content_type: str) -> tuple[str, str]:
    if found := _BOUNDARY.search(content_type):
        boundary = found[1].strip()
    else:
        boundary = _OWN_BOUNDARY
        content_type += f"; boundary={boundary}"
    lines = []
    for param in params:
        if param.value == "(binary)" or (param.file_name and not param.text):
            raise Skip("its uploaded file was not recorded")
        if "\N{REPLACEMENT CHARACTER}" in param.text:
            raise Skip(_ALTERED)
        disposition = f'Content-Disposition: form-data; name="{param.name.translate(_PART_NAME)}"'
        if param.file_name is not None:
            disposition += f'; filename="{param.file_name.translate(_PART_NAME)}"'
        kind = [f"Content-Type: {param.content_type}"] if param.content_type else []
        lines += [f"--{boundary}", disposition, *kind, "", param.text]
    return content_type, "\r\n".join([*lines, f"--{boundary}--", ""])
