"""The template language of requests. A value is escaped for the place that it goes to, so it stays a value."""

import html
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, quote_plus, urljoin

from fanbench.core.errors import InputError
from fanbench.core.requests import Template
from fanbench.core.script import Typed, Value, Values
from fanbench.generator.encoding import CONTROL, encode_request, escape_target, framed, header_lines

MAX_BODY_BYTES = 16 * 1024 * 1024

_SLOT = re.compile(r"\$(\$?)\{([^{}\r]*)\}")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"', re.DOTALL)
_ORIGIN = re.compile(r"(?:https?:)?//[^/?#]*", re.IGNORECASE)
_IN_COOKIE_VALUE = re.compile(r"cookie:.*=[^;]*", re.IGNORECASE)
_FORM_FIELD = re.compile(r"[\w.%+~$:\[\]-]+=(?:\S*|[^=\r\n]*)")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=+")
_JSON_TYPE = ("Content-Type", "application/json")
_needs_no_escape = re.compile(r"[\w-]+", re.ASCII).fullmatch
JSON_LITERAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?|true|false|null", re.ASCII)

Escape = Callable[[str], str]
_quoted: Escape = json.JSONEncoder(ensure_ascii=False).encode


def literal(text: str) -> str:
    """Returns a template that stands for exactly this text."""
    return re.sub(r"\$\{[^{}\r]*\}", lambda slot: f"${slot[0]}", text)


def names_in(text: str) -> Iterator[str]:
    """Yields the name of each value that a template uses, such as `n` or `account.user`."""
    return (slot[2].strip() for slot in _SLOT.finditer(text) if not slot[1])


def link_in(path: str) -> str | None:
    """Returns the name of the value that is the whole of this path, if one is."""
    return slot[2].strip() if (slot := _SLOT.fullmatch(path)) and not slot[1] else None


def link_key(name: str) -> str:
    """Names the resolved form of an extracted link. No template can name it, so other uses get the link as it came."""
    return f"{{{name}}}"


def resolved_link(link: str, request: bytes) -> str:
    """Resolves a link against the request whose reply held it, as a browser does."""
    if not link.startswith("/") and not _ORIGIN.match(link):
        # Only a malformed host is refused, and no host is used.
        with suppress(ValueError):
            return urljoin(f"http://target{request.split(b' ', 2)[1].decode()}", link)
    return link


def text_of(value: Value) -> str:
    return value if isinstance(value, str) else value.text


class Text:
    """A template, split once into its fixed parts and the places for values."""

    def __init__(self, text: str, escape_after: Callable[[str], Escape] = lambda _: str, fixed: Escape = str) -> None:
        """`escape_after` chooses a value's escape from the text before it. `fixed` is for the rest."""
        literals, slots, position = [""], [], 0
        for slot in _SLOT.finditer(text):
            literals[-1] += text[position : slot.start()] + (slot[0][1:] if slot[1] else "")
            if not slot[1]:
                slots.append(slot)
                literals.append("")
            position = slot.end()
        literals[-1] += text[position:]
        self._start = fixed(literals[0])
        self.slots = [
            (slot[2].strip(), escape_after(text[: slot.start()]), fixed(after))
            for slot, after in zip(slots, literals[1:], strict=True)
        ]

    def fill(self, values: Values) -> str:
        text = self._start
        for name, escape, after in self.slots:
            value = values[name]
            if isinstance(value, Typed):
                text += (value.json if escape is _json_value else escape(value.text)) + after
            else:
                text += escape(value) + after
        return text


def _in_url(value: str) -> str:
    if _needs_no_escape(value):
        return value
    # As they stand, these would name the path's own folder or its parent.
    return "%2E" * len(value) if value in (".", "..") else quote(value, safe="")


def _json_value(value: str) -> str:
    return value if JSON_LITERAL.fullmatch(value) else _quoted(value)


def _in_json_string(value: str) -> str:
    return _quoted(value)[1:-1]


def _body_escape(content_type: str, before: str) -> Escape:
    if "json" in content_type:
        return _in_json_string if '"' in _JSON_STRING.sub("", before) else _json_value
    if "urlencoded" in content_type:
        return quote_plus
    return html.escape if "xml" in content_type or "html" in content_type else str


def _without_controls(value: str) -> str:
    return value if value.isprintable() else CONTROL.sub(lambda found: quote(found[0]), value)


