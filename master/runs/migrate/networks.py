"""Networks and observations as earlier releases stored them."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import torch

from fortattack.envs.arena import Observation
from fortattack.envs.entities import OWN, TEAMMATES, key_of
from fortattack.envs.spaces import Kind, Part
from master.config.settings import LearnerSettings
from master.players.value_scale import ValueScale
from models.architecture import Architecture
from models.reordering import join_kinds

# The names that weights had in format 1, and in format 2.
_WEIGHTS_1 = {
    r"(members\.\d+)\.encoder\.parts\.vector\.1\.": r"\1.encoder.",
    r"(members\.\d+)\.encoder\.parts\.(\w+)\.(1\.)?": r"\1.\2_encoder.",
    r"(members\.\d+)\.encoder\.(normalisers|opponents|mix)\.": r"\1.\2.",
    r"(members\.\d+)\.actor\.0\.": r"\1.last.",
    r"(members\.\d+)\.actor\.2\.": r"\1.head.",
    r"(members\.\d+)\.critic\.0\.": r"\1.value_last.",
    r"(members\.\d+)\.critic\.2\.": r"\1.value_head.",
    r"\blayers\.0\.": "encoder.",
    r"\blayers\.1\.": "mix.",
    r"\blayers\.(\d+)\.": lambda found: f"rounds.{int(found[1]) - 2}.",
}
_WEIGHTS_2 = {r"(members\.\d+)\.normalisers\.vector\.": r"\1.normalisers.own."}


def migrate_weights(state: Any, version: int) -> Any:
    """Rename every weight in `state`, whether it is a policy's or in a learner's copy of its network."""
    if isinstance(state, list | tuple):
        return type(state)(migrate_weights(item, version) for item in state)
    if not isinstance(state, dict):
        return state
    renamed = {}
    for name, item in state.items():
        if isinstance(name, str) and isinstance(item, torch.Tensor):
            for old, new in (_WEIGHTS_1 | _WEIGHTS_2 if version == 1 else _WEIGHTS_2).items():
                name = re.sub(old, new, name)  # type: ignore[call-overload]
            if re.search(r"normalisers\.[^.]+\.variance$", name):
                item = item + 1e-6  # as those formats did at each use
        renamed[name] = migrate_weights(item, version)
    return renamed


def migrate_policy(policy: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A policy of format 1 or 2, or of the original. `settings` are those that its team trained under."""
    architecture, greedy = _migrate_architecture(policy["architecture"]), bool(policy.get("greedy"))
    if greedy:
        trained_values = True, False
    elif "team_reward" in settings:
        learner = LearnerSettings(
            **{key: settings[key] for key in ("team_reward", "value_loss_coef") if key in settings}
        )
        trained_values = learner.trained_values
    else:
        trained_values = True, not architecture["published"]
    return {"trained_values": list(trained_values), **policy} | {
        "architecture": architecture,
        "greedy": greedy,
        "value_scale": policy.get("value_scale") or dict(ValueScale().state_dict()),
    }


