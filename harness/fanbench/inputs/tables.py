"""Turns a table of users' keys into a typed value, with a message that names any key at fault."""

import math
import re
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import inspect

from fanbench.core.errors import InputError, unknown
from fanbench.core.units import PARSERS

T = TypeVar("T")
FileName = Annotated[str, msgspec.Meta(extra={"is_file": True})]
"""The type of a dataset key that names a file, which is then looked for beside the workload."""

_SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
_LOCATION = re.compile(r" - at `\$\.?(.*)`$")


def read_table(table: Any, shape: type[T], name: str = "") -> T:
    try:
        return msgspec.convert(_with_plain_numbers(table, inspect.type_info(shape), name), shape)
    except msgspec.ValidationError as error:
        message = str(error)
        location = _LOCATION.search(message)
        where = _joined(name, location[1] if location else "")
        problem = _LOCATION.sub("", message).replace("`", "").replace("Object missing required field", "needs")
        raise InputError(f"{where or 'the workload'}: {problem[0].lower()}{problem[1:]}") from None


def keys_of(shape: type[msgspec.Struct]) -> list[str]:
    return [field.encode_name for field in msgspec.structs.fields(shape)]


def file_keys_of(shape: type[msgspec.Struct]) -> list[str]:
    return [field.encode_name for field in msgspec.structs.fields(shape) if field.type in (FileName, FileName | None)]


def _joined(path: str, key: str) -> str:
    return f"{path}.{key}".strip(".")


def _with_plain_numbers(value: Any, shape: inspect.Type, path: str) -> Any:
    """Replaces durations and counts with plain numbers, and refuses unknown keys."""
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{path}: {value} is not a finite number")
    match shape:
        case inspect.Metadata(extra={"unit": unit}) if isinstance(value, str):
            try:
                return PARSERS[unit](value)
            except ValueError as error:
                raise InputError(f"{path}: {error}") from None
        case inspect.Metadata():
            return _with_plain_numbers(value, shape.type, path)
        case inspect.UnionType():
            return _with_plain_numbers(value, shape.types[0], path)
        case inspect.IntType() | inspect.FloatType() if isinstance(value, str):
            return _with_plain_numbers(value, inspect.Metadata(shape, extra={"unit": "count"}), path)
        case inspect.IntType() if isinstance(value, float) and value.is_integer():
            return int(value)
        case inspect.BoolType() if isinstance(value, str) and value.lower() in _SWITCHES:
            return _SWITCHES[value.lower()]
        case inspect.LiteralType() if isinstance(value, str):
            if value.lower() not in shape.values:
                raise unknown(path, value, map(str, shape.values))
            return value.lower()
        case inspect.ListType(item_type=inspect.LiteralType()) if isinstance(value, str):
            return _with_plain_numbers(re.findall(r"[^\s,\[\]]+", value), shape, path)
        case inspect.ListType() if isinstance(value, list):
            return [_with_plain_numbers(item, shape.item_type, f"{path}[{at}]") for at, item in enumerate(value)]
        case inspect.DictType() if isinstance(value, dict):
            return {key: _with_plain_numbers(item, shape.value_type, _joined(path, key)) for key, item in value.items()}
        case inspect.StructType() if isinstance(value, dict):
            fields = {field.encode_name: field.type for field in shape.fields}
            for key in value.keys() - fields.keys():
                raise unknown("key", _joined(path, key), [_joined(path, known) for known in fields])
            return {key: _with_plain_numbers(item, fields[key], _joined(path, key)) for key, item in value.items()}
    return value
