"""Turns the contract's requests into those of a mapped service, and its replies into the contract's. No I/O."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

import msgspec
import numpy as np

from fanbench.core.deployment import UNCOUNTED_HEADER
from fanbench.core.errors import InputError
from fanbench.core.history import Chunk, is_ok
from fanbench.core.requests import Template
from fanbench.core.routes import ContractRoute, Listing, Route, RouteMap
from fanbench.core.script import Cookie, Value, Values
from fanbench.generator.connection import Reply
from fanbench.generator.cookies import cookie_header
from fanbench.generator.reading import REGEX_TIMEOUT_S, Content, Extractor, Unreadable, json_path, value_at
from fanbench.generator.templates import RequestTemplate, literal, text_of

_PASSED_ON = ("host", "authorization", UNCOUNTED_HEADER)
_unpacked = msgspec.msgpack.Decoder(tuple[list[tuple[bytes, bytes]], bytes]).decode


def packed(reply: Reply) -> bytes:
    """Keeps a reply as it came, since translating it can wait until the trial is over."""
    return msgspec.msgpack.encode((reply.headers, reply.body))


class MappedRoute:
    def __init__(self, contract: ContractRoute, mapping: RouteMap) -> None:
        self.contract, route = contract, mapping.routes[contract.name]
        session = mapping.script.sessions[0]
        self._shared = mapping.script.environment | session.values
        headers = _with_cookies(route, session.cookies, mapping.prefix)
        self._template = RequestTemplate(
            Template(method=route.method, path=route.path, headers=headers, body=route.body)
        )
        self.own_headers = {name.lower() for name in headers}
        self._replies_name = contract.replies_like or contract.name
        self._replies = replies = mapping.routes[self._replies_name]
        self.statuses = replies.statuses.meanings(contract.status)
        self._extractors = {
            f"{table}.{name}": Extractor(extract)
            for table, extracts in (("extract", replies.extract), ("each", replies.each))
            for name, extract in extracts.items()
        }

    def request(self, values: Values) -> bytes:
        return self._template.encode({**self._shared, **values})

    def status(self, reply: Reply) -> int:
        return self.statuses.get(reply.status, reply.status)

    def body(self, reply: Reply, values: Values) -> bytes:
        """Returns the contract's body for a reply that is ok. Raises Unreadable."""
        contract, content = self.contract, Content(reply)
        if contract.listing:
            return msgspec.json.encode(self._page(contract.listing, content, values))
        if contract.content:
            key = f"extract.{contract.content}"
            return self._needed(key, content).encode() if key in self._extractors else reply.content
        fields = {name: self._needed(f"extract.{name}", content) for name in contract.fields}
        if not contract.are_counts:
            return msgspec.json.encode(fields)
        if not all(re.fullmatch("[0-9]{1,18}", text) for text in fields.values()):
            raise Unreadable(f"extract.{' or '.join(fields)} is not a whole number")
        return msgspec.json.encode({name: int(text) for name, text in fields.items()})

    def reply(self, reply: Reply, values: Values) -> tuple[int, bytes]:
        """The checker finds fault with the body of an unreadable reply, and quotes it, so that says what is wrong."""
        status = self.status(reply)
        try:
            return status, self.body(reply, values) if is_ok(status) else b""
        except Unreadable as error:
            return status, f"({error})".encode()

    def field(self, name: str, reply: Reply) -> bytes:
        """Returns one field, escaped for a later request of the contract. Raises Unreadable."""
        content, listing = Content(reply), self.contract.listing
        text = self._cursor(listing, content, {}) if listing else self._needed(f"extract.{name}", content)
        return quote(text or "", safe="").encode()

    def _page(self, listing: Listing, content: Content, values: Values) -> dict[str, object]:
        entries = [
            {name: self._needed(f"each.{name}", entry) for name in listing.fields} | listing.unread
            for entry in map(_as_content, self._entries(listing, content))
        ]
        return {listing.name: entries, listing.cursor: self._cursor(listing, content, values)}

    def _entries(self, listing: Listing, content: Content) -> list[Any]:
        found = value_at(content.json(), json_path(self._replies.extract[listing.name].json or ""))
        # Go writes null for an empty list.
        if found is not None and not isinstance(found, list):
            raise Unreadable(f"the reply has no list for extract.{listing.name}")
        return found or []

    def _cursor(self, listing: Listing, content: Content, values: Values) -> str | None:
        if (key := f"extract.{listing.cursor}") in self._extractors:
            return self._found(key, content) or None
        entries, limit = self._entries(listing, content), {**self.contract.defaults, **values}[listing.limit]
        if len(entries) < int(text_of(limit)):
            return None
        return self._needed(f"each.{listing.fields[0]}", _as_content(entries[-1]))

    def _needed(self, key: str, content: Content) -> str:
        if (text := self._found(key, content)) is None:
            raise Unreadable(f"the reply has nothing for {key}")
        return text

    def _found(self, key: str, content: Content) -> str | None:
        try:
            value = self._extractors[key].value_in(content)
        except TimeoutError:
            where = f"{self._replies_name}.{key}.regex"
            raise InputError(f"{where} took over {REGEX_TIMEOUT_S:g} s on one reply; simplify it") from None
        return None if value is None else text_of(value)


