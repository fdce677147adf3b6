"""The work that a strategy is expected to do in one scenario, counted as the implementations count it."""

import copy
import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fanbench.advisor.forecast import Choice
from fanbench.advisor.model.caches import CACHED_POST_BYTES, Caches, any_of, caches_of, first_loads, list_loads
from fanbench.advisor.model.population import Floats
from fanbench.advisor.model.reading import Chosen, Pulled, Timelines
from fanbench.advisor.model.scenario import LONG_RUN_S, Scenario, Setup
from fanbench.systems.feed.api.habits import TIERS

STRATEGIES = PUSH, PULL, HYBRID, GROUPED, ADAPTIVE = ("push", "pull", "hybrid", "grouped", "adaptive")
COUNTED = ("inbox_writes", "follows_read", "entries_read", "posts_read", "jobs", "list_lookups", "store_calls")

# Reads that arrive this close together share a question for what has changed.
_SHARING_S = 0.00008

Amounts = defaultdict[str, Any]
"""Python's numbers and numpy's."""


def _amounts() -> Amounts:
    return defaultdict(float)


@dataclass(frozen=True)
class Work:
    """Totals over the load's duration, of all replicas. Beside the counters, they hold what else has a cost."""

    impl: str
    setup: Setup
    pushed: Floats
    """Deliveries for one post of each author."""
    answering: Amounts = field(default_factory=_amounts)
    delivering: Amounts = field(default_factory=_amounts)
    bursting: Amounts = field(default_factory=_amounts)
    """The delivering of the bursts, which `delivering` leaves out."""
    held: Amounts = field(default_factory=_amounts)
    """Of one copy of the data."""
    keen_read: Amounts = field(default_factory=_amounts)
    """What one read takes beyond the mean, for a reader who follows many."""

    def total(self, name: str) -> float:
        return float(self.answering.get(name, 0) + self.delivering.get(name, 0) + self.bursting.get(name, 0))


def shared(events: float, process_s: float, window_s: float) -> float:
    """How many are left of random events, if those within a window after one are served with it."""
    return events / (1 + events / process_s * window_s)


