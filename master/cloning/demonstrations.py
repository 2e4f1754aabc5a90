"""Recorded episodes: what each team saw, did and was paid. docs/cloning.md describes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fortattack.envs.arena import Observation
from fortattack.envs.entities import observation_layout
from fortattack.envs.spaces import TeamSpace
from fortattack.utils.errors import InputError

# The dtype and shape of each array, by name.
Layout = dict[str, tuple[DTypeLike, tuple[int, ...]]]

HUMAN = "human"  # the PLAYER that is a person, in `fortattack play`

_BESIDE_SEEN = ("actions", "reward", "terminated", "truncated", "player", "score")
_OPTIONAL = ("action_mask", "sees_team", "sees_opponents", "state", "waiting")
_MOST_OPTIONS = 2**20  # a network is built from these numbers, which no array need bear out


@dataclass(frozen=True)
class TeamHeader:
    size: int
    space: TeamSpace
    players: tuple[str, ...] = ()
    built_in: tuple[str, ...] = ()  # those that the game itself ran, so that their `actions` mean nothing
    stand_ins: dict[int, str] = field(default_factory=dict)  # by slot

    @property
    def imitated(self) -> np.ndarray:
        """bool [N]: the slots whose moves a clone learns. Beside a person, the others only made up the team."""
        is_human = np.array([self.stand_ins.get(slot) == HUMAN for slot in range(self.size)])
        return is_human if is_human.any() else ~is_human


@dataclass(frozen=True)
class TeamRecord:
    """One team's N agents, in E episodes that lie end to end and have S steps in all."""

    header: TeamHeader
    seen: Observation  # [S, ...], before each step
    actions: np.ndarray  # [S, N, *the shape of an action]
    reward: np.ndarray  # [S, N]
    terminated: np.ndarray  # bool [S, N]
    truncated: np.ndarray  # bool [S, N]
    player: np.ndarray  # [E]: indices into the header's players
    score: np.ndarray  # [E]: 1 for a win, 0.5 for a draw, 0 for a loss

    @classmethod
    def of(cls, header: TeamHeader, arrays: Mapping[str, np.ndarray]) -> "TeamRecord":
        """From what `arrays` gives."""
        seen = {name.removeprefix("seen/"): array for name, array in arrays.items() if name.startswith("seen/")}
        return cls(header, seen, **{name: arrays[name] for name in _BESIDE_SEEN})

    def arrays(self) -> dict[str, np.ndarray]:
        own = {name: getattr(self, name) for name in _BESIDE_SEEN}
        return own | {f"seen/{key}": array for key, array in self.seen.items()}


@dataclass(frozen=True)
class Demonstrations:
    """Every team's recorded episodes, checked against the spaces and each other. `settings` are the game's."""

    settings: dict[str, Any]
    lengths: np.ndarray  # [E]
    teams: dict[str, TeamRecord]

    def __post_init__(self) -> None:
        _check_array("lengths", self.lengths, np.int64, (self.lengths.size,))
        if not (self.teams and self.lengths.size and self.lengths.min() > 0):
            raise InputError("there must be a team and an episode, and each episode must have a step")
        for team, record in self.teams.items():
            self._check_space(team, record.header)
            arrays, layout = record.arrays(), self._layout(record.header)
            for name in sorted(arrays.keys() | layout.keys()):
                if name not in layout:
                    raise InputError(f"{team}/{name} is no part of what the team sees")
                if name in arrays:
                    _check_array(f"{team}/{name}", arrays[name], *layout[name])
                elif name.removeprefix("seen/") not in _OPTIONAL:
                    raise InputError(f"{team}/{name} is missing")
            if not record.header.space.kinds and (record.seen["alive"] != (record.seen["own"][..., 0] != 0)).any():
                raise InputError(f"{team}/seen/alive and {team}/seen/own disagree on who lives")
            # A choice that does not exist has no likelihood, and one that was forbidden has an infinite loss.
            fault = record.header.space.actions.fault(
                record.actions, record.seen["alive"], record.seen.get("action_mask")
            )
            if fault and not record.header.built_in:
                raise InputError(f"{team}/actions holds {fault}")

    @property
    def team_sizes(self) -> dict[str, int]:
        return {team: record.header.size for team, record in self.teams.items()}

    @property
    def spaces(self) -> dict[str, TeamSpace]:
        return {team: record.header.space for team, record in self.teams.items()}

    @property
    def mirrors(self) -> dict[str, Any]:
        """None, as a clone copies what was done."""
        return {}

    def _check_space(self, team: str, header: TeamHeader) -> None:
        actions, kinds = header.space.actions, header.space.kinds
        if not kinds and len(self.teams) != 2:
            raise InputError(f"team {team} has no kinds of agent, so it needs one other team, whose rows it sees")
        if header.size < 1 or (kinds and header.size != sum(len(kind.agents) for kind in kinds)):
            raise InputError(f"team {team} cannot have {header.size} agents")
        if min(actions.choices, default=1) < 1 or actions.continuous < 0 or not 0 < actions.mask_size <= _MOST_OPTIONS:
            raise InputError(f"team {team} cannot have {actions}")

    def _layout(self, header: TeamHeader) -> Layout:
        size, space, steps = header.size, header.space, sum(self.lengths.tolist())
        layout, grid = observation_layout(space, size, sum(self.team_sizes.values()) - size), (steps, size)
        return {f"seen/{key}": (dtype, (steps, *shape)) for key, (dtype, shape) in layout.items()} | {
            "actions": (space.actions.dtype, (*grid, *space.actions.shape)),
            "reward": (np.float32, grid),
            "terminated": (bool, grid),
            "truncated": (bool, grid),
            "player": (np.int64, self.lengths.shape),
            "score": (np.float32, self.lengths.shape),
        }


def _check_array(name: str, array: np.ndarray, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
    if array.dtype != dtype or array.shape != shape:
        raise InputError(f"{name} should be {np.dtype(dtype)} {list(shape)}, not {array.dtype} {list(array.shape)}")
    if array.dtype == np.float32 and not np.isfinite(array).all():
        raise InputError(f"{name} holds a number that is not finite")
