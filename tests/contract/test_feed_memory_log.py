"""memory-log's replicas on a real Redis: what they promise each other, and how they recover."""

import asyncio
import json
import random
from contextlib import AsyncExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from redis import Redis

from fanbench.core.errors import InputError
from fanbench.systems.feed.api.contract import NewPost
from fanbench.systems.feed.dataset import build_dataset
from fanbench.systems.feed.spec import DatasetSpec
from fanbench_impls.feed.embedded import embedded_workers
from fanbench_impls.feed.ports import END_OF_TIME, Page, Relation
from fanbench_impls.feed.seeding import Seeding, around_probes
from fanbench_impls.feed.service import Feed
from fanbench_impls.feed.stores.memory_log import parts, replica
from fanbench_impls.feed.stores.memory_log.schema import Keys
from fanbench_impls.feed.strategy import Parts
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.snowflake import Snowflakes

pytestmark = pytest.mark.parametrize("store", ["memory-log"], indirect=True)
STAR = 1


class Peer:
    """Another API process of the same feed, with its workers."""

    def __init__(self, feed, works=True):
        self._feed, self._stack = feed, AsyncExitStack()
        feed.stack.push_async_callback(self._stack.aclose)
        feed.run(self._open(works))

    async def _open(self, works):
        feed = self._feed
        self.store = await feed.backend.open(self._stack, serves_reads=True)
        self.replica, parts = self.store.replica, Parts(self.store, feed.settings, feed.parts.clock)
        self.api = Feed(parts, feed.strategy, Snowflakes(await self.store.metadata.claim_machine_id(), parts.clock))
        for worker in embedded_workers(parts, feed.layout) if works else ():
            self._stack.callback(asyncio.create_task(worker).cancel)

    def freeze(self):
        for task in self.replica._tasks.values():
            task.cancel()

    def thaw(self):
        self._feed.run(self.replica.open())

    def ids(self, reader):
        page = json.loads(self._feed.run(self.api.read(reader, Page(END_OF_TIME, 1_000))))
        return [int(item["post_id"]) for item in page["items"]]


@pytest.fixture
def redis(store):
    with closing(Redis.from_url(store[1]["redis"], protocol=2)) as redis:
        yield redis


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(replica, "LEASE_S", 0.3)


def until(feed, condition):
    async def wait():
        async with asyncio.timeout(20):
            while not condition():
                await asyncio.sleep(0.005)

    feed.run(wait())


def settle(feed):
    """Does this replica's jobs, and waits for the others'."""
    while feed.backlog():
        while feed.store.replica.state.jobs.deliveries:
            feed.complete(*feed.take(1))


def test_an_acknowledged_write_is_in_every_replica_and_a_read_makes_no_round_trip(open_feed):
    feed = open_feed("pull")
    peer = Peer(feed)
    feed.follow(2, STAR)
    posts = [feed.publish(STAR), feed.run(peer.api.publish(STAR, NewPost("text")))]
    assert peer.ids(2) == feed.whole_feed(2) == posts[::-1]
    feed.delete(STAR, posts[1])
    assert peer.ids(2) == posts[:1]
    feed.relate(2, STAR, Relation.MUTE)
    assert peer.ids(2) == []
    assert "round_trips" not in feed.stats().by_operation["read_feed"]
    assert feed.stats().by_operation["publish"]["round_trips"] == 1


def test_the_backlog_is_empty_only_when_every_replica_has_delivered(open_feed):
    feed = open_feed("push")
    for reader in (2, 3, 4):
        feed.follow(reader, STAR)
    feed.drain()
    idle = Peer(feed, works=False)
    feed.publish(STAR)
    feed.complete(*feed.take())
    assert feed.backlog() >= 3
    assert not idle.replica.is_current(), "it has jobs from before it joined"


def test_a_frozen_replica_holds_writes_up_until_it_has_stopped_serving(open_feed, short_lease):
    feed = open_feed("push")
    peer = Peer(feed)
    feed.follow(2, STAR)
    first = feed.publish(STAR)
    settle(feed)
    feed.run(peer.replica.catch_up())
    peer.freeze()
    feed.delete(STAR, first)
    assert not peer.replica.is_current()
    second = feed.publish(STAR)
    settle(feed)
    peer.thaw()
    feed.run(peer.replica.catch_up())
    assert peer.ids(2) == [second]


def test_the_log_is_trimmed_and_a_replica_behind_the_trim_loads_the_snapshot(open_feed, redis, short_lease):
    feed = open_feed("hybrid", snapshot_every=10, celebrity_threshold=1)
    peer, keys = Peer(feed), Keys(feed.namespace)
    feed.follow(2, STAR)
    posts = [feed.publish(STAR)]
    assert peer.ids(2) == posts
    peer.freeze()
    posts += [feed.publish(STAR) for _ in range(60)]
    until(feed, lambda: redis.xlen(keys.log) <= 25)
    peer.thaw()
    until(feed, peer.replica.is_current)
    assert peer.ids(2) == posts[::-1]


