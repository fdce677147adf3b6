"""The social product as the runner sees it."""

import dataclasses
import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from fanbench.core.errors import InputError
from fanbench.core.routes import RouteMap, RoutesFile
from fanbench.core.summary import Note
from fanbench.core.system import PreparedWorkload, Send
from fanbench.core.units import format_duration, format_size
from fanbench.core.workload import Workload
from fanbench.generator.pacing import peak_factor
from fanbench.systems.common import BaseSystem
from fanbench.systems.feed.check import FeedChecker
from fanbench.systems.feed.scaling import cache_life_warning
from fanbench.systems.feed.system import Feed
from fanbench.systems.social import probing
from fanbench.systems.social.api.settings import Settings
from fanbench.systems.social.checks.checker import SocialChecker
from fanbench.systems.social.dataset import Dataset, dataset_of
from fanbench.systems.social.metrics import metrics_of
from fanbench.systems.social.spec import LIKE_STORM, OPERATIONS_OF, DatasetSpec, Operation
from fanbench.systems.social.traffic import Traffic

_MOST_UPLOADED_PER_S, _MOST_UPLOADED = 500_000_000, 20_000_000_000
_LONGEST_STALENESS_S = 600
# A recomputation that began just before the drain ended has to finish, and so does the next.
_RECOMPUTING_S = 0.5


class Social(Feed):
    dataset: type[msgspec.Struct] = DatasetSpec
    settings: type[msgspec.Struct] = Settings
    event_kinds = (*Feed.event_kinds, LIKE_STORM)
    freshness_kinds: tuple[str, ...] = (*Feed.freshness_kinds, *probing.KINDS)
    sweep_phrases: Mapping[str, str] = {
        **Feed.sweep_phrases,
        "counters": "{} counter",
        "ranker": "{} ranking",
        "search_engine": "{} search",
        "story_tray": "tray built {}",
    }
    why_no_routes = "cannot be seeded through an API, so no service of your own can run it"

    def map_routes(self, workload: Workload, file: RoutesFile) -> RouteMap:
        return BaseSystem.map_routes(self, workload, file)

    def operations(self, workload: Workload) -> list[str]:
        return [operation.name for operation in Traffic.operations]

    def sized_for_outside(self, workload: Workload, fixed_settings: Collection[str]) -> Workload:
        return workload

    def validate(self, workload: Workload) -> None:
        super().validate(workload)
        settings, load = msgspec.convert(workload.settings, Settings), workload.load
        if workload.faults:
            raise InputError('the social product keeps indexes in memory and takes no faults; use system = "feed"')
        for feature, operations in OPERATIONS_OF.items():
            for operation in operations:
                if load.per_second.get(operation.name) and not settings.has(feature):
                    raise InputError(f'the operation {operation.name} needs "{feature}" in settings.features')
        for number, event in workload.traffic_events.items():
            if event.kind == LIKE_STORM and not (event.write_surge and load.per_second.get(Operation.like.name)):
                raise InputError(
                    f"event {number} needs write_surge = {{ factor = ..., lasting = ... }} and a rate of like"
                )
        if _staleness_s(settings) > _LONGEST_STALENESS_S:
            raise InputError("the final reads would wait over 10m; shorten ranking_cache and the refreshes")
        per_s = load.per_second.get(Operation.upload.name, 0) * peak_factor(load) * workload.dataset["media_size"]
        if per_s > _MOST_UPLOADED_PER_S or per_s * (load.duration_s + load.warmup_s) > _MOST_UPLOADED:
            most = f"{format_size(_MOST_UPLOADED_PER_S)} a second and {format_size(_MOST_UPLOADED)} a trial"
            raise InputError(f"uploads are limited to {most}; lower their rate or dataset.media_size")

    def prepare(self, workload: Workload, folder: Path, repeat: int = 0) -> PreparedWorkload:
        settings, dataset = msgspec.convert(workload.settings, Settings), dataset_of(workload)
        ranked_per_s = workload.load.per_second.get(Operation.read_ranked.name, 0)
        traffic = Traffic(workload, dataset, settings, repeat)
        prepared = self._prepared(workload, folder, dataset.feed, traffic, ranked_per_s)
        assert prepared.dataset_file is not None
        assert isinstance(prepared.checker, FeedChecker)
        dataset.engagement.save_beside(prepared.dataset_file)
        feed_checker = dataclasses.replace(prepared.checker, text_of=dataset.texts.text_of)
        trace = replace(
            prepared.trace,
            sha256=hashlib.sha256(prepared.trace.sha256.encode() + dataset.digest()).hexdigest(),
            also_ok={int(Operation.view_story): 404},
            upload_hosts=[host for url in workload.store.urls if (host := urlsplit(url).hostname)],
        )
        return dataclasses.replace(
            prepared,
            trace=trace,
            settle_s=_staleness_s(settings),
            checker=SocialChecker(feed_checker, dataset, settings),
            reads_that_store=[Operation.read_ranked.name],
            api_seeder=_NoApiSeeder(),
            metrics=metrics_of(workload, settings, self.metrics),
            facts=prepared.facts | _facts(dataset, settings),
            notes=prepared.notes + _notes(settings, prepared.scale["time_compression"]),
        )


