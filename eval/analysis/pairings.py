"""The episodes that an analysis plays, as a table [episodes, teams] of indices into each team's players."""

from collections.abc import Iterator

import numpy as np

from eval.play.matchup import Matchup
from fortattack.utils.errors import InputError
from master.rollout.collector import Collector
from master.rollout.waves import Progress, seat


def players_of(matchup: Matchup, team: str | None) -> list[tuple[str, int]]:
    """The team and index of each player of `team`, or of every team."""
    if team is not None and team not in matchup.rosters:
        raise InputError(f"there is no team {team}: choose from {', '.join(matchup.rosters)}")
    return [(own, i) for own, names in matchup.players.items() if team in (None, own) for i in range(len(names))]


def pairings_of(matchup: Matchup, team: str, index: int, episodes: int) -> np.ndarray:
    """The pairings [E, teams] in which one player meets each of its opponents in turn, `episodes` times over."""
    table = np.array(matchup.pairings)
    return np.tile(table[table[:, list(matchup.rosters).index(team)] == index], (episodes, 1))


def in_waves(pairings: np.ndarray, games: int, progress: Progress | None = None) -> Iterator[tuple[np.ndarray, int]]:
    """Cut the `pairings` into waves of `games`. Yield each with its number, as `seat` takes them."""
    for wave, first in enumerate(range(0, len(pairings), games)):
        yield pairings[first : first + games], wave
        if progress:
            progress(min(first + games, len(pairings)), len(pairings))


def start_afresh(matchup: Matchup, pairings: np.ndarray, wave: int) -> Collector:
    """Start games as `seat` does, with the same starts for the same `wave` even where the game stays open between."""
    if not matchup.envs.venue.in_process:
        matchup.envs.arena.reseed([matchup.envs.seed, wave])
    return seat(matchup, pairings, wave)
