"""The work that a strategy is expected to do in one scenario, counted as the implementations count it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fanbench.advisor.forecast import Choice
from fanbench.advisor.model.population import Floats
from fanbench.advisor.model.reading import Chosen, Pulled, Timelines, list_loads, timeline_loads
from fanbench.advisor.model.scenario import Scenario, Setup
from fanbench.systems.feed.api.habits import TIERS, are_pulled

STRATEGIES = PUSH, PULL, HYBRID, GROUPED, ADAPTIVE = ("push", "pull", "hybrid", "grouped", "adaptive")
COUNTED = ("inbox_writes", "follows_read", "entries_read", "posts_read", "jobs", "list_lookups", "store_calls")

# Requests that arrive this close together wake a process once, and share a batch of commands.
_WAKING_S = 0.0003
_WARM_USERS = 10_000
_CACHED_POST_BYTES = 350

Amounts = defaultdict[str, Any]
"""Python's numbers and numpy's."""


@dataclass(frozen=True)
class Work:
    """Totals over the load's duration. Beside the counters, these hold what else takes CPU or memory."""

    pushed: Floats
    """Deliveries for one post of each author."""
    reading: Amounts = field(default_factory=lambda: defaultdict(float))
    posting: Amounts = field(default_factory=lambda: defaultdict(float))
    held: Amounts = field(default_factory=lambda: defaultdict(float))
    looks_p99: float = 0
    """Followees that a read looks at, for the reader at the 99th percentile."""

    def total(self, name: str) -> float:
        return float(self.reading.get(name, 0) + self.posting.get(name, 0))


def wakeups(requests: float, duration_s: float, processes: int) -> float:
    return requests / (1 + requests / duration_s / processes * _WAKING_S)


def cache_miss_factor(scenario: Scenario) -> float:
    """The more inboxes a server holds, the more often a write misses the processor's caches."""
    return float(np.log10(1 + scenario.population.users / scenario.setup.stores / _WARM_USERS))


