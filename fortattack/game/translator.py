"""Between one team's arrays and the dicts of `fortattack.parallel_env`."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from fortattack.envs.arena import Observation
from fortattack.game.arena import FortVenue, observation
from fortattack.game.rules import ATTACKERS, GUARDS, TEAMS, check_team
from fortattack.utils.errors import InputError

_ROW = 8


class FortTranslator:
    """The sizes of the teams are the `venue`'s, until an observation in which everyone is alive shows them.

    `rng` decides which links between teammates are dropped, if the venue's sight drops any.
    """

    def __init__(self, venue: FortVenue, team: str, rng: np.random.Generator) -> None:
        check_team(team)
        arena = venue.open(1)
        self.spaces, self.team_sizes, self.scripts = arena.spaces, arena.team_sizes, arena.scripts
        self._sight, self._team, self._rng = venue.sight, team, rng
        self._rival, self._stem = ATTACKERS if team == GUARDS else GUARDS, team.removesuffix("s")

    def reset(self, mask: np.ndarray) -> None:
        """It keeps nothing of an episode."""

    def read(self, observations: Mapping[str, Any], infos: object, agents: Collection[str] | None) -> Observation:
        """Any one agent's observation holds the whole state. The rows tell who is alive."""
        for agent in observations:
            stem, _, slot = str(agent).rpartition("_")
            if f"{stem}s" not in TEAMS or not slot.isdecimal():
                raise InputError(f"{agent} is no agent of FortAttack: name its game with --env-name")
        names = [agent for agent, seen in observations.items() if agent.startswith(self._stem) and seen is not None]
        names = [agent for agent in names if agents is None or agent in agents]
        if not names:
            return {"alive": np.zeros((1, self.team_sizes[self._team]), bool)}
        seen = np.asarray(observations[names[0]], np.float32)
        own, opponents = self._rows(seen, names[0])
        size = own.shape[1]
        links = self._rng.random((1, size, size)) >= self._sight.dropout_rate if self._sight.dropout_masking else None
        obs = observation(own, opponents, np.zeros(1), 1) | {"time_left": seen[-1:].copy()}
        return obs | self._sight.masks(own, opponents, links)

    def write(self, actions: np.ndarray, moving: np.ndarray) -> dict[str, int]:
        """The actions [1, N] of those who are `moving` (bool [1, N]), by agent."""
        return {f"{self._stem}_{slot}": int(actions[0, slot]) for slot in np.flatnonzero(moving[0])}

    def _rows(self, seen: np.ndarray, agent: str) -> tuple[np.ndarray, np.ndarray]:
        """The game's own rows [1, N, 6] and [1, M, 6], in the order of the slots."""
        if seen.ndim != 1 or len(seen) % _ROW != 1 or not np.isfinite(seen).all():
            raise InputError(f"the observation of {agent} is not FortAttack's: expected 8 × agents + 1 finite numbers")
        alive, x, y, cos, sin, vx, vy, is_guard = seen[:-1].reshape(-1, _ROW).T
        rows, is_ours = np.column_stack([alive, x, y, np.arctan2(sin, cos), vx, vy]), is_guard == (self._team == GUARDS)
        if alive.all():
            self.team_sizes |= {self._team: int(is_ours.sum()), self._rival: int((~is_ours).sum())}
        size, slot = self.team_sizes[self._team], int(agent.rpartition("_")[2])
        is_misplaced = (is_ours != (np.arange(len(rows)) < size)) & (alive != 0)
        if len(rows) != sum(self.team_sizes.values()) or slot >= size or is_misplaced.any():
            cure = "give num_guards and num_attackers in env_args"
            raise InputError(f"the observation of {agent} is not of a game of {self.team_sizes}: {cure}")
        return np.insert(rows[1:size], slot, rows[0], axis=0)[None], rows[None, size:]
