"""A feed in the test's own process, with a clock and a worker that the test moves by hand."""

import asyncio
import json
import secrets
from contextlib import AsyncExitStack

import pytest
import uvloop

from fanbench.systems.feed.api.contract import NewPost
from fanbench.systems.feed.api.seed import Seed
from fanbench.systems.feed.api.settings import Settings
from fanbench.systems.feed.dataset import PRESENT_MS
from fanbench_impls.feed.choosing import rule_of
from fanbench_impls.feed.delivery import Delivery
from fanbench_impls.feed.ports import END_OF_TIME, Page, Relation
from fanbench_impls.feed.registry import STRATEGIES
from fanbench_impls.feed.rendering import parse_cursor
from fanbench_impls.feed.seeding import Seeding
from fanbench_impls.feed.service import Feed
from fanbench_impls.feed.stores.cassandra import cql
from fanbench_impls.feed.stores.registry import STORES
from fanbench_impls.feed.strategy import Parts
from fanbench_impls.serving.snowflake import Snowflakes
from fanbench_impls.serving.work import UNCOUNTED, WorkCounters, stats
from fanbench_impls.serving.worker import Worker

VARIANTS = {
    "push": ("push", {}),
    "pull": ("pull", {}),
    "hybrid": ("hybrid", {}),
    "grouped": ("grouped", {}),
    "grouped-hash": ("grouped", {"group_assignment": "hash", "hash_groups": 3}),
    "grouped-fair": ("grouped", {"group_tiers": True, "group_zones": 2, "fair_scheduling": True}),
    "adaptive": ("adaptive", {"review_after_views": 3, "push_cost": 4}),
}
FEED_STORES = [pytest.param(name, marks=[pytest.mark.slow] * (name == "cassandra")) for name in STORES]
# For tests with processes of their own, which take long on any store.
REAL_STORES = [pytest.param(name, marks=[pytest.mark.slow] * (name != "redis")) for name in STORES if name != "memory"]
# Cassandra is slow to create and drop tables, so a closed feed leaves its keyspace, emptied, to the next.
_emptied_keyspaces = []


def urls_of(request, store):
    services = STORES[store].services(Settings())
    return {name: request.getfixturevalue(f"{name.replace('-', '_')}_url") for name in services}


class LocalFeed:
    def __init__(self, variant, store, urls, dataset_file=None, wrap_store=None, **settings):
        impl, own_settings = VARIANTS.get(variant, (variant, {}))
        self.settings = Settings(**own_settings | settings)
        self.now_ms = PRESENT_MS
        self.loop = uvloop.new_event_loop()
        self.work_counters = WorkCounters()
        self.stack = AsyncExitStack()
        self.strategy = STRATEGIES[impl]
        self.layout = self.strategy.layout(self.settings)
        self._is_cassandra = store == "cassandra"
        self.namespace = _emptied_keyspaces.pop() if self._is_cassandra and _emptied_keyspaces else secrets.token_hex(4)
        self.backend = STORES[store].backend()(urls, self.namespace, self.settings)
        self.run(self._open(dataset_file, wrap_store))

    async def _open(self, dataset_file, wrap_store):
        await self.backend.prepare(dataset_file and Seeding(Seed.load(dataset_file), self.layout, self.settings))
        self.store = await self.backend.open(self.stack, serves_reads=True)
        self.parts = Parts(wrap_store(self.store) if wrap_store else self.store, self.settings, lambda: self.now_ms)
        self.feed = await self.another_api()
        self.delivery = Delivery(self.parts, self.layout, rule_of(self.strategy, self.parts))
        self.worker = Worker(self.store.jobs, self.delivery.perform)

    async def another_api(self):
        machine = await self.store.metadata.claim_machine_id()
        return Feed(self.parts, self.strategy, Snowflakes(machine, self.parts.clock))

    def close(self):
        if self._is_cassandra:
            self.run(self._empty_keyspace())
        self.run(self.stack.aclose())
        if not self._is_cassandra:
            self.run(self.backend.clean())
        self.run(asyncio.sleep(0))
        self.loop.close()

    async def _empty_keyspace(self):
        keyspace, tables = self.store.posts._keyspace, [table.split()[0] for table in cql.TABLES]
        await asyncio.gather(*(keyspace._change(f"TRUNCATE {{keyspace}}.{table}") for table in tables))
        await self.backend._redis().clean()
        _emptied_keyspaces.append(self.namespace)

    def run(self, awaitable, operation=UNCOUNTED):
        async def charged():
            self.work_counters.charge_to(operation)
            return await awaitable

        return self.loop.run_until_complete(charged())

    def publish(self, author, text="text"):
        return self.run(self.feed.publish(author, NewPost(text)), "publish")

    def delete(self, author, post_id):
        self.run(self.feed.delete(author, post_id), "delete")

    def relate(self, reader, author, relation=Relation.FOLLOW, on=True):
        self.run(self.feed.relate(reader, author, relation, on), "follow")

    def follow(self, reader, *authors):
        for author in authors:
            self.relate(reader, author)

    def unfollow(self, reader, author):
        self.relate(reader, author, on=False)

    def page(self, reader, limit=20, cursor=None):
        page = Page(END_OF_TIME if cursor is None else parse_cursor(cursor), limit)
        reply = json.loads(self.run(self.feed.read(reader, page), "read_feed"))
        return [int(item["post_id"]) for item in reply["items"]], reply["next_cursor"]

    def whole_feed(self, reader, limit=20):
        ids, cursor = self.page(reader, limit)
        while cursor is not None:
            assert len(ids) % limit == 0, "only the last page may be short"
            more, cursor = self.page(reader, limit, cursor)
            assert more, "a cursor promised more"
            ids += more
        return ids

    def backlog(self):
        return self.run(self.store.jobs.backlog())

    def take(self, most=100):
        return self.run(self.store.jobs.take(most))

    def complete(self, claim):
        self.run(self.worker.complete(claim))

    def drain(self):
        while self.backlog():
            for claim in self.take():
                self.complete(claim)

    def stats(self):
        self.run(self.store.metadata.add_counts(self.work_counters.take()))
        return stats(self.backlog(), self.run(self.store.metadata.counts()), ("inbox_writes",))

    def group_sizes(self, author):
        return {group: size for group, size in self.run(self.store.followers.groups(author)).sizes.items() if size}
