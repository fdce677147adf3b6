"""Checks how a store is named, before any part of it is shown or looked up. The messages quote nothing."""

import re
from urllib.parse import urlsplit

from fanbench.core.errors import InputError
from fanbench.core.workload import LEAST_RTT_S, MAX_RTT_S, Store

_NAMES = re.compile(r"[\w ,+-]*")
_AMBIGUOUS_USER = re.compile(r"[@\[\]\s]")


def check_store_name(names: str) -> None:
    if not _NAMES.fullmatch(names):
        raise InputError("--store takes a store's name, such as redis; give a server's URL with --set store.url=URL")


def check_store(store: Store) -> None:
    check_store_name(store.name)
    if store.rtt_s and not LEAST_RTT_S <= store.rtt_s <= MAX_RTT_S:
        raise InputError(
            f"store.rtt must be 0, or from {LEAST_RTT_S * 1e6:g}us to {MAX_RTT_S * 1e3:g}ms; "
            "write it with its unit, as in 500us"
        )
    if not all(map(_is_unambiguous, store.urls)):
        raise InputError(
            "store.url is not a URL such as redis://USER:PASSWORD@HOST:PORT; percent-encode any password: "
            "%40 for @, %2F for /, %3F for ?, %23 for # and %20 for a space"
        )


def _is_unambiguous(url: str) -> bool:
    """Clients disagree on where a password with such a character ends, and take the rest for a host."""
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        return False
    if "://" not in url or not url.isprintable() or "#" in url:
        return False
    # A socket's path may hold an @.
    after_host = parts.query if parts.scheme == "unix" and not parts.netloc else parts.path + parts.query
    return "@" not in after_host and not _AMBIGUOUS_USER.search(parts.netloc.rpartition("@")[0])
