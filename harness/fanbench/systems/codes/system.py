"""A system of codes as the runner sees it. The shortener and the pastebin each add their items and their names."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from fanbench.core.errors import InputError
from fanbench.core.routes import NOT_FOUND, ContractRoute, RouteMap, RoutesFile
from fanbench.core.summary import Metric, Note, Span
from fanbench.core.system import PreparedWorkload
from fanbench.core.units import format_duration, format_number, format_size
from fanbench.core.workload import Event, Workload
from fanbench.generator.pacing import describe_load, most_requests
from fanbench.generator.trace_file import write_trace
from fanbench.systems.codes.api.contract import PRESENT_MS
from fanbench.systems.codes.api.seed import Seed
from fanbench.systems.codes.api.settings import ENTRY_OVERHEAD_BYTES, CodeSettings
from fanbench.systems.codes.binding import ApiSeeder, bind
from fanbench.systems.codes.check import CodeChecker
from fanbench.systems.codes.popularity import Popularity
from fanbench.systems.codes.spec import MAX_DATASET_BYTES, Items, ItemsSpec, Operation
from fanbench.systems.codes.traffic import BOUND_FIELDS, SURGE, VIRAL, Traffic
from fanbench.systems.common import BaseSystem, span_with_surges, validate_traffic
from fanbench.systems.repeats import LastBuilt

_OUTSIDE_ITEMS = 5_000
_MAX_WRITTEN_BYTES = 20_000_000_000
_MAX_DB_CONNECTIONS = 480


def cost_metrics(read: str, create: str) -> tuple[Metric, ...]:
    return (
        Metric("goodput", "goodput", "requests/s", "higher", kind="goodput"),
        Metric("cpu", "CPU per operation", "ms", headline=True),
        Metric("memory", "peak memory, all processes", "MB"),
        Metric("stored", "data stored", "MB", headline=True),
        Metric("cache_hits/cache_lookups", "cache hit ratio", "%", "higher", kind="work", headline=True),
        Metric("work.round_trips", "round trips per request, cache included", "", kind="work"),
        Metric("work.db_queries", "database queries per request", "", kind="work", headline=True),
        Metric(f"{read}.db_queries", "database queries per read", "", kind="work"),
        Metric(f"{create}.db_queries", "database queries per write", "", kind="work", headline=True),
        Metric(f"{create}.collisions", "collisions per write", "", kind="work", headline=True),
    )


_LAST: LastBuilt[Seed] = LastBuilt()


class CodedSystem(BaseSystem, ABC):
    names: tuple[str, str, str, str]
    """The names of the operations, in the order of `Operation`."""
    size_key: str
    """The key of `[dataset]` that counts the items."""
    content_name: str
    """What a routes file calls the content of an item."""
    full_scale: str
    default_store = "postgres"

    @abstractmethod
    def items(self, workload: Workload) -> Items: ...

    @abstractmethod
    def creating_routes(self, workload: Workload, create: ContractRoute) -> list[ContractRoute]:
        """Completes `create` with the values of the system's own request."""

    def map_routes(self, workload: Workload, file: RoutesFile) -> RouteMap:
        # It loads the http system, which few commands need.
        from fanbench.systems.mapping import fit_routes

        items, (read_name, create_name, *other_reads) = self.items(workload), self.names
        create = ContractRoute(
            name=create_name,
            method="POST",
            path=items.create_path,
            operations=[create_name],
            needed_for="to seed the service",
            status=201,
            fields=BOUND_FIELDS,
        )
        read = ContractRoute(
            name=read_name,
            path="/(?P<code>[^/]+)",
            values={"code": "path"},
            operations=[read_name, *other_reads],
            needed_for=f"to read the {items.noun}s back",
            status=items.found_status,
            may_be_missing=True,
            content=self.content_name,
        )
        return fit_routes(file, [*self.creating_routes(workload, create), read], workload)

    def operations(self, workload: Workload) -> list[str]:
        return list(self.names)

    def resized(self, workload: Workload, users: int, fixed_settings: Collection[str]) -> Workload:
        """Takes `users` as the number of items. The cache keeps its share of them."""
        settings = dict(workload.settings)
        if settings["cache_size"] and "cache_size" not in fixed_settings:
            settings["cache_size"] = max(1, round(settings["cache_size"] * users / workload.dataset[self.size_key]))
        return replace(workload, dataset=workload.dataset | {self.size_key: users}, settings=settings)

    def sized_for_outside(self, workload: Workload, fixed_settings: Collection[str]) -> Workload:
        if f"dataset.{self.size_key}" in fixed_settings:
            return workload
        return self.resized(workload, min(workload.dataset[self.size_key], _OUTSIDE_ITEMS), fixed_settings)

    def validate(self, workload: Workload) -> None:
        load, items = workload.load, self.items(workload)
        spec, settings = _shared_tables(workload)
        validate_traffic(workload, (SURGE, VIRAL))
        _, create, read_new, _ = self.names
        if load.per_second.get(read_new) and (not load.per_second.get(create) or spec.revisit_s <= 1):
            raise InputError(f"{read_new} needs a rate of {create}, and dataset.revisit over 1s")
        if spec.hot_traffic < spec.hot_share:
            raise InputError("dataset.hot_traffic must be at least dataset.hot_share; equal shares are an even spread")
        if settings.api_processes * settings.db_connections > _MAX_DB_CONNECTIONS:
            raise InputError(f"api_processes times db_connections is over the limit of {_MAX_DB_CONNECTIONS}")
        for number, event in workload.traffic_events.items():
            if event.read_surge is None and (event.kind == VIRAL or event.write_surge is None):
                raise InputError(f"event {number} needs read_surge = {{ factor = ..., lasting = ... }}")
        extra_s = sum((s.factor - 1) * s.lasting_s for event in workload.events if (s := event.write_surge))
        _validate_sizes(items, most_requests(load, create, extra_s), settings.code_length)

    def prepare(self, workload: Workload, folder: Path, repeat: int = 0) -> PreparedWorkload:
        items, (spec, settings), load = self.items(workload), _shared_tables(workload), workload.load
        random = np.random.default_rng([workload.seed, 1])
        popularity = Popularity(items.seeded, spec.hot_share, spec.hot_traffic, random)
        traffic = Traffic(workload, self.names, spec, items, popularity, repeat)
        numbers = range(items.seeded)
        warm = popularity.last_read[~np.isin(popularity.last_read, traffic.viral) & spec.warm_cache]
        seed = _LAST.get(
            workload,
            lambda: Seed.of(map(items.content, numbers), np.fromiter(map(items.owner, numbers), np.int64), warm),
        )
        seed.save(dataset_file := folder / "dataset.npz")
        written = write_trace(folder / "trace.arrows", traffic.schedules())
        hashed = (seed.text, seed.bounds.tobytes(), seed.owners.tobytes(), warm.tobytes(), written.digest)
        trace = written.as_trace(list(self.names), load.duration_s, load.warmup_s, hashed)
        also_ok = {int(Operation.READ_UNKNOWN): NOT_FOUND} | self.also_ok()
        reads_per_s = load.per_second.get(self.names[Operation.READ], 0)
        gap = f"; the average one is read every {format_duration(items.seeded / reads_per_s)}" if reads_per_s else ""
        return PreparedWorkload(
            trace=replace(trace, bound_fields=BOUND_FIELDS, also_ok=also_ok),
            dataset_file=dataset_file,
            present_ms=PRESENT_MS,
            checker=CodeChecker(items),
            api_seeder=ApiSeeder(items),
            bind=partial(bind, items),
            facts={
                "Load": describe_load(load),
                "Dataset": f"{items.seeded:,} {items.noun}s, {format_size(len(seed.text))} in all{gap}",
                "Popularity": f"{spec.hot_share:.0%} of them take {spec.hot_traffic:.0%} of the reads "
                f"(Zipf, exponent {format_number(popularity.exponent)})",
                "Cache": _describe_cache(settings, spec, len(seed.text) + ENTRY_OVERHEAD_BYTES * items.seeded),
                "At full scale": self.full_scale,
            },
            scale={self.size_key: items.seeded, "dataset_bytes": len(seed.text)},
            notes=[Note("This dataset fits in the database's memory, so a cache miss costs less than at full scale.")],
            events=[_span(event, items, load.duration_s) for event in workload.traffic_events.values()],
        )

    def also_ok(self) -> dict[int, int]:
        return {}