class _NoApiSeeder:
    def check_size(self) -> None:
        raise InputError(
            "the social product's checks need a history of likes and stories with past times, which no API can be "
            'given. For a service of your own, use system = "feed" or "http"'
        )

    def try_out(self, send: Send, reads_back: bool) -> None:
        self.check_size()

    def seeded(self, prepared: PreparedWorkload, send: Send, is_empty: bool) -> PreparedWorkload:
        self.check_size()
        return prepared


def _staleness_s(settings: Settings) -> float:
    waits_s = [settings.ranked_staleness_s]
    if settings.has("trending") and settings.trending_method == "periodic":
        waits_s.append(settings.trending_refresh_s + _RECOMPUTING_S)
    if settings.has("search") or settings.has("explore"):
        waits_s.append(settings.index_refresh_s)
    buffered_s = settings.counter_flush_s if settings.features and settings.counters == "buffered" else 0
    return settings.staleness_s + buffered_s + max(waits_s)


def _facts(dataset: Dataset, settings: Settings) -> dict[str, str]:
    if not settings.features:
        return {"Features": "none"}
    engagement = dataset.engagement
    facts = {
        "Features": ", ".join(settings.features),
        "Engagement": f"{len(dataset.likes):,} likes and {len(engagement.reactions) - len(dataset.likes):,} other "
        f"reactions in the history; {len(engagement.private):,} private accounts",
    }
    if settings.has("stories"):
        facts["Stories"] = f"{len(engagement.story_ids):,} live at the start"
    if settings.has("notifications"):
        facts["Segment budget"] = f"{settings.payload_budget:,} B; {dataset.spec.long_post_share:.0%} of posts are long"
    if settings.has("media"):
        facts["Media"] = f"{format_size(dataset.spec.media_size)} each"
    return facts


def _notes(settings: Settings, compression: float) -> list[Note]:
    notes = cache_life_warning("ranking_cache", settings.ranked_staleness_s, compression)
    if settings.has("ranking") or settings.has("explore"):
        text = (
            "The engagement is synthetic: likes are drawn from generated preferences. Quality says how much of those a "
            "design recovers, and nothing of how it would do with real people."
        )
        notes.append(Note(text))
    if settings.has("ranking"):
        text = "Every ranker, chronological too, fetches and keeps the same candidates; a plain feed read needs 21."
        notes.append(Note(text))
    if settings.has("trending") and settings.trending_method == "periodic":
        every = format_duration(settings.trending_refresh_s)
        text = f"Trending is recomputed every {every}, so that a trial sees it. Hourly is cheaper and staler."
        notes.append(Note(text))
    return notes