def _migrate_architecture(old: Mapping[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 named one of five kinds of network, each with arguments of its own."""
    kind = old["kind"]
    new = {"rounds": 1, "least_log_std": -3.0} | {
        key: value for key, value in old.items() if key not in ("kind", "sizes", "mirror")
    }
    if kind not in ("team", "unshared", "flat", "general", "published", "plugin"):
        raise ValueError(f"there is no kind of network named {kind}")
    if kind == "general":
        new["groups"] = [*map(_migrate_group, old["groups"])]
        if made_with := old.get("made_with"):  # by a subclass, which was given the groups too
            arguments = [new["groups"] if each == old["groups"] else each for each in made_with[0]]
            new["made_with"] = [
                arguments,
                made_with[1] | ({"groups": new["groups"]} if "groups" in made_with[1] else {}),
            ]
    elif kind != "plugin":
        new = {"features": "fortattack", "narrow": kind != "flat", "value_layers": False} | new
        new |= dict(zip(("agents", "opponents"), old.get("sizes", ()), strict=False))
        new |= {"published": kind == "published", "unshared": kind == "unshared" and "plugin" not in old}
        if kind == "flat":
            new["pooling"] = "none"
    if mirror := old.get("mirror"):
        signs = {key.removeprefix("0/").replace("vector", OWN): each for key, each in mirror["signs"].items()}
        if mirror.get("teammates"):
            signs[TEAMMATES] = mirror["teammates"]
        new["mirror"] = mirror | {"signs": signs}
    return msgspec.to_builtins(msgspec.convert(new, Architecture))


def _migrate_group(old: Mapping[str, Any]) -> dict[str, Any]:
    """It has no names for its parts, so it reads a game's by position, as it always did."""
    return {"agents": old["agents"], "shapes": _unpack_shapes(old["shapes"], old.get(TEAMMATES))}


def _unpack_shapes(packed: Mapping[str, Sequence[int]], span: Sequence[int] | None) -> dict[str, list[int]]:
    """A "vector" held an agent's own numbers and, at a `span` of (first column, rows, size), its teammates' rows.

    The order is kept, as it is that of the layers.
    """
    _, rows, size = span or (0, 0, 0)
    shapes = {OWN if name == "vector" else name: list(shape) for name, shape in packed.items()}
    shapes[OWN] = [shapes.get(OWN, [0])[0] - rows * size]
    return shapes | ({TEAMMATES: [rows, size]} if span else {})


def migrate_recording(header: dict[str, Any], arrays: Observation) -> tuple[dict[str, Any], Observation]:
    """A recording of version 1, whose observations are packed."""
    teams = {}
    for team, own in header["teams"].items():
        kinds = [*map(_migrate_kind, own["space"].get("kinds", ()))]
        teams[team] = own | {"space": own["space"] | {"kinds": kinds}}
        arrays = migrate_observations(arrays, msgspec.convert(kinds, tuple[Kind, ...]), prefix=f"{team}/seen/")
    return header | {"teams": teams}, arrays


def _migrate_kind(old: Mapping[str, Any]) -> dict[str, Any]:
    shapes = _unpack_shapes(old["shapes"], old.get(TEAMMATES))
    first, rows, size = old.get(TEAMMATES) or (0, 0, 0)
    parts = [Part("", OWN, first), Part("", TEAMMATES, rows * size), Part("", OWN, shapes[OWN][0] - first)]
    positions = dict(old.get("positions", {}))
    if OWN in positions:
        positions[OWN] = [column - rows * size if column >= first else column for column in positions[OWN]]
    return {**old, "shapes": shapes, "parts": msgspec.to_builtins([p for p in parts if p.size]), "positions": positions}


def migrate_observations(arrays: Observation, kinds: Sequence[Kind], prefix: str = "") -> Observation:
    """Unpack those of `arrays` whose names are `prefix` and "<kind>/<part>", in a recording or a replay buffer."""
    if not any(name.startswith(f"{prefix}0/") for name in arrays):
        return arrays
    arrays, blocks = dict(arrays), []
    for index, kind in enumerate(kinds):
        start = f"{prefix}{index}/"
        parts = {name.removeprefix(start): arrays.pop(name) for name in [*arrays] if name.startswith(start)}
        nothing = np.zeros((len(arrays[f"{prefix}alive"]), len(kind.agents), 0), np.float32)
        parts[OWN] = vector = parts.pop("vector", nothing)
        if TEAMMATES in kind.shapes:
            before = itertools.takewhile(lambda part: part.goes_in != TEAMMATES, kind.parts)
            first = sum(part.size for part in before if part.goes_in == OWN)
            span = slice(first, first + math.prod(kind.shapes[TEAMMATES]))
            parts[TEAMMATES] = vector[..., span].reshape(*vector.shape[:2], *kind.shapes[TEAMMATES])
            parts[OWN] = np.delete(vector, span, axis=-1)
        blocks.append({name: torch.from_numpy(np.ascontiguousarray(part)) for name, part in parts.items()})
    return arrays | {prefix + key_of(name): part.numpy() for name, part in join_kinds(blocks).items()}
