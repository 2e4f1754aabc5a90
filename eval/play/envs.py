"""The arenas in which an evaluation's episodes are played, a wave of games at a time."""

from typing import Any

import numpy as np

from fortattack.envs.arena import Arena, Venue
from fortattack.game.arena import FortVenue
from fortattack.utils.settings import check_count
from master.cluster import Cluster

_AGENTS_PER_WAVE = 40_000
_PAIRS_PER_WAVE = 4_000_000  # large teams are bound by their pairs of agents
_OUTSIDE_GAMES = 32


class EvalEnvs:
    """Open for about `episodes`, until `close`. With `shard`, the ranks take turns to play the waves.

    FortAttack costs nothing to open, so each wave gets an arena of its own, seeded by the wave's index: neither ranks
    nor threads change the results. Any other game is opened once, with its pictures if `frames` is true.
    """

    def __init__(self, venue: Venue, episodes: int, seed: int = 0, *, shard: bool = True, frames: bool = False) -> None:
        self.venue, self.seed = venue, check_count("seed", seed, least=0)
        self.cluster = Cluster.current() if shard else Cluster()
        self.is_fortattack, self.frames = isinstance(venue, FortVenue), frames
        episodes = check_count("episodes", episodes)
        if self.is_fortattack:
            self.arena: Any = venue.open(1)
            agents = sum(self.arena.team_sizes.values())
            self.games = min(_AGENTS_PER_WAVE // agents, _PAIRS_PER_WAVE // agents**2)
        else:
            waves = self.cluster.size * -(-episodes // (_OUTSIDE_GAMES * self.cluster.size))
            self.games = -(-episodes // waves)
            pictures: dict[str, Any] = {"frames": True} if frames else {}
            self.arena = venue.open(self.games, [self.seed, self.cluster.rank], **pictures)

    def wave(self, index: int, games: int) -> tuple[Arena, np.random.Generator]:
        """An arena of at least `games`, which are at most `self.games`, and a generator for the players."""
        starts, moves = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[index])).spawn(2)
        return self.venue.open(games, starts) if self.is_fortattack else self.arena, moves

    def frame(self) -> np.ndarray:
        """An outside game's own picture of the first game."""
        return self.arena.frame(0)

    def close(self) -> None:
        self.arena.close()
