"""A system's strategies: the built-in ones, those that packages add through an entry point, and those in files."""

import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

from fanbench.core.errors import InputError, unknown
from fanbench.core.own_strategies import CODE, ClassInFile, class_in_file, describe_code, hash_of
from fanbench.core.summary import Profile
from fanbench.core.workload import Contender
from fanbench_impls.serving.own_settings import Declared, declared_by
from fanbench_impls.serving.strategy_files import OWN_CODE

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

T = TypeVar("T")


class Found(NamedTuple):
    strategy: type
    settings: Declared
    hashes: dict[str, str]
    """Of the user's files, by path. A built-in strategy has none."""


class StrategyRegistry(Generic[T]):
    def __init__(
        self, group: str, built_in: Mapping[str, T], needs: Sequence[str], remedy: str, never_async: Sequence[str] = ()
    ) -> None:
        """A class is a strategy if it has the attributes that it `needs`. The `remedy` says how to write one."""
        self._group = group
        self._built_in = built_in
        self._needs, self._remedy, self._never_async = needs, remedy, never_async

    def __getitem__(self, name: str) -> T:
        return cast(T, self.find(name).strategy)

    def of(self, contender: Contender) -> T:
        """Returns the contender's class, with the values of its own settings in `settings`."""
        strategy, declared, _ = self.find(contender.source or contender.impl)
        if declared.types:
            settings = SimpleNamespace(**declared.values(contender.settings))
            strategy = type(strategy.__name__, (strategy,), {"settings": settings, "__module__": strategy.__module__})
        return cast(T, strategy)

    def find(self, name: str) -> Found:
        if name in self._built_in:
            return Found(cast(type, self._built_in[name]), Declared(), {})
        place = class_in_file(name)
        strategy, hashes = self._from_file(place) if place else self._from_entry_point(name)
        try:
            self._check(strategy)
            return Found(strategy, declared_by(strategy), hashes)
        except (ValueError, TypeError, NameError) as error:
            raise InputError(f"the strategy {name}{_line_of(strategy)} cannot be used: {error}") from None

    def profile(self, contender: Contender) -> Profile:
        """Returns the strategy's idea, and for a user's own, its code and its settings."""
        name = contender.source or contender.impl
        facts = {
            "Own settings": self.find(name).settings.in_words(contender.settings),
            CODE: describe_code(contender.code),
        }
        return Profile(idea=self.description(name), facts={key: text for key, text in facts.items() if text})

    def names(self) -> list[str]:
        return [*self._built_in, *sorted(self._entry_points().names - self._built_in.keys())]

    def names_here(self) -> list[str]:
        """Leaves out the entry points whose package is missing. In a gate, each side's checkout may still have it."""
        missing = {point.name for point in self._entry_points() if not find_spec(point.module.partition(".")[0])}
        return [name for name in self.names() if name in self._built_in or name not in missing]

    def descriptions(self) -> dict[str, str]:
        return {name: self.description(name) for name in self.names()}

    def description(self, name: str) -> str:
        """Returns the first paragraph of the strategy's docstring."""
        try:
            return " ".join((self[name].__doc__ or "").split("\n\n")[0].split())
        except InputError as error:
            # One broken package must not stop the strategies that work.
            return str(error)

    def _from_file(self, place: ClassInFile) -> tuple[Any, dict[str, str]]:
        if not os.path.isfile(path := place.path):  # noqa: PTH113, since Path's own can raise
            raise InputError(f"the strategy {place} cannot be loaded: there is no file {place.file}")
        try:
            loaded = OWN_CODE.load(path)
        except (Exception, SystemExit) as error:
            raise InputError(f"the strategy {place} cannot be loaded: {OWN_CODE.describe(error)}") from None
        members = vars(loaded.module)
        if place.name in members:
            return members[place.name], loaded.hashes
        own = [name for name, each in members.items() if getattr(each, "__module__", "") == loaded.module.__name__]
        classes = [name for name in own if isinstance(members[name], type)]
        if place.name:
            raise unknown(f"class in {place.file}:", place.name, classes)
        raise InputError(f"name the strategy's class too, as in {place.file}:{classes[-1] if classes else 'Class'}")

    def _from_entry_point(self, name: str) -> tuple[Any, dict[str, str]]:
        entry_point = self._entry_points()[name]
        try:
            strategy = entry_point.load()
        except Exception as error:
            raise InputError(f"the strategy {name!r} ({entry_point.value}) cannot be loaded: {error!r}") from error
        files = list(filter(None, [getattr(sys.modules.get(getattr(strategy, "__module__", "")), "__file__", None)]))
        OWN_CODE.installed.update(files)
        return strategy, {file: hash_of(file) for file in files}

    def _check(self, strategy: object) -> None:
        if not isinstance(strategy, type):
            raise TypeError(f"it is not a class; {self._remedy}")
        lacking = [name for name in self._needs if not hasattr(strategy, name)]
        if lacking := lacking or sorted(getattr(strategy, "__abstractmethods__", ())):
            raise TypeError(f"it lacks {', '.join(lacking)}; {self._remedy}")
        for name in self._never_async:
            if inspect.iscoroutinefunction(getattr(strategy, name, None)):
                raise TypeError(f"its method {name} must not be async")

    def _entry_points(self) -> "EntryPoints":
        # This import is slow, and a process that runs a built-in strategy does not need it.
        from importlib.metadata import entry_points

        return entry_points(group=self._group)


def _line_of(strategy: Any) -> str:
    with suppress(OSError, TypeError):
        return f" (line {inspect.getsourcelines(strategy)[1]})"
    return ""
