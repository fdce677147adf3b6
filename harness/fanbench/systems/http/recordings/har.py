"""Reads an HTTP Archive (HAR), and decides what takes the whole file to know, such as the first page's host."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fanbench.inputs.text import file_error
from fanbench.systems.http.recordings.har_entry import CACHED, SERVICE_WORKER, UNANSWERED, Entry, read_entry
from fanbench.systems.http.recordings.recorded import Recorded, host_name, host_of

MAX_HAR_BYTES = 1_000_000_000

_MAX_REDIRECTS = 20
_OPENING = re.compile(r'"log"\s*:\s*\{\s*(?:"version"|.*?"(?:creator|pages|entries)"\s*:)', re.DOTALL)


def is_har(opening: str) -> bool:
    # One that was pasted with a comment or a code fence is then refused as a HAR file, and not as a log.
    return opening.lstrip().startswith(("{", "//", "/*", "```")) and _OPENING.search(opening) is not None


def har_entries(path: Path, blocks: Iterable[str]) -> list[Recorded | str]:
    """Returns each entry's request, or the reason for skipping it."""
    try:
        document = json.loads(_whole_text(path, blocks), strict=False, object_hook=_as_entry)
    except json.JSONDecodeError as error:
        message = f"the HAR file is cut short or not valid JSON at column {error.colno}; export it again"
        raise file_error(path, error.lineno, message) from None
    except (ValueError, RecursionError):
        raise file_error(path, None, "the HAR file is not valid JSON; export it again") from None
    match document:
        case {"log": {"entries": list(entries)} as log}:
            return _requests([each if isinstance(each, Entry) else Entry("malformed entry") for each in entries], log)
    raise file_error(path, None, "the HAR file has no list at log.entries; export it again")


def _whole_text(path: Path, blocks: Iterable[str]) -> str:
    pieces, chars, stored = [], 0, path.stat().st_size
    for block in blocks:
        pieces.append(block)
        chars += len(block)
        if max(chars, stored) > MAX_HAR_BYTES:
            raise file_error(
                path, None, f"a HAR file may hold {MAX_HAR_BYTES:,} bytes; export it without response content"
            )
    return "".join(pieces)


def _as_entry(fields: dict[str, Any]) -> object:
    # Responses are most of a file, and are freed as it is parsed.
    return read_entry(fields) if "request" in fields and "log" not in fields and "entries" not in fields else fields


def _requests(entries: list[Entry], log: dict[str, Any]) -> list[Recorded | str]:
    own_host = _first_page_host([each for each in entries if each.host], log.get("pages"))
    by_firefox = "firefox" in str(log.get("creator")).lower()
    # Tools that save only requests give every one the status 0.
    has_replies = any((each.status or 0) > 0 for each in entries)
    passed_on = {each.url for each in entries if each.passed_on}
    fetched = Counter(each.url for each in entries if not each.passed_on and each.url in passed_on)
    requests: list[Recorded | str] = []
    for each in entries:
        if isinstance(each.request, str):
            requests.append(each.request)
        elif has_replies and each.status is not None and each.status <= 0:
            requests.append(UNANSWERED)
        elif by_firefox and each.cached_if_firefox:
            requests.append(CACHED)
        elif each.passed_on and fetched[each.url]:
            fetched[each.url] -= 1
            requests.append(SERVICE_WORKER)
        elif each.host and host_name(each.host) != own_host:
            requests.append(replace(each.request, third_party=True))
        else:
            requests.append(each.request)
    return requests


def _first_page_host(entries: list[Entry], pages: object) -> str:
    if len(hosts := {each.host for each in entries}) < 2:
        return host_name(next(iter(hosts), ""))
    entries.sort(key=lambda each: each.started_ns)
    # A host that only redirects is an alias or a short link. One that also serves sent its visitor away to sign in.
    serving = {
        host_name(each.host)
        for each in entries
        if 200 <= (each.status or 0) < 300 and not each.url.endswith("/favicon.ico")
    }
    entry = _first_page(entries, pages)
    for _ in range(_MAX_REDIRECTS):
        if host_name(entry.host) in serving or not entry.location:
            break
        wanted = host_name(host_of(entry.location) or entry.host)
        later = entries[next(at for at, each in enumerate(entries) if each is entry) + 1 :]
        entry = next((each for each in later if host_name(each.host) == wanted), entry)
    return host_name(entry.host)


def _first_page(entries: list[Entry], pages: object) -> Entry:
    """Returns the page's own request or, if that was not recorded, the first to the page's host."""
    listed = [page for page in pages if isinstance(page, dict)] if isinstance(pages, list) else []
    by_id = {str(page.get("id")): page for page in listed}
    page = next((by_id[str(each.page_id)] for each in entries if str(each.page_id) in by_id), None)
    candidates = [each for each in entries if str(each.page_id) == str(page.get("id"))] if page else entries

    def first_to(url: object) -> Entry | None:
        host = host_name(host_of(str(url)))
        return next((each for each in candidates if host_name(each.host) == host), None) if host else None

    # Chrome gives a page its URL as a title.
    return (
        first_to((page or next(iter(listed), {})).get("title"))
        or next((each for each in candidates if each.is_document), None)
        or first_to(next((each.referrer for each in candidates if each.referrer), ""))
        or candidates[0]
    )