def _header_escape(line: str, otherwise: Escape) -> Escape:
    """A semicolon in a cookie's value would begin another cookie."""
    return (lambda value: otherwise(value).replace(";", "%3B")) if _IN_COOKIE_VALUE.fullmatch(line) else otherwise


def _header_value(name: str, value: str) -> Text:
    return Text(value, lambda before: _header_escape(f"{name}:{before}", str))


def file_body(template: Template) -> bytes:
    if not template.body_file:
        return b""
    try:
        with Path(template.body_file).open("rb") as file:
            body = file.read(MAX_BODY_BYTES + 1)
    except OSError as error:
        raise InputError(f"the body file {template.body_file} cannot be read: {error.strerror}") from None
    if len(body) > MAX_BODY_BYTES:
        raise InputError(f"the body file {template.body_file} is over 16 MB, which is the limit")
    return body


def _implied_type(body: str, file_body: bytes) -> str:
    """A file is never taken for a form: it is sent unchanged, so its last line break would be part of a value."""
    if (body or file_body[:100].decode(errors="replace")).lstrip().startswith(("{", "[")):
        return "application/json"
    text = _SLOT.sub("-", body)
    is_form = all(map(_FORM_FIELD.fullmatch, text.removesuffix("&").split("&"))) and not _BASE64.fullmatch(text)
    return "application/x-www-form-urlencoded" if is_form else ""


class RequestTemplate:
    def __init__(self, template: Template, file_body: bytes = b"", prefix: str = "") -> None:
        """`prefix` is the target's. A whole path from a reply has it already, and must not get it twice."""
        self.method, self._file_body, self._prefix = template.method.upper(), file_body, prefix
        headers = dict(template.headers)
        given = {name.lower(): value for name, value in headers.items()}
        if "user-agent" not in given:
            headers["User-Agent"] = "fanbench"
        if "content-type" not in given and (implied := _implied_type(template.body, file_body)):
            headers["Content-Type"] = given["content-type"] = implied
        content_type = given.get("content-type", "").lower()
        link = link_in(template.path)
        self._is_whole_path, self._link_key = link is not None, link_key(link or "")
        variable, _, column = (link or "").partition(".")
        if column and variable != "env":
            # A cell is a path as the user would write it in the workload, which is without the prefix.
            self._prefix = ""
        self._whole_body = None if "content-type" in given else link_in(template.body.strip())
        self._path = Text(template.path, lambda _: str if self._is_whole_path else _in_url, escape_target)
        self._headers = [(name, _header_value(name, value)) for name, value in headers.items()]
        self._header_lines = Text(
            header_lines(headers.items()), lambda before: _header_escape(before.rpartition("\n")[2], _without_controls)
        )
        self._body = Text(template.body, lambda before: _body_escape(content_type, before))

    def checked(self, values: Values) -> bytes:
        """Raises ValueError for a request that cannot be sent as it stands."""
        path = self._path.fill(values)
        headers = [(name, value.fill(values)) for name, value in self._headers]
        headers += [_JSON_TYPE] * self._body_is_json(values)
        path = _path_and_query(path) if self._is_whole_path else path
        return encode_request(self.method, path, headers, self._encoded_body(values))

    def encode(self, values: Values) -> bytes:
        """Is quicker, and takes any values: what cannot stand in a request is percent-encoded."""
        path = self._path.fill(values)
        if self._is_whole_path:
            path = text_of(values.get(self._link_key, path))
            path = "/" + escape_target(_path_and_query(path)).removeprefix("/")
            if f"{path}/".startswith((f"{self._prefix}/", f"{self._prefix}?")):
                path = "/" + path.removeprefix(self._prefix).removeprefix("/")
        lines = self._header_lines.fill(values)
        if self._whole_body and self._body_is_json(values):
            lines += header_lines([_JSON_TYPE])
        return framed(self.method, path, lines, self._encoded_body(values))

    def _body_is_json(self, values: Values) -> bool:
        """Tells whether a body that has no type is one value, and that an object or a list."""
        value = values[self._whole_body] if self._whole_body else ""
        return isinstance(value, Typed) and value.json.startswith(("{", "["))

    def _encoded_body(self, values: Values) -> bytes:
        return self._file_body or self._body.fill(values).encode(errors="surrogateescape")


def _path_and_query(url: str) -> str:
    """A link may name any host. The request still goes to the target."""
    if origin := _ORIGIN.match(url):
        url = "/" + url[origin.end() :].removeprefix("/")
    return url.partition("#")[0]
