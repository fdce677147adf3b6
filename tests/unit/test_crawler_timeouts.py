"""A crawler gives a page up after two failures, so its own delays must not count as the host's."""

import asyncio
import time
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from fanbench.systems.crawler.api.contract import Crawl
from fanbench.systems.crawler.api.settings import Settings
from fanbench_impls.crawler import fetching
from fanbench_impls.crawler.visits import Visitor

ORIGIN = "http://site.test"


def rules_failures(monkeypatch, left_s, is_starved):
    """Returns how many failures are counted when a host's robots.txt never comes. The fetch timeout is 0.1 s."""
    failures, resolve = [], fetching._Via.resolve

    async def count_rules_failure(origin):
        failures.append(origin)
        return 1

    async def resolve_late(*arguments, **options):
        time.sleep(0.15)
        return await resolve(*arguments, **options)

    if is_starved:
        monkeypatch.setattr(fetching._Via, "resolve", resolve_late)
    else:
        # This machine may itself be slow to send the request.
        monkeypatch.setattr(fetching, "_LATE_S", 60)

    async def visit():
        async with AsyncExitStack() as stack:
            silent = await asyncio.get_running_loop().create_server(asyncio.Protocol, "127.0.0.1", 0)
            stack.callback(silent.close)
            fetcher = fetching.Fetcher(f"127.0.0.1:{silent.sockets[0].getsockname()[1]}", stack)
            store = SimpleNamespace(count_rules_failure=count_rules_failure)
            crawl = Crawl(seeds=[f"{ORIGIN}/"], origins=[ORIGIN])
            visitor = Visitor(crawl, Settings(fetch_timeout_s=0.1), None, store, fetcher)
            outcome = await visitor.visit(SimpleNamespace(origin=ORIGIN, delay_ms=None), time.monotonic() + left_s)
            assert outcome.next_step == "next"

    asyncio.run(visit())
    return len(failures)


@pytest.mark.parametrize(
    ("left_s", "is_starved", "failures"),
    [(0.1, False, 1), (0.1, True, 0), (0.04, False, 0)],
    ids=["a silent host", "starved while it connects", "starved before it began"],
)
def test_a_timeout_counts_against_a_host_only_if_the_host_had_its_chance(monkeypatch, left_s, is_starved, failures):
    assert rules_failures(monkeypatch, left_s, is_starved) == failures
