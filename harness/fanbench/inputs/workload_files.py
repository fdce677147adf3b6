"""Finds and parses workload files."""

from pathlib import Path
from typing import Any

from fanbench.core.errors import InputError, unknown
from fanbench.inputs.toml_text import parse_toml

MAX_WORKLOAD_BYTES = 1024 * 1024

_PACKAGE = Path(__file__).parents[1]


def bundled_workloads() -> dict[str, Path]:
    """Returns their files by name. A wheel has them inside the package; an editable install uses the checkout's."""
    folder = _PACKAGE / "workloads" if (_PACKAGE / "workloads").is_dir() else _PACKAGE.parents[1] / "workloads"
    return {f"{path.parent.name}/{path.stem}": path for path in sorted(folder.glob("*/*.toml"))}


def find_workload(reference: str) -> tuple[str, Path]:
    """Returns the workload's name and its file."""
    path, bundled = Path(reference), bundled_workloads()
    if reference in bundled and not path.is_file():
        return reference, bundled[reference]
    if "://" in reference:
        raise InputError("a workload is a file or a bundled name, not a URL; name a service with --target")
    if path.suffix or path.exists():
        return path.stem, path
    raise unknown("workload", reference, bundled)


def read_toml(
    path: Path, what: str = "a workload", advice: str = "; `fanbench list` shows the bundled workloads"
) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_WORKLOAD_BYTES + 1)
        if len(text) > MAX_WORKLOAD_BYTES:
            raise InputError(f"{path} is over 1 MB, which is the limit for {what}")
        return parse_toml(text, str(path))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}{advice}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
