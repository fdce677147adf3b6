"""What `summary.json` holds.

Saved runs must open in every later release: add fields with defaults, and rename or remove none.
"""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType, field

from fanbench.core.conclusion import Conclusion
from fanbench.core.machine_load import MachineLoad
from fanbench.core.manifest import FORMAT, Manifest
from fanbench.core.network import Network
from fanbench.core.phases import Phase
from fanbench.core.recorded_statuses import RecordedStatuses
from fanbench.core.warm_up import WarmUp

PERCENTILES = {"p50": 50.0, "p90": 90.0, "p99": 99.0, "p999": 99.9, "max": 100.0}
LIMIT_PERCENTILES = PERCENTILES | {"p95": 95.0}
"""A limit saves its own figure, so it may use a percentile that the tables lack."""

Verdict = Literal["valid", "invalid", "wrong"]
EXTERNAL = "external"
"""The store of a service that the user runs."""
RECORDING = "Recording"
"""The fact that says how a recording was read."""
# Kinds of counterexample, beside the checkers' own.
CRASH, STUCK_BACKLOG = "crash", "stuck backlog"


class Percentiles(Struct, frozen=True):
    """Milliseconds by nearest rank; null where there are no samples."""

    p50: float | None = None
    p90: float | None = None
    p99: float | None = None
    p999: float | None = None
    max: float | None = None


class Requests(Struct, frozen=True):
    scheduled: int = 0
    ok: int = 0
    failed: int = 0
    timed_out: int = 0
    dropped: int = 0

    @property
    def sent(self) -> int:
        return self.scheduled - self.dropped


class OperationSummary(Struct, frozen=True, kw_only=True):
    requests: Requests
    goodput_per_s: float
    latency_ms: Percentiles
    service_ms: Percentiles
    mean_latency_ms: float | None = None
    tail_ms: list[tuple[float, float]] = []
    """Pairs of percentile and latency, as far out as the samples reach."""
    statuses: dict[str, int] = {}
    phases: dict[str, Phase] = {}
    skipped: int = 0
    """Dropped because an earlier step of their journey was not ok. These have no latency."""
    steps: list[str] = []
    """If this is a journey, its steps. `requests` then counts whole journeys, which are not in the trial's totals."""


class Freshness(Struct, frozen=True, kw_only=True):
    """The delay until one kind of write is visible. Each sample is one probe's wait for one write."""

    delay_ms: Percentiles
    earliest_ms: Percentiles
    """The same, from the last poll that missed. The truth lies between the two."""
    posts: int
    samples: int
    never_seen: int
    """Samples whose write never became visible. Their delays are lower bounds."""
    resolution_ms: Percentiles
    curve_ms: list[tuple[float, float]] = []
    """Pairs of percentile and delay."""


class Spread(Struct, frozen=True, kw_only=True):
    """How one write reached its readers, of whom the probes are an even sample."""

    kind: str
    at_s: float
    probes: int
    seen_ms: list[float]
    """How long after `at_s` each probe saw it, in ascending order. One that never did is left out."""


class Timeline(Struct, frozen=True, kw_only=True):
    """Equal steps from the end of the warm-up. Latency is by due time, goodput by finishing time."""

    step_s: float = 1.0
    offered_per_s: list[float] = []
    goodput_per_s: list[float] = []
    p50_ms: list[float | None] = []
    p99_ms: list[float | None] = []
    operation: str = ""
    operation_p99_ms: list[float | None] = []
    """Of that operation alone, which is the workload's most frequent. Only a trial with probes has it."""
    backlog: list[tuple[float, int]] = []
    """Pairs of seconds and jobs accepted but not yet done. It continues through the drain."""


class Drain(Struct, frozen=True):
    drained: bool
    seconds: float
    """From the end of the schedule until the backlog was empty, or until the wait was given up."""
    stuck: bool = False
    """The wait timed out, and the backlog had not moved for half of it or more."""


class ProcessCost(Struct, frozen=True):
    role: str
    cpu_s: float
    peak_memory_bytes: int


NO_SAMPLES = "has no samples"


class LimitResult(Struct, frozen=True):
    name: str
    limit_ms: float
    measured_ms: float | None
    """Null when there were no samples, or when the percentile fell on a request that was not ok."""
    met: bool
    note: str = ""
    kind: str = ""
    """For a freshness limit: the kind of write that was slowest, and whose figure this is."""

    @property
    def has_samples(self) -> bool:
        return not self.note.endswith(NO_SAMPLES)


