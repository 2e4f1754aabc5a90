"""Finds the episodes of FortAttack that a team wins, or loses."""

from dataclasses import dataclass

import numpy as np

from eval.play.matchup import Matchup
from eval.play.waves import start_games, steps
from eval.replays.replay import Replay
from eval.replays.retake import retake
from fortattack.game.rules import GUARDS, check_team
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count

_SCORES = {"wins": 1, "losses": 0}
_WAVE, _WAVES = 200, 10  # a wave with a find is played twice, so it is kept small


@dataclass(frozen=True)
class Pick:
    """The "wins" or the "losses" of `team`, `among` at most so many episodes: 2,000, or fewer for large teams."""

    result: str
    team: str = GUARDS
    among: int | None = None

    def __post_init__(self) -> None:
        if self.result not in _SCORES:
            raise InputError(f"cannot pick {self.result!r}: choose from {', '.join(_SCORES)}")
        check_team(self.team)
        if self.among is not None:
            check_count("among", self.among)


@dataclass(frozen=True)
class Search:
    """What came of a `Pick` for one pairing."""

    pick: Pick
    players: dict[str, str]
    wanted: int
    played: int
    matching: int  # of those played
    replays: list[Replay]

    def __str__(self) -> str:
        """With the rate, so that nobody takes a rare episode for a typical one."""
        verb = "won" if self.pick.result == "wins" else "lost"
        rate = f"the {self.pick.team} {verb} {self.matching:,} of {self.played:,} episodes"
        if self.matching < self.wanted:
            shown = f", too few to show {self.wanted:,}. Search more with --pick-among N."
        else:
            shown = ". The first is shown." if self.wanted == 1 else f". The first {self.wanted:,} are shown."
        return f"{' against '.join(self.players.values())}: {rate}{shown}"


def search(matchup: Matchup, pairing: tuple[int, ...], pick: Pick, wanted: int) -> Search:
    """Up to `wanted` episodes. They are the first to start and not the first to end, which would be the shortest."""
    size = min(_WAVE, matchup.envs.games)
    limit = pick.among or size * _WAVES
    replays: list[Replay] = []
    played = matching = 0
    while played < limit and matching < wanted:
        wave, pairings = played // size, np.tile(pairing, (min(size, limit - played), 1))
        scores = np.empty(len(pairings))
        for step in steps(start_games(matchup, pairings, wave)):
            scores[step.ended.game] = step.ended.scores[pick.team]
        found = np.flatnonzero(scores == _SCORES[pick.result]).tolist()
        replays += retake(matchup, pairings, wave, found[: wanted - matching])
        played, matching = played + len(pairings), matching + len(found)
    return Search(pick, matchup.names(pairing), wanted, played, matching, replays)
