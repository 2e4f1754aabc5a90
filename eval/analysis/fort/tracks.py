"""Whole episodes of FortAttack, played in batches and kept step by step."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from eval.analysis import MOST_EPISODES
from eval.analysis.pairings import in_waves
from eval.play.matchup import Matchup, Options, open_matchup
from eval.play.sides import Side
from fortattack.envs.arena import Venue
from fortattack.game.arena import FortArena, FortVenue
from fortattack.game.rules import GUARDS, Rules
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count
from master.rollout.collector import Collector
from master.rollout.episodes import Episodes
from master.rollout.waves import Progress, seat, steps

_ROWS_PER_WAVE = 4_000_000  # about 100 MB of states


@dataclass(frozen=True, eq=False)
class Tracks:
    """E episodes, of which the longest took T steps. `actions[e, t]` were chosen in `states[e, t]`."""

    states: np.ndarray  # float32 [E, T + 1, agents, 6], guards first; an episode that is over keeps its final state
    actions: np.ndarray  # int8 [E, T, agents]
    episodes: Episodes
    num_guards: int
    rules: Rules

    def agents(self, team: str) -> slice:
        return slice(self.num_guards) if team == GUARDS else slice(self.num_guards, None)

    @staticmethod
    def joined(parts: Sequence["Tracks"]) -> "Tracks":
        """Concatenate episodes. The shorter are padded with their last step."""

        def pad_and_join(arrays: list[np.ndarray]) -> np.ndarray:
            longest = np.arange(max(array.shape[1] for array in arrays))
            return np.concatenate([array.take(longest, axis=1, mode="clip") for array in arrays])

        states, actions = pad_and_join([part.states for part in parts]), pad_and_join([part.actions for part in parts])
        return replace(parts[0], states=states, actions=actions, episodes=Episodes.joined([p.episodes for p in parts]))


def has_fort(venue: Venue) -> bool:
    return isinstance(venue, FortVenue)


@contextmanager
def open_at_the_fort(
    analysis: str, guards: Side, attackers: Side, episodes: int, options: Options
) -> Iterator[Matchup]:
    """As `open_matchup`, for an `analysis` that no other game can have. Such a game is refused unopened."""

    def require_fort(venue: Venue) -> Venue:
        if not has_fort(venue):
            raise InputError(f"{analysis} are about the fort and its field, so for FortAttack alone, not {venue.name}")
        return venue

    check_count("episodes", episodes, most=MOST_EPISODES)
    with open_matchup(guards, attackers, episodes, shard=False, adapt=require_fort, **options) as matchup:
        yield matchup


def games_per_wave(matchup: Matchup) -> int:
    """How many games to play at once, so that all their states fit in memory."""
    rows = matchup.envs.venue.settings()["num_env_steps"] * sum(matchup.sizes.values())
    return max(1, min(matchup.envs.games, _ROWS_PER_WAVE // rows))


def track(matchup: Matchup, pairings: np.ndarray, progress: Progress | None = None) -> Iterator[Tracks]:
    """Play an episode for each of `pairings` [episodes, teams], in order, and yield them a wave at a time."""
    for paired, wave in in_waves(pairings, games_per_wave(matchup), progress):
        yield _play_wave(seat(matchup, paired, wave))


def _play_wave(collector: Collector) -> Tracks:
    assert isinstance(collector.arena, FortArena)
    game = collector.arena.game
    states, actions, ended = [game.state.astype(np.float32)], [], []
    for step in steps(collector):
        states.append(np.where(step.playing[:, None, None], game.state.astype(np.float32), states[-1]))
        actions.append(np.hstack([move.actions for move in step.moves.values()]).astype(np.int8))
        ended.append(step.ended)
    episodes = Episodes.joined(ended)
    episodes = episodes.select(episodes.game.argsort())
    return Tracks(np.stack(states, axis=1), np.stack(actions, axis=1), episodes, game.num_guards, game.rules)
