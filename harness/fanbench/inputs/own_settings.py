"""Adds the settings that strategies declare to those of their system."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import UNSET, defstruct

from fanbench.core.errors import InputError
from fanbench.core.system import System
from fanbench.core.workload import Store, Workload
from fanbench.inputs.tables import keys_of

Declared = Mapping[str, Mapping[str, Any]]
"""The type of each setting, by the strategy that declares it."""
Declarations = Callable[[str, Sequence[str]], Declared]
"""Takes a system's name and some of its strategies. No strategies stands for all that are installed."""


def with_own_settings(system: System, declared: Declared) -> System:
    """A strategy's setting that is not given stays out of the workload, so that each strategy has its own default."""
    if not any(declared.values()):
        return system
    # `--set` and a sweep take bare names, so none may be the name of anything else there.
    taken = {*keys_of(system.settings), *dir(system.settings), *keys_of(Workload), *keys_of(Store), "rate"}
    taken.update(system.operations(Workload(system="")))
    types: dict[str, Any] = {}
    for strategy, settings in declared.items():
        for name, annotation in settings.items():
            if name in taken:
                raise InputError(f"the strategy {strategy} declares a setting {name}, a name that is taken; rename it")
            if types.setdefault(name, annotation) != annotation:
                raise InputError(f"{strategy} and another strategy give the setting {name} different types; rename one")
    extended, fields = copy.copy(system), [(name, annotation, UNSET) for name, annotation in types.items()]
    extended.settings = defstruct("Settings", fields, bases=(system.settings,), kw_only=True)
    return extended
