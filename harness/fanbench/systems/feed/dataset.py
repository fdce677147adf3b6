"""The users of a feed workload: whom they follow, how active they are, and what they have posted."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from fanbench.core.errors import InputError
from fanbench.core.ids import ID_EPOCH_MS, TIME_SHIFT
from fanbench.core.units import SECONDS_PER_DAY
from fanbench.core.workload import Load, Workload
from fanbench.generator.arrivals import draw_weighted
from fanbench.systems.feed.api.seed import Index, Seed
from fanbench.systems.feed.graph.graph import Graph
from fanbench.systems.feed.graph.reading import read_graph
from fanbench.systems.feed.graph.synthetic import generate_graph
from fanbench.systems.feed.graph.wording import in_one_line
from fanbench.systems.feed.spec import DatasetSpec, Operation
from fanbench.systems.feed.texts import SEEDED, text_of
from fanbench.systems.repeats import LastBuilt

PRESENT_MS = 1_767_225_600_000
"""Every dataset's history ends at the start of 2026, and every trial's clock starts there."""
PROBE_READERS = 256
MAX_HISTORY_POSTS = 20_000_000
CELEBRITY_ACTIVITY = 4
"""A named celebrity posts this many times as often as the mean user."""

_MS_PER_DAY = SECONDS_PER_DAY * 1000
_DORMANT_ACTIVITY = 0.02
_MOST_POSTS_PER_VIEW = 1e9
# Within the default life of an inbox, so that every reader starts with one.
_LONGEST_ABSENCE_MS = 5 * _MS_PER_DAY // 2


class Picker:
    """Draws users by weight."""

    def __init__(self, users: NDArray[np.int32], weights: NDArray[np.float64]) -> None:
        self._users = users
        self._running = np.cumsum(weights)

    def draw(self, count: int, random: np.random.Generator) -> NDArray[np.int32]:
        return self._users[draw_weighted(self._running, count, random)]


@dataclass(frozen=True, eq=False)
class Dataset:
    seed: Seed
    users: NDArray[np.int32]
    """The ids of those who make the traffic."""
    probe_readers: NDArray[np.int32]
    """The ids of the readers that only poll for probes. They are spread among the other ids."""
    celebrities: list[int]
    reading: NDArray[np.float64]
    posting: NDArray[np.float64]
    """How much each user reads and posts, by user id."""

    def picker(self, weights: NDArray[np.float64], among: NDArray[np.int32] | None = None) -> Picker:
        users = self.users if among is None or not len(among) else among
        return Picker(users, weights[users])

    def followers_of(self, authors: Sequence[int]) -> NDArray[np.int32]:
        return self.seed.followers[np.isin(self.seed.followees, authors)]

    def passive_followers_of(self, author: int) -> range:
        seed = self.seed
        return range(seed.id_limit, seed.id_limit + int(seed.passive_counts[seed.passive_authors == author].sum()))

    def with_probes(self, probes: Mapping[int, Sequence[int]]) -> "Dataset":
        """Each author's probe readers are spread evenly through the order in which the author was followed.

        An author with passive followers is probed by followers whom it already has.
        """
        seed = self.seed
        probes = {author: own for author, own in probes.items() if not self.passive_followers_of(author)}
        places = np.flatnonzero(np.isin(seed.followees, list(probes))).astype(np.int32)
        places_of = Index.of(seed.followees[places], places, seed.id_limit)
        at, readers, authors = [], [], []
        for author, own in probes.items():
            existing = places_of[author]
            for number, reader in enumerate(own):
                at.append(existing[int((number + 0.5) / len(own) * len(existing))] if len(existing) else 0)
                readers.append(reader)
                authors.append(author)
        where = np.array(at, dtype=np.intp)
        followers, followees = np.insert(seed.followers, where, readers), np.insert(seed.followees, where, authors)
        added = np.sort(where) + np.arange(len(where))
        return replace(self, seed=replace(seed, followers=followers, followees=followees, probe_follows=added))

    def digest(self) -> bytes:
        """Hashes the dataset without the users' rates, which follow from the rest and from the load."""
        digest, seed = hashlib.sha256(), self.seed
        posts = (seed.post_ids, seed.post_authors, seed.post_texts)
        for part in (seed.followers, seed.followees, *posts, seed.last_read_ms, seed.passive_counts):
            digest.update(np.ascontiguousarray(part).view(np.uint8).data)
        return digest.digest()


_LAST: LastBuilt[Dataset] = LastBuilt()


