"""What a trend keeps of one run."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from fanbench.analysis.comparison import trials_by_contender
from fanbench.analysis.figures import Figure, figures_of
from fanbench.analysis.regression.wording import short_commit
from fanbench.analysis.traces import identifying_traces
from fanbench.core.manifest import Manifest
from fanbench.core.summary import Metric, Run


@dataclass(frozen=True)
class TrendPoint:
    source: str
    manifest: Manifest
    traces: frozenset[str]
    complete: bool
    figures: list[Figure]
    impls: dict[str, str]
    stores: dict[str, str]
    """Both are by contender."""
    is_sweep: bool

    @property
    def name(self) -> str:
        commit = self.manifest.commit
        return short_commit(commit) if commit else self.manifest.started_at[:10] or self.source

    @property
    def code(self) -> tuple[str, str]:
        """Is equal for runs of the same code. Uncommitted changes may differ from one run to the next."""
        commit = self.manifest.commit or ""
        return commit, "" if commit and not commit.endswith("-dirty") else self.source

    @property
    def hardware(self) -> Hashable:
        """Hosted runners differ in their kernel's patch level and by a little memory, which must not split a series."""
        machine = self.manifest.machine
        return machine.cpu, machine.cores, machine.cpu_quota_cores

    @property
    def network(self) -> Hashable:
        """The round trip to the store, and its number of shards."""
        store = self.manifest.workload.get("store")
        return (str(store.get("rtt") or 0), str(store.get("shards") or 1)) if isinstance(store, dict) else ("0", "1")

    def conditions(self, contender: str, timed: bool) -> Hashable:
        """Is equal for runs in which only the code can have moved this contender's figures."""
        return self.traces, self.stores[contender], self.network, timed and self.hardware

    def break_from(self, earlier: "TrendPoint", timed: bool) -> str:
        """Says why a change between the two points may not come from the code, if there is a reason."""
        causes = {
            "another trace": self.traces != earlier.traces,
            "another store": any(earlier.stores.get(label, store) != store for label, store in self.stores.items()),
            "another store.rtt or store.shards": self.network != earlier.network,
            "another machine": timed and self.hardware != earlier.hardware,
        }
        return " and ".join(cause for cause, holds in causes.items() if holds)


def point_of(source: str, run: Run, metrics: Sequence[Metric]) -> TrendPoint:
    summary = run.summary
    firsts = {label: trials[0] for label, trials in trials_by_contender(summary).items()}
    return TrendPoint(
        source,
        run.manifest,
        identifying_traces(summary),
        summary.complete,
        figures_of(summary, metrics),
        impls={label: trial.impl for label, trial in firsts.items()},
        stores={label: trial.store for label, trial in firsts.items()},
        is_sweep=summary.sweep is not None,
    )
