"""Plays pairings of frozen players: the training collector, with no learners."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fortattack.envs.arena import Transition
from fortattack.utils.settings import check_count
from master.players.policy import NetworkPolicy
from master.players.roster import Player, Roster
from master.rollout.collector import Collector, Move
from master.rollout.episodes import Episodes
from master.rollout.eval_envs import EvalEnvs

# Told how many episodes are over, and how many there are in all.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Lineup:
    """An open game, and the players of each of its teams."""

    envs: EvalEnvs
    rosters: dict[str, Roster]  # in the order of the game's teams

    @property
    def pairings(self) -> list[tuple[int, ...]]:
        """Every choice of a player for each team, as indices, with the first team outermost."""
        return list(itertools.product(*(range(len(roster.players)) for roster in self.rosters.values())))


@dataclass(frozen=True)
class Step:
    """One step of a wave's B games. What it says of those that are not `playing` means nothing."""

    playing: np.ndarray  # bool [B]
    memory: dict[str, np.ndarray]  # [B, N, width] by team, before the move
    moves: dict[str, Move]
    transition: Transition
    ended: Episodes


@dataclass(frozen=True)
class Batch:
    """E consecutive episodes. Episode `j` of pairing `i` has the number `i * episodes + j`."""

    numbers: np.ndarray  # [E]
    episodes: Episodes
    returns: np.ndarray  # [E, agents], team by team
    traces: np.ndarray  # [E, 2]: digests of the start and of the moves, which tell one game from another


def frozen(player: Player, name: str | None = None) -> Player:
    """The player as it is now, and as a checkpoint would give it: a learner's exploration is left out."""
    policy = player.policy
    if isinstance(policy, NetworkPolicy):
        policy = policy.snapshot()
    return Player(name or player.name, policy, teammates=player.teammates)


def play(lineup: Lineup, episodes: int, progress: Progress | None = None, done: int = 0) -> Iterator[Batch]:
    """Play `episodes` games to their end for each pairing, less the batches that hold the first `done` in all.

    Ranks that share the envs must each make this call and read it to the end, and each gets every batch.
    """
    episodes, cluster, games = check_count("episodes", episodes), lineup.envs.cluster, lineup.envs.games
    table = np.array(lineup.pairings)
    total = len(table) * episodes

    def play_wave(index: int) -> Batch | None:
        numbers = np.arange(index * games, min((index + 1) * games, total))
        if not len(numbers):
            return None
        # A wave that is done is started all the same, since that moves the game's seeds along.
        collector = seat(lineup, table[numbers // episodes], index)
        return _batch(numbers, collector) if numbers[0] >= done else None

    for first in range(0, -(-total // games), cluster.size):
        for batch in filter(None, cluster.gather(play_wave(first + cluster.rank))):
            if progress:
                progress(int(batch.numbers[-1]) + 1, total)
            yield batch


def seat(lineup: Lineup, pairings: np.ndarray, wave: int) -> Collector:
    """Start a game for each of `pairings` [E, teams]. They are the collector's first E: ignore any others.

    Spare games get players too, since a game that is stepped with nobody's actions may break its rules.
    """
    arena, rng = lineup.envs.wave(wave, len(pairings))
    collector, paired = Collector(arena, lineup.rosters, rng), np.resize(pairings, (arena.num_games, len(arena.spaces)))
    collector.restart(np.ones(arena.num_games, bool), dict(zip(lineup.rosters, paired.T, strict=True)))
    return collector


def steps(collector: Collector, before_step: Callable[[dict[str, np.ndarray]], None] | None = None) -> Iterator[Step]:
    """One episode of each game. None restarts, which would count short episodes more often than long ones.

    `before_step` is shown each team's actions while the arena has yet to play them.
    """
    while (playing := next(iter(collector.drawn.values())) >= 0).any():
        memory, moves = dict(collector.memory), collector.decide()
        actions = {team: move.actions for team, move in moves.items()}
        if before_step:
            before_step(actions)
        transition = collector.arena.step(actions)
        ended = collector.advance(moves, transition)
        for drawn in collector.drawn.values():
            drawn[ended.game] = -1
        yield Step(playing, memory, moves, transition, ended)


def _batch(numbers: np.ndarray, collector: Collector) -> Batch:
    arena, ended, weights = collector.arena, [], np.random.default_rng(0)  # every wave digests alike
    returns = np.zeros((arena.num_games, sum(arena.team_sizes.values())))
    traces = np.zeros((arena.num_games, 2))
    traces[:, 0] = _digest((part for team in arena.team_sizes for part in arena.observe(team).values()), weights)
    for step in steps(collector):
        rewards = np.hstack([step.transition.teams[team].reward for team in step.moves])
        returns += np.where(step.playing[:, None], rewards, 0)
        moves = ((move.actions.T * move.seen["alive"].T).T for move in step.moves.values())
        traces[:, 1] += step.playing * _digest(moves, weights)
        ended.append(step.ended)
    episodes, count = Episodes.joined(ended), len(numbers)
    return Batch(numbers, episodes.select(episodes.game.argsort()[:count]), returns[:count], traces[:count])


def _digest(arrays: Iterable[np.ndarray], weights: np.random.Generator) -> np.ndarray:
    """Arrays [B, ...] -> [B]. A random projection, and no hash: a network's last digit can depend on its batch."""
    rows = (array.reshape(len(array), -1) for array in arrays)
    return np.sum([np.einsum("bi,i->b", row, weights.standard_normal(row.shape[1])) for row in rows], axis=0)
