"""Describes how a strategy with its settings behaves on one dataset."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fanbench.core.summary import Profile
from fanbench.core.units import counted
from fanbench.systems.feed.api.habits import ACTIVE, TIERS
from fanbench.systems.feed.api.seed import Seed
from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.groups import HashGroups, OneGroup, SequentialGroups
from fanbench_impls.feed.seeding import pulled_follows, reader_tiers
from fanbench_impls.feed.strategy import Layout

_PULLED = "Follows pulled"


def profile(idea: str, layout: Layout, settings: Settings, dataset_file: Path, timings_comparable: bool) -> Profile:
    seed = Seed.load(dataset_file)
    facts = {_PULLED: "0%" if layout.inboxes else "100%"}
    behaves_as = because = ""
    if layout.listed_from is not None:
        behaves_as, because = _by_threshold(seed, layout.listed_from, facts)
    if layout.by_pair:
        behaves_as, because = _by_pair(seed, settings, facts)
    if not isinstance(layout.grouping, OneGroup):
        assert isinstance(layout.grouping, HashGroups | SequentialGroups)
        if reason := _in_groups(seed, layout.grouping, settings, facts):
            behaves_as, because = "push", reason
    return Profile(
        idea=idea, facts=facts, behaves_as=behaves_as, because=because, timings_comparable=timings_comparable
    )


def _by_threshold(seed: Seed, threshold: int, facts: dict[str, str]) -> tuple[str, str]:
    followers = seed.follower_counts()
    famous = followers[followers >= threshold]
    share = famous.sum() / max(1, followers.sum())
    facts[_PULLED] = f"{share:.1%} ({counted(len(famous), 'author')})"
    if not len(famous):
        return "push", f"celebrity_threshold is {threshold:,} and the top author has {followers.max():,} followers"
    return ("pull", f"every author reaches celebrity_threshold ({threshold:,})") if share == 1 else ("", "")


def _by_pair(seed: Seed, settings: Settings, facts: dict[str, str]) -> tuple[str, str]:
    share = np.count_nonzero(pulled_follows(seed, settings)) / max(1, seed.follower_counts().sum())
    facts[_PULLED] = f"{share:.1%} at the start, by the users' true long-run rates"
    if share in (0, 1):
        name = "pull" if share else "push"
        return name, f"at this mix and a push_cost of {settings.push_cost:g}, every follow is {name}ed"
    return "", ""


def _in_groups(seed: Seed, grouping: HashGroups | SequentialGroups, settings: Settings, facts: dict[str, str]) -> str:
    """Returns why the groups make no difference, if they make none."""
    followers = seed.follower_counts()
    if isinstance(grouping, HashGroups):
        groups = np.rint(_occupied(grouping.groups, followers))
        reason = "hash_groups is 1"
    else:
        tiers = reader_tiers(seed)[seed.followers] * grouping.by_tier
        in_tier = [np.bincount(seed.followees[tiers == tier], minlength=seed.id_limit) for tier in range(len(TIERS))]
        in_tier[ACTIVE * grouping.by_tier][seed.passive_authors] += seed.passive_counts
        zones = [np.rint(_occupied(grouping.zones, each)) for each in in_tier]
        groups = np.sum(
            [
                used * np.ceil(each / grouping.zones / grouping.capacity)
                for used, each in zip(zones, in_tier, strict=True)
            ],
            0,
        )
        reason = f"group_size is {grouping.capacity:,} and the top author has {followers.max():,} followers"
        if grouping.by_tier:
            shares = (
                f"{each.sum() / max(1, followers.sum()):.0%} {name}" for each, name in zip(in_tier, TIERS, strict=True)
            )
            facts["Tiers"] = f"{', '.join(shares)}, delivered in that order"
        if grouping.zones > 1:
            facts["Zones"] = f"{grouping.zones}, and no group holds followers of two"
    facts["Groups"] = f"{groups.sum():,.0f} in all, up to {groups.max():,.0f} for one author"
    if settings.fair_scheduling:
        facts["Scheduling"] = "fair: a large fan-out goes to the back of the queue after each page of followers"
        if followers.max() > settings.scan_size:
            reason += ", so no post is shared among workers, and only the scheduling differs"
    return reason if groups.max() <= 1 else ""


def _occupied(places: int, followers: NDArray[np.intp]) -> NDArray[np.float64]:
    """Returns the expected number of places that the followers are hashed into."""
    return places * (1 - (1 - 1 / places) ** followers)
