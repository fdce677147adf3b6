"""What the API processes' caches on Redis hold, and how often they go to the store to fill."""

from dataclasses import dataclass, replace

import numpy as np

from fanbench.advisor.model.population import Floats
from fanbench.advisor.model.reading import Timelines
from fanbench.advisor.model.scenario import Scenario, Setup

CACHED_POST_BYTES = 350
_AGES = np.geomspace(1 / 256, 1, 9)
"""The ends of the bands of history, as shares of it."""
_HALVINGS = 12


@dataclass(frozen=True)
class Caches:
    """A small dataset fits in them, and a real one does not."""

    posts_fetched: Floats
    """Those of a page that come from the store, by reader."""
    fetches: Floats
    """The chance that some do."""
    posts_held: float
    authors_missed: float
    """The share of a pull's authors whose timelines have no room."""


def caches_of(scenario: Scenario, setup: Setup, timelines: Timelines) -> Caches:
    page = timelines.page
    if not setup.has_caches:
        missed = float(not setup.is_replicated)
        return Caches(page * missed, np.minimum(page, 1) * missed, 0, missed)
    authors = scenario.population.authors
    posts, room = float(authors.many @ timelines.posts), setup.post_cache_bytes / CACHED_POST_BYTES
    fitting = min(1, room / (posts or 1))
    cold, asked_for = _first_fetches(scenario, setup.api_processes, timelines)
    fetched = page * (1 - fitting) + fitting * np.minimum(cold, page)
    held = min(room, asked_for + scenario.posts)
    return Caches(
        fetched, any_of(page, fetched / np.maximum(page, 1e-9)), held, _authors_missed(scenario, setup.cached_timelines)
    )


def _first_fetches(scenario: Scenario, api_processes: int, timelines: Timelines) -> tuple[Floats, float]:
    """Returns the posts that a reader's page is the first to need, and all those that a process ever fetches.

    A post of the history is fetched when a follower first reads a page that goes back as far as it.
    """
    authors, weights = scenario.population.authors, timelines.reads * timelines.followees
    widths = np.diff(_AGES, prepend=0)[:, None]
    new = 1 - float(authors.many @ authors.history / (authors.many @ timelines.posts or 1))
    reach = (timelines.asked / np.maximum(timelines.depth, 1e-9) - new) / (1 - new or 1)
    covered = np.clip((reach - _AGES[:, None]) / widths + 1, 0, 1)
    reaching = (covered @ weights / (weights.sum() or 1))[:, None]
    posts, on_page = widths * authors.many * authors.history, covered * timelines.depth
    fetches = (posts * first_loads(scenario, api_processes, reaching)).sum(axis=1)
    whole_time = replace(scenario, warmup_s=0, duration_s=scenario.warmup_s + scenario.duration_s)
    ever = (posts * first_loads(whole_time, api_processes, reaching)).sum() / api_processes
    return fetches / np.maximum(on_page @ timelines.reads, 1e-9) @ on_page, float(ever)


def any_of(items: Floats, share: Floats | float) -> Floats:
    """The chance that some of so many items are among this share of all."""
    return np.asarray(np.minimum(items, 1) * (1 - np.maximum(1 - share, 0) ** np.maximum(items, 1)))


def _authors_missed(scenario: Scenario, room: int) -> float:
    """Authors get their rows as they are first asked for, so those with many followers are likely to have one."""
    if room >= scenario.population.users or not room:
        return float(not room)
    authors = scenario.population.authors
    asked = authors.audience / (authors.many @ authors.audience or 1)
    low, high = float(room), 1e4 * room
    for _ in range(_HALVINGS):
        lookups = (low * high) ** 0.5
        left_out = np.exp(-asked * lookups)
        low, high = (lookups, high) if authors.many @ (1 - left_out) < room else (low, lookups)
    return float((authors.many * asked) @ left_out)


def first_loads(scenario: Scenario, api_processes: int, asking: Floats | float) -> Floats:
    """How often something of an author's is first cached after the warm-up, if this share of the audience asks."""
    reads = scenario.population.authors.audience * asking * (scenario.reads / scenario.duration_s / api_processes)
    loads: Floats = api_processes * np.exp(reads * -scenario.warmup_s) * -np.expm1(reads * -scenario.duration_s)
    return loads


def list_loads(scenario: Scenario, api_processes: int) -> Floats:
    """How often an author's cached list is fetched: when a follower reads, and it is cold or a post has outdated it."""
    authors = scenario.population.authors
    reads = authors.audience * scenario.reads / scenario.duration_s / api_processes
    posts = authors.share * scenario.posts_per_s
    either = np.maximum(reads + posts, 1e-12)
    still_cold = np.exp(-either * scenario.warmup_s) * -np.expm1(-either * scenario.duration_s) / either
    loads: Floats = api_processes * reads / either * (posts * scenario.duration_s + reads * still_cold)
    return loads
