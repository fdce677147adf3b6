"""Keeps credentials out of what is saved and shown. What might be one is treated as one."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

REDACTED = "REDACTED"

_SECRET_WORD = re.compile(r"pass|pwd|secret|token|key|auth|sig|sess|cred|jwt|code|pin|otp|sid|cookie", re.IGNORECASE)
_USER_INFO = re.compile(r"(?<=://).*@", re.DOTALL)
_PARAMETER = re.compile(r"([?&;#])([^=&;#]*=)?([^&;#]*)")
_PLAIN_VALUE = re.compile(r"|\d{1,6}|true|false|\$\{[\w. -]+\}")
_TOKEN_LIKE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w%=+:.~-]{16,}|[\w%=+:.~-]{32,}")
_NAMES_A_SECRET = re.compile(r"(api-?|access-?)?(token|key|secret|password|session|reset|invite)s?", re.IGNORECASE)
_PLAIN_HEADERS = {"accept", "accept-encoding", "accept-language", "cache-control", "connection", "content-type"}
_PLAIN_HEADERS |= {"content-encoding", "host", "range", "user-agent"}


def redact_url(url: str) -> str:
    """Also takes a bare path. Of a query, only small numbers under harmless names are kept."""
    url = _USER_INFO.sub(f"{REDACTED}@", url)
    parts = re.match(r"([^/?]*://[^/?;#]*)?([^?;#]*)(.*)", url, re.DOTALL)
    assert parts is not None
    segments = parts[2].split("/")
    path = "/".join(
        REDACTED if _TOKEN_LIKE.fullmatch(segment) or (segment and _NAMES_A_SECRET.fullmatch(before)) else segment
        for before, segment in zip(["", *segments], segments, strict=False)
    )
    return (parts[1] or "") + path + _PARAMETER.sub(_redact_parameter, parts[3])


def _redact_parameter(found: re.Match[str]) -> str:
    separator, name, value = found[1], found[2] or "", found[3]
    plain = _PLAIN_VALUE.fullmatch(value) and (value.startswith("$") or not _SECRET_WORD.search(name))
    return f"{separator}{name}{value if plain else REDACTED}"


def _redact_header(name: str, value: str) -> str:
    return value if name.strip().lower() in _PLAIN_HEADERS else REDACTED


def _redact_body(body: str) -> str:
    return REDACTED if _SECRET_WORD.search(body) else body


def redact_table(value: Any, key: str = "") -> Any:
    """A resolved workload, fit to be saved."""
    if isinstance(value, dict):
        if key == "headers":
            return {name: _redact_header(name, each) for name, each in value.items()}
        return {name: redact_table(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [redact_table(each, key) for each in value]
    if isinstance(value, str) and key in ("url", "path", "body"):
        return _redact_body(value) if key == "body" else redact_url(value)
    return value


def redact_arguments(arguments: Sequence[str]) -> Iterator[str]:
    """Options and their values must be separate words."""
    for option, word in zip(["", *arguments], arguments, strict=False):
        if option in ("--header", "-H"):
            name, _, value = word.partition(":")
            yield f"{name}: {_redact_header(name, value.strip())}"
        elif option == "--body":
            yield word if word.startswith("@") else _redact_body(word)
        elif option == "--reset":
            yield REDACTED
        elif option == "--set" and re.match(r"\s*(requests|dataset\.headers|dataset\s*=)", word):
            key, _, value = word.partition("=")
            yield f"{key}={value if key.endswith('.weight') else REDACTED}"
        else:
            yield redact_url(word) if "://" in word else word
