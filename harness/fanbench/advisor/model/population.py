"""Users as the model sees them: authors in rows of any number alike, and a weighted sample of readers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fanbench.systems.feed.api.seed import Index
from fanbench.systems.feed.dataset import CELEBRITY_ACTIVITY, Dataset, draw_activity
from fanbench.systems.feed.graph.graph import Histogram
from fanbench.systems.feed.graph.synthetic import FOLLOWING_SIGMA
from fanbench.systems.feed.spec import DatasetSpec

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

SAMPLED_FOLLOWS = 24_000
_MOST_AUTHOR_ROWS = 1_500
_LEAST_READERS, _MOST_READERS = 240, 1_500
_DRAWN_USERS = 50_000
# Round numbers begin the classes, so that no class of authors lies on both sides of a usual threshold.
_CLASS_EDGES = np.outer(10.0 ** np.arange(11), [10, 12, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90]).ravel() / 10


@dataclass(frozen=True)
class Authors:
    """Each figure is of one author of the row."""

    many: Floats
    followers: Floats
    audience: Floats
    """The followers' share of all reads."""
    history: Floats
    """Posts at the start."""
    habit: Floats
    """The long-run share of all posts."""
    share: Floats
    """Of the posts of one load; the same, unless they are known."""
    most_followers: Floats
    """Those of the row's largest author."""
    passive: Floats
    """Those of the followers who make no traffic and follow only celebrities."""
    is_history_known: NDArray[np.bool_]
    """If not, the history is a mean, about which the row's authors scatter."""


@dataclass(frozen=True)
class Readers:
    many: Floats
    habit: Floats
    share: Floats


@dataclass(frozen=True)
class Follows:
    """Those of the sampled readers."""

    readers: Rows
    authors: Rows
    chance: Floats
    """How many follows each stands for."""


@dataclass(frozen=True)
class Population:
    users: int
    """Those who make the traffic."""
    authors: Authors
    readers: Readers
    follows: Follows
    celebrities: tuple[int, ...]
    """Rows of one author each."""

    @cached_property
    def passive_users(self) -> float:
        return float(self.authors.passive.max())

    @cached_property
    def total_follows(self) -> float:
        return float(self.authors.many @ self.authors.followers)

    @property
    def top_celebrity(self) -> int:
        return max(self.celebrities, key=lambda row: self.authors.followers[row])

    @property
    def celebrity_followers(self) -> int:
        return round(float(self.authors.followers[self.top_celebrity]))

    def by_reader(self, each_follow: Floats | NDArray[np.bool_]) -> Floats:
        sums = np.bincount(self.follows.readers, each_follow * self.follows.chance, len(self.readers.many))
        return sums.astype(np.float64)

    @cached_property
    def by_size(self) -> tuple[Rows, Floats]:
        """The order of the follows by reader and then by the author's followers, with the keys of that order."""
        keys = self.size_keys(self.follows.readers, self.authors.followers[self.follows.authors])
        order = np.argsort(keys, kind="stable")
        return order, keys[order]

    def size_keys(self, readers: Rows, followers: Floats | float) -> Floats:
        beyond = np.ceil(self.authors.followers.max()) + 1
        return np.asarray(readers * (beyond + 1) + np.minimum(followers, beyond))

    def with_celebrity(self, followers: int) -> "Population":
        """Each reader follows the top account with the same chance. Any larger account is cut down to its size."""
        row, old = self.top_celebrity, self.authors
        kept = followers / np.maximum(old.followers, followers)
        counts, audience, passive = old.followers * kept, old.audience * kept, old.passive * kept
        active = min(self.users, followers * (1 - old.passive[row] / (old.followers[row] or 1)))
        share, most = active / self.users, np.minimum(old.most_followers, followers)
        counts[row], most[row], audience[row], passive[row] = followers, followers, share, followers - active
        others, everyone = self.follows.authors != row, np.arange(len(self.readers.many))
        follows = Follows(
            np.concatenate([self.follows.readers[others], everyone]),
            np.concatenate([self.follows.authors[others], np.full(len(everyone), row)]),
            np.concatenate([(self.follows.chance * kept[self.follows.authors])[others], np.full(len(everyone), share)]),
        )
        authors = replace(old, followers=counts, audience=audience, most_followers=most, passive=passive)
        return replace(self, authors=authors, follows=follows)


