"""The crawler and its search as the runner sees them."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from fanbench.core.errors import InputError
from fanbench.core.summary import Metric, Note
from fanbench.core.system import MockUpstream, PreparedWorkload, Send
from fanbench.core.trace import Schedule
from fanbench.core.units import format_duration, format_size
from fanbench.core.workload import Workload
from fanbench.generator.arrivals import draw_weighted
from fanbench.generator.encoding import encode_request, uncounted
from fanbench.generator.pacing import describe_load, steady_arrivals
from fanbench.generator.trace_file import write_trace
from fanbench.systems.common import BaseSystem, validate_traffic
from fanbench.systems.crawler.api.contract import MAX_CRAWL_S, Crawl
from fanbench.systems.crawler.api.settings import Settings
from fanbench.systems.crawler.check import CrawlChecker, search_target
from fanbench.systems.crawler.spec import LEAST_PAGES_OF_A_HOST, MAX_PAGES, SEARCH, WebSpec
from fanbench.systems.crawler.texts import Texts
from fanbench.systems.crawler.upstream import SETUP_FILE, CrawlSetup
from fanbench.systems.crawler.web import CRAWL_DELAY_S, Web, host_name
from fanbench.systems.repeats import traffic_random

_SAMPLED_SEARCHES = 300
_QUERY_SKEW = 0.99
_SITE_BUILD_S = 120

_LOOPBACK = Note(
    "The web is synthetic and on loopback: it has no round trips, name look-ups or TLS, and its delays are far "
    "shorter than real hosts ask for."
)
_CURVES = (
    Metric("coverage", "pages fetched", "%", "higher"),
    Metric("importance", "importance fetched (PageRank)", "%", "higher"),
    Metric("staleness", "pages that are out of date", "%"),
)
# What the CPU is spent on while it is measured.
_CPU = {"during": "cpu:pages", "continuous": "cpu:requests", "before": "cpu"}
# What leads the page, by when the web is crawled.
_HEADLINES = {
    "during": (
        "pages_per_s",
        "early_importance",
        "wasted_fetches",
        "duplicate_precision",
        "duplicate_recall",
        "cpu:pages",
    ),
    "continuous": ("staleness", "coverage", "wasted_fetches", "site_requests", "site_megabytes"),
    "before": ("search.p50", "search.p99", "cpu", "query_hits/query_lookups"),
}


class Crawler(BaseSystem):
    dataset: type[msgspec.Struct] = WebSpec
    settings: type[msgspec.Struct] = Settings
    backlog_unit = "pages"
    sweep_phrases: Mapping[str, str] = {"duplicates": "{}"}
    default_store = "redis"
    why_no_routes = "is checked against its own rules for tokens, ranking and duplicates, which no route can map"
    metrics: tuple[Metric, ...] = (
        Metric("pages_per_s", "pages a second", "", "higher", kind="quality"),
        Metric("crawl_time", "time to the end of the crawl", "ms", kind="quality"),
        Metric("coverage", "pages fetched in the end", "%", "higher", kind="quality"),
        Metric("early_importance", "importance held after a quarter of the fetches", "%", "higher", kind="quality"),
        Metric("staleness", "index staleness (copies out of date)", "%", kind="quality"),
        Metric("wasted_fetches", "wasted fetches", "%", kind="quality"),
        Metric("site_requests", "requests to the web", "", kind="quality"),
        Metric("site_megabytes", "data fetched", "MB", kind="quality"),
        Metric("duplicate_precision", "near-duplicate precision", "%", "higher", kind="quality"),
        Metric("duplicate_recall", "near-duplicate recall", "%", "higher", kind="quality"),
        Metric("search.p50", "search p50", "ms", kind="latency"),
        Metric("search.p99", "search p99", "ms", kind="latency"),
        Metric("cpu:pages", "CPU per page", "ms"),
        Metric("cpu:requests", "CPU per request to the web", "ms"),
        Metric("cpu", "CPU per search", "ms"),
        Metric("memory", "peak memory, all processes", "MB"),
        Metric("stored", "data stored", "MB"),
        Metric("query_hits/query_lookups", "query cache hit ratio", "%", "higher", kind="work"),
    )

    def operations(self, workload: Workload) -> list[str]:
        return [SEARCH]

    def resized(self, workload: Workload, users: int, fixed_settings: Collection[str]) -> Workload:
        """Takes `users` as the number of pages."""
        hosts = round(workload.dataset["hosts"] * min(users, MAX_PAGES) / workload.dataset["pages"])
        hosts = max(2, min(hosts, users // LEAST_PAGES_OF_A_HOST))
        return replace(workload, dataset=workload.dataset | {"pages": users, "hosts": hosts})

    def validate(self, workload: Workload) -> None:
        validate_traffic(workload)
        if 2 * workload.dataset["page_size"] + 10_000 > workload.settings["max_page_size"]:
            raise InputError("max_page_size must be well above dataset.page_size, or ordinary pages are refused")
        if workload.dataset["crawl"] == "continuous" and workload.load.duration_s > MAX_CRAWL_S:
            raise InputError("a continuous crawl may last 24h at most")

    def prepare(self, workload: Workload, folder: Path, repeat: int = 0) -> PreparedWorkload:
        spec, settings = msgspec.convert(workload.dataset, WebSpec), msgspec.convert(workload.settings, Settings)
        texts, load = Texts(web := Web(spec, workload.seed)), workload.load
        crawl = Crawl(
            seeds=[web.url(0)],
            origins=[f"http://{host_name(host)}" for host in range(spec.hosts)],
            delay_s=settings.host_delay_s,
            max_depth=settings.max_depth,
            max_origin_pages=settings.max_host_pages,
            time_limit_s=load.duration_s if spec.crawl == "continuous" else settings.crawl_time_s,
            revisit=spec.crawl == "continuous",
        )
        (folder / SETUP_FILE).write_bytes(msgspec.json.encode(CrawlSetup(spec, workload.seed, crawl)))
        written = write_trace(folder / "trace.arrows", _searches(workload, spec, texts, repeat))
        the_web = msgspec.json.encode(spec) + web.kinds.tobytes() + np.concatenate(web.links).tobytes() + texts.html(0)
        checker = CrawlChecker(web, texts, crawl, settings.indexing)
        left_out = set(_CPU.values()) - {_CPU[spec.crawl]}
        return PreparedWorkload(
            trace=written.as_trace([SEARCH], load.duration_s, load.warmup_s, (the_web, written.digest)),
            dataset_file=folder / SETUP_FILE,
            upstream=MockUpstream(
                "fanbench.systems.crawler.upstream", _SITE_BUILD_S + crawl.time_limit_s, checker.with_log
            ),
            checker=checker,
            api_seeder=_NothingToSeed(),
            metrics=[
                replace(each, headline=each.key in _HEADLINES[spec.crawl])
                for each in self.metrics
                if each.key not in left_out
            ],
            curves=_CURVES,
            facts={"Load": describe_load(load), **_facts(web, crawl)},
            scale={"pages": spec.pages, "hosts": spec.hosts},
            notes=[_LOOPBACK],
        )


class _NothingToSeed:
    def check_size(self) -> None:
        """The crawl fills the service."""

    def try_out(self, send: Send, reads_back: bool) -> None:
        """Any write would start a crawl."""

    def seeded(self, prepared: PreparedWorkload, send: Send, is_empty: bool) -> PreparedWorkload:
        return prepared


def _searches(workload: Workload, spec: WebSpec, texts: Texts, repeat: int) -> Iterator[Schedule]:
    load, (timing, random) = workload.load, traffic_random(workload.seed, 8, repeat).spawn(2)
    shares = np.cumsum(np.arange(1, spec.queries + 1) ** -_QUERY_SKEW)
    request_of = cache(lambda number: encode_request("GET", search_target(texts.query(number))))
    for due_ns in steady_arrivals(load, timing):
        queries = draw_weighted(shares, len(due_ns), random)
        requests = [request_of(number) for number in queries.tolist()]
        requests = list(map(uncounted, requests)) if due_ns[0] < 0 else requests
        keep = random.random(len(due_ns)) < _SAMPLED_SEARCHES / (load.rate * (load.duration_s + load.warmup_s))
        yield Schedule(due_ns, np.zeros(len(due_ns), np.int16), requests, keep, arguments={"query": queries})


def _facts(web: Web, crawl: Crawl) -> dict[str, str]:
    spec = web.spec
    when = {
        "during": "starts with the searches, and goes on until it runs out of pages",
        "before": "is finished before the searches begin",
        "continuous": "starts with the searches, and keeps the pages fresh until they end",
    }
    facts = {
        "Web": f"{spec.pages:,} URLs on {spec.hosts:,} hosts; {int(web.is_content.sum()):,} are pages that may be "
        f"fetched, of about {format_size(spec.page_size)} each; {sum(web.has_calendar):,} endless calendars",
        "Crawl": f"{when[spec.crawl]}; depth {crawl.max_depth} at most",
        "Delay for each host": f"{format_duration(crawl.delay_s)}; a tenth ask for {format_duration(CRAWL_DELAY_S)}",
        "Queries": f"{spec.queries:,}, by Zipf's law; a tenth have a typo",
    }
    if changing := int(np.isfinite(web.change_gaps_s).sum()):
        facts["Changes"] = f"{changing:,} pages change, at the median every {format_duration(spec.changes_every_s)}"
    return facts
