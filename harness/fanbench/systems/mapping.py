"""Fits a routes file to a contract, or refuses it with a message that names the route and the key."""

import os
from collections.abc import Collection, Sequence

from msgspec.structs import asdict, replace

from fanbench.core.errors import InputError, unknown
from fanbench.core.history import is_ok
from fanbench.core.requests import SetupStep, Step
from fanbench.core.routes import HEALTH, STATS, ContractRoute, Route, RouteMap, RoutesFile, listed
from fanbench.core.script import Script, ScriptStep, Session, Value
from fanbench.core.workload import Workload
from fanbench.systems.http.references import environment_key, references
from fanbench.systems.http.validation import check_steps

_REFUSED_HEADERS = {
    "host": "name the host in --target, and its address in --connect-to",
    "accept-encoding": "no contender is asked to compress its replies",
}


def fit_routes(file: RoutesFile, contract: Sequence[ContractRoute], workload: Workload) -> RouteMap:
    contract = [HEALTH, STATS, *contract]
    try:
        steps = _checked_steps(file, {each.name: each for each in contract}, workload)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    script = Script(
        flows=[],
        setup=[ScriptStep(Step(**asdict(step))) for step in file.setup],
        sessions=[Session()],
        environment=_environment(steps, workload),
        setup_environment=_environment(file.setup, workload),
    )
    return RouteMap(file_name=file.name, contract=contract, routes=file.routes, script=script)


def _environment(steps: Sequence[SetupStep], workload: Workload) -> dict[str, Value]:
    names = (name for step in steps for _, name in references(step))
    return {name: os.environ[key] for name in names if (key := environment_key(name, workload))}


def _checked_steps(file: RoutesFile, contract: dict[str, ContractRoute], workload: Workload) -> list[SetupStep]:
    for name in file.routes:
        if name not in contract:
            raise unknown(f"route of the {workload.system}", name, contract)
    for each in contract.values():
        if each.needed_for and each.name not in file.routes:
            raise InputError(
                f"there is no [{each.name}], whose request can use {_slots(each.values)}. "
                f"It is needed {each.needed_for}"
            )
    if any(step.body_file for step in file.setup):
        raise InputError("the set-up of a routes file takes no body_file; write the body in the file")
    from_setup = check_steps(file.setup, "of the set-up", (), replace(workload, setup=file.setup))
    if taken := from_setup & {name for each in contract.values() for name in each.values}:
        raise InputError(
            f"the set-up's extract.{min(taken)} has the name of one of the contract's values; choose another"
        )
    steps = []
    for name, route in file.routes.items():
        step = SetupStep(name=name, method=route.method, path=route.path, headers=route.headers, body=route.body)
        # The health route says when the service is ready for the set-up.
        offered = [*contract[name].values, *(() if name == HEALTH.name else sorted(from_setup))]
        _check_request(step, contract[name], offered, workload)
        _check_reply(route, contract[name])
        _check_statuses(route, contract[name])
        try:
            check_steps([replace(step, extract=route.extract | route.each)], "", offered, workload)
        except InputError as error:
            message = str(error).replace(f"the step {name!r} ", f"[{name}]", 1)
            for field in route.each:
                message = message.replace(f"extract.{field}.", f"each.{field}.", 1)
            raise InputError(message) from None
        steps.append(step)
    return steps


def _slots(names: Collection[str]) -> str:
    return ", ".join(f"${{{name}}}" for name in names) or "no values"


def _check_request(step: SetupStep, contract: ContractRoute, offered: Collection[str], workload: Workload) -> None:
    for key, name in references(step):
        if name not in offered and environment_key(name, workload) is None:
            raise InputError(f"{step.name}.{key} uses ${{{name}}}, and this route offers {_slots(offered)}")
    used = {name for _, name in references(step)}
    if unused := [name for name in contract.values if name not in used and name not in contract.optional]:
        raise InputError(
            f"[{step.name}] does not use {_slots(unused)}. A service that cannot be told so would be judged by what "
            "it was never asked, so it cannot take this workload"
        )
    if step.method.upper() == "HEAD":
        raise InputError(f"{step.name}.method cannot be HEAD, since every contender sends its whole reply")
    if not step.path.startswith("/"):
        raise InputError(f"{step.name}.path must begin with /")
    for header in step.headers:
        if reason := _REFUSED_HEADERS.get(header.lower()):
            raise InputError(f"{step.name}.headers cannot have {header}; {reason}")


def _check_reply(route: Route, contract: ContractRoute) -> None:
    name, listing = contract.name, contract.listing
    if contract.replies_like:
        if route.extract or route.each or route.statuses.meanings(contract.status):
            raise InputError(f"[{name}] takes no extract, each or statuses; those of [{contract.replies_like}] apply")
        return
    for table, given, known, needed in (
        ("extract", route.extract, contract.extracted, [listing.name] if listing else contract.fields),
        ("each", route.each, listing.fields if listing else [], listing.fields if listing else []),
    ):
        for field in given:
            if field not in known:
                has = f"it takes {', '.join(known)}" if known else "it takes none"
                raise InputError(f"{name}.{table}.{field} is no field of the contract's reply; {has}")
        for field in needed:
            if field not in given:
                raise InputError(f'[{name}] needs {table}.{field}, such as {table}.{field} = {{ json = "{field}" }}')
    if listing and ((entries := route.extract[listing.name]).json is None or entries.regex is not None):
        raise InputError(f'{name}.extract.{listing.name} takes json alone; json = "$" is the whole reply')
    for field, extract in route.each.items():
        if extract.json is None:
            raise InputError(f"{name}.each.{field} needs json, which is a path inside one entry of the list")


def _check_statuses(route: Route, contract: ContractRoute) -> None:
    name, ok, missing = contract.name, listed(route.statuses.ok), listed(route.statuses.missing)
    if missing and not contract.may_be_missing:
        raise InputError(f"{name}.statuses.missing has no meaning, since the contract has no 404 for this route")
    if both := set(missing) & set(ok or [contract.status]):
        raise InputError(f"{name}.statuses: {min(both)} cannot mean both ok and missing")
    if contract.extracted and not all(map(is_ok, ok)):
        raise InputError(f"{name}.statuses.ok must be below 400, since the reply of this route is read")
