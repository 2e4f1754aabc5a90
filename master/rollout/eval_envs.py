"""The arenas in which an evaluation's episodes are played, a wave of games at a time."""

from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from fortattack.envs.arena import Arena, Venue
from fortattack.utils.errors import GameError, InputError
from fortattack.utils.settings import check_count
from master.cluster import Cluster

_AGENTS_PER_WAVE = 40_000
_PAIRS_PER_WAVE = 4_000_000  # large teams are bound by their pairs of agents
_OUTSIDE_GAMES = 32


class EvalEnvs:
    """A game that is open for about `episodes`, until `close`. A wave is the `games` that are played at once.

    A game that runs in this process costs nothing to open, so each wave gets an arena of its own, seeded by the wave's
    index: neither ranks nor threads change the results. Any other is opened once. With `shard`, the ranks share the
    waves. `state` is for `Venue.open`, and so is `frames` if the game can draw.
    """

    def __init__(
        self,
        venue: Venue,
        episodes: int,
        seed: int = 0,
        *,
        shard: bool = True,
        frames: bool = False,
        state: bool = False,
    ) -> None:
        self.venue, self.seed = venue, check_count("seed", seed, least=0)
        self.cluster = Cluster.current() if shard else Cluster()
        self.frames = frames
        self.drawing_error: Exception | None = None  # why there are no `frames`, though they were asked for
        self._state = state
        episodes = check_count("episodes", episodes)
        if self.venue.in_process:
            self.arena = self._first_arena(1)
            agents = sum(self.arena.team_sizes.values())
            self.games = max(1, min(_AGENTS_PER_WAVE // agents, _PAIRS_PER_WAVE // agents**2))
        else:
            waves = self.cluster.size * -(-episodes // (_OUTSIDE_GAMES * self.cluster.size))
            self.games = -(-episodes // waves)
            self.arena = self._first_arena(self.games)

    def wave(self, index: int, games: int) -> tuple[Arena, np.random.Generator]:
        """An arena of at least `games`, which are at most `self.games`, and a generator for the players."""
        starts, moves = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[index])).spawn(2)
        return self._open(games, starts, self.frames) if self.venue.in_process else self.arena, moves

    def close(self) -> None:
        self.arena.close()

    def _open(self, games: int, seed: Any, frames: bool = False) -> Arena:
        if frames:
            return self.venue.open(games, seed, state=self._state, frames=True)
        return self.venue.open(games, seed, state=self._state)

    def _first_arena(self, games: int) -> Arena:
        """Only trying shows whether a game can draw. A user's own venue may not take `frames`."""
        seed = [self.seed, self.cluster.rank]
        if self.frames:
            try:
                with ExitStack() as stack:
                    arena = stack.enter_context(closing(self._open(games, seed, frames=True)))
                    arena.frame(0)
                    stack.pop_all()
                return arena
            except (InputError, GameError, TypeError) as error:
                self.frames, self.drawing_error = False, error
        return self._open(games, seed)
