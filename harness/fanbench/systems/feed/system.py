"""The feed as the runner sees it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import cast

import msgspec
from msgspec.structs import replace

from fanbench.analysis.limits import FRESHNESS
from fanbench.core.errors import InputError
from fanbench.core.footprint import DatasetSize
from fanbench.core.routes import RouteMap, RoutesFile
from fanbench.core.summary import Metric, Note, Span
from fanbench.core.system import PreparedWorkload
from fanbench.core.units import NS_PER_S, SECONDS_PER_DAY
from fanbench.core.workload import Event, Store, Workload
from fanbench.generator.pacing import describe_load, most_requests
from fanbench.generator.trace_file import write_trace
from fanbench.systems.common import BaseSystem, latency_metrics, span_with_surges, validate_traffic
from fanbench.systems.feed import scaling
from fanbench.systems.feed.api.contract import MAX_PAGE_SIZE
from fanbench.systems.feed.api.settings import Settings
from fanbench.systems.feed.api_seeding import ApiSeeder
from fanbench.systems.feed.check import FeedChecker
from fanbench.systems.feed.dataset import PRESENT_MS, Dataset, dataset_of
from fanbench.systems.feed.final_reads import choose_readers, widen, with_audience
from fanbench.systems.feed.graph.graph import MAX_FOLLOWS
from fanbench.systems.feed.last_delivery import LAST_DELIVERY
from fanbench.systems.feed.passive_feeds import PassiveFeeds
from fanbench.systems.feed.probing import CELEBRITY, ORDINARY
from fanbench.systems.feed.routes import contract_routes
from fanbench.systems.feed.size import size_of
from fanbench.systems.feed.spec import DatasetSpec, Operation
from fanbench.systems.feed.traffic import EVENT_KINDS, Traffic
from fanbench.systems.repeats import traffic_random

_OUTSIDE_USERS, _OUTSIDE_FOLLOWS = 500, 25_000
_OUTSIDE_PASSIVE_FOLLOWS = 10_000
_OLDER_POSTS_READ = 2
# A backlog that moves more slowly than this is given up after all.
_LEAST_DELIVERIES_PER_S = 1_000


class Feed(BaseSystem):
    dataset: type[msgspec.Struct] = DatasetSpec
    settings: type[msgspec.Struct] = Settings
    freshness_kinds: tuple[str, ...] = (ORDINARY, CELEBRITY)
    event_kinds: tuple[str, ...] = EVENT_KINDS
    backlog_unit = "deliveries"
    default_store = "redis"
    sweep_phrases: Mapping[str, str] = {"celebrity_threshold": "threshold {} followers"}
    metrics: tuple[Metric, ...] = (
        *latency_metrics("read_feed", "feed read"),
        Metric("publish.p99", "publish p99", "ms", kind="latency"),
        Metric("freshness_celebrity.p99", "celebrity post visible, p99", "ms", kind="freshness", headline=True),
        Metric("freshness_ordinary.p99", "ordinary post visible, p99", "ms", kind="freshness", headline=True),
        Metric("freshness_ordinary.p50", "ordinary post visible, p50", "ms", kind="freshness"),
        Metric("goodput", "goodput", "requests/s", "higher", kind="goodput"),
        Metric("cpu", "CPU per operation", "ms", headline=True),
        Metric("memory", "peak memory, all processes", "MB"),
        Metric("stored", "data stored", "MB"),
        Metric("publish.inbox_writes", "inbox writes per post", "", kind="work", headline=True),
        Metric("read_feed.entries_read", "entries read per feed read", "", kind="work", headline=True),
        Metric("read_feed.round_trips", "round trips per feed read", "", kind="work", headline=True),
        Metric("work.store_calls", "store calls per operation", "", kind="work"),
        Metric("page_hits/page_lookups", "page cache hit ratio", "%", "higher", kind="work"),
        Metric("post_cache_hits/post_cache_lookups", "post cache hit ratio", "%", "higher", kind="work"),
        Metric("timeline_cache_hits/timeline_cache_lookups", "timeline cache hit ratio", "%", "higher", kind="work"),
        Metric("list_hits/list_lookups", "celebrity list hit ratio", "%", "higher", kind="work"),
        Metric("replica_reads/replica_lookups", "reads served by the replica", "%", "higher", kind="work"),
    )

    def operations(self, workload: Workload) -> list[str]:
        return [operation.name for operation in Operation]

    def sized_for_outside(self, workload: Workload, fixed_settings: Collection[str]) -> Workload:
        spec, _ = self._tables(workload)
        is_fixed = spec.graph is not None or "dataset.users" in fixed_settings
        if is_fixed:
            return workload
        if spec.users * spec.mean_followers > _OUTSIDE_FOLLOWS:
            workload = self.resized(workload, min(spec.users, _OUTSIDE_USERS), fixed_settings)
        if "dataset.passive_users" in fixed_settings:
            return workload
        spec = scaling.with_passive_follows_up_to(self._tables(workload)[0], _OUTSIDE_PASSIVE_FOLLOWS)
        return replace(workload, dataset=msgspec.to_builtins(spec))

    def resized(self, workload: Workload, users: int, fixed_settings: Collection[str]) -> Workload:
        spec, settings = self._tables(workload)
        if spec.graph is not None:
            raise InputError("--users cannot resize a graph file; leave one of the two out")
        spec, settings = scaling.resize(spec, settings, users, fixed_settings)
        return replace(workload, dataset=msgspec.to_builtins(spec), settings=msgspec.to_builtins(settings))

    def validate(self, workload: Workload) -> None:
        spec, settings = self._tables(workload)
        validate_traffic(workload, self.event_kinds)
        if spec.graph is None:
            _validate_graph(spec)
        if settings.staleness_s > 600:
            raise InputError("page_cache and replica_lag come to over 10m, which the final reads would have to wait")
        _validate_replica(workload.store, settings)
        for number, event in workload.traffic_events.items():
            if event.write_surge is not None and event.kind in EVENT_KINDS:
                raise InputError(f"event {number} has a write_surge, which the feed does not take")
            if event.kind == "read_surge" and event.read_surge is None:
                raise InputError(f"event {number} needs read_surge = {{ factor = ..., lasting = ... }}")
            if event.kind == "celebrity_post" and max(event.celebrities) > len(spec.celebrities):
                raise InputError(
                    f"event {number} names celebrity {max(event.celebrities)}, "
                    f"and dataset.celebrities lists {len(spec.celebrities)}"
                )

    def map_routes(self, workload: Workload, file: RoutesFile) -> RouteMap:
        # It loads the http system, which few commands need.
        from fanbench.systems.mapping import fit_routes

        return fit_routes(file, contract_routes(workload), workload)

    def size(self, workload: Workload) -> DatasetSize | None:
        spec, settings = self._tables(workload)
        return None if spec.graph is not None else size_of(spec, settings, workload.traffic_events.values())

    def prepare(self, workload: Workload, folder: Path, repeat: int = 0) -> PreparedWorkload:
        dataset = dataset_of(workload)
        return self._prepared(workload, folder, dataset, Traffic(workload, dataset, repeat))

    def _prepared(
        self, workload: Workload, folder: Path, dataset: Dataset, traffic: Traffic, other_reads_per_s: float = 0
    ) -> PreparedWorkload:
        (spec, settings), load = self._tables(workload), workload.load
        reads_per_s = load.per_second.get(Operation.read_feed.name, 0) + other_reads_per_s
        facts, scale, notes = scaling.describe(spec, settings, reads_per_s, dataset)
        notes += _notes_on(workload.store)
        notes += scaling.cache_notes(settings, workload.store.name, scale["time_compression"])
        written = write_trace(folder / "trace.arrows", traffic.schedules())
        probes = traffic.probe_plan.probes
        dataset = dataset.with_probes(traffic.probe_plan.readers_of)
        dataset.seed.save(dataset_file := folder / "dataset.npz")
        random = traffic_random(workload.seed, 4, traffic.repeat)
        readers = choose_readers(dataset, traffic.posters, traffic.relation_changers, settings.inbox_size, random)
        posts, reads_all = most_requests(load, Operation.publish.name), spec.followers_checked == "all"
        if workload.faults:
            readers = widen(readers, dataset, posts, random)
        readers = with_audience(readers, dataset, reads_all, posts, settings.page_size)
        passive, deliveries = None, scaling.passive_deliveries(spec, workload.traffic_events.values())
        if ranges := [users for users, _ in dataset.seed.passive_ranges()]:
            passive = PassiveFeeds(
                ranges=ranges,
                limit=min(MAX_PAGE_SIZE, len(deliveries) + _OLDER_POSTS_READ),
                reads_all=reads_all,
                sample_seed=int(random.integers(2**63)),
                inboxes_last=settings.active_window_s >= SECONDS_PER_DAY and not workload.faults,
            )
            facts["Passive feeds checked"] = f"{passive.count():,} of {sum(map(len, ranges)):,}, after each trial"
        staleness_ns = round(settings.staleness_s * NS_PER_S)
        checker = FeedChecker(dataset.seed, readers, settings.page_size, staleness_ns, passive=passive)
        hashed = (dataset.digest(), written.digest, msgspec.json.encode(probes))
        trace = written.as_trace(self.operations(workload), load.duration_s, load.warmup_s, hashed)
        limits_s = [limit_s for name, limit_s in workload.limits.items() if name.startswith(FRESHNESS)]
        return PreparedWorkload(
            trace=replace(trace, bound_fields=list(traffic.bound_fields), probes=probes, freshness_limits_s=limits_s),
            dataset_file=dataset_file,
            present_ms=PRESENT_MS,
            settle_s=settings.staleness_s,
            further_drain_s=sum(deliveries) / _LEAST_DELIVERIES_PER_S,
            metrics=_with_last_delivery(self.metrics) if any(deliveries) else (),
            checker=checker,
            api_seeder=ApiSeeder(checker, folder),
            facts={"Load": describe_load(load), **facts},
            scale=scale,
            notes=notes,
            events=[_span(event, load.duration_s) for event in workload.traffic_events.values()],
        )

    def _tables(self, workload: Workload) -> tuple[DatasetSpec, Settings]:
        spec = cast(DatasetSpec, msgspec.convert(workload.dataset, self.dataset))
        return spec, cast(Settings, msgspec.convert(workload.settings, self.settings))


def _with_last_delivery(metrics: Sequence[Metric]) -> list[Metric]:
    after = 1 + next(at for at, metric in enumerate(metrics) if metric.kind == "freshness")
    return [*metrics[:after], LAST_DELIVERY, *metrics[after:]]


def _notes_on(store: Store) -> Iterator[Note]:
    if "," in store.name:
        yield Note(
            "Each store is measured with its Python client. Redis's sends the commands of many requests together, and "
            "the others send one query at a time. The CPU of each process tells the server's share from the client's. "
            "Only on Redis do the API processes cache posts and timelines; to compare the stores without that, add "
            "--set post_cache=0 --set timeline_cache=0."
        )


def _validate_replica(store: Store, settings: Settings) -> None:
    schemes = {url.partition(":")[0].lower() for url in store.urls}
    is_own = "postgresql+replica" in schemes
    asked_by = "a replica in store.url" if is_own else "store.replica_delay" if store.replica_delay_s else ""
    if (asked_by or settings.replica_lag_s) and "postgres" not in store.name.lower():
        raise InputError(f"{asked_by or 'replica_lag'} is for --store postgres; no other store has a replica")
    if asked_by and not settings.replica_lag_s:
        raise InputError(
            f"with replica_lag at 0, no read goes to a replica, so {asked_by} would have no effect; "
            "leave it out, or say how stale a read may be, as in --set replica_lag=2s"
        )
    if is_own and store.replica_delay_s:
        raise InputError(
            "store.replica_delay applies only to a replica that fanbench starts, and store.url names yours"
        )
    if is_own and not schemes & {"postgresql", "postgres"}:
        raise InputError("store.url names a replica and not its primary; add the primary's postgresql:// URL")


def _validate_graph(spec: DatasetSpec) -> None:
    if spec.columns:
        raise InputError("--columns names the columns of a graph file, and there is none; add --graph")
    follows = round(spec.users * spec.mean_followers)
    heavy_follows = round(spec.users * spec.heavy_reader_share) * min(spec.heavy_reader_follows, spec.users - 1)
    if (most := max(follows, sum(spec.active_followers)) + heavy_follows) > MAX_FOLLOWS * 1.05:
        raise InputError(f"the dataset would have about {most:,} follows, over the limit of {MAX_FOLLOWS:,}")
    if not follows:
        raise InputError("dataset.mean_followers leaves the graph without a single follow")
    everyone = spec.users + spec.passive_users
    if spec.passive_users and max(spec.celebrities, default=0) >= everyone:
        raise InputError(
            f"dataset.celebrities must stay below dataset.users and dataset.passive_users together ({everyone:,}); "
            "--users scales them all"
        )
    most_followed = max([spec.mean_followers, *(spec.active_followers if spec.passive_users else spec.celebrities)])
    if most_followed > spec.users - 1 or len(spec.celebrities) > spec.users:
        raise InputError(
            f"dataset.mean_followers and dataset.celebrities must stay below dataset.users ({spec.users:,}); "
            "--users scales them all together"
        )


def _span(event: Event, duration_s: float) -> Span:
    parts = []
    if event.kind == "celebrity_post":
        count = len(event.celebrities)
        parts.append("a celebrity posts" if count == 1 else f"{count} celebrities post")
    elif event.kind not in EVENT_KINDS:
        parts.append(event.kind.replace("_", " "))
    return span_with_surges(event, parts, duration_s)
