"""What a worker does with one lease: it reads a host's robots.txt, or fetches and processes one page."""

import hashlib
import math
import time

from protego import Protego

from fanbench.systems.crawler.api.contract import MAX_CRAWL_S, ROBOTS_NAME, Crawl
from fanbench.systems.crawler.api.settings import Settings
from fanbench_impls.crawler.fetching import Fetched, Fetcher
from fanbench_impls.crawler.frontier_order import Order
from fanbench_impls.crawler.near_duplicates import LEAST_WORDS, Sketch, detector_for, hashed_words
from fanbench_impls.crawler.parsing import Page, is_too_complex, parse_page
from fanbench_impls.crawler.recrawl import RecrawlPolicy
from fanbench_impls.crawler.store import NO_REQUEST, CrawlStore, Lease, Outcome, Stored
from fanbench_impls.crawler.urls import canonical
from fanbench_impls.serving.work import count

_ATTEMPTS = 2
_GONE = Stored("", "")
_MAX_ROBOTS_BYTES = 512 * 1024
_NOTHING_ALLOWED = "User-agent: *\nDisallow: /"
# A redirect passes on about what one link of a page does.
_LINKS_OF_A_PAGE = 10


class Visitor:
    def __init__(self, crawl: Crawl, settings: Settings, order: Order, store: CrawlStore, fetcher: Fetcher) -> None:
        self._crawl, self._settings, self._order, self._store, self._fetcher = crawl, settings, order, store, fetcher
        self._origins = frozenset(crawl.origins)
        self._detector, self._recrawl = detector_for(settings), RecrawlPolicy(settings)
        self._rules: dict[str, Protego] = {}

    async def visit(self, lease: Lease, deadline: float) -> Outcome:
        """No request is sent after the deadline, by which the host may be another worker's."""
        if lease.delay_ms is None:
            return await self._read_rules(lease.origin, deadline)
        if lease.origin not in self._rules:
            stored = await self._store.rules(lease.origin)
            self._rules[lease.origin] = Protego.parse(_NOTHING_ALLOWED if stored is None else stored.decode())
        if not self._rules[lease.origin].can_fetch(lease.url, ROBOTS_NAME):
            count("forbidden_urls")
            return Outcome("done", NO_REQUEST)
        if not (left_s := self._time_left_s(deadline)):
            return Outcome("next", NO_REQUEST)
        record, method = lease.record, self._recrawl.method(lease.record)
        record.depth = record.depth if record.digest else lease.depth
        fetched = await self._fetcher.fetch(method, lease.url, self._settings.max_page_size, left_s)
        if not fetched.was_tried:
            return Outcome("next", lease.delay_ms)
        count("requests")
        record.failures = (record.failures + 1) * fetched.is_transient
        outcome = Outcome("done", lease.delay_ms, record)
        if 0 < record.failures < _ATTEMPTS:
            return outcome._replace(next_step="later")
        if method == "HEAD" and fetched.modified != record.modified:
            record.is_known_changed = True
            return outcome._replace(next_step="next")
        if method == "GET":
            outcome = await self._process_page(lease, fetched, outcome)
        is_kept = self._crawl.revisit and record.digest and not record.duplicate_of
        return outcome._replace(revisit_ms=self._recrawl.wait_ms(record, lease.at_ms) if is_kept else 0)

    def _time_left_s(self, deadline: float) -> float:
        """It is 0 once the worker has used up half of the timeout itself, which would not be the host's failure."""
        left_s = deadline - time.monotonic()
        return left_s if left_s > self._settings.fetch_timeout_s / 2 else 0

    async def _read_rules(self, origin: str, deadline: float) -> Outcome:
        """A missing robots.txt allows everything. One that fails or redirects allows nothing."""
        if not (left_s := self._time_left_s(deadline)):
            return Outcome("next", NO_REQUEST)
        fetched = await self._fetcher.fetch("GET", f"{origin}/robots.txt", _MAX_ROBOTS_BYTES, left_s)
        if not fetched.was_tried:
            return Outcome("next", math.ceil(1000 * self._crawl.delay_s))
        count("requests")
        text = fetched.body.decode("utf-8-sig", "replace") if fetched.status // 100 == 2 else ""
        if fetched.is_transient or fetched.status // 100 == 3:
            text = _NOTHING_ALLOWED
        asked_s = Protego.parse(text).crawl_delay(ROBOTS_NAME) or 0
        delay_ms = math.ceil(1000 * min(max(self._crawl.delay_s, asked_s), MAX_CRAWL_S))
        if not fetched.is_transient or await self._store.count_rules_failure(origin) >= _ATTEMPTS:
            await self._store.keep_rules(origin, text, delay_ms)
        return Outcome("next", delay_ms)

    async def _process_page(self, lease: Lease, fetched: Fetched, outcome: Outcome) -> Outcome:
        record = lease.record
        if fetched.status // 100 == 3 and (moved := canonical(fetched.location, lease.url)):
            return self._linking(outcome, {moved[1]: moved[0]}, record.depth, self._order.vote(_LINKS_OF_A_PAGE, False))
        if fetched.status in (404, 410) and record.digest:
            record.digest = b""
            return outcome._replace(document=_GONE)
        if fetched.status != 200 or not (fetched.is_whole and fetched.is_html):
            return outcome
        if is_too_complex(html := fetched.body.decode(fetched.charset, "replace")):
            return outcome
        page = parse_page(lease.url, html)
        count("pages")
        digest = hashlib.sha1(f"{page.title}\n{page.text}".encode(), usedforsecurity=False).digest()
        record.modified, record.is_known_changed = fetched.modified, False
        if digest == record.digest:
            return outcome
        if record.digest:
            record.changes += 1
        else:
            record.first_ms, record.duplicate_of = lease.at_ms, await self._original_of(lease.url, digest, page)
        record.digest, record.title = digest, page.title
        if self._settings.indexing and not record.duplicate_of:
            outcome = outcome._replace(document=Stored(page.title, page.text) if page.may_be_indexed else _GONE)
        return self._linking(
            outcome, page.links, record.depth, self._order.vote(len(page.links), bool(record.duplicate_of))
        )

    def _linking(self, outcome: Outcome, links: dict[str, str], depth: int, vote: float | None) -> Outcome:
        if depth >= self._crawl.max_depth:
            return outcome
        return outcome._replace(
            links={url: origin for url, origin in links.items() if origin in self._origins}, vote=vote
        )

    async def _original_of(self, url: str, digest: bytes, page: Page) -> str | None:
        if self._detector is None:
            return None
        words = hashed_words(page.text)
        sketch = self._detector.sketch(words) if len(words) >= LEAST_WORDS else Sketch(b"", [])
        same, others = await self._store.add_sketch(url, digest, *sketch)
        count("sketches_compared", len(others))
        found = same or next(
            (other for other, packed in others if self._detector.are_near(sketch.packed, packed)), None
        )
        return found.decode() if found else None
