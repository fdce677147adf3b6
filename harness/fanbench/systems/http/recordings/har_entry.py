"""One entry of a HAR file: its request, and the marks by which each tool says that no server answered it."""

from typing import Any

import msgspec
from msgspec import Struct

from fanbench.systems.http.recordings.har_bodies import PostData, sent_body
from fanbench.systems.http.recordings.recorded import WEBSOCKET, Recorded, Skip, host_and_target, host_of, read_stamp

CACHED = "answered by the browser's cache"
SERVICE_WORKER = "answered by a service worker"
UNANSWERED = "blocked, aborted or never answered"


class _Header(Struct, gc=False):
    name: str
    value: str | int | float | None = None


class _Request(Struct, rename="camel", gc=False):
    method: str
    url: str
    headers: list[_Header] | None = None
    post_data: PostData | None = None
    body_size: Any = None


class Entry(Struct, gc=False):
    """What is kept of an entry until the whole file is read. Its response, which is most of it, is not."""

    request: Recorded | str
    """Or the reason for skipping it."""
    url: str = ""
    host: str = ""
    started_ns: int = 0
    status: int | None = None
    page_id: object = None
    is_document: bool = False
    referrer: str = ""
    location: str = ""
    cached_if_firefox: bool = False
    passed_on: bool = False
    """A service worker fetched it from the network, which most files show as a second entry."""


def read_entry(fields: dict[str, Any]) -> Entry:
    try:
        request = msgspec.convert(fields["request"], _Request)
        method = request.method.upper()
        host, target = host_and_target(method, request.url)
        stamp = read_stamp(fields.get("startedDateTime"))
    except msgspec.ValidationError:
        return Entry("malformed entry")
    except Skip as skip:
        return Entry(str(skip))
    headers, named = [], {}
    for each in request.headers or ():
        name, value = each.name, "" if each.value is None else str(each.value)
        if not name or name[0] != ":":
            headers.append((name, value))
            named[name.lower()] = value
    response = _table(fields.get("response"))
    status = _status(response.get("status"))
    host = host or host_of(request.url) or named.get("host", "")
    outcome: Recorded | str = _not_for_a_server(fields, response, method, named, status)
    if not outcome:
        try:
            body, post = b"", request.post_data
            if method not in ("GET", "HEAD") or (post and (post.text or post.params)):
                headers, body = _with_body(request, headers, named)
            outcome = Recorded(
                "HAR", stamp, method, target, headers, body, host, status if status and status > 0 else 0
            )
        except Skip as skip:
            outcome = str(skip)
        except UnicodeEncodeError:
            outcome = "its body is not valid text"
    return Entry(
        outcome,
        request.url,
        host,
        stamp.ns,
        status,
        page_id=fields.get("pageref"),
        is_document=method == "GET" and _is_document(fields, response, named),
        referrer=named.get("referer") or named.get("origin", ""),
        location=_location(response) if status and 300 <= status < 400 else "",
        cached_if_firefox=method == "GET" and status != 304 and _has_firefox_cache_marks(fields),
        passed_on=bool(response.get("_fetchedViaServiceWorker")),
    )


def _with_body(
    request: _Request, headers: list[tuple[str, str]], named: dict[str, str]
) -> tuple[list[tuple[str, str]], bytes]:
    content_type, body = sent_body(request.post_data or PostData(), named, _number(request.body_size))
    if body and content_type != named.get("content-type", ""):
        headers = [header for header in headers if header[0].lower() != "content-type"]
        headers.append(("Content-Type", content_type))
    return headers, body


def _not_for_a_server(
    fields: dict[str, Any], response: dict[str, Any], method: str, headers: dict[str, str], status: int | None
) -> str:
    """Returns why the entry is not a request and a server's reply, if it is not."""
    kind = fields.get("_resourceType")
    upgrade = headers["upgrade"].lower() if "upgrade" in headers else ""
    if kind == "websocket" or upgrade == "websocket" or "sec-websocket-version" in headers:
        return WEBSOCKET
    if kind == "eventsource" or (method == "GET" and headers.get("accept") == "text/event-stream"):
        return "an event stream, whose reply does not end"
    if fields.get("_wasFulfilled"):
        return "answered by a test's own handler"
    if fields.get("_wasAborted") or (
        (status or 0) <= 0 and (response.get("_error") or response.get("_failureText") or fields.get("_error"))
    ):
        return UNANSWERED
    if fields.get("_fetchType") == "Service Worker" or fields.get("_fetchedViaServiceWorker"):
        return SERVICE_WORKER
    if response.get("_fetchedViaServiceWorker"):
        return "" if response.get("_serviceWorkerResponseSource") == "network" else SERVICE_WORKER
    if status == 307 and (
        response.get("statusText") == "Internal Redirect" or _header(response, "non-authoritative-reason")
    ):
        return "redirected by the browser itself"
    # A 304 is the server's answer, though the body then comes from the cache.
    return CACHED if status != 304 and _is_cached(fields, response, method == "GET" and status == 200) else ""


def _is_cached(fields: dict[str, Any], response: dict[str, Any], is_cacheable: bool) -> bool:
    if fetch_type := fields.get("_fetchType"):
        return fetch_type in ("Memory Cache", "Disk Cache")
    if fields.get("_fromCache") or response.get("_fromCache") or response.get("fromDiskCache"):
        return True
    # Playwright and older browsers have no mark, but show a reply for which no bytes were received.
    transferred, body_size = response.get("_transferSize"), response.get("bodySize")
    if not is_cacheable or 0 not in (transferred, body_size) or response.get("_error"):
        return False
    if _number(transferred) > 0 or _number(body_size) > 0:
        return False
    has_content = _number(_table(response.get("content")).get("size")) > 0
    return transferred == 0 or has_content or bool(_table(fields.get("cache")).get("beforeRequest"))


def _has_firefox_cache_marks(fields: dict[str, Any]) -> bool:
    """Firefox gives what came from its cache no server address and no timings."""
    timings = fields.get("timings")
    if fields.get("serverIPAddress") or not isinstance(timings, dict):
        return False
    return not any(isinstance(ms, int | float) and ms > 0 for ms in timings.values())


def _is_document(fields: dict[str, Any], response: dict[str, Any], headers: dict[str, str]) -> bool:
    if kind := headers.get("sec-fetch-dest") or fields.get("_resourceType"):
        return kind == "document"
    if "accept" in headers and headers["accept"].startswith("text/html"):
        return True
    if "referer" in headers or "content" not in response:
        return False
    return str(_table(response["content"]).get("mimeType")).startswith("text/html")


def _location(response: dict[str, Any]) -> str:
    return str(response.get("redirectURL") or _header(response, "location"))


def _header(response: dict[str, Any], name: str) -> str:
    headers = response.get("headers")
    pairs = map(_table, headers if isinstance(headers, list) else ())
    return next((str(pair.get("value")) for pair in pairs if str(pair.get("name")).lower() == name), "")


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _status(value: object) -> int | None:
    """Playwright writes -1 for no reply, and browsers write 0. What is not a number says nothing."""
    return status if (status := _number(value)) >= 0 or value == -1 else None


def _number(value: object) -> int:
    """Returns -1 for what is unknown, as HAR files do."""
    if value is None:
        return -1
    if isinstance(value, int):
        return value
    whole = str(value).removesuffix(".0") if isinstance(value, str | float) else ""
    return int(whole) if whole.isdecimal() and len(whole) < 19 else -1
