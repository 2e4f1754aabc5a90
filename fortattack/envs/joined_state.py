"""A global state for a game that has none of its own, as MAPPO and QMIX are usually given."""

import math
from dataclasses import replace

import numpy as np

from fortattack.envs.arena import Arena, ArenaWrapper, Observation
from fortattack.envs.entities import OWN
from fortattack.utils.errors import InputError

_NOTE = "The game has no state(), so the global state is all agents' flat observations, end to end."


def with_state(arena: Arena) -> Arena:
    """An arena that was opened with `state=True`, with a state whether or not its game has one."""
    if any(space.state_size for space in arena.spaces.values()):
        return arena
    size = sum(agents * math.prod(arena.spaces[team].shapes[OWN]) for team, agents in arena.team_sizes.items())
    if not size:
        arena.close()
        raise InputError("the game has no state(), and its agents see no flat numbers to make one of: add state()")
    return _JoinedState(arena, size)


class _JoinedState(ArenaWrapper):
    """The state is what every agent of every team sees under "own", end to end."""

    def __init__(self, inner: Arena, size: int) -> None:
        super().__init__(inner)
        self.spaces = {team: replace(space, state_size=size) for team, space in inner.spaces.items()}
        if isinstance(self.notes, list):  # which the inner arena may add to during play
            self.notes.append(_NOTE)
        else:
            self.notes = [*self.notes, _NOTE]

    def observe(self, team: str) -> Observation:
        seen = {each: self.inner.observe(each) for each in self.team_sizes}
        return seen[team] | {"state": np.hstack([obs[OWN].reshape(self.num_games, -1) for obs in seen.values()])}
