"""The model's costs, fitted to the runs that a user names."""

from collections.abc import Sequence
from pathlib import Path

from fanbench.advisor.forecast import Accuracy
from fanbench.advisor.model.calibration import calibrated
from fanbench.advisor.model.checking import model_errors
from fanbench.advisor.model.costs import BUNDLED_STORES, REDIS, Calibration, reference
from fanbench.advisor.model.observations import Observation, observations_of
from fanbench.advisor.model.question import Question
from fanbench.archive.folder import folder_of, read_run
from fanbench.core.errors import InputError
from fanbench.core.units import counted


def _observations_in(runs: Sequence[Path]) -> list[Observation]:
    observations = []
    for folder in {folder.resolve(): folder for folder in map(folder_of, runs)}.values():
        if not (own := observations_of(read_run(folder), str(folder))):
            raise InputError(f"{folder} has no valid trial of a modelled strategy on a store that fanbench started")
        observations += own
    return observations


def calibration_from(runs: Sequence[Path], store: str = REDIS) -> Calibration:
    """Without runs, returns the calibration that comes with fanbench: the store's own, if there is one."""
    if not runs:
        return reference(store if store in BUNDLED_STORES else REDIS)
    observations = _observations_in(runs)
    accuracy = Accuracy(f"{counted(len(observations), 'trial')} of {', '.join(map(str, runs))}", "", [])
    return Calibration(calibrated(reference().costs, observations), accuracy)


def check_store(calibration: Calibration, question: Question) -> None:
    if (store := question.workload.store.name) != calibration.costs.store:
        raise InputError(
            f"the costs are of {calibration.costs.store}, and the store is {store}; "
            "give --calibrate a run on the store that --store names"
        )


def accuracy_on(checked: Sequence[Path], calibration: Calibration, fitted: Sequence[Path]) -> Accuracy:
    """The error on the `checked` runs of costs that were calibrated on the `fitted` ones."""
    if not checked:
        return calibration.accuracy
    fitted_runs = [read_run(folder_of(path)) for path in fitted]
    for path in checked:
        if read_run(folder_of(path)) in fitted_runs:
            raise InputError(f"{path} is a run that the costs were fitted to, which would flatter them; check another")
    observations = _observations_in(checked)
    if others := {seen.trial.store for seen in observations} - {calibration.costs.store}:
        raise InputError(f"the costs are of {calibration.costs.store}, and --check has trials on {others.pop()}")
    checked_on = f"{counted(len(observations), 'trial')} of {', '.join(map(str, checked))}"
    return Accuracy(calibration.accuracy.calibrated_on, checked_on, model_errors(calibration.costs, observations))
