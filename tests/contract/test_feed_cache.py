"""What an API process keeps of Redis, while another process changes the data."""

import asyncio
import json
import random
from contextlib import closing

import pytest
from redis import Redis

from fanbench.systems.feed.api.contract import NewPost
from fanbench_impls.feed.ports import END_OF_TIME, Page, Relation
from fanbench_impls.feed.service import Feed
from fanbench_impls.feed.stores.redis.post_cache import OVERHEAD_BYTES
from fanbench_impls.feed.strategy import Parts
from fanbench_impls.serving.snowflake import Snowflakes
from support.feeds import LocalFeed, urls_of

READER = 9


class TwoProcesses(LocalFeed):
    """`read` goes to a second process, with connections and a cache of its own. All else goes to the first."""

    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        self.other_store = self.run(self.backend.open(self.stack, serves_reads=True))
        parts = Parts(self.other_store, self.settings, self.parts.clock)
        self.other = Feed(parts, self.strategy, Snowflakes(99, parts.clock))

    def read(self):
        """Returns the ids on the first page, and the read's work."""
        self.drain()
        self.work_counters.take()
        reply = json.loads(self.run(self.other.read(READER, Page(END_OF_TIME, 20)), "read"))
        work = {name.removeprefix("read."): amount for name, amount in self.work_counters.take().items()}
        return [int(item["post_id"]) for item in reply["items"]], work


@pytest.fixture
def two(request):
    feeds = []

    def two(variant, store="redis", **settings):
        feeds.append(TwoProcesses(variant, store, urls_of(request, store), **settings))
        feeds[-1].follow(READER, 1, 2, 3)
        return feeds[-1]

    yield two
    for feed in feeds:
        feed.close()


@pytest.fixture
def redis(redis_url):
    with closing(Redis.from_url(redis_url, protocol=2)) as redis:
        yield redis


@pytest.mark.parametrize("kind", ["redis", "redis-cluster"])
@pytest.mark.parametrize("strategy", ["push", "pull", "hybrid", "adaptive"])
def test_a_read_takes_one_round_trip_and_sees_another_processs_writes_at_once(two, strategy, kind):
    feed = two(strategy, kind)
    posts = [feed.publish(author) for author in (1, 2)]
    assert feed.read()[0] == posts[::-1]
    posts.append(feed.publish(3))
    shown, work = feed.read()
    assert (shown, work["round_trips"], work["post_cache_hits"], work["post_cache_lookups"]) == (posts[::-1], 1, 3, 3)
    feed.delete(2, posts.pop(1))
    assert feed.read()[0] == posts[::-1]
    feed.relate(READER, 3, Relation.MUTE)
    assert feed.read()[0] == posts[:1]


@pytest.mark.parametrize("strategy", ["push", "pull"])
@pytest.mark.parametrize("left", [0, 1])
def test_changes_that_were_trimmed_away_unseen_still_take_effect(two, redis, strategy, left):
    feed = two(strategy)
    posts = [feed.publish(author) for author in (1, 2, 3)]
    assert feed.read()[0] == posts[::-1]
    feed.delete(2, posts[1])
    feed.relate(READER, 3, Relation.BLOCK)
    new = [feed.publish(1), feed.publish(1)]
    redis.xtrim(feed.backend.keys.changes, left, approximate=False)
    for _ in range(3):
        shown, work = feed.read()
        assert shown == [*new[::-1], posts[0]]
    assert work["post_cache_hits"] == work["post_cache_lookups"]


@pytest.mark.parametrize("strategy", ["push", "pull", "hybrid"])
def test_posts_that_redis_has_lost_are_not_served_from_the_cache(two, strategy):
    feed = two(strategy, celebrity_threshold=1)
    lost = feed.publish(1)
    assert feed.read()[0] == [lost]
    feed.run(feed.backend.clean())
    feed.run(feed.backend.prepare(None))
    feed.follow(READER, 1, 2)
    post = feed.publish(2)
    assert feed.read()[0] == [post]


def test_the_change_feed_is_bounded_and_carries_no_long_post(two, redis):
    feed = two("pull")
    feed.read()
    post = feed.publish(1, "x" * 10_000)
    assert len(redis.xrevrange(feed.backend.keys.changes, count=1)[0][1][b"c"]) < 100
    assert feed.read()[0] == [post]

    async def flood():
        await asyncio.gather(*(feed.store.posts.publish((post + n, 4), b"{}", None, False) for n in range(1, 10_500)))

    feed.run(flood())
    assert redis.xlen(feed.backend.keys.changes) <= 10_100