def of_dataset(
    dataset: Dataset, sampled_follows: int = SAMPLED_FOLLOWS, acts: tuple[Floats, Floats] | None = None
) -> Population:
    """`acts` are the reads and the posts of each user in one trace."""
    seed, limit = dataset.seed, dataset.seed.id_limit
    is_user = np.isin(np.arange(limit), dataset.users)
    passive = np.bincount(seed.passive_authors, seed.passive_counts, limit).astype(np.float64)
    view_habit, post_habit = _shares(dataset.reading * is_user), _shares(dataset.posting * is_user)
    # A celebrity with passive followers posts only in events.
    views, posts = map(_shares, acts) if acts else (view_habit, _shares(post_habit * (passive == 0)))
    followers = seed.follower_counts().astype(np.float64)
    audience = np.bincount(seed.followees, views[seed.followers], limit).astype(np.float64)
    history = np.bincount(seed.post_authors, minlength=limit).astype(np.float64)
    followees = Index.of(seed.followers, seed.followees, limit)
    chosen, many = _sample(followees.sizes(), views, sampled_follows)
    authors, sizes = followees.gather(chosen.astype(np.int32))
    readers, places, chance = _thinned(sizes, sampled_follows)
    mixed = np.lexsort((np.random.default_rng(0).random(len(authors)), np.repeat(np.arange(len(sizes)), sizes)))
    follows = Follows(readers, authors[mixed[places]].astype(np.intp), chance)
    known = np.ones(limit, dtype=bool)
    whole = Population(
        len(dataset.users),
        Authors(np.ones(limit), followers, audience, history, post_habit, posts, followers, passive, known),
        Readers(many, view_habit[chosen], views[chosen]),
        follows,
        tuple(dataset.celebrities or [int(followers.argmax())]),
    )
    return whole if acts or limit <= _MOST_AUTHOR_ROWS else _condensed(whole)


def of_histogram(histogram: Histogram, spec: DatasetSpec, seed: int) -> Population:
    """Who follows whom, and who is active, are drawn as for a generated graph."""
    random, users = np.random.default_rng([seed, 5]), histogram.users
    reading, posting = draw_activity(spec, _DRAWN_USERS, random)
    authors = _authors_of(histogram, spec, np.sort(posting))
    reach = authors.many * authors.followers
    reach[0] = 0
    eagerness = random.lognormal(0, FOLLOWING_SIGMA, _DRAWN_USERS)
    sizes = random.poisson(reach.sum() / users * eagerness / eagerness.mean())
    views = _shares(reading * (1.0 + sizes) ** spec.activity_by_degree)
    chosen, many = _sample(sizes, views, SAMPLED_FOLLOWS)
    readers, _, chance = _thinned(sizes[chosen], SAMPLED_FOLLOWS)
    # At even steps, so that each class of authors gets its share of the sample.
    steps = (random.permutation(len(readers)) + 0.5) / (len(readers) or 1)
    followed = np.searchsorted(np.cumsum(_shares(reach))[:-1], steps)
    habit = views[chosen] * _DRAWN_USERS / users
    return Population(
        users, authors, Readers(many * users / many.sum(), habit, habit), Follows(readers, followed, chance), (0,)
    ).with_celebrity(int(histogram.followers.max()))


