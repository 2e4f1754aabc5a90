"""FortAttack's own measures for the strategy timeline, and its scenes: a turning point, with the paths to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from eval.analysis.fort.features import FEATURES, features_of
from eval.analysis.fort.tracks import Tracks, track
from eval.analysis.measures import WIN_RATE, Lens, Measure, Scene, typical
from eval.play.matchup import Matchup
from fortattack.game.drawing import palette
from fortattack.game.drawing.field import draw_field, view_of
from fortattack.game.rules import ALIVE, ATTACKERS, GUARDS, TEAMS, Rules, X, Y
from master.rollout.waves import Progress

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SPREADS = "x", "advance"
_MEANINGS = WIN_RATE | FEATURES | {f"{name}_spread": f"the deviation of {name} between teammates" for name in _SPREADS}


@dataclass(frozen=True, eq=False)
class FieldScene:
    team: str  # the one to look at
    states: np.ndarray  # [steps so far + 1, agents, 6]
    actions: np.ndarray  # [agents], chosen in the last of those
    num_guards: int
    rules: Rules

    def draw(self, axes: "Axes") -> None:
        view = view_of(self.rules)
        axes.imshow(draw_field(self.states[-1].astype(float), self.num_guards, self.rules, self.actions))
        for agent, rows in enumerate(self.states.swapaxes(0, 1)):
            team = GUARDS if agent < self.num_guards else ATTACKERS
            path = np.array([view.point(row[X], row[Y]) for row in rows])
            path[np.abs(path - path[-1]) < self.rules.radius * view.scale] = np.nan  # it stops at the agent's rim
            width, alpha = (1.2, 0.85) if team == self.team else (0.6, 0.4)
            axes.plot(path.real, path.imag, color=palette.TEAM[team], lw=width, alpha=alpha, scalex=False, scaley=False)


def measure(matchup: Matchup, pairings: np.ndarray, progress: Progress | None = None) -> dict[str, dict[str, Measure]]:
    """Whether a team won, its agents' mean features, and how far apart they kept."""

    def values(tracks: Tracks, team: str) -> np.ndarray:
        features = features_of(tracks, team)
        spreads = [np.nanstd(features[..., list(FEATURES).index(name)], axis=1) for name in _SPREADS]
        return np.column_stack([tracks.episodes.scores[team], np.nanmean(features, axis=1), *spreads])

    table = np.hstack([[values(tracks, team) for team in TEAMS] for tracks in track(matchup, pairings, progress)])
    return {
        team: {name: Measure(_MEANINGS[name], column) for name, column in zip(_MEANINGS, own.T, strict=True)}
        for team, own in zip(TEAMS, table, strict=True)
    }


def scenes(matchup: Matchup, pairings: np.ndarray, teams: Sequence[str]) -> list[Scene]:
    """Play the `pairings`, and show a typical episode for each of `teams`."""
    tracks = Tracks.joined(list(track(matchup, pairings)))
    features = {team: np.nanmean(features_of(tracks, team), axis=1) for team in TEAMS}
    return [_scene(tracks, typical(features[team], scene), team) for scene, team in enumerate(teams)]


FORT = Lens(measure, scenes, "at its middle kill")


def _scene(tracks: Tracks, episode: int, team: str) -> FieldScene:
    """Show the episode at the middle one of its kills, or at its last move if nobody dies."""
    states = tracks.states[episode]
    kills, _ = np.nonzero(np.diff(states[..., ALIVE], axis=0) < 0)
    step = kills[(len(kills) - 1) // 2] if len(kills) else tracks.episodes.length[episode] - 1
    return FieldScene(team, states[: step + 1], tracks.actions[episode, step], tracks.num_guards, tracks.rules)
