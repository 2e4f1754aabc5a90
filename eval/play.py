"""Plays pairings of frozen players: the training collector, with no learners."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fortattack.fort_arena import FortArena
from fortattack.game import Game
from fortattack.rules import ATTACKERS, GUARDS, TEAMS
from fortattack.settings import check_count
from master.cluster import Cluster
from master.collector import Collector
from master.episodes import Episodes
from master.roster import Roster

# Told how many episodes are over, and how many there are in all.
Progress = Callable[[int, int], None]

_AGENTS_PER_BATCH = 40_000
_PAIRS_PER_BATCH = 4_000_000  # large teams are bound by their pairs of agents


@dataclass(frozen=True)
class Batch:
    """E consecutive episodes. Episode `j` of pairing `i` has the number `i * episodes + j`."""

    numbers: np.ndarray  # [E]
    episodes: Episodes
    returns: np.ndarray  # [E, agents], guards first


def play(
    rosters: dict[str, Roster],
    pairings: Sequence[tuple[int, int]],
    episodes: int,
    sizes: dict[str, int],
    max_steps: int = 100,
    seed: int = 0,
    *,
    shard: bool = True,
    progress: Progress | None = None,
) -> Iterator[Batch]:
    """Play `episodes` games to their end for each pairing: an index into the guards' players, and the attackers'.

    Batches are cut and seeded without regard to ranks or threads, so neither changes the results. With `shard`, the
    ranks take turns to play them; each must then make this call and read it to the end, and each gets every batch.
    """
    episodes, seed = check_count("episodes", episodes), check_count("seed", seed, least=0)
    cluster = Cluster.current() if shard else Cluster()
    table, agents = np.array(pairings), sum(sizes.values())
    total, games = len(table) * episodes, min(_AGENTS_PER_BATCH // agents, _PAIRS_PER_BATCH // agents**2)

    def play_batch(index: int) -> Batch | None:
        numbers = np.arange(index * games, min((index + 1) * games, total))
        if not len(numbers):
            return None
        collector = seat(rosters, table[numbers // episodes], sizes, max_steps, (seed, index))
        return Batch(numbers, *_play_out(collector))

    for first in range(0, -(-total // games), cluster.size):
        for batch in filter(None, cluster.gather(play_batch(first + cluster.rank))):
            if progress:
                progress(int(batch.numbers[-1]) + 1, total)
            yield batch


def seat(
    rosters: dict[str, Roster], pairings: np.ndarray, sizes: dict[str, int], max_steps: int, seed: tuple[int, int]
) -> Collector:
    """A game under the paper's rules for each of `pairings` [B, 2], each from a random start of its own."""
    starts, moves = np.random.default_rng(np.random.SeedSequence(seed[0], spawn_key=seed[1:])).spawn(2)
    game = Game(len(pairings), sizes[GUARDS], sizes[ATTACKERS], max_steps, starts)
    collector = Collector(FortArena(game), rosters, moves)
    for team, players in zip(TEAMS, pairings.T, strict=True):
        collector.drawn[team][:] = players
    return collector


def _play_out(collector: Collector) -> tuple[Episodes, np.ndarray]:
    """One episode of each game. None restarts, which would count short episodes more often than long ones."""
    arena, ended = collector.arena, []
    returns = np.zeros((arena.num_games, sum(arena.team_sizes.values())))
    while (playing := collector.drawn[GUARDS] >= 0).any():
        turns = collector.decide()
        transition = arena.step({team: turn.actions for team, turn in turns.items()})
        returns += playing[:, None] * np.hstack([transition.teams[team].reward for team in TEAMS])
        ended.append(collector.advance(turns, transition))
        for drawn in collector.drawn.values():
            drawn[ended[-1].game] = -1
    episodes = Episodes.joined(ended)
    return episodes.select(episodes.game.argsort()), returns
