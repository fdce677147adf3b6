"""Redis's inboxes, which take entries in any order, beside the memory store's, which sorts each as it comes."""

import random
from contextlib import closing

import pytest
from redis import Redis

from fanbench.systems.feed.dataset import build_dataset
from fanbench.systems.feed.spec import DatasetSpec
from fanbench_impls.feed.ports import END_OF_TIME, Page
from fanbench_impls.serving.errors import StoreUnavailable
from support.feeds import LocalFeed

pytestmark = pytest.mark.parametrize("store", ["redis"], indirect=True)
# Of several lengths, since the commands are encoded by length.
READERS = [7, 8, 42, 2**63 - 1]
FIRST_ID = 0x2525 << 48  # Its bytes spell "%%".


def inboxes_in(store, feed):
    with Redis.from_url(store[1]["redis"]) as redis:
        keys = redis.keys(f"fanbench:{feed.namespace}:inbox:*")
        return [(redis.strlen(key), redis.memory_usage(key), redis.ttl(key)) for key in keys]


@pytest.mark.parametrize("settings", [{}, {"skip_inactive_after_s": 60}], ids=["appended", "looked at first"])
def test_late_and_repeated_entries_read_as_if_each_came_once_and_in_order(open_feed, store, settings):
    async def history(inboxes, chance):
        seen, tokens = [], [await inboxes.begin(reader, 1, 0) for reader in READERS[1:]]
        for newest in range(100, 700):
            lateness = [chance.choice([0, 0, 0, 1, 3, 70]) for _ in range(chance.choice([1, 1, 1, 1, 4]))]
            entries = [(FIRST_ID + newest - late, 5) for late in set(lateness)]
            seen.append(await inboxes.add(chance.sample(READERS, 3), entries, 0))
            if newest == 120:
                for reader, token in zip(READERS[1:], tokens, strict=True):
                    await inboxes.complete(reader, token, [(FIRST_ID + 1, 5), (FIRST_ID + 110, 5)])
            if chance.random() < 0.2:
                before = chance.choice([END_OF_TIME, END_OF_TIME - 1, FIRST_ID + chance.randrange(newest), 0])
                seen.append(await inboxes.read(chance.choice(READERS), Page(before, chance.choice([1, 5, 50])), 1, 0))
        return seen + [await inboxes.read(reader, Page(END_OF_TIME, 999), 1, 0) for reader in READERS]

    feed = open_feed("push", inbox_size=30, **settings)
    with closing(LocalFeed("push", "memory", {}, inbox_size=30, **settings)) as model:
        expected = model.run(history(model.store.inboxes, random.Random(1)))
    assert feed.run(history(feed.store.inboxes, random.Random(1))) == expected
    assert [ttl > 0 for _, _, ttl in inboxes_in(store, feed)] == [True] * 3


def test_the_keys_that_appends_create_are_no_inboxes(open_feed, store):
    feed = open_feed("push")
    feed.follow(2, 1)
    post = feed.publish(1)
    feed.drain()
    with Redis.from_url(store[1]["redis"]) as redis:
        # As if workers had died before they could delete it.
        redis.set(f"fanbench:{feed.namespace}:inbox:2", (post + 1).to_bytes(8).ljust(16, b"\0") * 40)
    assert feed.whole_feed(2) == [post]


def test_a_seeded_inbox_takes_as_much_memory_as_one_that_grew(open_feed, store, tmp_path):
    seed = build_dataset(DatasetSpec(users=60, mean_followers=15, posts_per_day=4, history_days=3), 7).seed
    seed.save(tmp_path / "dataset.npz")
    seeded, grown = (
        open_feed("push", dataset_file=tmp_path / "dataset.npz", inbox_size=200),
        open_feed("push", inbox_size=200),
    )

    async def grow(inboxes):
        for reader in range(1, seed.id_limit):
            await inboxes.complete(reader, await inboxes.begin(reader, 1, 0), [])
        for entry in zip(seed.post_ids.tolist(), seed.post_authors.tolist(), strict=True):
            await inboxes.add(seed.followers[seed.followees == entry[1]].tolist(), [entry], 0)
        await grown.store.metadata.ping()

    grown.run(grow(grown.store.inboxes))
    (length, memory, _), (grown_length, grown_memory, _) = (
        map(sum, zip(*inboxes_in(store, feed), strict=True)) for feed in (seeded, grown)
    )
    assert grown_length == length
    assert grown_memory == pytest.approx(memory, rel=0.05)
    assert memory < 1.3 * length


def test_one_refused_append_among_many_fails_the_delivery(open_feed, store):
    feed = open_feed("push")
    feed.follow(2, 1)
    with Redis.from_url(store[1]["redis"]) as redis:
        redis.sadd(f"fanbench:{feed.namespace}:inbox:5", "no string")

    async def deliver(readers):
        return await feed.store.inboxes.add(readers, [(FIRST_ID, 1)], 0)

    with pytest.raises(StoreUnavailable, match="WRONGTYPE"):
        feed.run(deliver(range(1, 9)))
    # So many replies take several reads of the socket.
    assert feed.run(deliver([2, *range(10, 20_000)])) == 1
