"""The settings that a strategy declares, as the annotated attributes of a class `Settings` inside it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, get_type_hints

import msgspec
from msgspec import inspect

from fanbench.core.units import PARSERS, format_duration, format_size

_PLAIN = (inspect.BoolType, inspect.IntType, inspect.FloatType, inspect.StrType, inspect.LiteralType)
_FORMATS = {"duration": format_duration, "size": format_size}


@dataclass(frozen=True)
class Declared:
    types: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)

    def values(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Raises ValueError for a value of the wrong type."""
        return {name: self._read(name, given.get(name, default)) for name, default in self.defaults.items()}

    def in_words(self, given: Mapping[str, Any]) -> str:
        values = self.values(given)
        return ", ".join(f"{name} = {_FORMATS.get(self._unit(name), str)(values[name])}" for name in values)

    def _read(self, name: str, value: Any) -> Any:
        try:
            plain = PARSERS[unit](value) if isinstance(value, str) and (unit := self._unit(name)) else value
            return msgspec.convert(plain, self.types[name])
        except (ValueError, msgspec.ValidationError) as error:
            raise ValueError(f"the setting {name} cannot be {value!r}: {str(error).replace('`', '')}") from None

    def _unit(self, name: str) -> str:
        return str((getattr(inspect.type_info(self.types[name]), "extra", None) or {}).get("unit", ""))


def declared_by(strategy: type) -> Declared:
    """Raises ValueError for a declaration that cannot be used."""
    if not isinstance(declaration := getattr(strategy, "Settings", None), type):
        return Declared()
    types = get_type_hints(declaration, include_extras=True)
    defaults = {name: getattr(declaration, name) for name in dir(declaration) if not name.startswith("_")}
    for name in sorted(types.keys() ^ defaults.keys()):
        raise ValueError(f"the setting {name} needs a type and a default, as in `{name}: int = 100`")
    for name, annotation in types.items():
        shape = inspect.type_info(annotation)
        if not isinstance(shape.type if isinstance(shape, inspect.Metadata) else shape, _PLAIN):
            raise ValueError(f"the setting {name} must be a Duration, Count, Size, int, float, bool, str or Literal")
    return Declared(types, Declared(types, {name: defaults[name] for name in types}).values({}))
