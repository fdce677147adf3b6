"""A worker process: it takes turns at hosts from the frontier, many at a time."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack, suppress

from fanbench.systems.crawler.api.contract import Crawl
from fanbench.systems.crawler.api.settings import Settings
from fanbench_impls.crawler.fetching import Fetcher
from fanbench_impls.crawler.orders import Order
from fanbench_impls.crawler.store import CrawlStore, Turn
from fanbench_impls.crawler.visits import Visitor
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.work import Ledger
from fanbench_impls.serving.worker import RETRY_S

CRAWLING = "crawl"

_IDLE_S = 0.02
_log = logging.getLogger(__name__)


async def work(store: CrawlStore, settings: Settings, order: Order, ledger: Ledger) -> None:
    crawl = await _orders(store)
    ledger.open(CRAWLING)
    in_flight, one_ended = 0, asyncio.Event()

    async def take(turn: Turn, deadline: float) -> None:
        nonlocal in_flight
        try:
            await store.finish(turn, await visitor.visit(turn, deadline), crawl)
        except StoreUnavailable as error:
            _log.warning("a URL will be tried again when its lease runs out: %s", error)
        in_flight -= 1
        one_ended.set()

    async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
        visitor = Visitor(crawl, settings, order, store, Fetcher(crawl.via, stack))
        while True:
            one_ended.clear()
            wait_s = -1.0
            if room := settings.worker_concurrency - in_flight:
                # From before the lease begins, so that it ends first.
                deadline = time.monotonic() + settings.fetch_timeout_s
                try:
                    turns, wait_s = await store.claim(room, crawl)
                except StoreUnavailable:
                    await asyncio.sleep(RETRY_S)
                    continue
                in_flight += len(turns)
                for turn in turns:
                    tasks.create_task(take(turn, deadline))
            with suppress(TimeoutError):
                async with asyncio.timeout(min(wait_s, _IDLE_S) if wait_s >= 0 else _IDLE_S):
                    await one_ended.wait()


async def _orders(store: CrawlStore) -> Crawl:
    while True:
        with suppress(StoreUnavailable):
            if (crawl := await store.orders()) is not None:
                return crawl
        await asyncio.sleep(_IDLE_S)
