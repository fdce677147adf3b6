"""What a strategy's settings come to on one dataset."""

from pathlib import Path

import numpy as np

from fanbench.model.summary import Profile
from fanbench.systems.feed.api.seed import Seed
from fanbench_impls.feed.groups import HashGroups, OneGroup
from fanbench_impls.feed.strategy import Layout


def profile(idea: str, layout: Layout, dataset_file: Path, timings_comparable: bool) -> Profile:
    followers = Seed.load(dataset_file).follower_counts()
    most, follows = int(followers.max()), max(1, int(followers.sum()))
    facts = {"Follows pulled": "0%" if layout.inboxes else "100%"}
    behaves_as = because = ""
    if layout.listed_from is not None:
        famous = followers[followers >= layout.listed_from]
        share = famous.sum() / follows
        facts["Follows pulled"] = f"{share:.1%} ({len(famous):,} authors)"
        if not len(famous):
            behaves_as = "push"
            because = f"celebrity_threshold is {layout.listed_from:,} and the top author has {most:,} followers"
        elif share == 1:
            behaves_as, because = "pull", f"every author reaches celebrity_threshold ({layout.listed_from:,})"
    grouping = layout.grouping
    if not isinstance(grouping, OneGroup):
        if isinstance(grouping, HashGroups):
            # The expected number of occupied groups.
            groups = np.rint(grouping.groups * (1 - (1 - 1 / grouping.groups) ** followers))
            reason = "hash_groups is 1"
        else:
            groups = np.ceil(followers / (grouping.capacity or most))
            reason = f"group_size is {grouping.capacity:,} and the top author has {most:,} followers"
        facts["Groups"] = f"{groups.sum():,.0f} in all, up to {groups.max():,.0f} for one author"
        if groups.max() <= 1:
            behaves_as, because = "push", reason
    return Profile(
        idea=idea, facts=facts, behaves_as=behaves_as, because=because, timings_comparable=timings_comparable
    )
