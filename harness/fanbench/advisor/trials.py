"""The advisor's trials. Each step is an ordinary run in a folder of its own, so a stopped search goes on from there."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from fanbench.advisor import experiments, top_post
from fanbench.advisor.advice import Confirmation, TopPost, Tried
from fanbench.advisor.experiments import LEAST_POSTS, Experiment, posts_in, with_enough_posts, with_rare_burst
from fanbench.advisor.finalists import ranked, still_undecided
from fanbench.advisor.forecast import Accuracy, Choice
from fanbench.advisor.model.calibration import calibrated
from fanbench.advisor.model.candidates import Candidates
from fanbench.advisor.model.checking import model_errors
from fanbench.advisor.model.costs import Calibration
from fanbench.advisor.model.observations import observations_of
from fanbench.advisor.model.question import Question
from fanbench.analysis.combining import describe_machine
from fanbench.analysis.questions import Undecided, to_repeat
from fanbench.archive.folder import SUMMARY, is_unfinished, read_run
from fanbench.core.summary import Run, Stopping, Summary, Trial
from fanbench.core.units import counted
from fanbench.core.workload import Contender, Workload
from fanbench.runner.budget import Budget
from fanbench.runner.config import Progress, RunConfig
from fanbench.runner.fitting import TooLargeError
from fanbench.runner.provenance import this_machine
from fanbench.runner.run import run_rounds
from fanbench.runner.session import RunSession, run_session

_LEAST_TO_CALIBRATE = 2
_OUT_OF_BUDGET = "The budget ended before the usual trials were made."
_STOPPED_BY_OTHERS = "No more repeats were added, because other work on this machine kept disturbing the trials."

ConfigOf = Callable[[Workload, Sequence[Contender], Path], RunConfig]
"""Configures a run of these contenders into a folder, or the resumption of the run that is there."""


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
    """Those of the finalists, or of the stand-in."""
    _steady: list[Trial] = field(default_factory=list)
    _bursts: list[Trial] = field(default_factory=list)
    _overhead_s: float = 0
    """The time that each trial of the last step took beyond its load, mostly to start and to check."""

    def calibrate(
        self, question: Question, candidates: Candidates, priors: Mapping[str, Calibration]
    ) -> dict[str, Calibration]:
        """Every store is calibrated, since costs from two machines could not show which of them has the finalists."""
        found = {}
        for number, (store, prior) in enumerate(priors.items()):
            experiment = experiments.calibration_experiment(question, candidates, store, this_machine().cores)
            found[store] = self._calibrated(f"calibration-{store}" if number else "calibration", experiment, prior)
        return found

    def confirm(self, question: Question, candidates: Candidates) -> Confirmation | None:
        machine, stand_in, top_posts = this_machine(), "", []
        if not question.can_be_run:
            experiment, expected, stand_in = experiments.stand_in_experiment(question, candidates, machine.cores)
            # The model decides here, so the usual repeats are enough.
            summary = self._measure("stand-in", experiment, question.workload.least_repeats)
            tried = ranked(experiment.choices, summary.trials if summary else [], None, None, question.prices)
            self._check_prediction(expected, tried)
            top_posts = list(self._top_posts(question, candidates))
        elif choices := experiments.finalists(candidates):
            tried = self._round("final", question, choices, [])
            if all(each.causes for each in tried) and (more := experiments.fallbacks(candidates, choices)):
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
            top_posts=top_posts,
        )

    def accuracy(self, question: Question, calibration: Calibration) -> Accuracy:
        """The model's error on the finalists' trials on this store, unless they ran something that it leaves out."""
        runs = [] if question.can_be_run and question.warnings else self._runs
        observations = [seen for run in runs for seen in observations_of(run, "the finalists' run")]
        if not (own := [seen for seen in observations if seen.trial.store == calibration.costs.store]):
            return calibration.accuracy
        subject = "the finalists" if question.can_be_run else "the stand-in, which is far smaller than your feed"
        checked_on = f"the {len(own)} usable trials of {subject}"
        return Accuracy(calibration.accuracy.calibrated_on, checked_on, model_errors(calibration.costs, own))

    @property
    def _repeats(self) -> int:
        return max((trial.repeat + 1 for run in self._runs for trial in run.summary.trials), default=0)

    def _calibrated(self, name: str, experiment: Experiment, prior: Calibration) -> Calibration:
        # The finalists run on the given seed, so the model's error is measured on trials that it was not fitted to.
        other_seed = msgspec.structs.replace(experiment.workload, seed=experiment.workload.seed + 1)
        run = self._run(name, replace(experiment, workload=other_seed), 1)
        observations = observations_of(run, "the calibration") if run else []
        if len(observations) < min(_LEAST_TO_CALIBRATE, len(experiment.choices)):
            self.warnings.append(
                f"Too few trials could be used to calibrate, so the costs are those of {prior.costs.store} on "
                "another machine. They must be valid, and on servers that fanbench starts."
            )
            return prior
        described = f"{counted(len(observations), 'trial')} on {describe_machine(this_machine())}"
        return Calibration(calibrated(prior.costs, observations), Accuracy(described, "", []))

    def _round(self, name: str, question: Question, choices: list[Choice], earlier: list[Choice]) -> list[Tried]:
        """The burst comes first, so that no repeats are added for a finalist that it rules out."""
        workload, scenario = question.workload, question.scenario
        if not scenario.regular_bursts:
            burst = self._measure(f"{name}-burst", Experiment(with_rare_burst(workload), choices), 1)
            self._bursts += burst.trials if burst else []

        def rank(among: list[Choice], steady: Sequence[Trial], stopping: Stopping | None) -> list[Tried]:
            bursts = None if scenario.regular_bursts else self._bursts
            return ranked(among, steady, bursts, scenario.memory_limit_bytes, question.prices, stopping)

        def undecided(summary: Summary) -> list[str]:
            return still_undecided(rank(choices, summary.trials, summary.stopping))

        steady = Experiment(with_enough_posts(workload, workload.least_repeats), choices)
        summary = self._measure(name, steady, workload.repeats, undecided)
        self._steady += summary.trials if summary else []
        return rank([*earlier, *choices], self._steady, summary.stopping if summary else None)

    def _top_posts(self, question: Question, candidates: Candidates) -> Iterator[TopPost]:
        for number, choice in enumerate(top_post.worth_measuring(candidates), 1):
            name, lacking = f"top-post-{number}", f"The top account's post was not measured with {choice.label}"
            if (experiment := top_post.experiment_for(question, candidates, choice, this_machine().cores)) is None:
                self._warn(f"{lacking}: a trial here would lack its shards, its workers or its delays.")
                continue
            # This step can take minutes, so it keeps to the budget even where the first repeats need not.
            allowed = self.budget if self.budget.seconds else Budget(question.workload.budget_s)
            if not self._is_done(name) and not allowed.has_time_for(needed_s := self._trial_s(experiment)):
                self._warn(f"{lacking}: that takes about {needed_s:,.0f} s, which the budget has no room for.")
                continue
            try:
                run = self._run(name, experiment, 1)
            except TooLargeError:
                self._warn(f"{lacking}: so many inboxes do not fit this machine.")
                continue
            if found := run and top_post.measured(experiment, run.summary.trials):
                yield found
            else:
                self._warn(f"{lacking}: there was no valid trial of it.")

    def _check_posts(self, question: Question) -> None:
        posts = posts_in(with_enough_posts(question.workload, question.workload.least_repeats)) * self._repeats
        if 0 < posts < LEAST_POSTS:
            self.warnings.append(
                f"At this rate a finalist's steady trials hold about {posts:.0f} posts in all, which says little about "
                "their cost or their freshness. Give a longer --duration."
            )

    def _check_prediction(self, expected: Candidates, tried: Sequence[Tried]) -> None:
        for each in tried[1:]:
            modelled = expected.cost(expected[each.choice.label]) / expected.cost(expected[tried[0].choice.label])
            if each.ratio_interval and modelled < 1 < each.ratio_interval[0]:
                self.warnings.append(
                    f"On the stand-in, the model expected {each.choice.label} to cost less than "
                    f"{tried[0].choice.label}, and it cost more. Treat the two as undecided."
                )

    def _measure(
        self, name: str, experiment: Experiment, repeats: int | None, undecided: Undecided | None = None
    ) -> Summary | None:
        if (run := self._run(name, experiment, repeats, undecided)) is None:
            return None
        self._runs.append(run)
        for note in run.summary.notes:
            self._warn(note.text * (note.level == "warning"))
        return run.summary

    def _run(
        self, name: str, experiment: Experiment, repeats: int | None, undecided: Undecided | None = None
    ) -> Run | None:
        """Returns None if the budget has no room for the first repeat."""
        out, choices, workload = self.folder / name, experiment.choices, experiment.repeated(repeats)
        if self._is_done(name):
            return read_run(out)
        if _OUT_OF_BUDGET in self.warnings or not self.budget.allows(0, len(choices) * self._trial_s(experiment)):
            self._warn(_OUT_OF_BUDGET)
            return None
        self.progress.announce(f"{name}: {', '.join(choice.label for choice in choices)}")
        with run_session(self.config_of(workload, experiment.contenders, out), self.progress) as session:
            session.open(out)
            began_at, before = time.monotonic(), len(session.summary.trials)
            # The room for the first repeat has been found already.
            run_rounds(session, replace(self.budget, least_rounds=max(1, self.budget.least_rounds)), undecided)
            if made := len(session.summary.trials) - before:
                usual_s = (time.monotonic() - began_at) / made - workload.load.duration_s - experiment.extra_s
                self._overhead_s = max(0, usual_s)
            self._conclude(session)
        return session.run

    def _conclude(self, session: RunSession) -> None:
        """A machine that became busy after the usual repeats leaves enough to go on."""
        summary, least_repeats = session.summary, session.config.workload.least_repeats
        if not summary.complete:
            if summary.trials[-1].repeat < least_repeats:
                raise DisturbedError
            self._warn(_STOPPED_BY_OTHERS)
            session.save(complete=True)
            return
        made, exactly = summary.trials[-1].repeat + 1, session.config.workload.repeats
        if made < least_repeats and to_repeat(summary, list(summary.contenders), made, exactly):
            self._warn(_OUT_OF_BUDGET)

    def _is_done(self, name: str) -> bool:
        return (self.folder / name / SUMMARY).exists() and not is_unfinished(self.folder / name)

    def _trial_s(self, experiment: Experiment) -> float:
        return experiment.workload.load.duration_s + experiment.extra_s + self._overhead_s

    def _warn(self, text: str) -> None:
        if text and text not in self.warnings:
            self.warnings.append(text)
