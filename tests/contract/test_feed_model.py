"""Every strategy on every store against a plain model, with inboxes, lists and groups small enough to overflow."""

import asyncio
import dataclasses
import random
from collections import defaultdict

from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from fanbench.systems.feed.api.contract import NewPost
from fanbench_impls.feed.ports import END_OF_TIME, Page, Relation
from fanbench_impls.serving.worker import Worker
from support.feeds import LocalFeed

TINY = {
    "inbox_size": 4,
    "celebrity_threshold": 3,
    "celebrity_list_size": 3,
    "group_size": 3,
    "inbox_life_s": 100,
    "skip_inactive_after_s": 30,
}
# The strategies' logic is searched longest where that is cheapest. Each variant has seeds of its own, so a store meets
# this many different sequences and races with each of them.
EXAMPLES = {"memory": 12, "memory-log": 8, "redis": 6, "redis-cluster": 4, "postgres": 4, "cassandra": 3}
RACES = {"memory": 4, "memory-log": 2, "redis": 2, "redis-cluster": 1, "postgres": 1, "cassandra": 1}
USERS = range(1, 8)
readers, authors = st.sampled_from(USERS), st.sampled_from(USERS[:3])


class Model:
    def __init__(self):
        self.posts = {}
        self.relations = defaultdict(set)

    def feed(self, reader):
        shown = (post for post, author in self.posts.items() if self.relations[reader, author] == {Relation.FOLLOW})
        return sorted(shown, reverse=True)


def test_any_sequence_of_operations_matches_the_model(variant, store):
    @seed(variant)
    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.feed, self.model, self.held = LocalFeed(variant, *store, **TINY), Model(), []

        @initialize(pairs=st.lists(st.tuples(readers, authors), min_size=6, max_size=16))
        def start_with_follows(self, pairs):
            for reader, author in pairs:
                self.relate(reader, author, Relation.FOLLOW, True)

        @rule(author=authors, count=st.integers(1, 5))
        def publish(self, author, count):
            for _ in range(count):
                self.model.posts[self.feed.publish(author)] = author

        @precondition(lambda self: self.model.posts)
        @rule(data=st.data())
        def delete(self, data):
            post = data.draw(st.sampled_from(sorted(self.model.posts)))
            self.feed.delete(self.model.posts.pop(post), post)

        @rule(reader=readers, author=authors, relation=st.sampled_from([Relation.FOLLOW, *Relation]), on=st.booleans())
        def relate(self, reader, author, relation, on):
            if reader != author:
                self.feed.relate(reader, author, relation, on)
                relations = self.model.relations[reader, author]
                (relations.add if on else relations.discard)(relation)

        @rule(seconds=st.sampled_from([1, 40, 120]))
        def wait(self, seconds):
            self.feed.now_ms += seconds * 1000

        @precondition(lambda self: not self.held)
        @rule()
        def take_jobs(self):
            if self.feed.backlog():
                self.held = self.feed.take()

        @precondition(lambda self: self.held)
        @rule(data=st.data(), twice=st.booleans())
        def finish_a_job_out_of_order(self, data, twice):
            claim = self.held.pop(data.draw(st.integers(0, len(self.held) - 1)))
            for _ in range(1 + twice):
                self.feed.complete(claim)

        @rule(reader=readers, limit=st.integers(1, 6))
        def read_in_mid_flight(self, reader, limit):
            got = self.feed.whole_feed(reader, limit)
            assert got == [post for post in self.model.feed(reader) if post in got]

        @rule(reader=readers, limit=st.integers(1, 6))
        def read_after_the_drain(self, reader, limit):
            while self.held:
                self.feed.complete(self.held.pop())
            self.feed.drain()
            assert self.feed.whole_feed(reader, limit) == self.model.feed(reader)

        def teardown(self):
            try:
                for reader in USERS:
                    self.read_after_the_drain(reader, 3)
            finally:
                self.feed.close()

    run_state_machine_as_test(Machine, settings=settings(max_examples=EXAMPLES[store[0]], stateful_step_count=40))


class Delayed:
    """A port whose every call waits a random number of loop turns, so that operations interleave."""

    def __init__(self, port, chance):
        self._port, self._chance = port, chance

    def __getattr__(self, name):
        async def call(*arguments):
            for _ in range(self._chance.choice([0, 0, 1, 5, 40])):
                await asyncio.sleep(0)
            return await getattr(self._port, name)(*arguments)

        return call


def test_racing_operations_leave_feeds_that_match_the_relations(open_feed, variant, store):
    for repeat in range(RACES[store[0]]):
        check_a_race(open_feed, variant, random.Random(f"{variant} {repeat}"))


def check_a_race(open_feed, variant, chance):
    def delayed(store):
        ports = ("posts", "relations", "followers", "inboxes", "celebrities")
        return dataclasses.replace(store, **{name: Delayed(getattr(store, name), chance) for name in ports})

    feed = open_feed(variant, wrap_store=delayed, **TINY | {"inbox_size": 50})
    posts = {}

    async def client():
        for _ in range(40):
            reader, author = chance.choice(range(4, 12)), chance.choice(USERS[:3])
            feed.now_ms += chance.choice([1, 1, 5_000])
            match chance.choice(["publish", "relate", "relate", "read"]):
                case "publish":
                    posts[await feed.feed.publish(author, NewPost("text"))] = author
                case "relate":
                    relation = chance.choice([Relation.FOLLOW] * 5 + [Relation.MUTE])
                    await feed.feed.relate(reader, author, relation, chance.random() < 0.5)
                case "read":
                    await feed.feed.read(reader, Page(END_OF_TIME, 3))

    async def race():
        worker = asyncio.create_task(Worker(feed.store.jobs, feed.delivery.perform, concurrency=6).run())
        await asyncio.gather(*(client() for _ in range(8)))
        while await feed.store.jobs.backlog():
            await asyncio.sleep(0.002)
        for author in USERS[:3]:
            posts[await feed.feed.publish(author, NewPost("last"))] = author
        while await feed.store.jobs.backlog():
            await asyncio.sleep(0.002)
        worker.cancel()
        await asyncio.wait([worker])
        return {reader: await feed.store.relations.sources(reader) for reader in range(4, 12)}

    for reader, sources in feed.run(race()).items():
        assert feed.whole_feed(reader) == sorted((post for post in posts if posts[post] in sources), reverse=True)
