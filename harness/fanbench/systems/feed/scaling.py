"""Scales a feed workload to another size, and warns where a run's size makes it unrepresentative."""

from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec.structs import replace

from fanbench.core.summary import Note
from fanbench.core.units import SECONDS_PER_DAY, format_duration, format_number
from fanbench.core.workload import Event
from fanbench.systems.feed.api.settings import CACHED_STORES, Settings
from fanbench.systems.feed.dataset import Dataset
from fanbench.systems.feed.spec import DatasetSpec

# Beyond this the graph is so dense that it has no tail.
_DENSEST = 0.1
_LONGEST_REAL_CACHE_LIFE_S = 300
_NOTICEABLE_COMPRESSION = 2


def resize(spec: DatasetSpec, settings: Settings, users: int, fixed: Collection[str]) -> tuple[DatasetSpec, Settings]:
    """Celebrities scale with the users, and with them the threshold and group size that tell them apart."""
    factor = users / spec.users
    passive = round(spec.passive_users * factor)
    celebrities = [max(1, min(users + passive - 1, round(followers * factor))) for followers in spec.celebrities]
    mean_followers = min(spec.mean_followers, max(1.0, users * _DENSEST))
    # Ordinary authors keep their followers, so the two must not shrink down among them.
    least = min([round(4 * mean_followers), *celebrities])
    scaled = {
        name: max(1, round(value * factor), min(value, floor))
        for name, value, floor in (
            ("celebrity_threshold", settings.celebrity_threshold, least),
            ("group_size", settings.group_size, least // 2),
        )
        if name not in fixed
    }
    resized = replace(spec, users=users, passive_users=passive, celebrities=celebrities, mean_followers=mean_followers)
    return resized, replace(settings, **scaled)


def with_passive_follows_up_to(spec: DatasetSpec, most: int) -> DatasetSpec:
    """Each celebrity keeps its share of all users."""
    if (follows := sum(spec.passive_followers)) <= most:
        return spec
    passive = spec.passive_users * most // follows
    factor = (spec.users + passive) / (spec.users + spec.passive_users)
    return replace(spec, passive_users=passive, celebrities=[max(1, int(each * factor)) for each in spec.celebrities])


def passive_deliveries(spec: DatasetSpec, events: Iterable[Event]) -> list[int]:
    """Returns how many passive followers each celebrity's post in the events is for."""
    posters = (number for event in events if event.kind == "celebrity_post" for number in event.celebrities)
    return [spec.passive_followers[number - 1] for number in posters]


def describe(
    spec: DatasetSpec, settings: Settings, reads_per_s: float, dataset: Dataset
) -> tuple[dict[str, str], dict[str, float], list[Note]]:
    users, follows, posts = len(dataset.users), len(dataset.seed.followers), len(dataset.seed.post_ids)
    followers = dataset.seed.follower_counts()
    real_gap_s = SECONDS_PER_DAY / spec.loads_per_day
    compression = reads_per_s / users * real_gap_s
    source = "generated" if spec.graph is None else Path(spec.graph).name
    facts = {
        "Graph": f"{users:,} users and {follows:,} follows ({source}), up to {followers.max():,} followers each",
        "History": f"{posts:,} posts over {format_number(spec.history_days)} days",
    }
    if dataset.celebrities:
        counts = " and ".join(f"{followers[author]:,}" for author in dataset.celebrities)
        facts["Named celebrities"] = f"{counts} followers; in the freshness figures, all other authors are ordinary"
    if passive := int(dataset.seed.passive_counts.max(initial=0)):
        counts = " and ".join(f"{count:,}" for count in dataset.seed.passive_counts)
        facts["Passive followers"] = (
            f"{counts} of those, who are {passive:,} further users. Each has an inbox, and makes no traffic. "
            "The celebrities post only in the events"
        )
    cap = f"each capped at {settings.delivery_cap:,.0f} deliveries a second" if settings.delivery_cap else "no cap"
    facts["Fan-out"] = f"{settings.workers} workers, {cap}; celebrity threshold {settings.celebrity_threshold:,}; " + (
        f"groups of {settings.group_size:,}" if settings.group_assignment == "sequential" else "hash groups"
    )
    facts["Page cache"] = format_duration(settings.page_cache_s) if settings.page_cache_s else "off"
    if reads_per_s:
        facts["Time compression"] = (
            f"{format_number(compression)} times: each user reads every {format_duration(users / reads_per_s)} here, "
            f"and every {format_duration(real_gap_s)} in life"
        )
    scale = {"users": users, "follows": follows, "max_followers": followers.max(), "time_compression": compression}
    return facts, {name: float(value) for name, value in scale.items()}, _unrepresentative(settings, compression)


def cache_life_warning(setting: str, life_s: float, compression: float) -> list[Note]:
    if compression <= _NOTICEABLE_COMPRESSION or life_s * compression <= _LONGEST_REAL_CACHE_LIFE_S:
        return []
    text = (
        f"Unrepresentative: with time compressed {format_number(compression)} times, the {setting.replace('_', ' ')} "
        f"hits as often as one with a life of {format_duration(life_s * compression)} would. "
        f"Divide {setting} by that factor for a fair figure."
    )
    return [Note(text, "warning")]


def cache_notes(settings: Settings, stores: str, compression: float) -> list[Note]:
    is_cached = any(store.strip().lower() in CACHED_STORES for store in stores.split(","))
    is_on = settings.post_cache_bytes or settings.timeline_cache_bytes
    if not (is_cached and is_on) or compression <= _NOTICEABLE_COMPRESSION:
        return []
    text = (
        f"This traffic comes from {format_number(compression)} times fewer users than a real feed's would, so the API "
        "processes' caches hold more of the data than they could there, which helps pull most. "
        "--set post_cache=0 --set timeline_cache=0 measures without them."
    )
    return [Note(text)]


def _unrepresentative(settings: Settings, compression: float) -> list[Note]:
    notes = cache_life_warning("page_cache", settings.page_cache_s, compression)
    if compression > _NOTICEABLE_COMPRESSION and settings.skip_inactive_after_s:
        text = (
            f"Unrepresentative: with time compressed {format_number(compression)} times, readers return far sooner "
            "than they go inactive, so skip_inactive_after skips fewer of them the longer a trial lasts."
        )
        notes.append(Note(text, "warning"))
    return notes