class WorkModel:
    """Gives the work of any strategy in one scenario. What the strategies have in common is computed once."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self._authors = scenario, scenario.population.authors
        self._timelines = Timelines(scenario)
        self._reads = self._timelines.reads
        self._posts = self._authors.many * self._authors.share * scenario.posts
        self._bursts = [burst.author for burst in scenario.regular_bursts]
        self._final_posts = self._authors.history + self._authors.share * (
            scenario.posts + scenario.posts_per_s * scenario.warmup_s
        )
        np.add.at(self._final_posts, self._bursts, 1)
        self._known_caches: dict[object, Caches] = {}
        self._known_loads: dict[int, Floats] = {}

    def with_setup(self, setup: Setup) -> "WorkModel":
        """Shares what does not depend on the store or on the numbers of processes."""
        scenario = replace(self.scenario, setup=setup)
        if setup.page_size != self.scenario.setup.page_size:
            return WorkModel(scenario)
        other = copy.copy(self)
        other.scenario = scenario
        return other

    def of(self, choice: Choice) -> Work:
        setup, impl, authors, timelines = (
            self.scenario.setup.for_choice(choice),
            choice.impl,
            self._authors,
            self._timelines,
        )
        listed = authors.followers >= (setup.celebrity_threshold if impl == HYBRID else math.inf)
        pushed, in_inbox = authors.followers * ~listed, timelines.depth
        if impl == PULL:
            pushed, in_inbox = 0 * pushed, 0 * in_inbox
        elif impl == HYBRID:
            in_inbox = timelines.listed(setup.celebrity_threshold).in_inbox
        elif impl == ADAPTIVE:
            paired = timelines.paired(setup.push_cost)
            pushed, in_inbox = pushed - (pushed - authors.passive) * paired.follows_pulled, paired.in_inbox
        work, caches = Work(impl, setup, pushed), self._caches(setup)
        self._read(work, caches, in_inbox)
        if impl == PULL:
            self._pull(work, caches, timelines.all_pulled, 1)
        elif impl == ADAPTIVE:
            self._pull(work, caches, paired.pulled, paired.reads_pulled)
        elif impl == HYBRID:
            self._merge_lists(work, listed)
        self._post(work)
        self._call(work)
        if impl != PULL:
            self._deliver(work, ~listed)
        self._hold(work, caches, in_inbox)
        return work

    def _caches(self, setup: Setup) -> Caches:
        key = setup.store, setup.api_processes, setup.post_cache_bytes, setup.timeline_cache_bytes
        if key not in self._known_caches:
            self._known_caches[key] = caches_of(self.scenario, setup, self._timelines)
        return self._known_caches[key]

    def _read(self, work: Work, caches: Caches, in_inbox: Floats) -> None:
        reads, page, counts, has_inbox = self.scenario.reads, self._timelines.page, work.answering, work.impl != PULL
        counts["reads"], counts["inbox_reads"] = reads, reads * has_inbox
        counts["posts_read"] = self._reads @ page
        counts["entries_read"] = self._reads @ np.minimum(in_inbox, self._timelines.asked)
        counts["posts_fetched"], counts["further_trips"] = (
            self._reads @ caches.posts_fetched,
            self._reads @ caches.fetches,
        )
        if has_inbox and not work.setup.has_caches:
            # Nothing then tells a process that the reader hides nobody, so it asks.
            counts["store_calls"] = self._reads @ np.minimum(page, 1)

    def _pull(self, work: Work, caches: Caches, pulled: Pulled, pulling: Floats | float) -> None:
        """`pulling` is the share of each author's audience that pulls."""
        counts, missed, reads, timelines = work.answering, caches.authors_missed, self._reads, self._timelines
        counts["pulls"], counts["follows_read"] = self.scenario.reads, reads @ pulled.sources
        counts["sources"] = counts["follows_read"]
        counts["looks"], counts["timelines"] = counts["sources"] * missed, reads @ pulled.opened * missed
        counts["merges"] = reads @ any_of(pulled.sources, 1 - missed)
        counts["merged_entries"] = reads @ pulled.entries
        counts["further_trips"] += reads @ (any_of(pulled.sources, missed) - np.expm1(-1.5 * pulled.opened * missed))
        keen = timelines.of_keen_reader(pulled.sources)
        work.keen_read.update(sources=keen, looks=keen * missed)
        if work.setup.is_replicated:
            counts["entries_read"] += reads @ (pulled.sources + pulled.chained)
            return
        counts["entries_read"] += reads @ (pulled.latest + pulled.entries)
        if missed < 1:
            loads = (1 - missed) * self._authors.many * first_loads(self.scenario, work.setup.api_processes, pulling)
            self._load(work, loads, np.minimum(timelines.posts, timelines.asked))

    def _merge_lists(self, work: Work, listed: Chosen) -> None:
        scenario, authors, counts, setup = self.scenario, self._authors, work.answering, work.setup
        timelines, found = self._timelines, self._timelines.listed(setup.celebrity_threshold)
        in_set = authors.many * listed * timelines.has_post
        if setup.api_processes not in self._known_loads:
            self._known_loads[setup.api_processes] = list_loads(scenario, setup.api_processes)
        lengths = np.minimum(timelines.posts / np.maximum(timelines.has_post, 1e-9), setup.celebrity_list_size)
        self._load(work, in_set * self._known_loads[setup.api_processes], lengths)
        counts["list_reads"], counts["list_lookups"] = scenario.reads, in_set @ authors.audience * scenario.reads
        counts["lists_opened"], counts["listed_entries"] = self._reads @ found.opened, self._reads @ found.entries
        counts["intersected"] = self._reads @ timelines.followees
        keen = timelines.of_keen_reader(timelines.followees) / (counts["intersected"] or 1)
        work.keen_read.update(
            {name: keen * counts[name] for name in ("list_lookups", "lists_opened", "listed_entries")}
        )
        work.held["lists"], work.held["listed_entries"] = in_set.sum(), in_set @ lengths

    def _load(self, work: Work, loads: Floats, lengths: Floats) -> None:
        """Timelines are read into a cache, so many times and with so many entries for each row of authors."""
        counts, reads, total = work.answering, self.scenario.reads, loads.sum()
        counts["entries_read"] += loads @ lengths
        counts["timelines"] += total
        counts["timelines_cached"] += total
        counts["further_trips"] += reads * -math.expm1(-total / (reads or 1))

    def _post(self, work: Work) -> None:
        counts, posts = work.answering, self.scenario.posts + len(self._bursts)
        counts["posts"], counts["threshold_checks"] = posts, posts * (work.impl == HYBRID)
        counts["posts_heard"] = posts * work.setup.api_processes * (work.setup.has_caches or work.setup.is_replicated)

    def _call(self, work: Work) -> None:
        """The commands that requests send to the store."""
        counts, setup, scenario = work.answering, work.setup, self.scenario
        if setup.is_replicated:
            counts["further_trips"], counts["store_calls"] = 0, counts["posts"]
            return
        # A read asks every shard what has changed. The more shards there are, the more reads share each question.
        asking = shared(scenario.reads * setup.stores, scenario.duration_s * setup.api_processes, _SHARING_S)
        asks = setup.has_caches + (work.impl == HYBRID)
        counts["other_shards"] = min(asks, 1) * asking * (1 - 1 / setup.stores)
        sent = ("inbox_reads", "pulls", "list_reads", "further_trips", "posts", "threshold_checks")
        counts["store_calls"] += asks * asking + sum(counts[name] for name in sent)

    def _deliver(self, work: Work, has_job: Chosen) -> None:
        setup, pushed = work.setup, work.pushed
        groups, in_jobs = groups_of(pushed, work.impl, setup)
        size = pushed / np.maximum(groups, 1)
        pages = np.maximum(np.ceil(size / setup.scan_size), 1)
        writes = groups * np.minimum(pages * np.maximum(1, np.rint(size / pages / setup.batch_size)), np.ceil(size))
        follow_ons = in_jobs * groups
        if takes_turns(work.impl, setup):
            follow_ons = (pushed > setup.scan_size) * groups * pages
        each = {"posts_queued": has_job, "jobs": has_job * (1 + follow_ons), "batches": writes, "deliveries": pushed}
        each["deliveries_to_active"] = np.maximum(pushed - self._authors.passive, 0)
        if not setup.is_replicated:
            progress = np.maximum(writes - np.maximum(follow_ons, 1), 0)
            calls = 2 * (1 + follow_ons) + (work.impl == GROUPED) + groups * pages + writes + progress
            each["store_calls"] = has_job * calls
        for name, by_author in each.items():
            work.delivering[name] = setup.replicas * (self._posts @ by_author)
            work.bursting[name] = setup.replicas * sum(float(by_author[author]) for author in self._bursts)
        for counts in (work.delivering, work.bursting):
            counts["inbox_writes"] = counts["follows_read"] = counts["deliveries"]
            counts["splits"] = counts["posts_queued"] * (work.impl == GROUPED)

    def _hold(self, work: Work, caches: Caches, in_inbox: Floats) -> None:
        population, held, setup, impl = self.scenario.population, work.held, work.setup, work.impl
        authors, readers, has_inboxes = self._authors, population.readers.many, impl != PULL
        kept = (authors.followers if impl == HYBRID else work.pushed) * has_inboxes
        if impl == GROUPED and setup.group_assignment == "sequential":
            # Followers beyond an author's first sequential group are also held in an index.
            held["indexed_follows"] = authors.many @ np.maximum(kept - setup.group_size, 0)
        held["passive_follows"] = authors.passive.sum()
        held["follows"] = population.total_follows - held["passive_follows"]
        held["pushed_follows"] = authors.many @ kept - held["passive_follows"] * has_inboxes
        held["pulled_follows"] = (held["follows"] - held["pushed_follows"]) * (impl == ADAPTIVE)
        held["users"], held["inboxes"] = population.users, population.users * has_inboxes
        held["passive_users"], held["passive_inboxes"] = (
            population.passive_users,
            population.passive_users * has_inboxes,
        )
        held["posts"] = authors.many @ self._final_posts
        passive = np.minimum(authors.passive, work.pushed)
        held["passive_entries"] = passive @ self._final_posts
        # On memory-log, an inbox has a block of a power of two entries. Those of passive users all round up alike.
        length = held["passive_entries"] / (population.passive_users or 1)
        held["passive_cells"] = held["passive_inboxes"] * max(4, 2 ** math.ceil(math.log2(max(length, 1))))
        # The sampled readers give only the share that full inboxes cut off.
        fitting = readers @ np.minimum(in_inbox, (setup.inbox_size + setup.inbox_kept) / 2) / (readers @ in_inbox or 1)
        held["inbox_entries"] = fitting * (authors.many * (work.pushed - passive)) @ self._final_posts
        held["cached_bytes"] = caches.posts_held * CACHED_POST_BYTES
        if impl in (PULL, ADAPTIVE) and setup.has_caches and setup.cached_timelines:
            held["cached_bytes"] += setup.timeline_cache_bytes * min(1, population.users / setup.cached_timelines)
            held["timeline_caches"] = 1
        is_saved = self.scenario.duration_s >= LONG_RUN_S or self.scenario.posts >= setup.snapshot_every
        held["second_snapshots"] = setup.is_replicated and is_saved
        snapshots = held["second_snapshots"] * self.scenario.posts / setup.snapshot_every
        work.answering["saved_objects"] = snapshots * (held["posts"] + held["users"] + held["inboxes"])
        work.answering["saved_cells"] = snapshots * (held["follows"] + held["pushed_follows"] + held["inbox_entries"])


def takes_turns(impl: str, setup: Setup) -> bool:
    """Whether a large fan-out goes to the back of the queue after each page of followers."""
    return impl == GROUPED and setup.fair_scheduling


def groups_of(followers: Floats, impl: str, setup: Setup) -> tuple[Floats, Chosen]:
    """How many groups each author's followers are in, and whether each of those is a job of its own."""
    if impl != GROUPED:
        return np.ones_like(followers), np.zeros(len(followers), dtype=bool)
    lanes = _lanes(setup)
    occupied = np.rint(lanes * (1 - (1 - 1 / lanes) ** followers))
    if setup.group_assignment == "hash":
        return occupied, occupied > 1
    return occupied * np.ceil(followers / lanes / setup.group_size), followers > setup.group_size


def largest_group(followers: float, impl: str, setup: Setup) -> float:
    if impl != GROUPED:
        return followers
    return min(followers / _lanes(setup), math.inf if setup.group_assignment == "hash" else setup.group_size)


def _lanes(setup: Setup) -> int:
    """The hash groups, or the pairs of a zone and a tier, each of which fills sequential groups of its own."""
    if setup.group_assignment == "hash":
        return setup.hash_groups
    return setup.group_zones * (len(TIERS) if setup.group_tiers else 1)
