"""Fits the costs to trials."""

import math
import statistics
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from fanbench.advisor.model.checking import completion_s, cpu_s, load_of, memory_bytes
from fanbench.advisor.model.costs import BUNDLED_STORES, Costs, Prices, reference
from fanbench.advisor.model.demand import amounts_of, held_by_role
from fanbench.advisor.model.evidence import extent_of
from fanbench.advisor.model.fan_out import fan_out_of
from fanbench.advisor.model.observations import Observation
from fanbench.core.errors import InputError

# As natural logarithms: how much one role's figure scatters, and how much the machine's speed does between trials.
_CPU_NOISE, _DRIFT, _MEMORY_NOISE = 0.07, 0.12, 0.03
SAME_STORE, UNKNOWN = 0.3, 0.6
"""Likewise, how far a price may be from the one that it starts at."""
# Counted bytes leave less room for doubt than guessed microseconds.
_MEMORY_SPREAD = 0.5
_ANOTHER_MACHINE = 1.2

Amounts = Mapping[str, Mapping[str, float]]
"""By role."""


def calibrated(prior: Costs, observations: Sequence[Observation], spread: float | None = None) -> Costs:
    """A few trials cannot tell every price apart. What they leave open keeps its proportion in the prior."""
    stores = sorted({seen.trial.store for seen in observations})
    if len(stores) != 1:
        raise InputError(f"costs are of one store, and the runs' valid trials are on {', '.join(stores) or 'none'}")
    if (store := stores[0]) != prior.store:
        prior = reference(store if store in BUNDLED_STORES else BUNDLED_STORES[0]).costs
    spread = spread or (SAME_STORE if store == prior.store else UNKNOWN)
    work = [
        dict.fromkeys(prior.cpu_us, amounts_of(seen.work, seen.scenario, seen.trial.probe_polls))
        for seen in observations
    ]
    cpu_us = [{role: 1e6 * cpu_s(seen.trial, role) for role in prior.cpu_us} for seen in observations]
    held = [held_by_role(seen.work) for seen in observations]
    memory = [{role: memory_bytes(seen.trial, role) for role in prior.memory_bytes} for seen in observations]
    extents = [extent_of(seen.scenario) for seen in observations] + [prior.largest] * (store == prior.store)
    costs = replace(
        prior,
        store=store,
        cpu_us=_fitted(prior.cpu_us, work, cpu_us, spread, _CPU_NOISE, _DRIFT),
        memory_bytes=_fitted(prior.memory_bytes, held, memory, spread * _MEMORY_SPREAD, _MEMORY_NOISE, 0),
        largest={name: max(each.get(name, 0) for each in extents) for name in extents[0]},
    )
    return _with_fan_outs_timed(costs, observations)


def _with_fan_outs_timed(costs: Costs, observations: Sequence[Observation]) -> Costs:
    """A capped fan-out says nothing of how fast one can be, and a longer one is timed better."""
    timed = [(seen, at_s) for seen in observations if not seen.work.setup.delivery_cap and (at_s := completion_s(seen))]
    for _ in range(3 if timed else 0):
        logs = [math.log(at_s / fan_out_of(load_of(seen, costs)).completion_s) for seen, at_s in timed]
        factor = math.exp(statistics.fmean(logs, [math.sqrt(at_s) for _, at_s in timed]))
        costs = replace(costs, fan_out_factor=float(f"{costs.fan_out_factor * factor:.3g}"))
    return costs


def _fitted(
    prior: Mapping[str, Prices],
    amounts: Sequence[Amounts],
    measured: Sequence[Mapping[str, float]],
    spread: float,
    noise: float,
    drift: float,
) -> dict[str, Prices]:
    """The unknowns are logarithms: a factor for each price, one for each role, and each trial's speed."""
    # SciPy is slow to import, and is needed only to calibrate.
    from scipy.optimize import least_squares

    terms = [(role, name) for role, prices in prior.items() for name in prices]
    starts = np.array([prior[role][name] for role, name in terms])
    rows = [(trial, role) for trial, each in enumerate(measured) for role in prior if each[role] > 0]
    parts = starts * np.array(
        [[amounts[trial][role].get(name, 0) * (own == role) for own, name in terms] for trial, role in rows]
    )
    is_priced = parts.sum(axis=1) > 0
    parts, rows = parts[is_priced], [row for row, is_kept in zip(rows, is_priced, strict=True) if is_kept]
    logs = np.log([measured[trial][role] for trial, role in rows])
    # Each unknown is in units of its own spread, so that all have the same prior.
    of_role = _ANOTHER_MACHINE * np.array([[own == role for role in prior] for own, _ in terms])
    to_prices = np.hstack([spread * np.eye(len(terms)), of_role, np.zeros((len(terms), len(measured)))])
    to_speeds = np.zeros((len(rows), to_prices.shape[1]))
    to_speeds[np.arange(len(rows)), [len(terms) + len(prior) + trial for trial, _ in rows]] = drift

    def residuals(guess: np.ndarray) -> np.ndarray:
        return np.concatenate([(np.log(parts @ np.exp(to_prices @ guess)) + to_speeds @ guess - logs) / noise, guess])

    def slopes(guess: np.ndarray) -> np.ndarray:
        shares = parts * np.exp(to_prices @ guess)
        shares /= shares.sum(axis=1, keepdims=True)
        return np.vstack([(shares @ to_prices + to_speeds) / noise, np.eye(len(guess))])

    found = starts * np.exp(to_prices @ least_squares(residuals, np.zeros(to_prices.shape[1]), slopes).x)
    prices: dict[str, Prices] = {role: {} for role in prior}
    for (role, name), price in zip(terms, found, strict=True):
        prices[role][name] = float(f"{price:.4g}")
    return prices
