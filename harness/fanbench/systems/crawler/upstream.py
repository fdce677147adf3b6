"""The mock upstream, which serves the web and starts the crawl. It is run with `python -m` and a config file.

It speaks with the runner as a generator does, and leaves the site's log in place of a spool.
"""

import asyncio
import gc
import os
import sys
import time
from contextlib import closing
from pathlib import Path

import msgspec
import uvloop
from msgspec.structs import replace

from fanbench.core.deployment import Stats
from fanbench.core.history import describe_status, is_ok
from fanbench.core.units import NS_PER_S
from fanbench.generator.config import DRIVEN, READY, GeneratorConfig, GeneratorReport, standard_input
from fanbench.generator.encoding import encode_request, uncounted
from fanbench.generator.fetcher import Fetcher
from fanbench.systems.crawler.api.contract import Crawl, Progress
from fanbench.systems.crawler.site import Site, save_visits
from fanbench.systems.crawler.spec import WebSpec
from fanbench.systems.crawler.web import Web

SETUP_FILE = "web.json"
"""This file lies beside the trace."""

_TIMEOUT_S, _POLL_EVERY_S, _GRACE_S, _TICK_S = 30.0, 0.2, 30.0, 0.05
# Below the generator, whose lag would make the trial invalid, and above the servers.
_NICENESS = 4


class CrawlSetup(msgspec.Struct, frozen=True):
    web: WebSpec
    seed: int
    crawl: Crawl


class _Upstream:
    def __init__(self, config: GeneratorConfig, setup: CrawlSetup, site: Site, port: int) -> None:
        self._target, self._site = config.target, site
        self._crawl = replace(setup.crawl, via=f"127.0.0.1:{port}")
        self.client = Fetcher(config.target, 1, _TIMEOUT_S)
        self.failure = ""
        self.longest_stall_s = 0.0

    async def measure_stalls(self) -> None:
        while True:
            before = time.monotonic()
            await asyncio.sleep(_TICK_S)
            self.longest_stall_s = max(self.longest_stall_s, time.monotonic() - before - _TICK_S)

    async def start_crawl(self) -> None:
        self._site.started_ns = time.monotonic_ns()
        status, _ = await self._ask("POST", "/v1/crawl", msgspec.json.encode(self._crawl))
        if not is_ok(status):
            hint = "; a target needs a --reset between its crawls" * (status == 409)
            self.failure = f"the crawl could not be started ({describe_status(status)}){hint}"

    async def wait_until_indexed(self) -> None:
        deadline = time.monotonic() + self._crawl.time_limit_s + _GRACE_S
        while not self.failure:
            await asyncio.sleep(_POLL_EVERY_S)
            (_, progress), (status, stats) = await self._ask("GET", "/v1/crawl"), await self._ask("GET", "/v1/stats")
            try:
                is_running = msgspec.json.decode(progress, type=Progress).state == "running"
                if not is_running and not (is_ok(status) and msgspec.json.decode(stats, type=Stats).backlog):
                    return
            except ValueError as error:
                self.failure = f"the crawl's progress could not be read: {error}"
            if time.monotonic() > deadline:
                self.failure = "the crawl before the searches did not end within crawl_time"

    async def _ask(self, method: str, path: str, body: bytes = b"") -> tuple[int, bytes]:
        request = uncounted(encode_request(method, path, [("Content-Type", "application/json")], body))
        return (await self.client.fetch(self._target.addressed([request])[0]))[1:]


async def serve(config: GeneratorConfig) -> None:
    setup = msgspec.json.decode(Path(config.trace.path).with_name(SETUP_FILE).read_bytes(), type=CrawlSetup)
    os.nice(_NICENESS)
    site, commands = Site(Web(setup.web, setup.seed)), await standard_input()
    gc.freeze()
    server = await site.listen()
    upstream = _Upstream(config, setup, site, server.sockets[0].getsockname()[1])
    stall_monitor = asyncio.create_task(upstream.measure_stalls())
    with closing(server), closing(upstream.client.pool):
        if setup.web.crawl == "before":
            await upstream.start_crawl()
            await upstream.wait_until_indexed()
        print(READY, flush=True)
        origin_ns = int((await commands.readline()).split()[1])
        ending = asyncio.create_task(commands.readline())
        await asyncio.wait([ending], timeout=max(0, origin_ns - time.monotonic_ns()) / NS_PER_S)
        if setup.web.crawl != "before" and not ending.done():
            await upstream.start_crawl()
        print(DRIVEN, flush=True)
        await ending
    stall_monitor.cancel()
    lasted_s = (time.monotonic_ns() - site.started_ns) / NS_PER_S
    notes = {"failure": upstream.failure, "lasted_s": str(lasted_s), "longest_stall_s": str(upstream.longest_stall_s)}
    save_visits(Path(config.spool_path), site.visits, notes)
    Path(config.report_path).write_bytes(msgspec.msgpack.encode(GeneratorReport(0, None, [], time.process_time())))


if __name__ == "__main__":
    uvloop.run(serve(msgspec.msgpack.decode(Path(sys.argv[1]).read_bytes(), type=GeneratorConfig)))