class Counterexample(Struct, frozen=True):
    kind: str
    detail: str


class InjectedFault(Struct, frozen=True, kw_only=True):
    """An injected fault and its effects. Recovery is timed from the end of the fault."""

    label: str
    at_s: float
    until_s: float
    hit: int
    """How many processes or caches it affected; 0 if this contender has none of the kind."""
    not_ok: int = 0
    """Requests that were not ok, from its start until the next fault or the end of the load."""
    answers_back_s: float | None = None
    """Until requests were ok and quick again; null if they never were."""
    backlog_back_s: float | None = None
    recovered_s: float | None = None
    """The later of the two, or the first where there is no backlog."""


class LoadWorker(Struct, frozen=True):
    name: str
    clock_offset_ms: float
    """Its monotonic clock minus the master's."""
    clock_error_ms: float
    """The most by which that can be wrong, with the drift during the trial."""
    lost: bool = False


class Trial(Struct, frozen=True, kw_only=True):
    contender: str
    impl: str
    store: str
    settings: dict[str, Any] = {}
    repeat: int = 0
    trace_sha256: str
    verdict: Verdict = "valid"
    reasons: list[str] = []
    complete: bool = True
    unverified: bool = False
    """The contender's own state kept the checker from finishing. It is invalid, and is not tried again."""
    duration_s: float
    offered_per_s: float
    sent_per_s: float
    goodput_per_s: float
    requests: Requests
    failures: dict[str, int] = {}
    """Requests that were not ok, by cause."""
    failure_examples: dict[str, str] = {}
    """For each cause that is a failed check: one such reply, described without its values."""
    statuses: dict[str, int] = {}
    """Replies by their HTTP status."""
    recorded_statuses: RecordedStatuses | None = None
    """Null unless a recording with statuses was replayed."""
    phases: dict[str, Phase] = {}
    skipped: int = 0
    """As in an operation."""
    latency_ms: Percentiles
    service_ms: Percentiles
    lag_ms: Percentiles
    freshness_ms: Percentiles = Percentiles()
    mean_latency_ms: float | None = None
    tail_ms: list[tuple[float, float]] = []
    operations: dict[str, OperationSummary] = {}
    freshness: dict[str, Freshness] = {}
    spreads: list[Spread] = []
    probe_polls: int = 0
    carried_over: int = 0
    """Steps of the warm-up's journeys that fell due after it and were sent. They count only towards the CPU."""
    timeline: Timeline = field(default_factory=Timeline)
    drain: Drain | None = None
    self_paced: bool = False
    """The contender makes its own background work, so a backlog that grows and then drains is not overload."""
    work: dict[str, int] = {}
    """Totals over the workload's operations and the background jobs that they caused."""
    work_by_operation: dict[str, dict[str, int]] = {}
    work_apart: dict[str, dict[str, int]] = {}
    """Work that is not in the totals, such as rebuilds and redeliveries."""
    stored_bytes: int | None = None
    processes: list[ProcessCost] = []
    generator: ProcessCost | None = None
    connections: int = 0
    """The most that were open at once."""
    waited_for_pool: int = 0
    """Requests that waited for a connection because `load.connections` allowed no more."""
    workers: list[LoadWorker] = []
    faults: list[InjectedFault] = []
    lost: int | None = None
    """Writes that the checker found missing; null where it could not look."""
    limits: list[LimitResult] = []
    checked: dict[str, int] = {}
    """How much the checker looked at."""
    unchecked: list[str] = []
    """Behaviour of the contract that the workload did not exercise."""
    counterexamples: list[Counterexample] = []
    scores: dict[str, float] = {}
    """The checker's measures of quality, such as recall."""
    curves: dict[str, list[tuple[float, float]]] = {}
    """The same over time, in pairs of seconds and value."""
    metrics: dict[str, float | None] = {}
    metric_floors: dict[str, float] = {}
    """For a metric that was polled: the least that it can have been."""
    history: str = ""
    """The trial's folder, relative to the run folder."""
    machine: MachineLoad | None = None
    disturbed: bool = False
    """Other work on the machine delayed it. That makes it invalid, and it is made again."""
    warm_up: WarmUp | None = None
    network: Network | None = None
    """Null without `store.rtt`."""
    overloaded: bool = False
    """Earlier releases did not save this, so ask `analysis.overload.is_overloaded`."""


class Metric(Struct, frozen=True):
    """A figure on which contenders are compared."""

    key: str
    label: str
    """Reads inside a sentence: 'feed read p99'."""
    unit: str
    better: Literal["lower", "higher"] = "lower"
    kind: Literal["latency", "freshness", "goodput", "cost", "work", "quality"] = "cost"
    headline: bool = False


