"""Puts a run's conclusion together: what rules contenders out, the choice among the rest, and what it rests on."""

from msgspec.structs import replace

from fanbench.analysis.capacity.seeded_search import search_trials
from fanbench.analysis.comparison import MOST_NOT_OK, trials_by_contender
from fanbench.analysis.conclusion.choosing import choice_among
from fanbench.analysis.conclusion.doubts import describe_faults, doubt_about_run, fault_of, why_unmeasured
from fanbench.analysis.conclusion.draft import Draft
from fanbench.analysis.conclusion.overloading import describe_best, describe_overloaded
from fanbench.analysis.conclusion.sweeping import over_sweep
from fanbench.analysis.cut_offs import without_cut_offs
from fanbench.analysis.failures import failure_of
from fanbench.analysis.findings import describe_recovery
from fanbench.analysis.names import plain_names, with_plain_names
from fanbench.analysis.notes import warnings_of
from fanbench.analysis.recorded_statuses import over_trials
from fanbench.analysis.sustained import sustained_of
from fanbench.analysis.wording import capital, fitted
from fanbench.core.conclusion import Conclusion
from fanbench.core.summary import Run, Summary
from fanbench.core.units import counted


def conclusion_of(run: Run) -> Conclusion:
    summary = with_plain_names(run.summary)
    draft = _draft(Run(run.manifest, summary))
    basis = "" if draft.outcome == "untrusted" else _basis(summary)
    text = fitted([*draft.sentences, *_circumstances(summary)], draft.spare, ending=basis)
    labels = {name: label for label, name in plain_names(run.summary).items()}
    return Conclusion(draft.outcome, text, [labels.get(name, name) for name in draft.use], draft.metric)


def _draft(run: Run) -> Draft:
    summary = run.summary
    groups = trials_by_contender(summary)
    faults = {label: fault for label, trials in groups.items() if (fault := fault_of(run, trials))}
    if faults and len(faults) == len(groups):
        example = f"{capital(failure.detail).rstrip('.')}." if (failure := failure_of(summary.trials)) else ""
        return Draft("untrusted", [f"Do not rely on these figures: {describe_faults(faults)}.", example])
    ruled_out = [f"Ruled out: {describe_faults(faults)}."] * bool(faults)
    if doubt := doubt_about_run(summary):
        return Draft("untrusted", [doubt, *ruled_out])
    unmeasured = {label: why for label, own in groups.items() if label not in faults and (why := why_unmeasured(own))}
    sustained = [each for each in sustained_of(summary) if each.contender not in faults]
    overloaded = [each for each in sustained if each.overloaded]
    if unmeasured and not overloaded:
        label, why = next(iter(unmeasured.items()))
        more = f" Nor could {counted(len(unmeasured) - 1, 'other')} be judged." * (len(unmeasured) > 1)
        return Draft("untrusted", [f"Nothing can be concluded: {label} {why}.{more}", *ruled_out])
    left_out = {*faults, *unmeasured, *(each.contender for each in overloaded)}
    sound = without_cut_offs(replace(summary, trials=[t for t in summary.trials if t.contender not in left_out]))
    unjudged = [f"Not judged: {describe_faults(unmeasured)}."] * bool(unmeasured)
    opening = [describe_overloaded(overloaded, not sound.trials and not unmeasured)] if overloaded else []
    if not sound.trials:
        best = describe_best(sustained) if overloaded else []
        return Draft("overloaded", [*opening, *ruled_out, *best, *unjudged], best[::-1])
    draft = over_sweep(sound, sound.sweep) if sound.sweep else choice_among(sound)
    sentences = [*opening, *ruled_out, *draft.sentences, *unjudged]
    return Draft("overloaded" if overloaded else draft.outcome, sentences, draft.spare, draft.use, draft.metric)


def _circumstances(summary: Summary) -> list[str]:
    trials, sentences = summary.trials, []
    if any(fault.hit for trial in trials for fault in trial.faults):
        sentences.append(f"After the faults, the slowest {describe_recovery(trials)}.")
    if any(trial.waited_for_pool > MOST_NOT_OK * trial.requests.scheduled for trial in trials):
        sentences.append("The limit on connections made requests wait.")
    if (recorded := over_trials(trials)).differing:
        sentences.append(f"{recorded.differing:,} of {recorded.compared:,} statuses differed from the recording.")
    return sentences


def _basis(summary: Summary) -> str:
    trials = [*summary.trials, *search_trials(summary)]
    valid, warnings = sum(trial.verdict == "valid" for trial in trials), len(warnings_of(summary))
    tally = counted(valid, "valid trial") + f" of {len(trials):,}" * (valid < len(trials))
    scale = f" with {users:,.0f} active users" if (users := summary.scale.get("users")) else ""
    how = "Counted" if summary.counts_only else "Measured"
    return f"{how}{scale} in {tally}" + (f"; see {counted(warnings, 'warning')}." if warnings else ".")
