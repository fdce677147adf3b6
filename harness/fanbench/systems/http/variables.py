"""The seeded values that fill request templates."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fanbench.core.script import Value
from fanbench.core.workload import Variable
from fanbench.generator.arrivals import draw_weighted
from fanbench.systems.http.cells import CsvFile

Numbers = NDArray[np.int64]


def zipf(keys: int, exponent: float, random: np.random.Generator) -> Callable[[int], Numbers]:
    """Draws key k, from 1, with weight k to the power of minus the exponent. It is exact for 0 and 1 too."""
    running = np.arange(1, keys + 1, dtype=np.float64)
    np.cumsum(np.power(running, -exponent, out=running), out=running)
    return lambda count: 1 + draw_weighted(running, count, random)


class Source:
    """One variable. A request takes one draw, so the columns of a CSV row stay together."""

    def __init__(self, name: str, variable: Variable, columns: Collection[str], random: np.random.Generator) -> None:
        self._name = name
        self._variable = variable
        self._random = random
        self._taken = 0
        self.file = CsvFile(Path(variable.csv), columns) if variable.csv else None
        cells = self.file.values if self.file else {}
        self._cells = {f"{name}.{column}": each for column, each in cells.items()}
        self.rows = max(map(len, cells.values()), default=0)
        self._zipf = variable.zipf and zipf(variable.zipf.keys, variable.zipf.exponent, random)

    def draw(self, count: int) -> list[int]:
        """Returns numbers, or for a CSV file the positions of rows."""
        drawn: Numbers
        if self._zipf:
            drawn = self._zipf(count)
        elif self._variable.uniform:
            lowest, highest = self._variable.uniform
            drawn = self._random.integers(lowest, highest, count, endpoint=True)
        else:
            in_order = (self._taken + np.arange(count)) % self.rows
            drawn = in_order if self._variable.order == "sequential" else self._random.integers(self.rows, size=count)
            self._taken += count
        return [*drawn.tolist()]

    def values(self, name: str, drawn: Sequence[int]) -> Sequence[Value]:
        """Returns the values of these draws. For a CSV file, `name` includes the column."""
        if name == self._name:
            return list(map(str, drawn))
        cells = self._cells[name]
        return [cells[row] for row in drawn]
