"""The steps of `fanbench advise`: search the model, calibrate it, try the finalists, and give the advice."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import msgspec

from fanbench.advisor.advice import Advice
from fanbench.advisor.answer import advice_of, untrusted
from fanbench.advisor.brief import conclusion_of
from fanbench.advisor.calibrating import calibration_from, check_store
from fanbench.advisor.forecast import THRESHOLD
from fanbench.advisor.inputs import FeedInputs, question_from
from fanbench.advisor.model.candidates import Candidates
from fanbench.advisor.model.question import Question
from fanbench.advisor.prices import Prices
from fanbench.advisor.recommendation import Recommendation
from fanbench.advisor.top_post import settled
from fanbench.advisor.trials import ConfigOf, DisturbedError, Trials
from fanbench.archive.folder import ADVICE, DASHBOARD, HeldFolder, as_json, new_folder, read_document, write_whole
from fanbench.archive.outputs import Output, check_outputs
from fanbench.core.errors import InputError
from fanbench.exports.kinds import REPORT_PAGE
from fanbench.runner.budget import budget_of
from fanbench.runner.config import Progress
from fanbench.runner.provenance import commit_of, this_machine

_THRESHOLD_IGNORED = f"Your {THRESHOLD} was set aside, since finding one is part of the advice."
_RESUMED = "This search was stopped and resumed. The machine's speed may have changed in between."


class AdviceSearch:
    def __init__(
        self,
        given: FeedInputs,
        calibration_runs: Sequence[Path],
        command: str,
        *,
        prices: Prices,
        with_trials: bool,
        repeats: int | None,
        budget_s: float | None,
    ) -> None:
        """Searches the model. Nothing is saved until `open`."""
        if given.is_one_post:
            raise InputError(
                f"--preset {given.preset_name} is one post with no reads to weigh it against; `fanbench model` takes it"
            )
        self._impls, question = given.impls, question_from(given).for_advice(prices)
        # Costs of the user's machine for one store could not be compared with the bundled ones for another.
        question = replace(question, other_stores=() if calibration_runs else question.other_stores)
        if repeats or budget_s:
            question = replace(question, workload=msgspec.structs.replace(question.workload, repeats=repeats))
        self._budget = budget_of(question.workload, budget_s)
        if budget_s and not repeats:
            # Each step has a first repeat, so none of them may overrun a budget that the user gave.
            self._budget = replace(self._budget, least_rounds=0)
        if question.workload.store.url and with_trials:
            raise InputError(
                "the CPU of a store of your own cannot be measured, so its trials could not rank; leave out store.url"
            )
        self._with_trials, self._calibrates = with_trials, with_trials and not calibration_runs
        self._calibrations = {store: calibration_from(calibration_runs, store) for store in question.stores}
        if not self._calibrates:
            check_store(self._calibrations[question.stores[0]], question)
        self._question, self._candidates = question, self._search(question)
        fingerprint = _fingerprint(self._question, self._impls, self._calibrations, prices, with_trials)
        self._advice_of = partial(advice_of, command=command, fingerprint=fingerprint)
        self._warnings = [_THRESHOLD_IGNORED] * any(THRESHOLD in each for each in given.adjustments.assignments)

    def open(self, out: Path | None) -> Path:
        """Saves preliminary advice in a new folder, or resumes unfinished advice on the same question."""
        first = self._preliminary()
        if out is not None and (out / ADVICE).exists():
            self._folder, earlier = HeldFolder(out), read_document(out / ADVICE, Advice)
            if not earlier.complete:
                if earlier.fingerprint == first.fingerprint:
                    check_outputs([Output(out / DASHBOARD, REPORT_PAGE)])
                    self._warnings.append(_RESUMED)
                    return out
                is_same = earlier.command == first.command
                cause = "an input file, the machine or the code has changed" if is_same else earlier.command
                raise InputError(f"{out} holds unfinished advice on another question ({cause}); choose another --out")
        self._folder = HeldFolder(new_folder(out, f"advice-{first.name}", ADVICE))
        write_whole(self._folder.path / ADVICE, as_json(first))
        return self._folder.path

    def run(self, config_of: ConfigOf, progress: Progress) -> Advice:
        try:
            advice = self._advise(Trials(self._folder.path, self._budget, config_of, progress, self._warnings))
        except DisturbedError:
            advice = untrusted(self._preliminary())
        advice = msgspec.structs.replace(advice, conclusion=conclusion_of(advice))
        write_whole(self._folder.path / ADVICE, as_json(advice))
        return advice

    def _preliminary(self) -> Advice:
        accuracy = self._calibrations[self._candidates.leaders[0].choice.store].accuracy
        return self._advice_of(self._question, self._candidates, accuracy, complete=False)

    def _advise(self, trials: Trials) -> Advice:
        question, candidates = self._question, self._candidates
        if self._calibrates:
            self._calibrations = trials.calibrate(question, candidates, self._calibrations)
            candidates = self._search(question)
        confirmation = trials.confirm(question, candidates) if self._with_trials else None
        if confirmation and confirmation.top_posts:
            candidates = candidates.revised(partial(settled, posts=confirmation.top_posts))
        trials.progress.show("varying the inputs")
        advised = Recommendation.of(candidates, confirmation).choice or candidates.leaders[0].choice
        accuracy = trials.accuracy(question, self._calibrations[advised.store])
        return self._advice_of(question, candidates, accuracy, trials=confirmation, warnings=trials.warnings)

    def _search(self, question: Question) -> Candidates:
        return Candidates(question.scenario, self._impls, self._calibrations, question.prices, question.to_size)


def _fingerprint(question: Question, *choices: object) -> str:
    scenario = question.scenario
    asked = [question.workload, question.inputs, scenario.setup, *choices]
    digest = hashlib.sha256(msgspec.json.encode([*asked, this_machine(), version("fanbench"), commit_of()]))
    digest.update(scenario.population.authors.followers.tobytes())
    return digest.hexdigest()
