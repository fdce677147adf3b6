"""What the harness and the implementations both know of a user's own strategy."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

# A process of a user's strategy prints this before the description of an exception.
FAILED = "the strategy failed with "

# The name of a fact in its profile, by which a resumed run is checked.
CODE = "Code"

_REFERENCE = re.compile(r"(?!.*://)([^\0]+\.py)(?::(.*))?", re.IGNORECASE | re.DOTALL)


class ClassInFile(NamedTuple):
    file: str
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"

    @property
    def path(self) -> Path:
        return Path(os.path.realpath(os.path.expanduser(self.file)))  # noqa: PTH111, since Path's own can raise


def class_in_file(impl: str) -> ClassInFile | None:
    """Reads FILE.py:CLASS, and returns None for the name of a built-in or installed strategy."""
    match = _REFERENCE.fullmatch(impl.strip())
    return match and ClassInFile(match[1], match[2] or "")


def failures_in(log: str) -> list[str]:
    return [line for line in log.splitlines() if line.startswith(FAILED)]


def hash_of(file: str) -> str:
    """A file that cannot be read has an empty hash."""
    try:
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()
    except OSError:
        return ""


def describe_code(hashes: Mapping[str, str]) -> str:
    return ", ".join(f"{Path(file).name} (SHA-256 {sha256[:12]})" for file, sha256 in hashes.items())


def changed_files(hashes: Mapping[str, str]) -> list[str]:
    return [Path(file).name for file, sha256 in hashes.items() if hash_of(file) != sha256]
