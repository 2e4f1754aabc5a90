"""Between one team's arrays and a batched game that someone else steps."""

from contextlib import closing
from typing import Any

import numpy as np

from fortattack.envs.arena import Arena, Observation
from fortattack.envs.batched.observations import Reader
from fortattack.envs.batched.venue import BatchedVenue
from fortattack.envs.pettingzoo.actions import BatchDecoder
from fortattack.utils.errors import InputError


class BatchedTranslator(Arena):
    """It reads and decodes as `BatchedArena` does. To learn the spaces, it opens one game and closes it."""

    _built_in = True

    def __init__(self, venue: BatchedVenue, team: str) -> None:
        with closing(venue.open(1)) as arena:
            if team not in arena.team_sizes:
                raise InputError(f"there is no team {team}: choose from {', '.join(arena.team_sizes)}")
            self.spaces, self.team_sizes, self._scripts = arena.spaces, arena.team_sizes, arena.scripts(team)
            self._first, space = arena.game.observe(team), arena.game.action_space
        self._decoder = BatchDecoder(space[team] if isinstance(space, dict) else space, team)
        self._team, self._readers = team, dict[int, Reader]()  # by the number of games

    def reset(self, mask: np.ndarray, bots: object = None) -> None:
        """It keeps nothing of an episode."""

    def scripts(self, team: str) -> dict[str, Any]:
        return self._scripts

    def read(self, observations: Any, infos: object = None, agents: object = None) -> Observation:
        """From what the game's `observe` gave, for any number of games."""
        games = len(observations.get("alive", [None]))
        if games not in self._readers:
            like = {key: np.broadcast_to(part, (games, *part.shape[1:])) for key, part in self._first.items()}
            size, actions = self.team_sizes[self._team], self._decoder.actions
            self._readers[games] = Reader(like, games, size, actions, f'the observation of team "{self._team}"')
        try:
            return self._readers[games].read(observations)
        except InputError as error:
            raise InputError(f"{error}. If the game has other arguments, give them to load_team as env_args") from None

    def write(self, actions: np.ndarray, moving: np.ndarray) -> Any:
        """The team's actions [B, N, ...], as the game's `step` takes them."""
        return self._decoder.batch(actions)
