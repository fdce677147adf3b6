"""A limit is judged on the repeats whose traces have samples for it."""

from collections.abc import Sequence

from msgspec.structs import replace

from fanbench.core.summary import Trial


def without_unsampled_limits(trials: Sequence[Trial]) -> list[Trial]:
    """Leaves a limit out of a repeat that has no samples for it, if a valid repeat of the contender has some.

    Whether a celebrity posts in one repeat is chance. A limit that no repeat has measured stays, and is not met.
    """
    valid = [trial for trial in trials if trial.verdict == "valid"]
    sampled = {(trial.contender, limit.name) for trial in valid for limit in trial.limits if limit.has_samples}
    return [
        replace(
            trial,
            limits=[each for each in trial.limits if each.has_samples or (trial.contender, each.name) not in sampled],
        )
        for trial in trials
    ]
