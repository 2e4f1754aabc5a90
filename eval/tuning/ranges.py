"""The table [tune] of a config file, as Optuna's distributions."""

import json
import math
from collections.abc import Mapping
from typing import Any

import msgspec
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from fortattack.utils.errors import InputError
from master.config.config import SETTINGS, SWITCHES, Config
from master.config.files import assigned, dotted, plain
from master.runs.grids import check_varies

_FORMS = "[low, high], {low = 1e-4, high = 1e-2, log = true} or {choices = [1, 2, 4]}"


class Range(msgspec.Struct, forbid_unknown_fields=True):
    low: int | float
    high: int | float
    log: bool = False
    step: int | float | None = None


def distributions(table: Mapping[str, Any], settings: dict[str, Any]) -> dict[str, BaseDistribution]:
    """By dotted name. Each end of a range, and each choice, must make a valid run out of `settings`."""
    entries = dotted(table, stop=lambda inner: inner.keys() & {"choices", *Range.__struct_fields__})
    if not entries:
        raise InputError(f"the config file has nothing to search: give a table [tune], with NAME = {_FORMS}")
    found = {}
    for name, entry in entries.items():
        try:
            check_varies({name: entry})
            found[name] = _distribution(name, entry, settings)
        except (InputError, msgspec.ValidationError) as error:
            hint = f"; expected {_FORMS}" * isinstance(error, msgspec.ValidationError)
            raise InputError(f"{name} in [tune]: {str(error).replace('`', '')}{hint}") from None
    return found


def values_of(params: Mapping[str, Any]) -> dict[str, Any]:
    """A trial's settings. A choice may be a list, which Optuna cannot store, so each is kept as JSON."""
    return {name: json.loads(value) if isinstance(value, str) else value for name, value in params.items()}


def ends_of(distribution: Any) -> list[Any]:
    """Every choice, or both ends of a range."""
    return (
        [*map(json.loads, distribution.choices)]
        if hasattr(distribution, "choices")
        else [distribution.low, distribution.high]
    )


def in_words(name: str, distribution: Any) -> str:
    ends = [*map(plain, ends_of(distribution))]
    if isinstance(distribution, CategoricalDistribution):
        return f"{name}: {' or '.join(ends)}"
    kind, scale = (
        "whole numbers from " * isinstance(distribution, IntDistribution),
        ", on a log scale" * distribution.log,
    )
    return f"{name}: {kind}{' to '.join(ends)}{scale}"


def _distribution(name: str, entry: Any, settings: dict[str, Any]) -> BaseDistribution:
    is_free = "_args" in name or name.replace("-", "_").endswith(tuple(SWITCHES))  # nothing declares its type

    def parsed(value: Any) -> Any:
        Config.of(**assigned(settings, {name: value}))
        own = dotted(assigned({}, {name: value}))
        if len(own) == 1 and next(iter(own)).rpartition(".")[2] in SETTINGS and not is_free:
            return next(iter(own.values()))  # in the setting's type
        return float(value) if type(value) is int and isinstance(dotted(settings).get(name), float) else value

    if isinstance(entry, list) and not all(type(parsed(value)) in (int, float) for value in entry):
        entry = {"choices": entry}  # words and switches have no range
    if isinstance(entry, dict) and "choices" in entry:
        if entry.keys() != {"choices"} or not isinstance(choices := entry["choices"], list) or len(choices) < 2:
            raise InputError("choices must stand alone, and list two values or more")
        return CategoricalDistribution([json.dumps(parsed(choice)) for choice in choices])
    if isinstance(entry, list) and len(entry) != 2:
        raise InputError(f"a range has two ends, not {len(entry)}; expected {_FORMS}")
    given = msgspec.convert(
        dict(zip(("low", "high"), entry, strict=True)) if isinstance(entry, list) else entry, Range, strict=False
    )
    low, high, step = parsed(given.low), parsed(given.high), given.step
    if not (type(low) in (int, float) and -math.inf < low < high < math.inf):
        raise InputError(f"{low} to {high} is no range: give two finite numbers, the lower first")
    if given.log and (low <= 0 or step is not None):
        raise InputError("a log scale needs a low end above 0, and no step")
    is_whole = isinstance(low, int) and isinstance(high, int)
    if step is not None and not (0 < step <= high - low and (step == int(step) or not is_whole)):
        raise InputError(f"a step of {step} does not fit from {low} to {high}")
    if is_whole:
        return IntDistribution(low, high, given.log, int(step or 1))
    return FloatDistribution(low, high, given.log, step)