def _authors_of(histogram: Histogram, spec: DatasetSpec, activity: Floats) -> Authors:
    """The top account has the first row. Each class of the others has one for each slice of the sorted `activity`."""
    top, users = int(histogram.followers.argmax()), histogram.users
    accounts = (histogram.accounts - (np.arange(len(histogram.accounts)) == top)).astype(np.float64)
    sizes, accounts = histogram.followers[accounts > 0].astype(np.float64), accounts[accounts > 0]
    _, class_of = np.unique(_class_of(sizes), return_inverse=True)
    in_class = np.bincount(class_of, accounts)
    rows = np.minimum(in_class, _MOST_AUTHOR_ROWS // max(1, len(in_class))).astype(np.intp)

    def by_row(first: float, of_class: Floats) -> Floats:
        return np.concatenate([[first], np.repeat(of_class, rows)])

    many = by_row(1, in_class / rows)
    followers = by_row(histogram.followers[top], np.bincount(class_of, accounts * sizes) / in_class)
    most = by_row(histogram.followers[top], _largest(class_of, sizes, len(rows)))
    running = np.concatenate([[0], np.cumsum(activity)]) / activity.sum()
    slices = (count * np.diff(running[np.linspace(0, len(activity), count + 1).astype(np.intp)]) for count in rows)
    posting = np.concatenate([[CELEBRITY_ACTIVITY], *slices]) * (1 + followers) ** spec.activity_by_degree
    habit = posting / (many @ posting)
    history = habit * users * spec.posts_per_day * spec.history_days
    none = np.zeros(len(many))
    return Authors(many, followers, followers / users, history, habit, habit, most, none, none.astype(bool))


def _shares(weights: Floats) -> Floats:
    return weights / (weights.sum() or 1)


def _class_of(followers: Floats) -> Rows:
    return np.searchsorted(_CLASS_EDGES, followers, "right")


def _largest(row_of: Rows, values: Floats, rows: int) -> Floats:
    largest = np.zeros(rows)
    np.maximum.at(largest, row_of, values)
    return largest


def _sample(followees: NDArray[np.int64], views: Floats, most_follows: int) -> tuple[Rows, Floats]:
    """Readers who read or follow much are likelier, and stand for fewer. They are taken at even steps, by size."""
    most_readers = _MOST_READERS * most_follows // SAMPLED_FOLLOWS
    if followees.sum() <= most_follows and len(views) <= most_readers:
        return np.arange(len(views)), np.ones(len(views))
    weights = _shares((views + views.mean()) * np.sqrt(followees + (followees.mean() or 1)))
    count = int(np.clip(most_follows / max(1, float(weights @ followees)), _LEAST_READERS, most_readers))
    order = np.lexsort((views, _class_of(followees.astype(np.float64)) // 2))
    steps = np.searchsorted(np.cumsum(weights[order]), (np.arange(count) + 0.5) / count)
    chosen, times = np.unique(order[steps], return_counts=True)
    return chosen, times / (count * weights[chosen])


def _thinned(sizes: NDArray[np.int64], most_follows: int) -> tuple[Rows, Rows, Floats]:
    """Keeps each reader's first follows. Returns their readers, their places, and how many each stands for."""
    kept = sizes if sizes.sum() <= most_follows else np.minimum(sizes, 2 * most_follows // len(sizes))
    readers = np.repeat(np.arange(len(sizes)), kept)
    places = np.arange(len(readers)) + (np.cumsum(sizes - kept) - (sizes - kept))[readers]
    return readers, places, sizes[readers] / kept[readers]


def _condensed(whole: Population) -> Population:
    """Joins authors who are alike in followers and activity, so that a large graph is as quick as a small."""
    old = whole.authors
    activity = np.rint(1.5 * np.log2(np.maximum(old.habit * whole.users, 1e-3))).astype(np.intp) + 32
    kinds = _class_of(old.followers) * 256 + activity
    kinds[list(whole.celebrities)] = -1 - np.arange(len(whole.celebrities))
    _, row_of, many = np.unique(kinds, return_inverse=True, return_counts=True)
    followers, audience, history, habit, share, passive = (
        np.bincount(row_of, each) / many
        for each in (old.followers, old.audience, old.history, old.habit, old.share, old.passive)
    )
    most = _largest(row_of, old.followers, len(many))
    return replace(
        whole,
        authors=Authors(many.astype(np.float64), followers, audience, history, habit, share, most, passive, many == 1),
        follows=replace(whole.follows, authors=row_of[whole.follows.authors]),
        celebrities=tuple(row_of[list(whole.celebrities)].tolist()),
    )
