"""The users of a feed workload: whom they follow, how active they are, and what they have posted."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fanbench.inputs.graphs import read_graph
from fanbench.model.errors import InputError
from fanbench.model.graph import Graph
from fanbench.model.ids import ID_EPOCH_MS, TIME_SHIFT
from fanbench.model.units import SECONDS_PER_DAY
from fanbench.systems.feed.api.seed import Index, Seed
from fanbench.systems.feed.spec import DatasetSpec
from fanbench.systems.feed.synthetic_graph import generate_graph
from fanbench.systems.feed.texts import SEEDED, text_of

PRESENT_MS = 1_767_225_600_000
"""Every dataset's history ends at the start of 2026, and every trial's clock starts there."""
PROBE_READERS = 256
MAX_HISTORY_POSTS = 20_000_000

_MS_PER_DAY = SECONDS_PER_DAY * 1000
_DORMANT_ACTIVITY = 0.02
_CELEBRITY_ACTIVITY = 4
# Within the default life of an inbox, so that every reader starts with one.
_LONGEST_ABSENCE_MS = 5 * _MS_PER_DAY // 2


class Picker:
    """Draws users by weight."""

    def __init__(self, users: NDArray[np.int32], weights: NDArray[np.float64]) -> None:
        self._users = users
        self._running = np.cumsum(weights)

    def draw(self, count: int, random: np.random.Generator) -> NDArray[np.int32]:
        drawn: NDArray[np.intp] = np.searchsorted(self._running, random.random(count) * self._running[-1])
        return self._users[drawn]


@dataclass(frozen=True)
class Dataset:
    seed: Seed
    users: NDArray[np.int32]
    """The ids of those who make the traffic."""
    probe_readers: NDArray[np.int32]
    """Ids in among the others, that do nothing but watch."""
    celebrities: list[int]
    reading: NDArray[np.float64]
    posting: NDArray[np.float64]
    """Activity by user id."""

    def picker(self, weights: NDArray[np.float64], among: NDArray[np.int32] | None = None) -> Picker:
        users = self.users if among is None or not len(among) else among
        return Picker(users, weights[users])

    def followers_of(self, authors: Sequence[int]) -> NDArray[np.int32]:
        return self.seed.followers[np.isin(self.seed.followees, authors)]

    def with_probes(self, probes: Mapping[int, Sequence[int]]) -> "Dataset":
        """Each author's probe readers are spread evenly through the order in which the author was followed."""
        seed = self.seed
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
        followers, followees = (
            np.insert(seed.followers, where, readers),
            np.insert(seed.followees, where, authors),
        )
        return replace(self, seed=replace(seed, followers=followers, followees=followees))

    def digest(self) -> bytes:
        digest = hashlib.sha256()
        for part in fields(self.seed):
            digest.update(np.ascontiguousarray(getattr(self.seed, part.name)).view(np.uint8).data)
        return digest.digest()


def build_dataset(spec: DatasetSpec, seed: int) -> Dataset:
    graph_random, random = np.random.default_rng([seed, 1]), np.random.default_rng([seed, 2])
    graph, celebrities = generate_graph(spec, graph_random) if spec.graph is None else _from_file(spec, spec.graph)

    id_limit = 1 + graph.users + PROBE_READERS
    probe_readers = np.linspace(1, id_limit - 1, PROBE_READERS).astype(np.int32)
    users = np.setdiff1d(np.arange(1, id_limit, dtype=np.int32), probe_readers)
    followers, followees = users[graph.followers], users[graph.followees]
    named = users[celebrities].tolist()

    awake = np.where(random.random(id_limit) < spec.dormant_share, _DORMANT_ACTIVITY, 1.0)
    reading = awake * random.lognormal(0, 1.0, id_limit)
    reading *= (1.0 + np.bincount(followers, minlength=id_limit)) ** spec.activity_by_degree
    posting = awake * random.lognormal(0, 1.2, id_limit)
    posting[named] = _CELEBRITY_ACTIVITY * posting[users].mean()
    posting *= (1.0 + np.bincount(followees, minlength=id_limit)) ** spec.activity_by_degree

    mean_absence_ms = _MS_PER_DAY / spec.loads_per_day * reading[users].mean() / reading
    absence_ms = np.minimum(random.exponential(mean_absence_ms), _LONGEST_ABSENCE_MS).astype(np.int64)
    absence_ms[probe_readers] = 0
    post_ids = _history_ids(graph.users, spec, random)
    authors = Picker(users, posting[users]).draw(len(post_ids), random)
    texts = np.array([text_of(SEEDED, number) for number in range(len(post_ids))], dtype=np.bytes_)
    state = Seed(followers, followees, post_ids, authors, texts, PRESENT_MS - absence_ms)
    return Dataset(state, users, probe_readers, named, reading, posting)


def _from_file(spec: DatasetSpec, path: str) -> tuple[Graph, list[int]]:
    graph = read_graph(Path(path), undirected=spec.undirected)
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
    times = (PRESENT_MS - ID_EPOCH_MS - ages_ms) << TIME_SHIFT
    within_ms = np.arange(count) - np.searchsorted(times, times)
    return np.asarray(times + within_ms, dtype=np.int64)
