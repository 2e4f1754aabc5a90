"""The features of every agent in every episode that some pairings of FortAttack players play."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from eval.analysis.fort.features import FEATURES, features_of
from eval.analysis.fort.tracks import open_at_the_fort, track
from eval.play.matchup import Options
from eval.play.sides import Side
from fortattack.game.rules import TEAMS
from fortattack.utils.errors import InputError
from fortattack.utils.outputs import Outputs
from master.rollout.waves import Progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Behaviour:
    """P pairings of E episodes each."""

    pairings: list[dict[str, str]]  # a player's name by team
    features: dict[str, np.ndarray]  # float32 [P, E, agents, FEATURES] by team, and NaN for empty slots
    scores: dict[str, np.ndarray]  # [P, E] by team: 1 for a win
    returns: dict[str, np.ndarray]  # [P, E] by team: the mean over its agents
    length: np.ndarray  # [P, E]
    headline: str  # the game and its teams
    conditions: list[str]  # sentences on whatever was not the default

    def feature(self, team: str, name: str) -> np.ndarray:
        """[P, E, agents]"""
        if team not in TEAMS or name not in FEATURES:
            raise InputError(f"there is no {name} of the {team}: choose from {', '.join(FEATURES)}, and a team")
        return self.features[team][..., list(FEATURES).index(name)]

    def rows(self) -> list[dict[str, Any]]:
        """One for each agent in each episode."""
        return [
            self.pairings[pairing]
            | {"episode": episode, "team": team, "slot": slot, "won": int(self.scores[team][pairing, episode])}
            | dict(zip(FEATURES, features[pairing, episode, slot].tolist(), strict=True))
            for team, features in self.features.items()
            for pairing, episode, slot in np.argwhere(np.isfinite(features[..., 0])).tolist()
        ]

    def plot(self, out: str | Path, overwrite: bool = False) -> "Figure":
        """A histogram of each feature for each team, over all pairings, as PNG, PDF or SVG."""
        from eval.analysis.fort.behaviour_plot import plot_behaviour  # matplotlib is slow to import
        from eval.plots.figures import plot_file

        with plot_file(out, Outputs("measure_behaviour", overwrite)) as draft:
            return plot_behaviour(self.features, [self.headline, *self.conditions], draft)


def measure_behaviour(
    guards: Side = (),
    attackers: Side = (),
    episodes: int = 200,
    *,
    pairings: Sequence[tuple[int, int]] | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Behaviour:
    """Play `episodes` of each of `pairings`: indices into `guards` and `attackers`, by default all, guards outermost.

    Players and options are those of `match`. It plays on this process alone, even under torchrun.
    """
    with open_at_the_fort("the features of behaviour", guards, attackers, episodes, options) as matchup:
        chosen = matchup.pairings if pairings is None else [tuple(pairing) for pairing in pairings]
        if not chosen or not set(chosen) <= set(matchup.pairings):
            raise InputError(f"give one or more pairings, as pairs of indices from (0, 0) to {matchup.pairings[-1]}")
        parts = [
            (tracks.episodes, {team: features_of(tracks, team) for team in TEAMS})
            for tracks in track(matchup, np.repeat(chosen, episodes, axis=0), progress)
        ]

    def table(columns: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(columns).reshape(len(chosen), episodes, *columns[0].shape[1:])

    return Behaviour(
        [matchup.names(pairing) for pairing in chosen],
        features={team: table([features[team] for _, features in parts]) for team in TEAMS},
        scores={team: table([played.scores[team] for played, _ in parts]) for team in TEAMS},
        returns={team: table([played.returns[team] for played, _ in parts]) for team in TEAMS},
        length=table([played.length for played, _ in parts]),
        headline=matchup.headline,
        conditions=matchup.conditions,
    )
