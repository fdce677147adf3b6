"""The `fanbench_run` fixture. pytest loads this wherever fanbench is installed, so it imports next to nothing."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pytest

import fanbench


@pytest.fixture
def fanbench_run(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., dict[str, Any]]:
    """Runs a workload, and fails unless every trial is valid and meets every limit. Returns the summary.

    Keywords are the flags of `fanbench run`, and `set` is a table: fanbench_run("feed/steady", set={"workers": 2}).
    """

    def run(workload: str | Path, **flags: object) -> dict[str, Any]:
        __tracebackhide__ = True
        flags = {"out": tmp_path_factory.mktemp("fanbench"), **flags, "enforce": True}
        try:
            result = fanbench.run(workload, quiet=True, **flags)
        except fanbench.FanbenchError as error:
            raise pytest.fail.Exception(f"{workload} could not be run:\nfanbench: {error}", pytrace=False) from None
        if problems := _problems(result.summary):
            pytest.fail("\n".join([*problems, f"The run is in {result.folder}"]), pytrace=False)
        return result.summary

    return run


def _problems(summary: Mapping[str, Any]) -> list[str]:
    problems = [] if summary["complete"] else ["The run was cut short."]
    for trial in summary["trials"]:
        where = f"{trial['contender']}, repeat {trial['repeat'] + 1}"
        if trial["verdict"] != "valid":
            problems.append(f"{where} is {trial['verdict']}: {'; '.join(trial['reasons'])}")
            continue
        for limit in trial["limits"]:
            if not limit["met"]:
                found = limit["note"] or f"{limit['measured_ms']:g} ms"
                problems.append(f"{where} misses {limit['name']} <= {limit['limit_ms']:g} ms: {found}")
    return problems
