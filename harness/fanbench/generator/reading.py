"""Reads values out of a reply, in bounded space and time."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from fanbench.core.requests import Extract
from fanbench.core.script import Typed, Value
from fanbench.generator.connection import MAX_KEPT_REPLY_BYTES, Reply
from fanbench.generator.templates import JSON_LITERAL, text_of

MISSING: Any = object()
REGEX_TIMEOUT_S = 0.25
_LONGEST_REGEX, _MOST_REPEATS = 1_000, 100_000
_REGEX_TOKEN = re.compile(
    r"(?P<comment>\(\?#[^)]*\))|\{(?P<least>[0-9]+)(?:,[0-9]*)?\}|\[\^?\]?(?:\\.|\[:\^?\w+:\]|[^\]])*+\]|\\.|.",
    re.DOTALL,
)
# These flags change how a pattern divides into tokens.
_OTHER_SYNTAX = re.compile(r"(?<!\\)\(\?[a-zLV0]*(?:x|V1)")
_PATH_PART = re.compile(r"""\.?([^.\[\]]+)|\[(-?\d{1,9})\]|\["([^"]*)"\]|\['([^']*)'\]""")
_INDEX = re.compile(r"-?\d{1,9}", re.ASCII)
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Unreadable(Exception):
    """The message is a cause of failure, and repeats nothing of the reply."""


class Content:
    """A reply's body, which is decompressed and parsed once, and only if that is asked for."""

    __slots__ = ("_body", "_json", "reply")

    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self._body: bytes | None = None
        self._json = MISSING

    def body(self) -> bytes:
        if self._body is None:
            body, codings = self.reply.body, self.reply.header(b"content-encoding")
            if codings and body and len(body) < MAX_KEPT_REPLY_BYTES:
                body = _decompressed(body, b",".join(codings).lower())
            if len(body) >= MAX_KEPT_REPLY_BYTES:
                raise Unreadable("the reply is 16 MB or more, which is too large to check")
            self._body = body
        return self._body

    def json(self) -> Any:
        if self._json is MISSING:
            try:
                self._json = msgspec.json.decode(self.body())
            except (ValueError, RecursionError):
                is_labelled = any(b"json" in each.lower() for each in self.reply.header(b"content-type"))
                raise Unreadable("the reply is not JSON" + ", despite its Content-Type" * is_labelled) from None
        return self._json


def _decompressed(body: bytes, coding: bytes) -> bytes:
    if coding in (b"", b"identity"):
        return body
    if coding not in (b"gzip", b"x-gzip", b"deflate"):
        raise Unreadable("the reply is compressed with something other than gzip or deflate; change Accept-Encoding")
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    with suppress(zlib.error):
        plain = stream.decompress(body, MAX_KEPT_REPLY_BYTES)
        if stream.eof or len(plain) == MAX_KEPT_REPLY_BYTES:
            return plain
    raise Unreadable("the reply cannot be decompressed")


def json_path(text: str) -> list[str]:
    """Takes `a.b`, `items.0.id`, `items[-1].id` and `["a.b"]`, with or without `$`. Raises ValueError."""
    parts, at = [], int(text[:2] in ("$", "$.", "$["))
    while at < len(text):
        if not (part := _PATH_PART.match(text, at)) or part[1] == "*":
            raise ValueError("is not a path such as auth.token or items[0].id")
        parts.append(part[part.lastindex or 0])
        at = part.end()
    return parts


def value_at(document: Any, path: Sequence[str]) -> Any:
    for part in path:
        if isinstance(document, dict):
            document = document.get(part, MISSING)
        elif isinstance(document, list) and _INDEX.fullmatch(part) and -len(document) <= int(part) < len(document):
            document = document[int(part)]
        else:
            return MISSING
    return document


def as_value(found: Any) -> Value:
    """Keeps the type of what was found in JSON, for when it is put into JSON again."""
    if isinstance(found, str):
        return Typed(found, f'"{found}"') if JSON_LITERAL.fullmatch(found) else found
    try:
        text = msgspec.json.encode(found).decode()
    except RecursionError:
        raise Unreadable("the reply's JSON is nested too deeply") from None
    return Typed(text, text) if isinstance(found, dict | list) else text


def compiled(pattern: str) -> Any:
    """Raises ValueError. Python's own module cannot stop a match that takes for ever."""
    import regex

    if _OTHER_SYNTAX.search(pattern):
        raise ValueError("has the flag x or V1, which is not supported")
    if len(pattern) > _LONGEST_REGEX or _unrolled_size(pattern) > _MOST_REPEATS:
        raise ValueError(f"is over the limit of {_LONGEST_REGEX:,} characters or {_MOST_REPEATS:,} repeats")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {getattr(error, 'msg', 'it is nested too deeply')}") from None


def _unrolled_size(pattern: str) -> int:
    """Compiling has no timeout, and copies what is repeated: once for each repeat that must match, and once more."""
    groups = [[0]]
    for token in _REGEX_TOKEN.finditer(pattern):
        if token[0] == "(":
            groups.append([0])
        elif token[0] == ")" and len(groups) > 1:
            size = sum(groups.pop())
            groups[-1].append(size + 1)
        elif token[0] == "+" or token["least"]:
            groups[-1][-1] *= int(token["least"] or 1) + 1
        elif not token["comment"]:
            groups[-1].append(1)
    return sum(map(sum, groups))


class Extractor:
    def __init__(self, extract: Extract) -> None:
        self._path = None if extract.json is None else json_path(extract.json)
        self._header = None if extract.header is None else extract.header.strip().lower().encode()
        self._regex = None if extract.regex is None else compiled(extract.regex)
        self.reads_body = self._header is None

    def value_in(self, content: Content) -> Value | None:
        """Returns None if the reply lacks it. Raises Unreadable, or for a regex TimeoutError or MemoryError."""
        candidates: Sequence[Value]
        if self._path is not None:
            found = value_at(content.json(), self._path)
            candidates = () if found is MISSING or found is None else (as_value(found),)
        else:
            texts = [content.body()] if self._header is None else content.reply.header(self._header)
            candidates = [text.decode(errors="replace") for text in texts]
        for candidate in candidates:
            if self._regex is None:
                return candidate
            if match := self._regex.search(text_of(candidate), timeout=REGEX_TIMEOUT_S):
                return next((str(group) for group in match.groups() if group is not None), str(match[0]))
        return None