@pytest.mark.parametrize("strategy", ["push", "pull"])
def test_a_fill_that_races_a_delete_does_not_outlast_it(two, strategy):
    feed = two(strategy)

    async def race(post, turns):
        reading = asyncio.ensure_future(feed.other.read(READER, Page(END_OF_TIME, 20)))
        for _ in range(turns):
            await asyncio.sleep(0)
        await feed.feed.delete(1, post)
        await asyncio.gather(reading, feed.other.read(READER, Page(END_OF_TIME, 20)))

    for turns in range(0, 200, 5):
        # It is too long for the change feed, so the read has to fetch it.
        post = feed.run(feed.feed.publish(1, NewPost("x" * 2_000)))
        feed.drain()
        feed.run(race(post, turns))
        assert feed.read()[0] == []


def test_caches_that_are_too_small_stay_in_bounds_and_change_no_answer(two):
    # Room for a few posts, and for two timelines once the index has taken its share.
    feed = two("pull", post_cache_bytes=2_000, timeline_cache_bytes=3 * 8 * 22)
    feed.unfollow(READER, 3)
    feed.follow(READER, 30)
    posts = []
    for author in [1, 30, 2, 1] * 15:
        posts.insert(0, feed.publish(author))
        shown, work = feed.read()
        assert shown == posts[:20]
        held = feed.other_store.cache._posts.bodies.values()
        assert 0 < sum(len(body) + OVERHEAD_BYTES for body in held) <= 2_000
    assert (work["timeline_cache_hits"], work["timeline_cache_lookups"]) == (2, 3)


def test_timelines_are_cached_however_large_the_ids_of_their_authors(two):
    # The index has 8 rows and 33 slots, so the second of these finds its slot taken by the first.
    feed, large = two("pull", timeline_cache_bytes=10 * 8 * 22), [2**40, 2**40 + 33, 2**63 - 1]
    posts = [feed.publish(author) for author in (1, 2, 3)]
    assert feed.read()[0] == posts[::-1]
    feed.follow(READER, *large)
    for author in [*large, 2, *large]:
        posts.append(feed.publish(author))
        shown, work = feed.read()
        assert shown == posts[::-1]
    assert (work["timeline_cache_hits"], work["timeline_cache_lookups"], work["round_trips"]) == (6, 6, 1)
    feed.run(feed.feed.delete(large[-1], posts.pop()))
    assert feed.read()[0] == posts[::-1]


def test_pull_counts_the_same_entries_with_the_cache_as_without(two):
    counted = []
    for size in (0, 1_000_000):
        feed = two("pull", timeline_cache_bytes=size)
        feed.follow(READER, *range(10, 50))
        for number in range(90):
            feed.publish(10 + number * number % 37)
            feed.publish(10 + number % 30)
        feed.read()
        shown, work = feed.read()
        counted.append((len(shown), work["follows_read"], work["entries_read"], work["posts_read"]))
    assert counted[0] == counted[1]


@pytest.mark.parametrize("limit", [1, 3, 4, 11])
def test_pages_go_on_past_the_end_of_the_cached_timelines(two, limit):
    feed, chance = two("pull", page_size=3), random.Random(limit)
    feed.follow(READER, *range(10, 30))
    posts = [feed.publish(chance.choice([1, 1, 1, 2, chance.randrange(10, 30)])) for _ in range(120)]
    assert feed.whole_feed(READER, limit) == posts[::-1]


def test_reads_that_find_the_same_timelines_missing_fetch_them_once(two):
    feed = two("pull")
    feed.publish(1)

    async def together():
        return await asyncio.gather(*(feed.other.read(READER, Page(END_OF_TIME, 20)) for _ in range(10)))

    assert [len(json.loads(page)["items"]) for page in feed.run(together(), "read")] == [1] * 10
    # Each read looks at the latest post and opens its timeline.
    assert feed.work_counters.take()["read.entries_read"] == 2 * 10 + 1


def test_sources_are_found_whatever_the_width_of_their_ids(two):
    feed = two("pull")
    # The bytes of the last one also lie across two neighbours.
    followed, strangers = {1, 2, 3}, [2**32 + 1, 2**24 * 2]
    for author, on in [(2, False), (2, True), (2**63 - 1, True), (1, False), (2**32, True), (3, False), (7, True)]:
        feed.relate(READER, author, on=on)
        (followed.add if on else followed.remove)(author)
        assert sorted(feed.run(feed.store.relations.sources(READER))) == sorted(followed)
        asked = [*followed, *strangers, 2**24, author]
        assert [each for each in asked if feed.run(feed.store.relations.follows(READER, each))] == [
            each for each in asked if each in followed
        ]
    posts = [feed.publish(author) for author in sorted(followed)]
    assert feed.read()[0] == posts[::-1]
    for author in followed:
        feed.unfollow(READER, author)
    assert feed.read()[0] == []