def _span(event: Event, items: Items, duration_s: float) -> Span:
    return span_with_surges(event, [f"a cold {items.noun} goes viral"] * (event.kind == VIRAL), duration_s)


def _shared_tables(workload: Workload) -> tuple[ItemsSpec, CodeSettings]:
    return msgspec.convert(workload.dataset, ItemsSpec), msgspec.convert(workload.settings, CodeSettings)


def _validate_sizes(items: Items, writes: float, code_length: int) -> None:
    for what, count, most in (
        ("the dataset would have", items.seeded, MAX_DATASET_BYTES),
        ("a trial would write", writes, _MAX_WRITTEN_BYTES),
    ):
        if (size := count * items.mean_bytes) > most:
            raise InputError(f"{what} {format_size(size)}, over the limit of {format_size(most)}")
    if (needed := round(items.seeded + writes)) > (codes := 62**code_length) * 0.75:
        raise InputError(
            f"{needed:,} {items.noun}s would fill over three quarters of the {codes:,} codes; raise code_length"
        )


def _describe_cache(settings: CodeSettings, spec: ItemsSpec, dataset_bytes: int) -> str:
    if not settings.cache:
        return "off"
    share = min(1, settings.cache_size / dataset_bytes)
    size = f"{format_size(settings.cache_size)}, room for {share:.0%} of the dataset" if share else "no size limit"
    kept_s = settings.negative_cache_s
    negative = f"unknown codes kept {format_duration(kept_s)}" if kept_s else "no negative caching"
    fills = "one fill per miss" if settings.single_fill else "every reader fills"
    return f"{size}; {'warm' if spec.warm_cache else 'cold'}; {negative}; {fills}; client {settings.cache_client}"
