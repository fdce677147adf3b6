"""Redacts a user's requests. Only what is listed here as safe may be saved or shown.

Each function leaves its own result unchanged, so it can be applied to whatever is read back.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from fanbench.core.plain_words import announces_secret, is_plain_words
from fanbench.core.route_segments import ID, NAME

REDACTED = "REDACTED"

_URL = re.compile(r"([A-Za-z][\w+.-]{0,30}://|://)([^/?#]*)(.*)", re.DOTALL)
_HOST = re.compile(r"(?:[\w.-]*|\[[\w:.%]+\])(?::\d{1,5})?")
_PATH_AND_REST = re.compile(r"([^?;#]*)(.*)", re.DOTALL)
_PARAMETER = re.compile(r"([?&;#])(?:([^=&;#]*)=)?([^&;#]*)")
_VARIABLE = re.compile(r"(?<!\$)\$\{[\w. -]+\}")
_LONG_NUMBER = re.compile(r"\d(?:[-_.]?\d){3}")
_SHORTEST_TOKEN = 16

_PAGING_PARAMETERS = {"count", "depth", "limit", "n", "offset", "page", "page_size", "per_page", "size", "skip", "top"}
_PAGING_VALUE = re.compile(r"\d{1,4}")
_PLAIN_HEADERS = {"accept", "accept-encoding", "accept-language", "cache-control", "connection", "content-type"}
_PLAIN_HEADERS |= {"content-encoding", "host", "range"}
_PLAIN_HEADER_VALUE = re.compile(r"(?:(?:charset|q|max-age|bytes)=|[^A-Za-z=]|[A-Za-z]{1,12}+(?![A-Za-z]))*+")

_PLAIN_KEYS = {"system", "name", "description", "impls", "seed", "repeats", "settings", "load", "audit", "events"}
_PLAIN_KEYS |= {"budget", "limits", "sweep", "dataset", "store", "auto", "find_sustained"}
_PLAIN_REQUEST_KEYS = {"name", "weight", "method", "body_file", "zipf", "csv", "order", "think"}
_FEWEST_ANONYMOUS_VALUES = 100


def redact_url(url: str) -> str:
    """Keeps the scheme, the host, and what `redact_path` keeps."""
    if not (parts := _URL.fullmatch(url.strip())):
        return REDACTED
    scheme, authority, rest = parts.groups()
    _, at, host = authority.rpartition("@")
    # After a password with an unescaped / or ?, what looks like the host is part of the password.
    if "@" in rest or not _HOST.fullmatch(host):
        return scheme + REDACTED
    return f"{scheme}{at and f'{REDACTED}@'}{host}{redact_path(rest, variables=False)}"


def redact_path(path: str, variables: bool = True) -> str:
    """Keeps words, numbers of up to three digits, a template's variables, and the query's paging parameters."""

    def parameter(found: re.Match[str]) -> str:
        separator, name, value = found.groups()
        if name is not None and not _is_plain_segment(re.sub(r"[][]", "_", name), variables):
            return separator + REDACTED
        is_paging = name in _PAGING_PARAMETERS and _PAGING_VALUE.fullmatch(value)
        is_plain = not value or is_paging or (variables and _VARIABLE.fullmatch(value))
        return f"{separator}{'' if name is None else f'{name}='}{value if is_plain else REDACTED}"

    parts = _PATH_AND_REST.fullmatch(path)
    assert parts is not None
    shown, is_announced = [], False
    for segment in parts[1].split("/"):
        is_plain = _is_plain_segment(segment, variables)
        shown.append(segment if is_plain and not (segment and is_announced) else REDACTED)
        is_announced = is_plain and announces_secret(_VARIABLE.sub("", segment))
    return "/".join(shown) + _PARAMETER.sub(parameter, parts[2])


def _is_plain_segment(segment: str, variables: bool) -> bool:
    text = (_VARIABLE.sub("-", segment) if variables else segment).replace(ID, "-").replace(NAME, "-")
    is_token = len(text) >= _SHORTEST_TOKEN and any(map(str.isdigit, text))
    return is_plain_words(unquote(text)) and not is_token and not _LONG_NUMBER.search(unquote(text))


def redact_header(name: str, value: str) -> str:
    return value if name.strip().lower() in _PLAIN_HEADERS and _PLAIN_HEADER_VALUE.fullmatch(value) else REDACTED


def written_name(method: str, path: str) -> str:
    """Returns the name by which limits refer to an unnamed request. It may hold secrets, so is never shown."""
    return f"{method.upper()} {path.partition('?')[0]}"


def shown_names(written: Iterable[str]) -> list[str]:
    """Returns names such as `GET /users/{id}`. Requests that differ only in what is hidden are numbered."""
    seen: Counter[str] = Counter()
    distinct = []
    for method, space, path in (name.partition(" ") for name in written):
        name = method + space + redact_path(path).replace(REDACTED, ID)
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return distinct


def redact_workload(workload: Mapping[str, Any]) -> dict[str, Any]:
    """No hash stands in for what is hidden: the trace's hash is what tells two workloads' requests apart."""
    return {key: _redacted(value, key, is_plain=key in _PLAIN_KEYS) for key, value in workload.items()}


def _redacted(value: Any, key: str, is_plain: bool) -> Any:
    match key, value:
        case "headers", dict():
            return {name: redact_header(name, str(each)) for name, each in value.items()}
        case "variables", dict():
            return {name: _redacted(each, "", is_plain) for name, each in value.items()}
        case "expect", dict():
            return {name: each if name == "status" else _hidden(each) for name, each in value.items()}
        case "extract", dict():
            return {name: each | {"regex": _hidden(each.get("regex"))} for name, each in value.items()}
        case "uniform", [int(low), int(high)]:
            # A narrow range of large numbers names particular accounts or codes.
            return value if high - low >= _FEWEST_ANONYMOUS_VALUES or max(-low, high) < 1000 else REDACTED
        case "url", str():
            return redact_url(value)
        case "path", str():
            return redact_path(value)
        case _, dict():
            return {
                name: _redacted(each, name, is_plain or name in _PLAIN_REQUEST_KEYS) for name, each in value.items()
            }
        case _, list():
            return [_redacted(each, key, is_plain) for each in value]
    return value if is_plain or not value else REDACTED


def _hidden(value: Any) -> Any:
    return dict.fromkeys(value, REDACTED) if isinstance(value, dict) else value and REDACTED
