"""Writes the warnings and notes that say how far a run can be trusted."""

from typing import Literal

from fanbench.analysis.comparison import trials_by_contender, usable, was_still_warming_up
from fanbench.analysis.overload import any_overloaded
from fanbench.analysis.sweeps import is_a_choice
from fanbench.analysis.wording import listed
from fanbench.core.summary import Note, Summary
from fanbench.core.units import format_duration


def warnings_of(summary: Summary) -> list[str]:
    return [note.text for note in notes_of(summary) if note.level == "warning"]


def notes_of(summary: Summary) -> list[Note]:
    """Returns every warning, then every other note."""
    warnings = [] if summary.complete else ["The run was cut short. Only the trials that it reached are here."]
    groups = trials_by_contender(summary)
    for label, trials in groups.items():
        for trial in trials:
            where = f"{label}, repeat {trial.repeat + 1},"
            if trial.verdict == "invalid":
                warnings.append(f"{where} is invalid: {'; '.join(trial.reasons)}.")
            elif was_still_warming_up(trial) and not any(each is trial for each in usable(trials)):
                warnings.append(f"{where} is left out: it was still getting faster when the warm-up reached its cap.")
            if trial.verdict == "valid" and trial.drain is not None and not trial.drain.drained:
                warnings.append(
                    f"{where} had not drained after {format_duration(trial.drain.seconds)}. "
                    "Its work counts are lower bounds, and it was not checked for lost writes."
                )
    # The ends of a sweep are meant to reach the designs that it lies between.
    level: Literal["info", "warning"] = "info" if is_a_choice(summary) else "warning"
    alike = [
        Note(f"With these settings {label} is the same as {profile.behaves_as}: {profile.because}.", level)
        for label, profile in summary.contenders.items()
        if profile.behaves_as
    ]
    apart = [label for label, profile in summary.contenders.items() if not profile.timings_comparable]
    if apart and not summary.counts_only:
        warnings.append(
            f"{listed(apart)} ran on a store inside the API process. "
            "Its timings are not comparable with a real store's, so only work counts are ranked."
        )
    notes = [Note(text, "warning") for text in warnings] + alike + summary.notes
    keeping_up = [trials for trials in groups.values() if not any_overloaded(trials)]
    needs_repeats = len(keeping_up) > 1 and summary.complete and not summary.counts_only
    remedy = "Raise --budget." if summary.stopping else "Leave out --repeats, and they are added until it is decided."
    if needs_repeats and all(len(trials) == 1 for trials in keeping_up):
        notes.append(Note(f"One repeat gives no interval, so nothing is ranked. {remedy}", "warning"))
    elif needs_repeats and all(len(trials) <= 2 for trials in keeping_up):
        notes.append(Note(f"Two repeats give such wide intervals that little is decided. {remedy}"))
    notes += [
        Note(f"{trial.contender}, repeat {trial.repeat + 1}, was tried again: {'; '.join(trial.reasons)}.")
        for trial in summary.discarded
    ]
    return sorted(notes, key=lambda note: note.level != "warning")
