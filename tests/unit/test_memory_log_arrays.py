"""memory-log's arrays against plain lists, with posts that come late, twice and out of order."""

import random

import numpy as np
import pytest

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.ports import END_OF_TIME, Page
from fanbench_impls.feed.stores.memory_log.state import State

USERS = range(1, 13)


@pytest.mark.parametrize("seed", range(3))
def test_a_merge_is_the_newest_posts_of_its_authors(seed):
    chance, state, live = random.Random(seed), State(Settings()), {}
    state.clear(len(USERS) + 1)
    for post_id in chance.sample(range(1, 1_000), 300):
        [live[post_id]] = chance.choices(USERS, [1 / user**2 for user in USERS])
        state.posts.add((post_id, live[post_id]), b"body")
        if chance.random() < 0.3:
            assert state.posts.delete((gone := chance.choice(list(live)), live.pop(gone)))
        authors = chance.sample(USERS, chance.randrange(len(USERS)))
        page = Page(chance.choice([END_OF_TIME, chance.randrange(1, 1_000)]), chance.choice([1, 3, 8, 9, 40]))
        after = chance.choice([0, chance.randrange(1_000)])
        wanted = [entry for entry in live.items() if entry[1] in authors and after < entry[0] < page.before]
        numbers, _ = state.posts.merged(np.array(authors, np.int64), page, after)
        assert state.posts.entries_of(numbers) == sorted(wanted, reverse=True)[: page.limit]


@pytest.mark.anyio
@pytest.mark.parametrize("size", [1, 5, 20])
async def test_an_inbox_holds_every_entry_above_its_floor_once_and_stays_in_bounds(size):
    chance, state = random.Random(size), State(Settings(inbox_size=size))
    state.clear(len(USERS) + 1)
    written = {user: set() for user in USERS}
    for user in USERS:
        await state.inboxes.complete(user, await state.inboxes.begin(user, 1, 0), [])
    for newest in range(1, 600):
        state.posts.add((newest, 1), b"body")
        ages = chance.choice([[0]] * 8 + [[1], [chance.randrange(40)], [0, 2, 3]])
        entries = list({(max(1, newest - age), 1) for age in ages})
        readers = chance.sample(USERS, 8)
        assert await state.inboxes.add(readers, entries, 0) == len(readers)
        for reader in readers:
            written[reader].update(entries)
        if chance.random() < 0.3:
            found, floor = await state.inboxes.read(reader := chance.choice(USERS), Page(END_OF_TIME, 99), 1, 0)
            assert found == sorted((entry for entry in written[reader] if entry[0] > floor), reverse=True)
            assert min(len(written[reader]), max(1, size * 4 // 5)) <= len(found) <= size
    assert state.inboxes._used <= 1 + 3 * size * len(USERS)
