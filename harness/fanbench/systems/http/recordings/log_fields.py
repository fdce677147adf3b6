"""Makes a request of the named fields of a log line, as the line's format describes them."""

import re
from collections.abc import Collection
from typing import Any

from fanbench.core.units import NS_PER_S
from fanbench.systems.http.recordings.log_formats import LogFormat, Names
from fanbench.systems.http.recordings.recorded import (
    WEBSOCKET,
    Recorded,
    Skip,
    Stamp,
    host_and_target,
    read_stamp,
)

Fields = dict[str, Any] | re.Match[str]

NO_REQUEST = "not an access log line"

_PROTOCOL = re.compile(r"HTTP/[\d.]+", re.IGNORECASE)
_DECIMAL = re.compile(r"\d{1,9}\.\d+", re.ASCII)
_STATUSES: dict[object, int] = {form: status for status in range(100, 600) for form in (status, str(status))}
_SCALARS = (str, int, float)
_SWITCHING_PROTOCOLS = 101
_LONGEST_REQUEST_S = 86_400


class NotUnderstood(Skip):
    """A line that may hold a request, in a form that cannot be read."""


class Layout:
    """A format narrowed to the fields that a line has, so that lines with the same fields are read quickly."""

    def __init__(self, form: LogFormat, names: Collection[str]) -> None:
        # W3C logs write the names of headers in any case.
        spelled = {name.lower(): name for name in names if "(" in name}

        def present(wanted: Collection[str]) -> Names:
            found = (spelled.get(name.lower(), name) for name in wanted)
            return tuple(name for name in found if name in names)

        self._form = form
        self._unescapes = dict.fromkeys(names, form.unescape)
        self._unescapes |= {name: undo for key, undo in form.unescape_field.items() for name in present([key])}
        self._only = [(name, form.only[name]) for name in present(form.only)]
        self._skips = [(name, value, reason) for (name, value), reason in form.skip.items() if name in names]
        self._start, self._end, self._date = present(form.start), present(form.end), present(form.date)
        self._seconds, self._milliseconds = present(form.seconds), present(form.milliseconds)
        self._request, self._method = present(form.request), present(form.method)
        self._target, self._query, self._body = present(form.target), present(form.query), present(form.body)
        self._host, self._status = present(form.host), present(form.status)
        self._headers = [(name, header) for key, header in form.headers.items() for name in present([key])]
        if prefix := form.header_prefix:
            self._headers += [(name, name.removeprefix(prefix)) for name in names if name.startswith(prefix)]
        self._header_object = form.header_object if form.header_object in names else ""
        self._has_message = "msg" in names
        self._has_only_request_line = bool(self._request) and not self._target

    def read(self, fields: Fields) -> Recorded:
        for name, beginning in self._only:
            if not (self._text(fields, (name,)) or beginning).startswith(beginning):
                raise Skip(NO_REQUEST)
        for name, value, reason in self._skips:
            if fields[name] == value:
                raise Skip(reason)
        status = 0
        for name in self._status:
            if isinstance(value := fields[name], _SCALARS) and (status := _STATUSES.get(value, 0)):
                break
        if status == _SWITCHING_PROTOCOLS:
            raise Skip(WEBSOCKET)
        request = self._text(fields, self._request)
        method, url = _split_request_line(request) if self._has_only_request_line else self._from_parts(fields, request)
        host, target = host_and_target(method, url)
        if url[0] == "/":
            host = self._text(fields, self._host)
        body = self._text(fields, self._body).encode(errors="surrogateescape") if self._body else b""
        headers = self._sent(fields) if self._headers or self._header_object else []
        return Recorded(self._form.name, self._stamp(fields), method, target, headers, body, host, status)

    def _text(self, fields: Fields, names: Names) -> str:
        for name in names:
            # For no value, servers write a dash.
            if (value := fields[name]) and value != "-" and isinstance(value, str):
                return self._unescapes[name](value)
        return ""

    def _from_parts(self, fields: Fields, request: str) -> tuple[str, str]:
        """Returns the method and the URL."""
        if self._target and (" " not in request or request[0] == "/"):
            method, url = self._text(fields, self._method).upper(), self._text(fields, self._target)
            if method and url:
                if self._query and "?" not in url and (query := self._text(fields, self._query).removeprefix("?")):
                    url = f"{url}?{query}"
                return method, url
            if url and not self._method and not self._request:
                raise NotUnderstood("no method beside the path")
        if self._request or (self._method and self._target):
            return _split_request_line(request)
        # A server's other messages are understood, however many there are.
        raise Skip(NO_REQUEST) if self._has_message else NotUnderstood(NO_REQUEST)

    def _sent(self, fields: Fields) -> list[tuple[str, str]]:
        if self._header_object and isinstance(recorded := fields[self._header_object], dict):
            return [
                (name, value)
                for name, values in recorded.items()
                for value in (values if isinstance(values, list) else [values])
                if isinstance(value, str)
            ]
        headers = {}
        for name, header in self._headers:
            # Traefik writes REDACTED for a value that it was told to hide.
            if (value := fields[name]) and value not in ("-", "REDACTED") and isinstance(value, str):
                headers[header] = self._unescapes[name](value)
        return [*headers.items()]

    def _stamp(self, fields: Fields) -> Stamp:
        """Returns when the request began, as nearly as the line tells."""
        for name in self._start:
            try:
                return read_stamp(fields[name])
            except Skip:
                continue
        for name in self._end:
            written = fields[name]
            if self._date and isinstance(written, str) and ":" in written:
                written = f"{self._text(fields, self._date)}T{written}"
            try:
                end = read_stamp(written)
            except Skip:
                continue
            if not (taken_s := self._taken_s(fields)):
                return end
            # A time in whole seconds stays one, so that it is still spread over its second.
            taken_ns = round(taken_s) * NS_PER_S if end.whole_second else round(taken_s * 1e6) * 1000
            return Stamp(end.ns - taken_ns, end.whole_second)
        raise NotUnderstood("no readable time")

    def _taken_s(self, fields: Fields) -> float:
        taken_s = 0.0
        for name in self._seconds:
            # A whole number may be in any unit, as Apache's microseconds under nginx's name are.
            if isinstance(value := fields[name], float) or (isinstance(value, str) and _DECIMAL.fullmatch(value)):
                taken_s += float(value)
        for name in self._milliseconds:
            if (value := str(fields[name])).isdecimal():
                taken_s += float(value) / 1000
        return taken_s if 0 < taken_s < _LONGEST_REQUEST_S else 0.0


def _split_request_line(request: str) -> tuple[str, str]:
    """Returns the method and the target, which may hold spaces. The protocol is optional."""
    method, _, target = request.strip().partition(" ")
    if method in ("", "-"):
        raise Skip("empty request")
    if not target:
        raise Skip("not an HTTP request")
    before, _, last = target.rpartition(" ")
    return method, (
        before if last in ("HTTP/1.1", "HTTP/2.0", "HTTP/1.0") or _PROTOCOL.fullmatch(last) else target
    ).strip()
