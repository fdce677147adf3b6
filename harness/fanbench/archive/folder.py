"""A run folder. Every file is replaced whole, so a crash leaves the last complete version of each."""

import fcntl
import itertools
import os
import re
import weakref
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from fanbench.archive.atomic import replacing
from fanbench.archive.redaction import redacted_run
from fanbench.core.errors import InputError
from fanbench.core.manifest import FORMAT, Manifest
from fanbench.core.printable import all_printable
from fanbench.core.summary import Run, Summary
from fanbench.core.write_errors import WriteError, writing_to

T = TypeVar("T")

MANIFEST, SUMMARY, DASHBOARD = "manifest.json", "summary.json", "dashboard.html"
COMPARISON, COMPARISON_PAGE = "comparison.json", "comparison.html"
CAPACITY, ADVICE = "capacity.json", "advice.json"
_MAX_JSON_BYTES = 512 * 1024 * 1024


class _Versioned(msgspec.Struct):
    format: int


def slug(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name, flags=re.ASCII).strip("-")[:60] or "run"


def write_whole(path: Path, content: bytes) -> None:
    """Writes a record of a folder that this command holds. A path that the user names goes to `write_output`."""
    try:
        with replacing(path) as temporary:
            temporary.write_bytes(content)
    except WriteError:
        # The empty file with which `new_folder` claimed the folder would pass for a damaged record.
        with suppress(OSError):
            if not path.stat().st_size:
                path.unlink()
        raise


def as_json(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def refuse_if_used(path: Path | None) -> None:
    if path is not None and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not an empty folder. Runs are never overwritten: choose another --out")


def new_folder(out: Path | None, name: str, claim: str) -> Path:
    """Makes `out`, or a folder under results/. Of two commands, only one can create the empty file `claim` in it."""
    stem = f"{slug(name)}-{datetime.now().astimezone():%Y%m%d-%H%M%S}"
    for attempt in itertools.count(1):
        path = out or Path("results", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            refuse_if_used(out)
            path.mkdir(parents=True, exist_ok=out is not None)
            (path / claim).touch(exist_ok=False)
            break
        except OSError as error:
            if out is not None or not (isinstance(error, FileExistsError) and path.exists()):
                raise InputError(f"cannot make the run folder {path}: {error.strerror}; use --out") from None
    return path


def is_unfinished(path: Path | None) -> bool:
    with suppress(InputError):
        return path is not None and not read_run(path).summary.complete
    return False


class HeldFolder:
    """Locks a folder, so that no other command can write to it while this object lives."""

    def __init__(self, path: Path) -> None:
        self.path = path
        descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another fanbench is writing to {path}; wait for it, or choose another --out") from None
        except OSError:
            # Some network file systems have no locks, which must not stop a run.
            pass


class RunFolder(HeldFolder):
    @classmethod
    def create(cls, out: Path | None, name: str, manifest: Manifest) -> "RunFolder":
        folder = cls(new_folder(out, name, MANIFEST))
        write_whole(folder.path / MANIFEST, as_json(manifest))
        return folder

    def save(self, summary: Summary) -> None:
        write_whole(self.path / SUMMARY, as_json(summary))

    def trial_path(self, number: int, contender: str) -> Path:
        """A trial that was killed leaves its folder, and the next takes another number."""
        while (path := self.path / "trials" / f"{number:03}-{slug(contender)}").exists():
            number += 1
        with writing_to(path):
            return path


def folder_of(path: Path) -> Path:
    """A run may be named by one of its files."""
    return path.parent if path.name in (MANIFEST, SUMMARY, DASHBOARD, CAPACITY, ADVICE) else path


def read_run(folder: Path) -> Run:
    return redacted_run(Run(_decoded(folder / MANIFEST, Manifest), _decoded(folder / SUMMARY, Summary)))


def read_document(path: Path, shape: type[T]) -> T:
    return all_printable(_decoded(path, shape))


def _decoded(path: Path, shape: type[T]) -> T:
    try:
        if path.stat().st_size > _MAX_JSON_BYTES:
            raise InputError(f"{path} is larger than {_MAX_JSON_BYTES // 2**20} MB, which no run's is")
        text = path.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > FORMAT:
            raise InputError(f"{path} is in format {version}, and this fanbench reads up to {FORMAT}; upgrade it")
        return msgspec.json.decode(text, type=shape)
    except OSError as error:
        raise InputError(f"{path.parent} is not a run folder: {path.name}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
