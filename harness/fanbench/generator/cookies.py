"""A cookie jar for one target, after RFC 6265. `http.cookiejar` would take longer than the rest of a request.

Domain and Secure are ignored, since every request goes to the target. A cookie lasts until a reply deletes it.
"""

import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from fanbench.core.script import Cookie

# Browsers keep about this much for one site.
_MOST_COOKIES, _MOST_COOKIE_BYTES = 180, 4_096
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_MAX_AGE = re.compile(rb"(-?)(\d+)")


def with_cookies(jar: list[Cookie], set_cookies: Iterable[bytes], request_path: bytes) -> list[Cookie]:
    """Returns a new jar, since journeys share the one that the set-up left."""
    for header in set_cookies:
        pair, *attributes = header.split(b";")
        name, equals, value = map(bytes.strip, pair.partition(b"="))
        if not (name and equals) or len(name) + len(value) > _MOST_COOKIE_BYTES or _CONTROL.search(pair):
            continue
        given = {key.strip().lower(): text.strip() for key, _, text in (each.partition(b"=") for each in attributes)}
        path = given.get(b"path", b"")
        if not path.startswith(b"/"):
            path = request_path.rpartition(b"/")[0] or b"/"
        jar = [cookie for cookie in jar if cookie[:2] != (name, path)][1 - _MOST_COOKIES :]
        if not _has_expired(given):
            jar.append((name, path, value))
    return sorted(jar, key=lambda cookie: -len(cookie[1]))


def cookie_header(jar: list[Cookie], request_path: bytes, overridden: Collection[bytes]) -> bytes:
    return b"; ".join(
        [
            b"%b=%b" % (name, value)
            for name, path, value in jar
            if (path == b"/" or _is_within(request_path, path)) and name not in overridden
        ]
    )


def _is_within(request_path: bytes, path: bytes) -> bool:
    return request_path == path or request_path.startswith(path if path.endswith(b"/") else path + b"/")


def _has_expired(attributes: dict[bytes, bytes]) -> bool:
    if age := _MAX_AGE.fullmatch(attributes.get(b"max-age", b"")):
        return bool(age[1]) or not age[2].strip(b"0")
    if b"expires" not in attributes:
        return False
    try:
        at = parsedate_to_datetime(attributes[b"expires"].decode("latin-1"))
    except (ValueError, OverflowError):
        return False
    return at.replace(tzinfo=at.tzinfo or UTC) <= datetime.now(UTC)
