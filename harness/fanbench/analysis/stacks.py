"""The stacks that a profiler sampled, in a form in which two checkouts can be compared."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PERIODS = 16
_LONGEST_NAME = 120
_SIMILAR_COST = math.log(1.5)
_INSTALLED = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/python3[.\d]*t?)/(.+)", re.DOTALL)
# These count as part of the function that holds them.
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")


class Function(NamedTuple):
    """It has no line number, since an edit above a function moves it."""

    name: str
    file: str
    in_checkout: bool


class Frame(NamedTuple):
    name: str
    path: str
    line: int


Stack = tuple[Function, ...]
"""The outermost function comes first."""
Counts = dict[Stack, NDArray[np.int64]]
"""The samples of each stack in each of `PERIODS` parts of the trial, which show how evenly they came."""


@dataclass(frozen=True)
class Samples:
    counts: Counts
    lines: dict[Function, int]
    ms_each: float
    """The time per request that one sample stands for."""

    @property
    def total(self) -> int:
        return int(sum(each.sum() for each in self.counts.values()))


def samples_of(threads: Iterable[Sequence[Sequence[Frame]]], checkout: PurePosixPath, ms_each: float) -> Samples:
    """Each thread has its stacks in the order in which they were sampled."""
    counts: Counts = defaultdict(lambda: np.zeros(PERIODS, np.int64))
    functions: dict[Frame, Function | None] = {}
    for number, thread in enumerate(threads):
        for at, frames in enumerate(thread):
            functions.update((frame, _function_of(frame, checkout)) for frame in frames if frame not in functions)
            stack = tuple(filter(None, map(functions.get, frames)))
            if stack and not any(map(_loads_a_module, stack)):
                # The offset spreads threads that lived for one request over the periods.
                counts[stack][(number + at * PERIODS // len(thread)) % PERIODS] += 1
    lines = {function: frame.line for frame, function in functions.items() if function}
    return Samples(dict(counts), lines, ms_each)


def _function_of(frame: Frame, checkout: PurePosixPath) -> Function | None:
    # A frame without a file stands for a process. Its name is the command line, which may hold a secret.
    if not frame.path or frame.name.endswith(_COMPREHENSIONS):
        return None
    path, in_checkout = checkout / frame.path, False
    if installed := _INSTALLED.fullmatch(frame.path):
        file = installed[1]
    elif path.is_relative_to(checkout) and not frame.path.startswith("<"):
        file, in_checkout = str(path.relative_to(checkout)), True
    else:
        file = path.name
    return Function(_shortened(frame.name), _shortened(file), in_checkout)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_NAME else f"…{text[-_LONGEST_NAME:]}"


def _loads_a_module(function: Function) -> bool:
    """An import that the first request sets off belongs to the start-up."""
    return function.name == "_load_unlocked" and "importlib" in function.file


def merged(stacks: Iterable[tuple[Stack, NDArray[np.int64]]]) -> Counts:
    counts: Counts = {}
    for stack, periods in stacks:
        counts[stack] = counts.get(stack, 0) + periods
    return counts


def with_new_names(base: Samples, new: Samples) -> Samples:
    """Gives the base's functions their new names, where one was renamed or moved to another file."""
    added = [function for function in new.lines if function.in_checkout and function not in base.lines]
    by_name = {function.name: function for function in added}
    by_place = {(function.file, new.lines[function]): function for function in added}
    names = {
        function: by_name.get(function.name) or by_place.get((function.file, line), function)
        for function, line in base.lines.items()
        if function.in_checkout and function not in new.lines
    }
    base = _renamed(base, names)
    return _renamed(base, _replacements(base, new))


def _replacements(base: Samples, new: Samples) -> dict[Function, Function]:
    """Pairs each function that is gone with a new one that has the same caller and about the same cost."""
    added, names = _calls_only_in(new, base), {}
    for (caller, gone), ns in _calls_only_in(base, new).most_common():
        gaps = {call: abs(math.log(each_ns / ns)) for call, each_ns in added.items() if call[0] == caller}
        if gone not in names and gaps and gaps[nearest := min(gaps, key=gaps.__getitem__)] < _SIMILAR_COST:
            names[gone] = nearest[1]
            del added[nearest]
    return names


def _calls_only_in(side: Samples, other: Samples) -> Counter[tuple[Function, Function]]:
    """Returns the nanoseconds of each caller and callee, where the other side has no such callee."""
    calls: Counter[tuple[Function, Function]] = Counter()
    for stack, periods in side.counts.items():
        for caller, callee in dict.fromkeys(itertools.pairwise(stack)):
            if callee.in_checkout and callee not in other.lines:
                calls[caller, callee] += round(1e6 * side.ms_each * int(periods.sum()))
    return +calls


def _renamed(base: Samples, names: dict[Function, Function]) -> Samples:
    counts = merged((tuple(names.get(each, each) for each in stack), periods) for stack, periods in base.counts.items())
    return Samples(counts, {names.get(function, function): line for function, line in base.lines.items()}, base.ms_each)


def within_checkout(samples: Samples) -> Samples:
    """Ends each stack at its last function in the checkout. A library only waits because its caller asked it to."""

    def cut(stack: Stack) -> Stack:
        return stack[: max((at + 1 for at, function in enumerate(stack) if function.in_checkout), default=0)]

    counts = merged((cut(stack), periods) for stack, periods in samples.counts.items())
    counts.pop((), None)
    return Samples(counts, samples.lines, samples.ms_each)
