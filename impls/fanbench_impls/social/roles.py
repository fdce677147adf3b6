"""Which processes the features need."""

from fanbench.systems.social.api.settings import Settings

KEEPER, COURIER = "keeper", "courier"
EXPLORER, SINK, SHARD = "explorer", "sink", "shard"


def shard_names(settings: Settings) -> list[str]:
    is_sharded = settings.has("search") and settings.search_engine == "tantivy"
    return [f"{SHARD}-{number}" for number in range(settings.search_shards * is_sharded)]


def satellite_names(settings: Settings) -> list[str]:
    return [*shard_names(settings), *[EXPLORER] * settings.has("explore"), *[SINK] * settings.has("notifications")]


def helper_roles(settings: Settings) -> list[str]:
    has_chores = settings.counters == "buffered" or (
        settings.has("trending") and settings.trending_method == "periodic"
    )
    delivers = settings.has("notifications") or (settings.has("stories") and settings.story_tray == "on_write")
    return [KEEPER] * has_chores + [COURIER] * (settings.couriers * delivers)
