"""Reads a routes file. Whether it fits a contract is for the system to say."""

from pathlib import Path

from msgspec.structs import replace

from fanbench.core.errors import InputError
from fanbench.core.requests import SetupStep
from fanbench.core.routes import Route, RoutesFile
from fanbench.inputs.tables import read_table
from fanbench.inputs.workload_files import read_toml


def read_routes(path: Path) -> RoutesFile:
    tables = read_toml(path, "a routes file", advice="")
    try:
        setup = read_table(tables.pop("setup", []), list[SetupStep], "setup")
        routes = {name: read_table(table, Route, name) for name, table in tables.items()}
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    named = [replace(step, name=step.name or f"number {number}") for number, step in enumerate(setup, 1)]
    return RoutesFile(path.name, named, routes)