def test_a_request_that_waits_for_jobs_is_not_let_in_when_a_load_discards_them(open_feed, monkeypatch):
    feed = open_feed("push")
    feed.follow(2, STAR)
    behind = Peer(feed, works=False).replica
    load = behind._snapshots.load

    async def slow_load(take):
        take(parts.Start(1))
        await asyncio.sleep(0.1)
        return await load(take)

    async def request():
        waiting = asyncio.create_task(behind.catch_up())
        for _ in range(2):
            await behind.barrier()
        behind._epoch = b"another"
        await waiting

    monkeypatch.setattr(behind._snapshots, "load", slow_load)
    with pytest.raises(StoreUnavailable, match="catching up"):
        feed.run(request())


@pytest.mark.parametrize("snapshot_every", [7, 1_000], ids=["from a snapshot", "from the log alone"])
def test_a_fan_out_that_was_half_done_is_finished_by_the_next_process(open_feed, redis, snapshot_every):
    feed = open_feed("grouped", group_size=2, snapshot_every=snapshot_every)
    for reader in range(10, 15):
        feed.follow(reader, STAR)
    feed.drain()
    post = feed.publish(STAR)
    for _ in range(2):
        feed.complete(*feed.take(1))
    feed.follow(3, 4)
    if snapshot_every == 7:
        until(feed, lambda: redis.hget(Keys(feed.namespace).head, "records") == b"7")
    assert feed.whole_feed(14) == []
    later = Peer(feed)
    until(feed, later.replica.is_current)
    assert [later.ids(reader) for reader in range(10, 15)] == [[post]] * 5


@pytest.mark.parametrize("variant", ["grouped", "hybrid", "adaptive"])
def test_snapshots_that_are_taken_amid_writes_restore_the_same_feeds(open_feed, redis, monkeypatch, variant):
    monkeypatch.setattr(parts, "MOST_ITEMS", 2)
    monkeypatch.setattr("fanbench_impls.feed.stores.memory_log.inboxes.PART_BYTES", 4)
    feed = open_feed(variant, snapshot_every=25, inbox_size=6, group_size=3, celebrity_threshold=6)
    chance, posts, users = random.Random(variant), {}, [*range(1, 9), 2**63 - 1]
    for step in range(300):
        feed.now_ms += 1_000
        reader, author = chance.sample(users, 2)
        match chance.choice(["publish", "publish", "relate", "relate", "read", "work", "delete"]):
            case "publish":
                posts[feed.publish(author)] = author
            case "relate":
                relation = chance.choice([Relation.FOLLOW] * 4 + [Relation.MUTE])
                feed.relate(reader, author, relation, chance.random() < 0.6)
            case "read":
                feed.page(reader)
            case "work":
                settle(feed)
            case "delete" if posts:
                feed.delete(posts.pop(post := chance.choice(list(posts))), post)
        if step % 100 == 99:
            later = Peer(feed)
            settle(feed)
            for user in users:
                sources = feed.run(feed.store.relations.sources(user))
                assert later.ids(user) == sorted((post for post in posts if posts[post] in sources), reverse=True)
            feed.run(later._stack.aclose())
    assert int(redis.hget(Keys(feed.namespace).head, "records")) > 25


def test_a_follow_that_another_replica_stops_pulling_loses_no_post_meanwhile(open_feed):
    feed = open_feed("adaptive", review_after_views=2, push_cost=1)
    peer = Peer(feed, works=False)
    feed.run(feed.store.relations.change(-2, STAR, Relation.FOLLOW, True, None))
    feed.run(feed.store.relations.change(2, STAR, Relation.FOLLOW, True, None))
    assert peer.ids(2) == []
    post = feed.publish(STAR)
    for _ in range(3):
        feed.now_ms += 1_000
        feed.page(2)
    assert not feed.run(peer.store.relations.sources(-2))
    assert peer.ids(2) == [post]


def test_a_replica_does_not_go_on_from_entries_that_the_log_has_lost(open_feed, redis):
    feed, keys = (feed := open_feed("pull")), Keys(feed.namespace)
    feed.follow(2, STAR)
    kept, _lost = feed.publish(STAR), feed.publish(STAR)
    entries = redis.xrange(keys.log)
    redis.delete(keys.log)
    # As after a restart that lost the last entry, when another replica has written since.
    for (entry_id, _), (_, fields) in zip(entries, [*entries[:2], entries[0]], strict=True):
        redis.xadd(keys.log, fields, entry_id)
    feed.store.replica._redis.close()
    until(feed, lambda: len(feed.store.replica.state.posts.entries) == 2 and feed.store.replica.is_current())
    assert feed.whole_feed(2) == [kept]


