"""Joins each system to the settings that its strategies declare."""

from collections.abc import Sequence

from fanbench.core.system import System
from fanbench.inputs.own_settings import Declared, with_own_settings
from fanbench.systems.registry import SYSTEMS
from fanbench_impls.registry import PROVIDERS


def declarations(system: str, impls: Sequence[str]) -> Declared:
    return PROVIDERS[system].own_settings(impls) if system in PROVIDERS else {}


def system_for(system: str, impls: Sequence[str]) -> System:
    return with_own_settings(SYSTEMS[system], declarations(system, impls))
