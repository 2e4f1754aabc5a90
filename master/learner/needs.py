"""What a learner may ask for beside its team's own play, and the keys that each adds to its batches.

- `needs_state`: "state" [S, size], the game's global state;
- `needs_next`: "next:KEY" for each key of the observation, which is what the step led to;
- `needs_others`: "their_actions" [S, M, ...] of the other teams' M agents, and "their_moves", bool [S, M].
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fortattack.envs.arena import Arena, Observation
from fortattack.envs.entities import OPPONENTS, OWN, features_named
from fortattack.utils.errors import InputError
from master.players.roster import Player, Roster
from master.rollout.buffer import Rollout
from master.rollout.joining import joined

NEXT = "next:"


def with_needs(
    rollout: Rollout,
    player: Player,
    teams: Sequence[str],
    rollouts: Mapping[str, Rollout],
    rosters: Mapping[str, Roster],
) -> Rollout:
    """A copy of `rollout`, which is that of the player's `teams`, with what its learner asks for."""
    rollout, extras = copy.copy(rollout), dict[str, np.ndarray]()
    if getattr(player.learner, "needs_state", False) and "state" not in rollout.observations:
        rollout.observations = _with_state(rollout.observations)
        rollout.final_obs = {step: _with_state(obs) for step, obs in rollout.final_obs.items()}
    if getattr(player.learner, "needs_next", False):
        extras |= {NEXT + key: array for key, array in rollout.following(player.policy.memory_size).items()}
    if getattr(player.learner, "needs_others", False):
        actions, moves = zip(*(_others_of(team, rollouts, rosters) for team in teams), strict=True)
        extras |= {"their_actions": joined(actions, axis=1), "their_moves": joined(moves, axis=1)}
    rollout.extras = extras
    return rollout


def next_step(batch: Mapping[str, Any]) -> dict[str, Any]:
    """The observations that a batch's steps led to, as a network takes them."""
    return {key.removeprefix(NEXT): value for key, value in batch.items() if key.startswith(NEXT)}


def state_size(arena: Arena, team: str) -> int:
    """Of the "state" that a learner would be given. It is 0 if the arena was opened without one."""
    space = arena.spaces[team]
    if space.kinds:
        return space.state_size
    return sum(arena.team_sizes.values()) * features_named(space.features).row_size + 1


def _with_state(obs: Observation) -> Observation:
    """A game that gives a row for each entity has no state apart from those rows and the time."""
    if "time_left" not in obs:
        raise InputError("the learner needs the game's global state: open the arena with state=True")
    rows = np.concatenate([obs[OWN], obs[OPPONENTS]], axis=-2)
    living = np.where(rows[..., :1] != 0, rows, 0).reshape(*rows.shape[:-2], -1)
    return obs | {"state": np.concatenate([living, obs["time_left"][..., None]], axis=-1)}


def _others_of(team: str, rollouts: Mapping[str, Rollout], rosters: Mapping[str, Roster]) -> tuple[np.ndarray, ...]:
    """The other teams' actions [T, B, M, ...] side by side, and which of them were played: bool [T, B, M]."""
    others = [other for other in rollouts if other != team]
    if not others:
        return rollouts[team].actions[:, :, :0], rollouts[team].alive[:, :, :0]
    moves, actions = [], []
    for other in others:
        rollout = rollouts[other]
        # A bot that the game runs itself never tells its actions.
        unknown = [seat for seat, player in enumerate(rosters[other].everyone) if player.policy.built_in]
        moves.append(rollout.acting & ~np.isin(rollout.seats, unknown))
        actions.append(np.where(moves[-1][..., None], rollout.actions.reshape(*rollout.alive.shape, -1), 0))
    is_one_choice = all(rollouts[other].actions.ndim == 3 for other in others)
    widest = max(each.shape[-1] for each in actions)
    padded = [np.pad(each, [(0, 0)] * 3 + [(0, widest - each.shape[-1])]) for each in actions]
    side_by_side = np.concatenate(padded, axis=2, dtype=np.float32 if any(map(_is_float, padded)) else np.int64)
    return side_by_side[..., 0] if is_one_choice else side_by_side, np.concatenate(moves, axis=2)


def _is_float(array: np.ndarray) -> bool:
    return array.dtype.kind == "f"
