"""Runs a user's file as a module, with its neighbours importable, and finds the user's line in an exception."""

import sys
import traceback
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType

from fanbench.core.errors import FanbenchError, InputError
from fanbench.core.own_strategies import FAILED, changed_files, hash_of
from fanbench_impls.serving.errors import StoreUnavailable


@dataclass
class StrategyFile:
    path: Path
    module: ModuleType
    hashes: dict[str, str] = field(default_factory=dict)
    """Of the file itself, and of the neighbours that it imported as it was loaded."""
    imported_before: frozenset[str] = field(default_factory=lambda: frozenset(sys.modules))

    def neighbours(self) -> dict[str, str]:
        """Returns the file of each module that was imported from its folder."""
        files = {
            name: getattr(sys.modules[name], "__file__", None) for name in sys.modules.keys() - self.imported_before
        }
        return {name: file for name, file in files.items() if file and _is_found_in(self.path.parent, name, file)}


def _is_found_in(folder: Path, module: str, file: str) -> bool:
    """A virtual environment may lie in the folder too, so lying below it is not enough."""
    top = module.partition(".")[0]
    return Path(file) == folder / f"{top}.py" or Path(file).is_relative_to(folder / top)


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


class OwnCode:
    """The users' code in this process. Two files may have neighbours of one name, so one is in use at a time."""

    def __init__(self) -> None:
        self._in_use: StrategyFile | None = None
        self.installed: set[str] = set()
        """The files of the strategies that came through entry points."""

    def load(self, path: Path) -> StrategyFile:
        if (last := self._in_use) is not None:
            if last.path == path and last.hashes and not changed_files(last.hashes):
                return last
            for name in last.neighbours():
                del sys.modules[name]
            if str(last.path.parent) in sys.path:
                sys.path.remove(str(last.path.parent))
        # Under its own name, a file such as queue.py would take the place of a module that fanbench needs.
        module = ModuleType(f"_strategy_{zlib.crc32(bytes(path)):08x}")
        module.__file__, sys.modules[module.__name__] = str(path), module
        loaded = self._in_use = StrategyFile(path, module)
        # Last, for the same reason.
        sys.path.append(str(path.parent))
        invalidate_caches()
        # A gate leaves the repository as it found it.
        wrote_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            # Standard output may be JSON.
            with redirect_stdout(sys.stderr):
                exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        finally:
            sys.dont_write_bytecode = wrote_none
        loaded.hashes = {file: hash_of(file) for file in [str(path), *sorted(loaded.neighbours().values())]}
        return loaded

    def place_of(self, error: BaseException) -> str:
        """Returns the innermost line of the user's code that the exception passed through, if any."""
        lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            lines.append((error.filename, error.lineno))
        return next((f"{name}, line {line}" for file, line in reversed(lines) if (name := self._name_of(file))), "")

    def _name_of(self, file: str) -> str:
        """Leaves out the folder, since a run's summary holds no path of the machine."""
        if file in self.installed:
            return Path(file).name
        if self._in_use is None or not Path(file).is_relative_to(folder := self._in_use.path.parent):
            return ""
        relative = Path(file).relative_to(folder)
        is_fanbench = not {"site-packages", "fanbench", "fanbench_impls"}.isdisjoint(relative.parts)
        return "" if is_fanbench or Path(file).is_relative_to(Path(traceback.__file__).parent) else str(relative)

    def describe(self, error: BaseException) -> str:
        error = _first_of(error)
        place = self.place_of(error)
        text = " ".join(str(error.msg if isinstance(error, SyntaxError) else error).split())
        return f"{type(error).__name__}{place and ' at '}{place}{text and ': '}{text}"

    def report(self, error: BaseException) -> None:
        """Prints the line that the harness looks for, if this process runs a user's strategy."""
        if (self._in_use or self.installed) and not isinstance(_first_of(error), StoreUnavailable):
            print(FAILED + self.describe(error), file=sys.stderr, flush=True)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Some of a strategy runs in the harness's process, where its exceptions are to end in a message."""
        try:
            yield
        except (FanbenchError, StoreUnavailable):
            raise
        except Exception as error:
            if not self.place_of(error):
                raise
            raise InputError(FAILED + self.describe(error)) from None


OWN_CODE = OwnCode()
