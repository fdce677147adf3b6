"""A recorded request, and the parsing that every format shares: of its time and its target."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

from msgspec import Struct

from fanbench.core.units import NS_PER_S, SECONDS_PER_DAY

OTHER_HOSTS = "(other)"
WEBSOCKET = "a WebSocket handshake"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST_S = 7_258_118_400  # The year 2200, which 64 bits of nanoseconds can hold.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LOG_TIME = re.compile(r"\[?(\d\d?/[A-Za-z]{3}/\d{4})[: ]([^]]*)\]?")
_NUMBER = re.compile(r"\d{1,19}(\.\d+)?", re.ASCII)
_FRACTION = re.compile(r"[.,]\d")
_ORIGIN = re.compile(r"https?://([^/?#]*)/?", re.IGNORECASE)
_AUTHORITY = re.compile(r"(?:https?:)?//([^/?#]*)", re.IGNORECASE)
_HOST = re.compile(r"([\w.-]{1,253}|\[[0-9a-f:.]{2,45}\])(:\d{1,5})?")
_METHOD = re.compile(r"[A-Z][A-Z_-]{1,23}")


class Skip(Exception):
    """A line or entry that is not replayed. The reason is saved in reports, so it never quotes the file."""


class Stamp(Struct, frozen=True, gc=False):
    ns: int
    whole_second: bool
    """Whether it was written without a fraction, so that the request came at some time in that second."""


class Recorded(Struct, frozen=True, gc=False):
    format: str
    stamp: Stamp
    method: str
    target: str
    """A path with any query; never a host."""
    headers: Sequence[tuple[str, str]] = ()
    body: bytes = b""
    host: str = ""
    """The host that was asked, as the recording writes it, with any port. Empty if it does not say."""
    status: int = 0
    """The status that the server replied with, or 0 if the recording has none."""
    third_party: bool = False
    """The recording has a first page, and this went to another host than the page's."""


def host_of(url: str) -> str:
    """Returns the host and any port of an absolute URL, without its user and password."""
    found = _AUTHORITY.match(url)
    return found[1].rpartition("@")[2] if found else ""


@lru_cache(maxsize=4096)
def host_name(written: str) -> str:
    """Returns the one spelling by which a host is counted, chosen and shown, or "" if there is none."""
    if written in ("", "-"):
        return ""
    # A client may send anything as its Host.
    if not (found := _HOST.fullmatch(written.lower())):
        return OTHER_HOSTS
    return found[1].removesuffix(".") + ("" if found[2] in (None, ":80", ":443") else found[2])


def host_and_target(method: str, target: str) -> tuple[str, str]:
    """Returns the host if `target` is an HTTP URL, and the path and query that `method` asked for."""
    host = ""
    if method != "GET" and not _METHOD.fullmatch(method):
        raise Skip("not an HTTP request")
    if method == "CONNECT":
        raise Skip("CONNECT request")
    if not target or target[0] != "/":
        if target == "*" and method == "OPTIONS":
            raise Skip("OPTIONS * request")
        if not (origin := _ORIGIN.match(target)):
            raise Skip("not a path or an HTTP URL")
        host, target = origin[1].rpartition("@")[2], "/" + target[origin.end() :]
    return host, target.partition("#")[0] if "#" in target else target


def read_stamp(value: object) -> Stamp:
    """Reads Unix time, ISO 8601 or an access log's own form. A time without a zone is UTC."""
    stamp = None
    if isinstance(value, str) and len(value) <= 64:
        stamp = _written_stamp(value)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        stamp = _unix_stamp(value)
    if stamp is None:
        raise Skip("no readable time")
    return stamp


def _unix_stamp(value: float) -> Stamp | None:
    # Present-day seconds, milliseconds, microseconds and nanoseconds cannot be mistaken for one another.
    for per_s in (1, 10**3, 10**6, 10**9):
        if 0 <= value < _LATEST_S * per_s:
            return Stamp(round(value / per_s * 1e6) * 1000, per_s == 1 and isinstance(value, int))
    return None


@lru_cache(maxsize=4096)
def _written_stamp(text: str) -> Stamp | None:
    text = text.strip()
    whole_second = not (("." in text or "," in text) and _FRACTION.search(text))
    try:
        if "/" in text and (parts := _LOG_TIME.fullmatch(text)):
            text = _iso_date(parts[1]) + parts[2]
        if ":" not in text:
            number = _NUMBER.fullmatch(text)
            return _unix_stamp(float(text) if number[1] else int(text)) if number else None
        if "/" in text or " " in text or not text.isupper():
            text = text[:11].replace("/", "-") + text[11:].replace(" ", "").upper()
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    seconds = since.days * SECONDS_PER_DAY + since.seconds
    if not 0 <= seconds < _LATEST_S:
        return None
    return Stamp(seconds * NS_PER_S + since.microseconds * 1000, whole_second)


@lru_cache(maxsize=64)
def _iso_date(written: str) -> str:
    # Not strptime, whose month names follow the locale.
    day, month, year = written.split("/")
    return f"{year}-{_MONTHS.index(month.lower()) + 1:02}-{day:0>2}T"