class WorkModel:
    """Gives the work of any strategy in one scenario. What the strategies have in common is computed once."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self._population = scenario, scenario.population
        self._asked = scenario.setup.page_size + 1
        self._timelines = Timelines(scenario, self._asked)
        readers = self._population.readers
        self._reads = readers.many * readers.share / (readers.many @ readers.share or 1) * scenario.reads
        self._posts = self._population.authors.share * scenario.posts
        for burst in scenario.regular_bursts:
            self._posts[burst.author] += 1
        self._every = np.ones(len(self._population.follows.authors), dtype=bool)
        self._followees = self._population.by_reader(self._every)
        self._page = np.minimum(self._timelines.depth(self._every), self._asked)
        # What the API processes' caches cannot hold. A small dataset fits in them, and a real one does not.
        setup, authors = scenario.setup, self._population.authors
        self._all_posts = float(authors.many @ authors.history + scenario.posts)
        self._uncached_posts = max(0, 1 - setup.post_cache_bytes / _CACHED_POST_BYTES / (self._all_posts or 1))
        self._uncached_authors = max(0, 1 - setup.cached_timelines / self._population.users)

    def of(self, choice: Choice) -> Work:
        setup, impl = self.scenario.setup.for_choice(choice), choice.impl
        authors, followed = self._population.authors, self._population.follows.authors
        listed = authors.followers >= (setup.celebrity_threshold if impl == HYBRID else np.inf)
        pushed, pulled_follows = authors.followers * ~listed, listed[followed]
        if impl == PULL:
            pushed, pulled_follows = 0 * pushed, self._every
        elif impl == ADAPTIVE:
            pushed, pulled_follows = self._by_pair(setup)
        in_inbox = self._timelines.depth(~pulled_follows)
        looks_p99 = self._p99(self._population.by_reader(pulled_follows))
        looks_p99 *= self._uncached_authors if impl in (PULL, ADAPTIVE) else 1
        work = Work(pushed, looks_p99=looks_p99)
        self._read(work, impl, in_inbox)
        if impl in (PULL, ADAPTIVE):
            self._pull(work, self._timelines.pulled(pulled_follows, in_inbox if impl == ADAPTIVE else None))
            self._fill_timelines(work, setup, self._pulled_share(setup, self._reads) if impl == ADAPTIVE else 1)
        if impl == HYBRID:
            self._merge_lists(work, setup, listed)
        self._post(work, impl, setup, ~listed)
        self._hold(work, impl, setup, in_inbox)
        return work

    def _by_pair(self, setup: Setup) -> tuple[Floats, Chosen]:
        follows, (views, posts) = self._population.follows, self._habits()
        pairs = are_pulled(views[follows.readers], posts[follows.authors], setup.push_cost)
        pulled = self._pulled_share(setup, self._population.readers.many)
        return self._population.authors.followers * (1 - pulled), pairs

    def _habits(self) -> tuple[Floats, Floats]:
        population, scenario = self._population, self.scenario
        return population.readers.habit * scenario.reads_per_s, population.authors.habit * scenario.posts_per_s

    def _pulled_share(self, setup: Setup, weights: Floats) -> Floats:
        """The share of each author's follows that adaptive pulls, with the readers weighted so."""
        views, posts = self._habits()
        order = np.argsort(views)
        up_to = np.concatenate([[0], np.cumsum((weights * self._followees)[order])])
        share: Floats = up_to[np.searchsorted(views[order], setup.push_cost * posts)] / (up_to[-1] or 1)
        return share

    def _read(self, work: Work, impl: str, in_inbox: Floats) -> None:
        reads, counts = self.scenario.reads, work.reading
        counts["reads"] = reads
        counts["posts_read"] = self._reads @ self._page
        counts["entries_read"] = self._reads @ np.minimum(in_inbox, self._asked)
        counts["posts_fetched"] = counts["posts_read"] * self._uncached_posts
        setup, has_inbox = self.scenario.setup, impl != PULL
        counts["store_calls"] = has_inbox * reads + self._reads @ _any_of(self._page, self._uncached_posts)
        if setup.post_cache_bytes or setup.timeline_cache_bytes:
            counts["store_calls"] += wakeups(reads, self.scenario.duration_s, setup.api_processes)
        elif has_inbox:
            counts["store_calls"] += self._reads @ np.minimum(self._page, 1)
        counts["inbox_reads"] = 0 if impl == PULL else reads

    def _pull(self, work: Work, pulled: Pulled) -> None:
        counts, uncached = work.reading, self._uncached_authors
        counts["follows_read"] = self._reads @ pulled.sources
        counts["looks"] = counts["follows_read"] * uncached
        counts["entries_read"] += self._reads @ (pulled.latest + pulled.entries)
        counts["timelines"] = self._reads @ pulled.opened * uncached
        counts["pulls"] = self.scenario.reads
        counts["further_trips"] = self._reads @ (
            _any_of(pulled.sources, uncached) - np.expm1(-1.5 * pulled.opened * uncached)
        )
        counts["store_calls"] += counts["pulls"] + counts["further_trips"]

    def _fill_timelines(self, work: Work, setup: Setup, pulling: Floats | float) -> None:
        loads = self._population.authors.many * timeline_loads(self.scenario, setup.api_processes, pulling)
        lengths = np.minimum(self._timelines.posts, self._asked)
        work.reading["entries_read"] += (1 - self._uncached_authors) * (loads @ lengths)

    def _merge_lists(self, work: Work, setup: Setup, listed: Chosen) -> None:
        scenario, authors, counts = self.scenario, self._population.authors, work.reading
        in_set = listed * self._timelines.has_post
        loads = authors.many * in_set * list_loads(scenario, setup.api_processes)
        lengths = np.clip(self._timelines.posts, 1, setup.celebrity_list_size)
        counts["list_lookups"] = (authors.many * in_set) @ authors.audience * scenario.reads
        counts["entries_read"] += loads @ lengths
        counts["timelines"] = loads.sum()
        counts["further_trips"] = scenario.reads * -np.expm1(-loads.sum() / (scenario.reads or 1))
        counts["list_reads"] = scenario.reads
        counts["intersected"] = self._reads @ np.minimum(self._followees, authors.many @ in_set)
        refreshes = wakeups(scenario.reads, scenario.duration_s, setup.api_processes)
        counts["store_calls"] += scenario.reads + refreshes + counts["further_trips"]
        work.held["listed_entries"] = setup.api_processes * (authors.many * in_set) @ lengths

    def _post(self, work: Work, impl: str, setup: Setup, has_job: Chosen) -> None:
        posts, counts = self._population.authors.many * self._posts, work.posting
        counts["posts"] = posts.sum()
        counts["store_calls"] = posts.sum() * (1 + (impl == HYBRID))
        counts["threshold_checks"] = posts.sum() * (impl == HYBRID)
        if impl == PULL:
            return
        groups, in_jobs = groups_of(work.pushed, impl, setup)
        size = work.pushed / np.maximum(groups, 1)
        pages = np.maximum(np.ceil(size / setup.scan_size), 1)
        writes = groups * np.minimum(pages * np.maximum(1, np.rint(size / pages / setup.batch_size)), np.ceil(size))
        follow_ons = in_jobs * groups
        if impl == GROUPED and setup.fair_scheduling:
            follow_ons = (work.pushed > setup.scan_size) * groups * pages
        progress = np.maximum(writes - np.maximum(follow_ons, 1), 0)
        calls = 2 * (1 + follow_ons) + (impl == GROUPED) + groups * pages + writes + progress
        counts["inbox_writes"] = counts["follows_read"] = counts["deliveries"] = posts @ work.pushed
        counts["cold_deliveries"] = counts["deliveries"] * cache_miss_factor(self.scenario)
        counts["jobs"] = posts @ (has_job * (1 + follow_ons))
        counts["worker_calls"] = posts @ (has_job * calls)
        counts["store_calls"] += counts["worker_calls"]

    def _hold(self, work: Work, impl: str, setup: Setup, in_inbox: Floats) -> None:
        population, held = self._population, work.held
        authors, readers = population.authors, population.readers.many
        has_inboxes = impl != PULL
        kept = (authors.followers if impl == HYBRID else work.pushed) * has_inboxes
        # Followers beyond an author's first sequential group are also held in an index.
        is_indexed = impl == GROUPED and setup.group_assignment == "sequential"
        held["indexed_follows"] = is_indexed * authors.many @ np.maximum(kept - setup.group_size, 0)
        held["follows"] = population.total_follows * (1 + has_inboxes)
        held["users"], held["inboxes"] = population.users, population.users * has_inboxes
        held["posts"] = self._all_posts
        cached_bytes = min(setup.post_cache_bytes, self._all_posts * _CACHED_POST_BYTES)
        if impl in (PULL, ADAPTIVE):
            cached_bytes += setup.timeline_cache_bytes * min(1, population.users / (setup.cached_timelines or 1))
        held["cached_bytes"] = setup.api_processes * cached_bytes
        held["inbox_entries"] = readers @ np.minimum(in_inbox, (setup.inbox_size + setup.inbox_kept) / 2)
        held["api_processes"], held["workers"] = setup.api_processes, setup.workers * has_inboxes
        held["stores"] = setup.stores

    def _p99(self, by_reader: Floats) -> float:
        return float(np.quantile(by_reader, 0.99, weights=self._reads + 1e-12, method="inverted_cdf"))


def _any_of(items: Floats, share: float) -> Floats:
    """The chance that some of so many items are among this share of all."""
    return np.asarray(np.minimum(items, 1) * (1 - (1 - share) ** np.maximum(items, 1)))


def groups_of(followers: Floats, impl: str, setup: Setup) -> tuple[Floats, Chosen]:
    """How many groups each author's followers are in, and whether each of those is a job of its own."""
    if impl != GROUPED:
        return np.ones_like(followers), np.zeros(len(followers), dtype=bool)
    is_hashed = setup.group_assignment == "hash"
    lanes = setup.hash_groups if is_hashed else setup.group_zones * (len(TIERS) if setup.group_tiers else 1)
    occupied = np.rint(lanes * (1 - (1 - 1 / lanes) ** followers))
    if is_hashed:
        return occupied, occupied > 1
    return occupied * np.ceil(followers / lanes / setup.group_size), followers > setup.group_size
