"""Tells from the hashes of their traces whether runs were sent the same requests.

Each repeat has a trace of its own, and the first repeat's identifies the workload.
"""

from collections.abc import Sequence

from fanbench.core.summary import Summary, Trial


def first_traces(summary: Summary) -> dict[str, str]:
    """Returns the hash of each contender's trace in the first repeat, whether or not that trial was valid."""
    return {trial.contender: trial.trace_sha256 for trial in [*summary.discarded, *summary.trials] if not trial.repeat}


def identifying_traces(summary: Summary) -> frozenset[str]:
    """Runs of one workload have the same set, however many repeats they have. A sweep may have one for each point."""
    return frozenset(first_traces(summary).values())


def same_traces(base: Sequence[Trial], new: Sequence[Trial]) -> bool:
    """Says whether two contenders had the same trace in each repeat that both have."""
    before, after = _by_repeat(base), _by_repeat(new)
    return all(before[repeat] == after[repeat] for repeat in before.keys() & after.keys())


def _by_repeat(trials: Sequence[Trial]) -> dict[int, str]:
    """A replay, or a run of an earlier release, sends the first repeat's trace every time."""
    if len(trials) > 1 and len({trial.trace_sha256 for trial in trials}) == 1:
        return {0: trials[0].trace_sha256}
    return {trial.repeat: trial.trace_sha256 for trial in trials}


def only_shared_trace(one: Sequence[Trial], other: Sequence[Trial]) -> tuple[Trial, Trial] | None:
    """Returns the trials of the first repeat, if one side sent its trace every time and the other did not.

    The luck of that trace is then in every repeat of one side, where an interval cannot see it.
    """
    firsts = [trial for trial in (*one, *other) if not trial.repeat]
    is_mixed = (len(_by_repeat(one)) == 1) != (len(_by_repeat(other)) == 1)
    is_shared = len(firsts) == 2 and firsts[0].trace_sha256 == firsts[1].trace_sha256
    return (firsts[0], firsts[1]) if is_mixed and is_shared else None