class Note(Struct, frozen=True):
    """A warning changes how far the figures can be trusted."""

    text: str
    level: Literal["info", "warning"] = "info"


class Profile(Struct, frozen=True, kw_only=True):
    """What a contender does with this dataset and these settings."""

    idea: str = ""
    facts: dict[str, str] = {}
    behaves_as: str = ""
    """The implementation that these settings reduce it to, with the reason in `because`."""
    because: str = ""
    timings_comparable: bool = True
    cost_is_partial: bool = False
    """One of its servers is the user's own, so that server's CPU and memory are not in its figures."""


class Span(Struct, frozen=True):
    """A timed event, for shading."""

    label: str
    at_s: float
    until_s: float


class SweepPoint(Struct, frozen=True):
    label: str
    """The value in words: '20 MB'."""
    x: float | None
    """The value as a number, if it is one."""
    series: dict[str, str]
    """For each contender at this point, the curve that it lies on."""


class Sweep(Struct, frozen=True):
    key: str
    points: list[SweepPoint]
    phrases: dict[str, str] = {}
    """How the system words a value of a swept key, as in "threshold {} followers"."""


class Pair(Struct, frozen=True, kw_only=True):
    """Two contenders on one metric. The ratio is a over b, and null stands for what is unknown or unbounded."""

    metric: str
    a: str
    b: str
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    outcome: Literal["a_better", "b_better", "equivalent", "undecided"] = "undecided"
    repeats: int = 0
    of_misses: bool = False
    """The metric is a score near 100%, so the ratio is of what each falls short by."""
    reason: str = ""
    """Why more repeats would not decide it, if so."""


class Stopping(Struct, frozen=True):
    """Repeats were added while the results were watched, which the intervals allow for."""

    budget_s: float
    out_of_budget: list[str] = []
    """The contenders that were still undecided when the budget ended."""


class SearchTrial(Struct, frozen=True):
    rate_per_s: float
    trial: Trial


class Search(Struct, frozen=True):
    """The trials that looked for one contender's sustained rate, after the run was overloaded at the full rate."""

    full_per_s: float
    trials: list[SearchTrial] = []
    discarded: list[SearchTrial] = []


class Sustained(Struct, frozen=True, kw_only=True):
    """What one contender of an overloaded run can take. Rates are of all operations together."""

    contender: str
    per_s: float
    cores_needed: float | None = None
    """For the full rate, without the load generator. Null if some of the contender's CPU was not measured."""
    extrapolated: bool = True
    """Whether the cores come from a lower rate than the full one."""
    generator_cores: float | None = None
    found_by: Literal["kept_up", "search", "served"]
    """It met the limits at the full rate, or at this rate in a search, or this is only an upper bound."""
    high_per_s: float | None = None
    """The sustained rate lies below this. Null if it is only known to be at least `per_s`."""
    binds: str = ""
    repeats: int = 0
    overloaded: bool
    offered_per_s: float
    served_per_s: float
    rank: int | None = None
    """Its place by `per_s`. `against_next` says whether its lead is decided."""
    against_next: Pair | None = None
    text: str = ""


class Summary(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    complete: bool = False
    name: str
    description: str = ""
    conclusion: Conclusion | None = None
    """Saved when a run ends. Pages work it out again, so that they need not have one."""
    figures: Literal["measured", "modelled"] = "measured"
    counts_only: bool = False
    """One operation at a time on a virtual clock: the work is exact, and nothing was timed."""
    facts: dict[str, str] = {}
    """The dataset, the load and what was scaled, in words."""
    unranked_because: str = ""
    """Set when runs are joined whose figures cannot be compared."""
    scale: dict[str, float] = {}
    """The same facts as numbers."""
    notes: list[Note] = []
    events: list[Span] = []
    metrics: list[Metric] = []
    curves: list[Metric] = []
    backlog_unit: str = "jobs"
    sweep: Sweep | None = None
    contenders: dict[str, Profile] = {}
    trials: list[Trial] = []
    discarded: list[Trial] = []
    """Invalid attempts, which were tried again."""
    stopping: Stopping | None = None
    """Null if the number of repeats was fixed beforehand."""
    pairs: list[Pair] = []
    sustained: list[Sustained] | UnsetType = UNSET
    """Only an overloaded run has it."""
    searches: dict[str, Search] = {}


class Run(Struct, frozen=True):
    manifest: Manifest
    summary: Summary