def test_posts_past_the_bound_are_refused_and_the_rest_are_still_served(open_feed, tmp_path):
    feed = open_feed("pull", post_memory_bytes=5_000)
    feed.follow(2, STAR)
    posts = [feed.publish(STAR, "a" * 1_000) for _ in range(4)]
    with pytest.raises(StoreUnavailable, match="post_memory"):
        feed.publish(STAR)
    feed.delete(STAR, posts.pop())
    posts.append(feed.publish(STAR))
    assert feed.whole_feed(2) == posts[::-1]
    seeding = Seeding(build_dataset(DatasetSpec(users=30, mean_followers=5), 7).seed, feed.layout, feed.settings)
    with pytest.raises(InputError, match="post_memory"):
        feed.run(feed.backend.prepare(seeding))


@pytest.mark.parametrize("growth", ["read", "follow", "mute"])
def test_users_and_relations_past_the_bound_are_refused_and_the_rest_are_still_served(open_feed, redis, growth):
    feed = open_feed("push", graph_memory_bytes=5_000, snapshot_every=5)
    feed.follow(2, STAR)
    grow = {"read": feed.page, "follow": lambda user: feed.follow(user, 3)}
    grow["mute"] = lambda user: feed.relate(2, user, Relation.MUTE)
    with pytest.raises(StoreUnavailable, match="graph_memory"):
        list(map(grow[growth], range(10, 60)))
    post = feed.publish(STAR)
    feed.drain()
    assert feed.whole_feed(2) == [post]
    feed.relate(2, STAR, Relation.FOLLOW, False)
    assert feed.whole_feed(2) == []
    assert Peer(feed).replica.state.relations.size_bytes() == feed.store.replica.state.relations.size_bytes()


def test_data_stored_counts_every_replica(open_feed, tmp_path):
    seed = build_dataset(DatasetSpec(users=2_000, mean_followers=50), 7).seed
    seed.save(path := tmp_path / "dataset.npz")
    feed = open_feed("push", dataset_file=path)
    alone = feed.run(feed.backend.stored_bytes())
    Peer(feed)
    assert feed.run(feed.backend.stored_bytes()) - alone > 8 * len(seed.followers)


@pytest.mark.parametrize("variant", ["grouped", "hybrid"])
def test_an_amended_seed_with_passive_users_is_the_whole_seed(open_feed, tmp_path, variant):
    seed = build_dataset(DatasetSpec(users=30, mean_followers=5, posts_per_day=2), 7).seed
    star = seed.followees[0]
    passive = {"passive_authors": np.array([star]), "passive_counts": np.array([40])}
    seed = replace(seed, probe_follows=np.arange(3), **passive)
    seed.save(whole := tmp_path / "whole.npz")
    seed.shared().save(shared := tmp_path / "shared.npz")
    settings = {"celebrity_threshold": int(seed.follower_counts()[star]), "group_size": 7}
    seeded, amended = (open_feed(variant, dataset_file=path, **settings) for path in (whole, shared))
    amended.run(amended.backend.amend(*around_probes(seed, amended.layout, amended.settings)))
    until(amended, lambda: amended.store.replica.state.followers.total(star) == seed.follower_counts()[star])
    until(amended, amended.store.replica.is_current)

    def inboxes(feed):
        feed.publish(int(star))
        feed.drain()
        read, everything = feed.store.inboxes.read, Page(END_OF_TIME, 999)
        return [feed.run(read(user, everything, feed.now_ms, 0)) for user in range(1, seed.id_limit + 40)]

    assert inboxes(amended) == inboxes(seeded)
    assert len(amended.whole_feed(seed.id_limit + 39)) == np.count_nonzero(seed.post_authors == star) + 1


def test_a_long_fan_out_gives_way_to_requests(open_feed, tmp_path):
    seed = build_dataset(DatasetSpec(users=30, mean_followers=5, history_days=0), 7).seed
    replace(seed, passive_authors=np.array([STAR]), passive_counts=np.array([300_000])).save(tmp_path / "dataset.npz")
    feed = open_feed("push", dataset_file=tmp_path / "dataset.npz")
    jobs, seen = feed.store.replica.state.jobs, set()
    post = feed.publish(STAR)

    async def watch():
        delivering = asyncio.create_task(feed.worker.complete(*await feed.store.jobs.take(1)))
        while not delivering.done():
            seen.add(jobs.deliveries)
            await asyncio.sleep(0)

    feed.run(watch())
    assert len(seen) > 2
    assert feed.whole_feed(seed.id_limit + 299_999) == [post]
