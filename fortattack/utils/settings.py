"""Settings that are declared once, with type, range and help, and checked however they are made."""

import functools
import json
import math
import numbers
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

import msgspec

from fortattack.utils import plugins
from fortattack.utils.errors import InputError
from fortattack.utils.sources import is_plugin


@dataclass(frozen=True)
class Setting:
    """One declared field, from which flags, config keys and the reference page derive."""

    name: str
    annotation: Any
    default: Any

    @functools.cached_property
    def kind(self) -> Any:
        """The type without its range and help."""
        return get_args(self.annotation)[0]

    @functools.cached_property
    def meta(self) -> msgspec.Meta:
        return get_args(self.annotation)[1]

    @functools.cached_property
    def is_list(self) -> bool:
        return get_origin(self.kind) is tuple

    @functools.cached_property
    def is_table(self) -> bool:
        return get_origin(self.kind) is dict

    @functools.cached_property
    def choices(self) -> list[str]:
        """The words that it, or each item of its list, must be one of. Most settings have none."""
        kind = get_args(self.kind)[0] if self.is_list else self.kind
        return [choice for choice in get_args(kind) if choice] if get_origin(kind) is Literal else []

    @functools.cached_property
    def takes_plugins(self) -> bool:
        return "plugin" in (self.meta.extra or {})

    def parse(self, value: Any) -> Any:
        """`value` in this setting's type. Text such as "1e6" or "1_000" counts as a number where one is due."""
        if value is self.default and type(value) is self.kind:  # the usual case, which needs no check
            return value
        if hasattr(value, "tolist"):  # a NumPy value would make checkpoints unreadable with weights_only
            value = value.tolist()
        if self.is_list and isinstance(value, Mapping) and all(isinstance(slot, numbers.Integral) for slot in value):
            value = [f"{slot}={self._to_name(player)}" for slot, player in value.items()]
        if self.is_list:
            value = [_as_text(self._to_name(item)) for item in (value if isinstance(value, list | tuple) else [value])]
        elif self.takes_plugins and is_plugin(value := self._to_name(value)):
            return value
        if self.is_table:
            value = _parse_table(self.name, value)
        if self.kind is str:
            value = _as_text(value)
        if self.kind in (int, float) and isinstance(value, str):
            value = _parse_number(value)
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"{self.name} cannot be {value}: expected a finite number")
        try:
            return msgspec.convert(value, self.annotation, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"{self.name} cannot be {value!r}: {self._expected(error)}") from None

    def _to_name(self, value: Any) -> Any:
        """Replace a plug-in that was passed as an object by its name. In a list of players, a function is a script."""
        if value is None or isinstance(value, str | numbers.Number | os.PathLike):
            return value
        if self.takes_plugins:
            return plugins.name_of(value)
        return f"bot:{plugins.name_of(value)}" if callable(value) else value

    def _expected(self, error: msgspec.ValidationError) -> str:
        if "enum" in str(error):
            return "choose from " + ", ".join([*self.choices, *["file.py:NAME"] * self.takes_plugins])
        if self.kind is int and ", got " in str(error):
            return "expected a whole number, such as 8 or 1e6"
        return re.sub(r"`|, got .*| - at .*", "", str(error)).lower()


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """A frozen group of fields, each annotated with a `msgspec.Meta` that holds its range and help."""

    def __post_init__(self) -> None:
        for setting in declared(type(self)):
            msgspec.structs.force_setattr(self, setting.name, setting.parse(getattr(self, setting.name)))


@functools.cache
def declared(group: type[Settings]) -> tuple[Setting, ...]:
    """A group's own settings, without the groups nested in it."""
    fields = msgspec.structs.fields(group)
    return tuple(Setting(f.name, f.type, _default(f)) for f in fields if hasattr(f.type, "__metadata__"))


def names_of(*groups: type[Settings]) -> set[str]:
    return {setting.name for group in groups for setting in declared(group)}


def group_of(group: Any, values: Mapping[str, Any]) -> Any:
    """Make a group of settings from the entries of `values` that it declares."""
    return group(**{name: values[name] for name in names_of(group) if name in values})


def check_count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """`value` as an int, if it is a whole number within the limits."""
    whole = hasattr(value, "__index__") and not isinstance(value, bool)
    if not whole or value < least or (most is not None and value > most):
        limits = f"of {least} or more" if most is None else f"from {least} to {most}"
        raise InputError(f"{name} cannot be {value!r}: expected a whole number {limits}")
    return int(value)


def _default(field: msgspec.structs.FieldInfo) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def _parse_table(name: str, value: Any) -> Any:
    """Plain values by name, from a mapping or from ["KEY=VALUE", ...], where a VALUE that is not JSON is text."""
    if isinstance(value, str | list | tuple):
        entries = [str(entry).partition("=") for entry in ([value] if isinstance(value, str) else value)]
        if bad := [key for key, sign, _ in entries if not (key and sign)]:
            raise InputError(f"{name} cannot be {bad[0]!r}: expected KEY=VALUE")
        value = {key: _parse_literal(text) for key, _, text in entries}
    _check_keys(name, value)
    try:
        return json.loads(
            json.dumps(value, default=lambda item: item.tolist() if hasattr(item, "tolist") else os.fspath(item))
        )
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold only numbers, text, lists and tables: make the rest in a factory") from None


def _check_keys(name: str, value: Any) -> None:
    """JSON would turn the key 0 into "0", and the game would then look for it in vain."""
    if isinstance(value, Mapping):
        if others := [key for key in value if not isinstance(key, str)]:
            raise InputError(f"{name} cannot have the key {others[0]!r}: expected text, or make the table in a factory")
        value = list(value.values())
    for item in value if isinstance(value, list | tuple) else ():
        _check_keys(name, item)


def _parse_literal(text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return _parse_number(text)


def _as_text(value: Any) -> Any:
    """Paths and checkpoint numbers count as text."""
    return str(value) if isinstance(value, os.PathLike | numbers.Integral) and not isinstance(value, bool) else value


def _parse_number(text: str) -> int | float | str:
    for read in (int, float):
        try:
            return read(text)
        except ValueError:
            continue
    return text
