"""Writes the files that commands produce. An output replaces only an empty file or an earlier output of its kind."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from fanbench.archive.atomic import missing_folders, real_path, replacing
from fanbench.archive.folder import ADVICE, CAPACITY, COMPARISON, MANIFEST, SUMMARY
from fanbench.core.errors import InputError
from fanbench.core.write_errors import writing_to

# Commands tell what a folder holds by these names, so an output must not take one that is free.
RECORDS = (MANIFEST, SUMMARY, COMPARISON, CAPACITY, ADVICE)
_MOST_LINKS = 40
MARKDOWN_SUFFIXES = (".md", ".markdown")
_NOT_HTML = (*MARKDOWN_SUFFIXES, ".csv", ".json", ".pdf", ".png", ".svg")


@dataclass(frozen=True)
class Kind:
    name: str
    """Such as "a JUnit report"."""
    matches: Callable[[Path], bool]
    """Whether the content of this file shows it to be one that fanbench wrote."""
    is_html: bool = False


@dataclass(frozen=True)
class Output:
    path: Path
    kind: Kind


def check_outputs(outputs: Sequence[Output], in_use: Iterable[Path] = ()) -> None:
    """Call it before the work begins. `in_use` are the paths that the command reads, or writes in other ways."""
    files = [(output.path, real_path(output.path)) for output in outputs if not _is_stream(output.path)]
    for used in in_use:
        for path, real in files:
            if _overlap(real, real_path(used)):
                raise InputError(f"{path} would take the place of {used}, which this command uses; name another file")
    for (first, first_real), (second, second_real) in combinations(files, 2):
        if _overlap(first_real, second_real):
            raise InputError(f"two outputs, {first} and {second}, would go to one place; give each a file of its own")
    for output in outputs:
        _check(output)


def write_outputs(contents: Sequence[tuple[Output, bytes]]) -> None:
    """No file is replaced until all are written. The first is put in place last."""
    with ExitStack() as pending:
        for output, content in contents:
            # Again, since a file may have appeared while the command worked.
            _check(output)
            if _is_stream(output.path):
                _write_stream(output.path, content)
            else:
                pending.enter_context(replacing(output.path)).write_bytes(content)


def write_output(output: Output, content: bytes) -> None:
    write_outputs([(output, content)])


def _check(output: Output) -> None:
    path = output.path
    with writing_to(path):
        if _is_stream(path):
            return
        real = real_path(path)
        if real.is_dir():
            raise InputError(f"{path} is a folder; name a file")
        if real.name in RECORDS and any(real.with_name(name).exists() for name in (MANIFEST, COMPARISON, ADVICE)):
            raise InputError(f"{path} is part of a run, and runs are never overwritten; choose another name")
        if not _is_replaceable(real, output.kind):
            raise InputError(
                f"{path} exists and is not {output.kind.name} that fanbench wrote, so it is not overwritten; "
                "name another file, or remove this one"
            )
        if output.kind.is_html and path.suffix.lower() in _NOT_HTML:
            raise InputError(f"{path} would get a page of HTML; give it a name that ends in .html")
        if not os.access(real.parents[len(missing_folders(real))], os.W_OK | os.X_OK):
            raise OSError(errno.EACCES, "")


def _is_replaceable(path: Path, kind: Kind) -> bool:
    try:
        found = path.stat()
    except FileNotFoundError:
        return True
    return stat.S_ISREG(found.st_mode) and (not found.st_size or kind.matches(path))


def _overlap(first: Path, second: Path) -> bool:
    if first.is_relative_to(second) or second.is_relative_to(first):
        return True
    # Hard links, and names that differ by case where the file system ignores it.
    with writing_to(first):
        return first.exists() and second.exists() and first.samefile(second)


def _is_stream(path: Path) -> bool:
    with writing_to(path):
        return _descriptor_of(path) is not None or path.is_fifo() or path.is_char_device()


def _descriptor_of(path: Path) -> int | None:
    """The open descriptor that a name such as /dev/stdout or /dev/fd/3 stands for."""
    descriptors = real_path(Path("/dev/fd"))
    for _ in range(_MOST_LINKS):
        if real_path(path.parent) == descriptors and path.name.isdecimal() and path.exists():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _write_stream(path: Path, content: bytes) -> None:
    with writing_to(path):
        descriptor = _descriptor_of(path)
        sys.stdout.flush()
        # To open /dev/stdout anew would empty the file that the shell has redirected it to.
        with path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream:
            stream.write(content)
