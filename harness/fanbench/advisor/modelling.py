"""Forecasts each strategy from the model alone, as `fanbench model` does."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from fanbench.advisor.calibrating import accuracy_on, calibration_from, check_store
from fanbench.advisor.forecast import Choice, Forecasts
from fanbench.advisor.inputs import FeedInputs, question_from
from fanbench.advisor.model.candidates import hybrid_at
from fanbench.advisor.model.costs import FREE, Calibration
from fanbench.advisor.model.forecasting import forecast
from fanbench.advisor.model.provision import provisioned
from fanbench.advisor.model.work import HYBRID, WorkModel
from fanbench.core.errors import InputError


def forecasts_for(given: FeedInputs, calibration_runs: Sequence[Path], check_runs: Sequence[Path]) -> Forecasts:
    impls, question = given.impls, replace(question_from(given).with_rare_burst(), other_stores=())
    calibration = FREE
    if not given.is_one_post:
        calibration = calibration_from(calibration_runs, question.scenario.setup.store)
        check_store(calibration, question)
        calibration = Calibration(calibration.costs, accuracy_on(check_runs, calibration, calibration_runs))
    elif calibration_runs or check_runs:
        raise InputError(f"--preset {given.preset_name} states its costs, so there is nothing to calibrate or check")
    question = provisioned(question, calibration)
    work_model, threshold = WorkModel(question.scenario), question.scenario.setup.celebrity_threshold
    # There is one store, so no label needs to name it.
    choices = [hybrid_at(threshold) if name == HYBRID else Choice(name, name) for name in impls]
    choices = [msgspec.structs.replace(choice, store=question.scenario.setup.store) for choice in choices]
    return Forecasts(
        name=question.name,
        inputs=question.inputs,
        warnings=question.warnings,
        forecasts=[forecast(work_model, choice, calibration) for choice in choices],
        accuracy=None if given.is_one_post else calibration.accuracy,
    )
