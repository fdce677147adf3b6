"""Generates a seeded follow graph with a heavy tail."""

import numpy as np
from numpy.typing import NDArray

from fanbench.systems.feed.graph.graph import Graph
from fanbench.systems.feed.spec import DatasetSpec

# Kwak et al.'s crawl of Twitter: follower counts fall off with exponent 2.276, and 7.2% of all users
# follow the top account.
TAIL_INDEX = 1.276
TOP_ACCOUNT_SHARE = 0.072
FOLLOWING_SIGMA = 0.8
"""The sigma of the lognormal law by which users differ in how many they follow."""

_PAIRS_AT_ONCE = 1_000_000
_SLOTS_PER_USER = 16

Ints = NDArray[np.int64]
Weights = NDArray[np.float64]


def generate_graph(spec: DatasetSpec, random: np.random.Generator) -> tuple[Graph, list[int]]:
    """Returns the graph and its named celebrities."""
    users = spec.users
    shuffled = random.permutation(users)
    celebrities, ordinary = np.split(shuffled, [len(spec.celebrities)])
    quotas = np.zeros(users, dtype=np.int64)
    quotas[celebrities] = spec.active_followers
    ordinary_follows = round(users * spec.mean_followers) - sum(spec.active_followers)
    quotas[ordinary] = _heavy_tail(len(ordinary), ordinary_follows, users)

    # Heavy readers choose first, among accounts that still have followers to find.
    heavy = random.choice(users, round(users * spec.heavy_reader_share), replace=False)
    wanted = np.zeros(users, dtype=np.int64)
    wanted[heavy] = min(spec.heavy_reader_follows, max(0, int(np.count_nonzero(quotas)) - 1))
    heavy_readers, their_authors = _distinct_partners(wanted, quotas.astype(np.float64), random)
    quotas = np.maximum(quotas - np.bincount(their_authors, minlength=users), 0)

    weights = random.lognormal(0, FOLLOWING_SIGMA, users)
    weights[heavy] = 0
    quotas = np.minimum(quotas, np.count_nonzero(weights) - (weights > 0))
    authors, readers = _distinct_partners(quotas, weights, random)

    pairs = np.concatenate([readers, heavy_readers]).astype(np.int64) << 32
    pairs |= np.concatenate([authors, their_authors])
    random.shuffle(pairs)
    return Graph(users, (pairs >> 32).astype(np.int32), pairs.astype(np.int32)), celebrities.tolist()


def _heavy_tail(authors: int, total: int, users: int) -> Ints:
    """Returns evenly spaced quantiles of a Pareto law, so that the tail does not vary with the seed."""
    if authors == 0 or total <= 0:
        return np.zeros(authors, dtype=np.int64)
    shape = ((np.arange(authors) + 0.5) / authors) ** (-1 / TAIL_INDEX)
    most = min(users - 1, max(users * TOP_ACCOUNT_SHARE, 5 * total / authors))
    low, high = 0.0, float(most)
    for _ in range(40):
        scale = (low + high) / 2
        low, high = (scale, high) if np.minimum(shape * scale, most).sum() < total else (low, scale)
    # Rounding the running total keeps the sum.
    running = np.rint(np.cumsum(np.minimum(shape * high, most))).astype(np.int64)
    followers: Ints = np.diff(running, prepend=0).clip(max=users - 1)
    return followers


def _distinct_partners(
    quotas: Ints, weights: Weights, random: np.random.Generator
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Draws each user's quota of other users, by weight and without repeats."""
    blocks = [np.empty(0, dtype=np.int64)]
    if quotas.any():
        users = len(quotas)
        slots = np.repeat(np.arange(users), np.ceil(weights / weights.mean() * _SLOTS_PER_USER).astype(np.int64))
        # Drawing until there are enough would take too long for one who needs much of the population.
        is_large = quotas > np.count_nonzero(weights) // 10
        for user in np.flatnonzero(is_large).tolist():
            keys = weights / random.standard_exponential(users)
            keys[user] = -1
            blocks.append(user << 32 | np.sort(np.argpartition(keys, -quotas[user])[-quotas[user] :]))
        small = np.flatnonzero(~is_large & (quotas > 0))
        for block in np.split(small, np.flatnonzero(np.diff(np.cumsum(quotas[small]) // _PAIRS_AT_ONCE)) + 1):
            blocks += _draw_until_full(block, quotas[block], slots, random)
    pairs = np.concatenate(blocks)
    return (pairs >> 32).astype(np.int32), pairs.astype(np.int32)


def _draw_until_full(owners: Ints, quotas: Ints, slots: Ints, random: np.random.Generator) -> list[Ints]:
    full = []
    pairs = np.empty(0, dtype=np.int64)
    missing = quotas
    while len(owners):
        drawing = np.repeat(owners, missing)
        partners = slots[random.integers(len(slots), size=len(drawing))]
        pairs = np.sort(np.concatenate([pairs, (drawing << 32 | partners)[drawing != partners]]))
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        found = np.diff(np.searchsorted(pairs, owners << 32), append=len(pairs))
        short = found < quotas
        is_short = np.repeat(short, found)
        full.append(pairs[~is_short])
        owners, quotas, missing = owners[short], quotas[short], (quotas - found)[short]
        pairs = pairs[is_short]
    return full
