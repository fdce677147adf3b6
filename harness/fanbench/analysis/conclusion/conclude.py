"""Puts a run's conclusion together: what rules contenders out, the choice among the rest, and what it rests on."""

from collections.abc import Sequence

from msgspec.structs import replace

from fanbench.analysis.capacity.seeded_search import search_trials
from fanbench.analysis.comparison import MOST_NOT_OK, share_not_ok, trials_by_contender, usable
from fanbench.analysis.conclusion.choosing import choice_among
from fanbench.analysis.conclusion.conditions import over_condition
from fanbench.analysis.conclusion.doubts import Fault, describe_faults, doubt_about_run, faults_of, why_unmeasured
from fanbench.analysis.conclusion.draft import Draft
from fanbench.analysis.conclusion.overloading import describe_best, describe_overloaded
from fanbench.analysis.conclusion.rivals import not_comparable
from fanbench.analysis.conclusion.settings import over_setting
from fanbench.analysis.cut_offs import without_cut_offs
from fanbench.analysis.failures import failure_of
from fanbench.analysis.findings import describe_recovery
from fanbench.analysis.names import plain_names, with_plain_names
from fanbench.analysis.notes import warnings_of
from fanbench.analysis.recorded_statuses import over_trials
from fanbench.analysis.sustained import sustained_of
from fanbench.analysis.sweeps import sweeps_a_condition
from fanbench.analysis.wording import capital, fitted
from fanbench.core.conclusion import Conclusion
from fanbench.core.summary import Run, Summary, Sustained, Trial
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
    faults = faults_of(run)
    if faults and len(faults) == len(groups):
        example = f"{capital(failure.detail).rstrip('.')}." if (failure := failure_of(summary.trials)) else ""
        return Draft("untrusted", [f"Do not rely on these figures: {describe_faults(faults.values())}.", example])
    ruled_out = [f"Ruled out: {describe_faults(faults.values())}."] * bool(faults)
    if doubt := doubt_about_run(summary):
        return Draft("untrusted", [doubt, *ruled_out])
    unjudged = [
        Fault(label, why) for label, own in groups.items() if label not in faults and (why := why_unmeasured(own))
    ]
    sustained = [each for each in sustained_of(summary) if each.contender not in faults]
    overloaded = [each for each in sustained if _is_behind(each, groups[each.contender])]
    if unjudged and not overloaded:
        more = f" Nor could {counted(len(unjudged) - 1, 'other')} be judged." * bool(unjudged[1:])
        return Draft("untrusted", [f"Nothing can be concluded: {describe_faults(unjudged[:1])}.{more}", *ruled_out])
    left = groups.keys() - faults.keys() - {each.who for each in unjudged} - {each.contender for each in overloaded}
    apart = [label for label in not_comparable(summary) if label in left]
    if left - set(apart) and not summary.counts_only:
        unjudged += [Fault(label, "ran without a real store") for label in apart]
        left -= set(apart)
    opening = [describe_overloaded(overloaded, not left and not unjudged)] if overloaded else []
    ending = [f"Not judged: {describe_faults(unjudged)}."] if unjudged else []
    if not left:
        best = describe_best(sustained)
        return Draft("overloaded", [*opening, *ruled_out, *best, *ending], best[::-1])
    sound = replace(summary, trials=[trial for trial in summary.trials if trial.contender in left])
    draft = _choice(without_cut_offs(sound), sweeps_a_condition(summary))
    sentences = [*opening, *ruled_out, *draft.sentences, *ending]
    faults_of_advised = [fault for label in draft.use for trial in groups.get(label, ()) for fault in trial.faults]
    is_down = any(fault.hit and fault.recovered_s is None for fault in faults_of_advised)
    outcome = "overloaded" if overloaded else "undecided" if is_down else draft.outcome
    return Draft(outcome, sentences, draft.spare, draft.use, draft.metric)


def _is_behind(found: Sustained, trials: Sequence[Trial]) -> bool:
    return found.overloaded or found.found_by == "search" or share_not_ok(usable(trials)) > MOST_NOT_OK


def _choice(sound: Summary, is_a_condition: bool) -> Draft:
    if sound.sweep is None:
        return choice_among(sound)
    return (over_condition if is_a_condition else over_setting)(sound, sound.sweep)


def _circumstances(summary: Summary) -> list[str]:
    trials, sentences = summary.trials, []
    if any(fault.hit for trial in trials for fault in trial.faults):
        who = "the slowest" if len(trials_by_contender(summary)) > 1 else "it"
        sentences.append(f"After the faults, {who} {describe_recovery(trials)}.")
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
