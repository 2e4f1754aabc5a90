"""Whole episodes of FortAttack, played in batches and kept step by step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eval.play.matchup import Matchup, Options
from eval.play.waves import Progress, start_games, steps
from fortattack.game.arena import FortArena, FortVenue
from fortattack.game.rules import GUARDS, TEAMS, Rules, check_team
from fortattack.utils.errors import InputError
from master.rollout.collector import Collector
from master.rollout.episodes import Episodes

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
        def lengthened(arrays: list[np.ndarray]) -> np.ndarray:
            longest = np.arange(max(array.shape[1] for array in arrays))
            return np.concatenate([array.take(longest, axis=1, mode="clip") for array in arrays])

        states, actions = lengthened([part.states for part in parts]), lengthened([part.actions for part in parts])
        return replace(parts[0], states=states, actions=actions, episodes=Episodes.joined([p.episodes for p in parts]))


def check_fortattack(options: Options, analysis: str) -> None:
    venue = options.get("venue")
    if venue and not isinstance(venue, FortVenue):
        raise InputError(f"{analysis} can be measured in FortAttack alone, not in {venue.name}: use match there")


def chosen_teams(team: str | None) -> Sequence[str]:
    if team is not None:
        check_team(team)
    return [team] if team else TEAMS


def pairings_of(matchup: Matchup, team: str, index: int, episodes: int) -> np.ndarray:
    """[episodes × opponents, teams]: one player against each of its opponents in turn, `episodes` times round."""
    table = np.array(matchup.pairings)
    return np.tile(table[table[:, TEAMS.index(team)] == index], (episodes, 1))


def waves(matchup: Matchup, pairings: np.ndarray) -> list[np.ndarray]:
    """Cut `pairings` [episodes, teams] into those of each wave, for `start_games`."""
    rows = matchup.envs.arena.game.max_steps * sum(matchup.sizes.values())
    games = max(1, min(matchup.envs.games, _ROWS_PER_WAVE // rows))
    return np.split(pairings, range(games, len(pairings), games))


def track(matchup: Matchup, pairings: np.ndarray, progress: Progress | None = None) -> Iterator[Tracks]:
    """An episode for each of `pairings` [episodes, teams], in order, a wave at a time."""
    done = 0
    for index, paired in enumerate(waves(matchup, pairings)):
        tracks = _followed(start_games(matchup, paired, index))
        done += len(paired)
        if progress:
            progress(done, len(pairings))
        yield tracks


def _followed(collector: Collector) -> Tracks:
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
