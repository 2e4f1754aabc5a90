"""The arenas in which an evaluation's episodes are played, a wave of games at a time."""

from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from fortattack.envs.arena import Arena, Venue
from fortattack.envs.venue import complete
from fortattack.game.arena import FortVenue
from fortattack.utils.errors import GameError, InputError
from fortattack.utils.settings import check_count
from master.cluster import Cluster

_AGENTS_PER_WAVE = 40_000
_PAIRS_PER_WAVE = 4_000_000  # large teams are bound by their pairs of agents
_OUTSIDE_GAMES = 32


class EvalEnvs:
    """Open for about `episodes`, until `close`. With `shard`, the ranks take turns to play the waves.

    FortAttack costs nothing to open, so each wave gets an arena of its own, seeded by the wave's index: neither ranks
    nor threads change the results. Any other game is opened once, with its pictures if `frames` is true and it
    can draw.
    """

    def __init__(self, venue: Venue, episodes: int, seed: int = 0, *, shard: bool = True, frames: bool = False) -> None:
        self.venue, self.seed = venue, check_count("seed", seed, least=0)
        self.cluster = Cluster.current() if shard else Cluster()
        self.is_fortattack, self.frames = isinstance(venue, FortVenue), False
        self.drawing_error: Exception | None = None  # why there are no `frames`, though they were asked for
        episodes = check_count("episodes", episodes)
        if self.is_fortattack:
            self.arena: Any = venue.open(1)
            agents = sum(self.arena.team_sizes.values())
            self.games = min(_AGENTS_PER_WAVE // agents, _PAIRS_PER_WAVE // agents**2)
        else:
            waves = self.cluster.size * -(-episodes // (_OUTSIDE_GAMES * self.cluster.size))
            self.games = -(-episodes // waves)
            self._open([self.seed, self.cluster.rank], frames)

    def _open(self, seed: list[int], frames: bool) -> None:
        """With pictures if they are asked for and the game can draw, which only trying shows."""
        venue = complete(self.venue)
        if frames:
            try:
                with ExitStack() as stack:
                    self.arena = stack.enter_context(closing(venue.open(self.games, seed, frames=True)))
                    self.frame()
                    stack.pop_all()
                self.frames = True
                return
            except (InputError, GameError, TypeError, AttributeError) as error:  # the last two from a user's own venue
                self.drawing_error = error
        self.arena = venue.open(self.games, seed)

    def wave(self, index: int, games: int) -> tuple[Arena, np.random.Generator]:
        """An arena of at least `games`, which are at most `self.games`, and a generator for the players."""
        starts, moves = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[index])).spawn(2)
        return self.venue.open(games, starts) if self.is_fortattack else self.arena, moves

    def frame(self) -> np.ndarray:
        """An outside game's own picture of the first game."""
        return self.arena.frame(0)

    def close(self) -> None:
        self.arena.close()
