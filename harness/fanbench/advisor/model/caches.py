"""What the API processes' caches on Redis hold, and how often they go to the store to fill."""

from dataclasses import dataclass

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

    posts_missed: float
    """The share of a page's posts that come from the store."""
    posts_held: float
    authors_missed: float
    """The share of a pull's authors whose timelines have no room."""


def caches_of(scenario: Scenario, setup: Setup, timelines: Timelines) -> Caches:
    if not setup.has_caches:
        return Caches(float(not setup.is_replicated), 0, float(not setup.is_replicated))
    authors = scenario.population.authors
    posts, room = float(authors.many @ timelines.posts), setup.post_cache_bytes / CACHED_POST_BYTES
    fitting = min(1, room / (posts or 1))
    cold = _first_fetches(scenario, setup.api_processes, timelines) / (timelines.reads @ timelines.page or 1)
    return Caches(1 - fitting * (1 - min(cold, 1)), min(posts, room), _authors_missed(scenario, setup.cached_timelines))


def _first_fetches(scenario: Scenario, api_processes: int, timelines: Timelines) -> float:
    """A post of the history is fetched when a follower first reads a page that goes back as far as it."""
    authors, weights = scenario.population.authors, timelines.reads * timelines.followees
    starts = np.concatenate([[0], _AGES[:-1]])
    reach = timelines.asked / np.maximum(timelines.depth, 1e-9)
    reaching = np.clip((reach - starts[:, None]) / (_AGES - starts)[:, None], 0, 1) @ weights / (weights.sum() or 1)
    return float(
        (_AGES - starts) @ first_loads(scenario, api_processes, reaching[:, None]) @ (authors.many * authors.history)
    )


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
