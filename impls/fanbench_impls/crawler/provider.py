"""The crawler's processes: one API with the index in it, and the workers."""

from collections.abc import Mapping
from pathlib import Path

from fanbench.core.deployment import Deployment
from fanbench.core.summary import Profile
from fanbench.core.units import format_duration
from fanbench.core.workload import Contender
from fanbench.systems.crawler.api.settings import Settings
from fanbench_impls.clients import BULK_TIMEOUT_S
from fanbench_impls.clients.redis_namespace import RedisMetadata, check_version, used_memory
from fanbench_impls.clients.servers import Servers
from fanbench_impls.crawler.frontier_order import STRATEGIES
from fanbench_impls.crawler.store import SCRIPTS, CrawlStore
from fanbench_impls.provider import API, WORKER, BaseProvider, Process
from fanbench_impls.serving.metadata import WorkReporter, check_namespace


class CrawlerProvider(BaseProvider[Settings]):
    strategies = STRATEGIES
    settings_type = Settings

    def stores(self) -> Mapping[str, tuple[str, ...]]:
        return {"redis": ("redis",)}

    def services(self, contender: Contender) -> tuple[str, ...]:
        return ("redis",)

    def profile(self, contender: Contender, dataset_file: Path) -> Profile:
        settings = self.settings(contender)
        period = format_duration(settings.recrawl_period_s)
        duplicates = {
            "off": "not looked for",
            "simhash": f"simhashes of shingles that differ in {settings.simhash_distance} bits or fewer",
            "minhash": f"a Jaccard overlap of shingles of {settings.least_jaccard:g} or more, by MinHash",
            "cosine": f"a cosine of word vectors of {settings.least_cosine:g} or more",
        }
        recrawl = {
            "fixed": f"GET every {period}",
            "head": f"HEAD every {period}, and GET if Last-Modified has moved",
            "learnt": f"after half the time between the page's changes, starting from {period}",
        }
        facts = {
            "Near duplicates": duplicates[settings.duplicates],
            "Revisits, in a continuous crawl": recrawl[settings.recrawl],
            "Query cache": f"{settings.query_cache:,} queries" if settings.query_cache else "off",
        }
        own = STRATEGIES.profile(contender)
        return Profile(idea=own.idea, facts=facts | own.facts)

    def roles(self, deployment: Deployment) -> list[str]:
        return [API] + [WORKER] * self.settings(deployment.contender).workers

    async def prepare(self, servers: Servers, deployment: Deployment) -> None:
        await check_version(servers.redis(timeout_s=BULK_TIMEOUT_S))

    async def count_bytes(self, servers: Servers, deployment: Deployment) -> int:
        return await used_memory(servers.redis(timeout_s=BULK_TIMEOUT_S))

    async def start(self, process: Process) -> None:
        """Each role imports only its own libraries."""
        contender = process.deployment.contender
        settings, redis = self.settings(contender), process.servers.redis(SCRIPTS)
        store = CrawlStore(redis, process.deployment.namespace, settings)
        metadata = RedisMetadata(redis, process.servers.prefix)
        await check_namespace(metadata, f"the crawler {contender.impl} with duplicates={settings.duplicates}")
        reporter = WorkReporter(metadata)
        process.tasks.create_task(reporter.keep_reporting())
        if process.role == WORKER:
            from fanbench_impls.crawler.worker import work

            process.tasks.create_task(work(store, settings, STRATEGIES.of(contender)(), reporter.work_counters))
        else:
            from fanbench_impls.crawler.routes import CrawlerRoutes
            from fanbench_impls.crawler.search import Search

            await (search := Search(store, settings.query_cache)).load()
            process.scheduler.every(settings.index_refresh_s, search.refresh)
            process.serve(CrawlerRoutes(store, search, reporter))
