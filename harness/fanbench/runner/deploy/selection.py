"""Finds the implementations and stores that a workload names."""

from collections.abc import Collection, Sequence
from pathlib import Path, PurePath

from fanbench.core.deployment import Provider
from fanbench.core.errors import InputError, unknown
from fanbench.core.own_strategies import ClassInFile, class_in_file
from fanbench.core.workload import Contender, Workload
from fanbench.inputs.stores import check_store_name
from fanbench.runner.deploy.external import IMPL


def contenders_of(workload: Workload, provider: Provider, also: Sequence[str] = ()) -> list[Contender]:
    """`also` names what is no implementation of ours, and may be asked for all the same."""
    implementations = list(provider.implementations())
    asked = workload.impls or implementations
    short = _short_names(list(filter(None, map(class_in_file, asked))), [*implementations, IMPL])
    sources: dict[str, str | None] = {}
    for name in asked:
        if (place := class_in_file(name)) is None:
            if (impl := _implementation(name, [*implementations, *also])) in implementations:
                sources[impl] = None
        elif place in short:
            sources[short[place]] = str(place)
    check_store_name(workload.store.name)
    stores = _known("store", workload.store.name.split(","), list(provider.stores()))
    return [
        provider.completed(
            Contender(impl if len(stores) == 1 else f"{impl} on {store}", impl, store, workload.settings, source)
        )
        for store in stores
        for impl, source in sources.items()
    ]


def _short_names(places: Sequence[ClassInFile], taken: Collection[str]) -> dict[ClassInFile, str]:
    """A name is the class's, after as much of the file's path as makes it unique. A class named twice counts once."""
    distinct: dict[tuple[Path, str], ClassInFile] = {}
    for place in places:
        distinct.setdefault((place.path, place.name), place)

    def name_of(place: ClassInFile, parts: int) -> str:
        return f"{PurePath(*PurePath(place.file).parts[-parts:])}:{place.name}" if parts else place.name

    def shortest(place: ClassInFile) -> str:
        for parts in range(len(PurePath(place.file).parts)):
            others = [*taken, *(name_of(each, parts) for each in distinct.values() if each != place)]
            if name_of(place, parts).lower() not in map(str.lower, others):
                return name_of(place, parts)
        return str(place)

    return {place: shortest(place) for place in distinct.values()}


def _implementation(name: str, known: Sequence[str]) -> str:
    try:
        return _known("implementation", [name], known)[0]
    except InputError as error:
        if ":" not in name and "/" not in name:
            raise
        raise InputError(f"{error}. A strategy of your own is written FILE.py:CLASS") from None


def _known(kind: str, names: Sequence[str], known: Sequence[str]) -> list[str]:
    spellings = {name.lower(): name for name in known}
    for name in names:
        if name.strip().lower() not in spellings:
            raise unknown(kind, name, known)
    return list(dict.fromkeys(spellings[name.strip().lower()] for name in names))
