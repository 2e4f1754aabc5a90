"""Finds the episodes that a team wins, or loses."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eval.play.matchup import Matchup
from eval.retake import retake
from eval.wording import team_phrase
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count
from master.config.settings import MOST_EPISODES
from master.rollout.waves import seat, steps

_SIGNS = {"wins": 1, "losses": -1}  # of the score less a half
_WAVE, _WAVES = 200, 10  # a wave with a find is played twice, so it is kept small
_MOST_RECORDED = 200  # in a game that cannot be played again from its seed


@dataclass(frozen=True)
class Pick:
    """Which episodes to show: the "wins" or the "losses" of `team`, by default the game's first.

    They are sought `among` at most so many: by default 2,000, fewer for large teams, or 200 in a PettingZoo game.
    """

    result: str
    team: str = ""
    among: int | None = None

    def __post_init__(self) -> None:
        if self.result not in _SIGNS:
            raise InputError(f"cannot pick {self.result!r}: choose from {', '.join(_SIGNS)}")
        if self.among is not None:
            check_count("among", self.among, most=MOST_EPISODES)

    @property
    def whose(self) -> str:
        return team_phrase(self.team)


@dataclass(frozen=True)
class Search:
    """What came of a `Pick` for one pairing."""

    pick: Pick
    players: dict[str, str]
    wanted: int
    played: int
    matching: int  # of those played
    replays: list[Any]  # as from `retake`

    def __str__(self) -> str:
        """Say what was found and how often, so that nobody takes a rare episode for a typical one."""
        verb = "won" if self.pick.result == "wins" else "lost"
        rate = f"{self.pick.whose} {verb} {self.matching:,} of {self.played:,} episodes"
        if self.matching < self.wanted:
            shown = f", too few to show {self.wanted:,}. Search more with --pick-among N."
        else:
            shown = ". The first is shown." if self.wanted == 1 else f". The first {self.wanted:,} are shown."
        return f"{' against '.join(self.players.values())}: {rate}{shown}"


def search(matchup: Matchup, pairing: tuple[int, ...], pick: Pick, wanted: int) -> Search:
    """Find up to `wanted` episodes: the first to start, and not the first to end, which would be the shortest.

    A game that can be played again from its seed is searched at full speed. Any other is recorded all along.
    """
    teams, repeats = list(matchup.rosters), matchup.envs.venue.in_process
    pick = replace(pick, team=pick.team or teams[0])
    if pick.team not in teams:
        raise InputError(f"there is no team {pick.team} to pick for: choose from {', '.join(teams)}")
    size = min(_WAVE, matchup.envs.games)
    limit = pick.among or (size * _WAVES if repeats else _MOST_RECORDED)
    replays: list[Any] = []
    played = matching = 0
    while played < limit and matching < wanted:
        wave, pairings = played // size, np.tile(pairing, (min(size, limit - played), 1))
        if repeats:
            scores = np.empty(len(pairings))
            for step in steps(seat(matchup, pairings, wave)):
                scores[step.ended.game] = step.ended.scores[pick.team]
        else:
            recorded = retake(matchup, pairings, wave, range(len(pairings)))
            scores = np.array([episode.scores[pick.team] for episode in recorded])
        found = np.flatnonzero(np.sign(scores - 0.5) == _SIGNS[pick.result]).tolist()
        kept = found[: wanted - matching]
        replays += retake(matchup, pairings, wave, kept) if repeats else [recorded[game] for game in kept]
        played, matching = played + len(pairings), matching + len(found)
    return Search(pick, matchup.names(pairing), wanted, played, matching, replays)
