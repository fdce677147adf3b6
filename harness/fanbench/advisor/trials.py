"""The advisor's trials. Each step is an ordinary run in a folder of its own, so a stopped search goes on from there."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from fanbench.advisor import experiments
from fanbench.advisor.advice import Confirmation, Tried
from fanbench.advisor.experiments import LEAST_POSTS, Experiment, posts_in, with_enough_posts, with_rare_burst
from fanbench.advisor.finalists import ranked, still_undecided
from fanbench.advisor.forecast import COMPLETION, Accuracy, Choice
from fanbench.advisor.model.calibration import calibrated
from fanbench.advisor.model.candidates import Candidates
from fanbench.advisor.model.checking import model_errors
from fanbench.advisor.model.costs import Calibration, reference
from fanbench.advisor.model.observations import observations_of
from fanbench.advisor.model.question import Question
from fanbench.analysis.combining import describe_machine
from fanbench.analysis.failures import ends_the_run
from fanbench.archive.folder import SUMMARY, is_unfinished, read_run
from fanbench.core.summary import Run, Stopping, Summary, Trial
from fanbench.core.workload import Contender, Workload
from fanbench.runner.attempts import alternating, run_and_save
from fanbench.runner.budget import Budget
from fanbench.runner.config import Progress, RunConfig
from fanbench.runner.provenance import this_machine
from fanbench.runner.session import RunSession, run_session

_LEAST_TO_CALIBRATE = 2
_OUT_OF_BUDGET = "The budget ended before the usual trials were made."
_STOPPED_BY_OTHERS = "No more repeats were added, because other work on this machine kept disturbing the trials."

ConfigOf = Callable[[Workload, Sequence[Contender], Path], RunConfig]
"""Configures a run of these contenders into a folder, or the resumption of the run that is there."""
_Undecided = Callable[[Summary], list[str]]


class DisturbedError(Exception):
    """The machine never became quiet enough for the trials that the advice needs."""


@dataclass
class Trials:
    folder: Path
    budget: Budget
    config_of: ConfigOf
    progress: Progress
    warnings: list[str] = field(default_factory=list)
    _runs: list[Run] = field(default_factory=list)
    """All but the calibration."""
    _steady: list[Trial] = field(default_factory=list)
    _bursts: list[Trial] = field(default_factory=list)
    _overhead_s: float = 0
    """The time that the last trial took beyond its load, mostly to start and to check."""

    def calibrate(self, question: Question, candidates: Candidates, prior: Calibration) -> Calibration:
        machine = this_machine()
        experiment = experiments.calibration_experiment(question, candidates, machine.cores)
        # The finalists run on the given seed, so the model's error is measured on trials that it was not fitted to.
        other_seed = msgspec.structs.replace(experiment.workload, seed=experiment.workload.seed + 1)
        run = self._run("calibration", replace(experiment, workload=other_seed), 1)
        observations = observations_of(run, "the calibration") if run else []
        if len(observations) < min(_LEAST_TO_CALIBRATE, len(experiment.choices)):
            self.warnings.append(
                f"Too few trials could be used to calibrate, so the costs are those of {prior.costs.store} on "
                "another machine. They must be valid, and on servers that fanbench starts."
            )
            return prior
        described = f"{len(observations)} trials on {describe_machine(machine)}"
        return Calibration(calibrated(prior.costs, observations), Accuracy(described, "", []))

    def confirm(self, question: Question, candidates: Candidates) -> Confirmation | None:
        machine, stand_in = this_machine(), ""
        if not question.can_be_run:
            experiment, expected, stand_in = experiments.stand_in_experiment(question, candidates, machine.cores)
            # The model decides here, so the usual repeats are enough.
            summary = self._measure("stand-in", experiment, question.workload.least_repeats)
            tried = ranked(experiment.choices, summary.trials if summary else [], [], None)
            self._check_prediction(expected, tried)
        elif choices := experiments.finalists(candidates):
            tried = self._round("final", question, choices, [])
            all_failed = not tried[0].meets_limits and all(each.causes for each in tried)
            if all_failed and (more := experiments.fallbacks(candidates, choices)):
                tried = self._round("reserve", question, more, choices)
            self._check_posts(question)
        else:
            self.warnings.append("These rates are so far beyond this machine that they were not tried.")
            return None
        return Confirmation(
            seeds=[question.workload.seed],
            repeats=self._repeats,
            adds_repeats=any(run.summary.stopping for run in self._runs),
            machine=describe_machine(machine),
            stand_in=stand_in,
            tried=tried,
        )

    def accuracy(self, question: Question, calibration: Calibration) -> Accuracy:
        """The model's error on the finalists' trials, unless they ran something that it leaves out."""
        runs = [] if question.can_be_run and question.warnings else self._runs
        observations = [seen for run in runs for seen in observations_of(run, "the finalists' run")]
        if not observations or observations[0].trial.store != calibration.costs.store:
            return calibration.accuracy
        subject = "the finalists" if question.can_be_run else "the stand-in, which is far smaller than your feed"
        checked_on = f"the {len(observations)} usable trials of {subject}"
        found = model_errors(calibration.costs, observations)
        if COMPLETION not in [error.figure for error in found]:
            # It decides freshness, and these trials had no fan-out long enough to time.
            shipped = [error for error in reference().accuracy.misses if error.figure == COMPLETION]
            found += [
                msgspec.structs.replace(error, figure=f"{COMPLETION}, in fanbench's own runs") for error in shipped
            ]
        return Accuracy(calibration.accuracy.calibrated_on, checked_on, found)

    @property
    def _repeats(self) -> int:
        return max((trial.repeat + 1 for run in self._runs for trial in run.summary.trials), default=0)

    def _round(self, name: str, question: Question, choices: list[Choice], earlier: list[Choice]) -> list[Tried]:
        """The burst comes first, so that no repeats are added for a finalist that it rules out."""
        workload, memory_limit_bytes = question.workload, question.scenario.memory_limit_bytes
        if not question.scenario.regular_bursts:
            burst = self._measure(f"{name}-burst", Experiment(with_rare_burst(workload), choices), 1)
            self._bursts += burst.trials if burst else []

        def undecided(summary: Summary) -> list[str]:
            return still_undecided(ranked(choices, summary.trials, self._bursts, memory_limit_bytes, summary.stopping))

        steady = Experiment(with_enough_posts(workload, workload.least_repeats), choices)
        summary = self._measure(name, steady, workload.repeats, undecided)
        self._steady += summary.trials if summary else []
        stopping = summary.stopping if summary else None
        return ranked([*earlier, *choices], self._steady, self._bursts, memory_limit_bytes, stopping)

    def _check_posts(self, question: Question) -> None:
        posts = posts_in(with_enough_posts(question.workload, question.workload.least_repeats)) * self._repeats
        if 0 < posts < LEAST_POSTS:
            self.warnings.append(
                f"At this rate a finalist's steady trials hold about {posts:.0f} posts in all, which says little about "
                "their cost or their freshness. Give a longer --duration."
            )

    def _check_prediction(self, expected: Candidates, tried: Sequence[Tried]) -> None:
        for each in tried[1:]:
            modelled = expected[each.choice.label].cpu_ms / expected[tried[0].choice.label].cpu_ms
            if each.ratio_interval and modelled < 1 < each.ratio_interval[0]:
                self.warnings.append(
                    f"On the stand-in, the model expected {each.choice.label} to take less CPU than "
                    f"{tried[0].choice.label}, and it took more. Treat the two as undecided."
                )

    def _measure(
        self, name: str, experiment: Experiment, repeats: int | None, undecided: _Undecided | None = None
    ) -> Summary | None:
        if (run := self._run(name, experiment, repeats, undecided)) is None:
            return None
        self._runs.append(run)
        for note in run.summary.notes:
            self._warn(note.text * (note.level == "warning"))
        return run.summary

    def _run(
        self, name: str, experiment: Experiment, repeats: int | None, undecided: _Undecided | None = None
    ) -> Run | None:
        """Returns None if the budget has no room for the first repeat."""
        out, choices = self.folder / name, experiment.choices
        if (out / SUMMARY).exists() and not is_unfinished(out):
            return read_run(out)
        impls = list(dict.fromkeys(choice.impl for choice in choices))
        workload = msgspec.structs.replace(experiment.workload, repeats=repeats, impls=impls)
        if _OUT_OF_BUDGET in self.warnings or not self._has_time(workload, 0, len(choices)):
            return None
        contenders = [
            Contender(choice.label, choice.impl, workload.store.name, workload.settings | choice.settings)
            for choice in choices
        ]
        self.progress.announce(f"{name}: {', '.join(choice.label for choice in choices)}")
        with run_session(self.config_of(workload, contenders, out), self.progress) as session:
            session.open(out)
            session.save(stopping=None if repeats else Stopping(self.budget.seconds))
            planned = repeats and repeats * len(choices) - len(session.summary.trials)
            self.progress.planned(planned, workload.load.duration_s, None if repeats else self.budget)
            if (left := self._repeat(session, undecided)) and not repeats:
                session.save(stopping=Stopping(self.budget.seconds, left))
            session.save(complete=True)
        return session.run

    def _repeat(self, session: RunSession, undecided: _Undecided | None) -> list[str]:
        """Returns the contenders that wanted more repeats than they got."""
        workload = session.config.workload
        while True:
            made = {each.label: 0 for each in session.contenders}
            for trial in session.summary.trials:
                made[trial.contender] += not trial.disturbed
            wanted = [label for label, count in made.items() if count < workload.least_repeats]
            if not wanted and undecided and workload.repeats is None:
                wanted = undecided(session.summary)
            if not wanted:
                return []
            repeat = min(made[label] for label in wanted)
            due = [each for each in session.contenders if each.label in wanted and made[each.label] == repeat]
            if repeat and not self._has_time(workload, repeat, len(due)):
                return wanted
            for each in alternating(due, repeat):
                began_at = time.monotonic()
                run_and_save(session, each, repeat, may_retry=True)
                self._overhead_s = max(0, time.monotonic() - began_at - workload.load.duration_s)
                if ends_the_run(session.summary.trials[-1]):
                    if repeat < workload.least_repeats:
                        raise DisturbedError
                    self._warn(_STOPPED_BY_OTHERS)
                    return wanted

    def _has_time(self, workload: Workload, repeat: int, trials: int) -> bool:
        has_time = self.budget.allows(repeat, trials * (workload.load.duration_s + self._overhead_s))
        self._warn(_OUT_OF_BUDGET * (not has_time and repeat < workload.least_repeats))
        return has_time

    def _warn(self, text: str) -> None:
        if text and text not in self.warnings:
            self.warnings.append(text)
