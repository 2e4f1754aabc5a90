"""A panel: the fixed opponents against which several players of one team are all judged."""

import itertools
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from eval.matches import match
from eval.play.matchup import Options, chosen_venue, with_venue
from eval.play.sides import Side, listed
from eval.scoring.crossplay import CrossPlay
from fortattack.utils.errors import InputError
from master.players.scripted import strategies_of
from master.rollout.waves import Progress

MEASURES = "wins", "score", "return"
_SAMPLE_EPISODES = 32


@dataclass(frozen=True)
class Panel:
    team: str
    rivals: dict[str, Side]  # by team. A lone team has none
    options: Options  # with the game as their venue

    @classmethod
    def of(cls, team: str, against: Side | Mapping[str, Side], players: Side, options: Options) -> "Panel":
        """`against`, or else the game's scripts, play for every other team, in the game that `players` trained in.

        `against` may also be by team.
        """
        by_team, for_all = (dict(against), ()) if isinstance(against, Mapping) else ({}, against)
        venue = chosen_venue({team: players, "": for_all} | {k: v for k, v in by_team.items() if k != team}, options)
        with closing(venue.open(1)) as arena:
            if team not in arena.team_sizes:
                raise InputError(f"there is no team {team}: choose from {', '.join(arena.team_sizes)}")
            others = [rival for rival in arena.team_sizes if rival != team]
            rivals = {rival: by_team.get(rival) or for_all or strategies_of(arena, rival) for rival in others}
        if listed(for_all) and not rivals:
            raise InputError(f"{venue.name} has one team, which plays against nobody: drop --against")
        return cls(team, rivals, with_venue(options, venue))

    def play(self, players: Side, episodes: int, progress: Progress | None = None) -> CrossPlay:
        options = self.options | {"teams": {self.team: players, **self.rivals}}
        return match(episodes=episodes, shard=False, progress=progress, **options)

    def opponents(self, table: CrossPlay) -> list[str]:
        """Each is a player for every other team. A lone team has one, with an empty name."""
        return [" + ".join(names) for names in itertools.product(*(table.players[rival] for rival in self.rivals))]

    def by_opponent(self, table: CrossPlay, figures: np.ndarray) -> np.ndarray:
        """[players, opponents], from one of the table's arrays."""
        own_first = np.moveaxis(figures, list(table.players).index(self.team), 0)
        return own_first.reshape(len(own_first), -1)

    def scores(self, table: CrossPlay, measure: str) -> np.ndarray:
        """[players, opponents], in one of the `MEASURES`."""
        figures = {"wins": table.win_rates, "score": table.scores, "return": table.returns}[measure]
        return self.by_opponent(table, figures(self.team))

    def default_measure(self) -> str:
        """The measure "score", or "return" in a game that has only draws.

        It depends on the game alone, and not on who is judged: the sample is of random play against the game's scripts.
        """
        scripts = Panel.of(self.team, (), (), {"venue": self.options["venue"]})
        return "return" if scripts.play("bot:random", _SAMPLE_EPISODES).record(self.team).is_all_draws else "score"