def build_dataset(spec: DatasetSpec, seed: int, posts_per_view: float | None = None) -> Dataset:
    """`posts_per_view` is the mix that the users keep to, if not the one of their history."""
    graph_random, random = np.random.default_rng([seed, 1]), np.random.default_rng([seed, 2])
    graph, celebrities = generate_graph(spec, graph_random) if spec.graph is None else _from_file(spec, spec.graph)

    id_limit = 1 + graph.users + PROBE_READERS
    probe_readers = np.linspace(1, id_limit - 1, PROBE_READERS).astype(np.int32)
    users = np.setdiff1d(np.arange(1, id_limit, dtype=np.int32), probe_readers)
    followers, followees = users[graph.followers], users[graph.followees]
    named = users[celebrities].tolist()

    reading, posting = draw_activity(spec, id_limit, random)
    reading *= (1.0 + np.bincount(followers, minlength=id_limit)) ** spec.activity_by_degree
    posting[named] = CELEBRITY_ACTIVITY * posting[users].mean()
    posting *= (1.0 + np.bincount(followees, minlength=id_limit)) ** spec.activity_by_degree

    mean_absence_ms = _MS_PER_DAY / spec.loads_per_day * reading[users].mean() / reading
    absence_ms = np.minimum(random.exponential(mean_absence_ms), _LONGEST_ABSENCE_MS).astype(np.int64)
    absence_ms[probe_readers] = 0
    post_ids = _history_ids(graph.users, spec, random)
    authors = Picker(users, posting[users]).draw(len(post_ids), random)
    texts = np.array([text_of(SEEDED, number) for number in range(len(post_ids))], dtype=np.bytes_)
    posts_per_day = spec.posts_per_day if posts_per_view is None else posts_per_view * spec.loads_per_day
    views, posts = (
        (activity * (mean / activity[users].mean())).astype(np.float32)
        for activity, mean in ((reading, spec.loads_per_day), (posting, posts_per_day))
    )
    state = Seed(followers, followees, post_ids, authors, texts, PRESENT_MS - absence_ms, views, posts)
    if any(counts := spec.passive_followers):
        state = replace(state, passive_authors=np.array(named, np.int32), passive_counts=np.array(counts, np.int64))
    return Dataset(state, users, probe_readers, named, reading, posting)


def draw_activity(
    spec: DatasetSpec, users: int, random: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Returns how much each user reads, and how much each posts, as relative weights."""
    awake = np.where(random.random(users) < spec.dormant_share, _DORMANT_ACTIVITY, 1.0)
    return awake * random.lognormal(0, 1.0, users), awake * random.lognormal(0, 1.2, users)


def dataset_of(workload: Workload, other_views_per_s: float = 0) -> Dataset:
    views, posts = views_and_posts(workload.load)
    views += other_views_per_s
    # Where nobody reads, any great number will do.
    posts_per_view = min(posts / views, _MOST_POSTS_PER_VIEW) if views else _MOST_POSTS_PER_VIEW
    spec = msgspec.convert(workload.dataset, DatasetSpec)
    key = spec, workload.seed, posts_per_view, _changed_at(spec.graph)
    return _LAST.get(key, lambda: build_dataset(spec, workload.seed, posts_per_view))


def _changed_at(graph: str | None) -> int | None:
    return Path(graph).stat().st_mtime_ns if graph is not None and Path(graph).is_file() else None


def views_and_posts(load: Load) -> tuple[float, float]:
    """Returns the load's feed views a second and its posts a second."""
    views = sum(load.per_second.get(read.name, 0) for read in (Operation.read_feed, Operation.read_more))
    return views, load.per_second.get(Operation.publish.name, 0)


def _from_file(spec: DatasetSpec, path: str) -> tuple[Graph, list[int]]:
    columns = None if spec.columns is msgspec.UNSET else spec.columns
    graph = read_graph(Path(path), undirected=spec.undirected, columns=columns)
    logging.getLogger("fanbench.readings").info("%s", in_one_line(Path(path).name, graph))
    if graph.users < len(spec.celebrities):
        raise InputError(f"{path} has {graph.users} users, fewer than dataset.celebrities names")
    return graph, np.argsort(-graph.follower_counts(), kind="stable")[: len(spec.celebrities)].tolist()


def _history_ids(users: int, spec: DatasetSpec, random: np.random.Generator) -> NDArray[np.int64]:
    count = round(users * spec.posts_per_day * spec.history_days)
    if count > MAX_HISTORY_POSTS:
        raise InputError(
            f"the history would hold {count:,} posts, over the limit of {MAX_HISTORY_POSTS:,}; "
            "lower dataset.history_days or dataset.posts_per_day"
        )
    ages_ms = np.sort(random.integers(1, 2 + round(spec.history_days * _MS_PER_DAY), count))[::-1]
    return ids_at(PRESENT_MS - ages_ms)


def ids_at(times_ms: NDArray[np.int64]) -> NDArray[np.int64]:
    """Returns a distinct, time-ordered id for each of these rising times."""
    firsts = (times_ms - ID_EPOCH_MS) << TIME_SHIFT
    return np.asarray(firsts + np.arange(len(firsts)) - np.searchsorted(firsts, firsts), dtype=np.int64)
