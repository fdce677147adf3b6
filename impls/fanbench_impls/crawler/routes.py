"""The crawler's HTTP contract."""

import ipaddress
from urllib.parse import parse_qsl

import msgspec
from ada_url import URL
from msgspec.structs import replace

from fanbench.systems.crawler.api.contract import MAX_CRAWL_BYTES, MAX_RESULTS, RESULTS, Crawl, Document, Documents
from fanbench_impls.crawler.search import Search
from fanbench_impls.crawler.store import CrawlStore
from fanbench_impls.crawler.urls import canonical
from fanbench_impls.serving.errors import RequestError
from fanbench_impls.serving.http import JSON, Reply, Request, read_json, whole_number
from fanbench_impls.serving.metadata import WorkReporter

_METHODS = dict.fromkeys(("/v1/search", "/v1/documents", "/v1/stats", "/healthz"), "GET") | {"/v1/crawl": "GET or POST"}


class CrawlerRoutes:
    def __init__(self, store: CrawlStore, search: Search, reporter: WorkReporter) -> None:
        self._store, self._search, self._reporter = store, search, reporter

    async def __call__(self, request: Request) -> Reply:
        query = dict(parse_qsl(request.query_string))
        match request.method, request.path:
            case "GET", "/v1/search":
                self._reporter.begin_request(request.headers, "search")
                limit = whole_number(query["limit"], "limit", MAX_RESULTS) if "limit" in query else RESULTS
                return 200, JSON, self._search.answer(query.get("q", ""), limit)
            case "POST", "/v1/crawl":
                return await self._start(await read_json(request, Crawl, MAX_CRAWL_BYTES))
            case "GET", "/v1/crawl":
                return 200, JSON, msgspec.json.encode((await self._store.progress())[0])
            case "GET", "/v1/documents":
                return await self._documents(whole_number(query["cursor"], "cursor") if "cursor" in query else 0)
            case "GET", "/v1/stats":
                return await self._reporter.stats((await self._store.progress())[1])
            case "GET", "/healthz":
                return await self._reporter.health()
        if request.path in _METHODS:
            raise RequestError(405, f"this route takes {_METHODS[request.path]}")
        raise RequestError(404, "no such route")

    async def _start(self, crawl: Crawl) -> Reply:
        origins = {_parsed(origin, "origins")[0] for origin in crawl.origins}
        seeds = {url: origin for origin, url in (_parsed(seed, "seeds") for seed in crawl.seeds)}
        for url in (url for url, origin in seeds.items() if origin not in origins):
            raise RequestError(400, f"the seed {url} is not in one of the origins")
        if crawl.via is not None:
            _check_via(crawl.via, origins)
        if not await self._store.start(replace(crawl, seeds=list(seeds), origins=sorted(origins)), seeds):
            raise RequestError(409, "this service has had its crawl; start another, or take another --namespace")
        return 202, [], b""

    async def _documents(self, cursor: int) -> Reply:
        onward, records = await self._store.records(cursor)
        items = [
            Document(url, each.title, each.depth, each.duplicate_of) for url, each in records.items() if each.digest
        ]
        return 200, JSON, msgspec.json.encode(Documents(items, str(onward) if onward else None))


def _parsed(url: str, field: str) -> tuple[str, str]:
    if (found := canonical(url, url)) is None:
        raise RequestError(400, f"{field} takes http and https URLs without a password, and has {url[:80]!r}")
    return found


def _is_address(host: str) -> bool:
    try:
        return bool(ipaddress.ip_address(host.strip("[]")).version)
    except ValueError:
        return False


def _check_via(via: str, origins: set[str]) -> None:
    address, _, port = via.partition(":")
    if not _is_address(address) or not 0 < int(port) < 65_536:
        raise RequestError(400, "via must be an address and a port, such as 127.0.0.1:8080")
    # An address is not looked up, so via would not apply to it.
    if any(_is_address(URL(origin).hostname) for origin in origins):
        raise RequestError(400, "with via, every origin needs a name in place of an address")