def _as_content(entry: object) -> Content:
    try:
        return Content(Reply(200, body=msgspec.json.encode(entry)))
    except RecursionError:
        raise Unreadable("the reply's JSON is nested too deeply") from None


def _with_cookies(route: Route, jar: list[Cookie], prefix: str) -> dict[str, str]:
    name = next((name for name in route.headers if name.lower() == "cookie"), "Cookie")
    own = route.headers.get(name, "")
    overridden = {each.partition("=")[0].strip().encode() for each in own.split(";")}
    cookies = cookie_header(jar, (prefix + route.path.partition("?")[0]).encode(), overridden)
    text = "; ".join(filter(None, [literal(cookies.decode(errors="surrogateescape")), own]))
    return route.headers | {name: text} if cookies else route.headers


class Translator:
    def __init__(self, mapping: RouteMap) -> None:
        self._prefix = mapping.prefix
        self._patterns = [(each, re.compile(each.path)) for each in mapping.contract]
        self.routes = {
            each.name: MappedRoute(each, mapping) for each in mapping.contract if each.name in mapping.routes
        }

    def request(self, request: bytes) -> bytes:
        """For a request that the workload sends, and that the routes file therefore has."""
        translated = self.translated(request)
        assert translated is not None
        return translated[0]

    def translated(self, request: bytes) -> tuple[bytes, MappedRoute, Values] | None:
        """Returns None if the service has no such route. A request that is addressed to the target stays so."""
        head, _, body = request.partition(b"\r\n\r\n")
        line, *lines = head.decode().split("\r\n")
        headers = {name.lower(): value for name, _, value in (each.partition(": ") for each in lines)}
        method, target, _ = line.split(" ")
        prefix = self._prefix if "host" in headers else ""
        path, _, query = target.removeprefix(prefix).partition("?")
        places = {"header": headers, "query": dict(parse_qsl(query)), "json": msgspec.json.decode(body or b"{}")}
        for contract, pattern in self._patterns:
            in_path = contract.method == method and pattern.fullmatch(path)
            if in_path and (values := _values(contract, in_path, places)) is not None:
                break
        else:
            return None
        if (route := self.routes.get(contract.name)) is None:
            return None
        passed = [name for name in _PASSED_ON if name in headers and name not in route.own_headers]
        added = "".join(f"\r\n{name}: {headers[name]}" for name in passed).encode()
        own = route.request(values).replace(b" /", b" %b/" % prefix.encode(), 1)
        return own.replace(b"\r\n", added + b"\r\n", 1), route, values

    def source_of(self, field: str) -> MappedRoute:
        return next(route for route in self.routes.values() if field in route.contract.extracted)

    def chunk(self, chunk: Chunk, operations: Sequence[str]) -> Chunk:
        """Takes a part of the history whose replies are `packed`."""
        routes = {operations.index(name): each for each in self.routes.values() for name in each.contract.operations}
        status = np.copy(chunk.status)
        for operation, route in routes.items():
            for theirs, ours in route.statuses.items():
                status[(chunk.operations == operation) & (chunk.status == theirs)] = ours
        replies = {}
        for row, kept in chunk.replies.items():
            if (at := row - chunk.first_row) < len(status):
                reply = Reply(int(chunk.status[at]), *_unpacked(kept))
                replies[row] = routes[int(chunk.operations[at])].reply(reply, {})[1]
        return replace(chunk, status=status, replies=replies)


def _values(contract: ContractRoute, in_path: re.Match[str], places: dict[str, Any]) -> dict[str, Value] | None:
    values: dict[str, Value] = {}
    for name, source in contract.values.items():
        place, _, key = source.partition(".")
        found = unquote(in_path[name]) if place == "path" else places[place].get(key, contract.defaults.get(name))
        if found is None:
            return None
        values[name] = str(found)
    return values
