"""What each agent did in each episode of FortAttack, as a few numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from eval.analysis.tracks import Tracks, check_fortattack, track
from eval.play.matchup import Options, open_matchup
from eval.play.sides import Side
from eval.play.waves import Progress
from fortattack.game.rules import ALIVE, GUARDS, TEAMS, VX, VY, Action, X, Y
from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded

# Each lies from about 0 to 1 (`x` from -1), so distances between them need no scaling. The first five are means over
# the steps that the agent played.
FEATURES = {
    "x": "left (−1) to right (1)",
    "width": "centre line (0) to a side wall (1)",
    "advance": "own wall (0) to the far wall (1)",
    "speed": "field lengths in 20 steps",
    "shooting": "share of its steps",
    "furthest": "its greatest advance",
    "lifetime": "share of the episode",
    "survived": "1 if alive at the end",
}
STEPWISE = tuple(FEATURES)[:5]
_SPEED_STEPS = 20  # pushing all the way, an agent covers 1.5 fields in these


@dataclass(frozen=True, eq=False)
class Behaviour:
    """P pairings of E episodes each."""

    pairings: list[dict[str, str]]  # a player's name by team
    features: dict[str, np.ndarray]  # float32 [P, E, agents, FEATURES] by team
    scores: dict[str, np.ndarray]  # [P, E] by team: 1 for a win
    returns: dict[str, np.ndarray]  # [P, E] by team: the mean over its agents
    length: np.ndarray  # [P, E]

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
            for pairing, episode, slot in np.ndindex(features.shape[:3])
        ]

    def plot(self, out: str | Path) -> None:
        """A histogram of each feature for each team, over all pairings, as PNG, PDF or SVG."""
        from eval.analysis.behaviour_plot import plot_behaviour  # matplotlib is slow to import

        plot_behaviour(self, expanded(out))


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
    check_fortattack(options, "behaviour")
    with open_matchup(guards, attackers, episodes, shard=False, **options) as matchup:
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
    )


def features_of(tracks: Tracks, team: str) -> np.ndarray:
    """float32 [E, N, FEATURES]"""
    values, playing = stepwise(tracks, team)
    lived = playing.sum(axis=1)
    means = np.einsum("etnf,etn->enf", values, playing) / lived[..., None]
    furthest = _advance(tracks.states[:, :, tracks.agents(team)], tracks, team).max(axis=1)
    survived = tracks.states[:, -1, tracks.agents(team), ALIVE]
    return np.dstack([means, furthest, lived / tracks.episodes.length[:, None], survived]).astype(np.float32)


def stepwise(tracks: Tracks, team: str) -> tuple[np.ndarray, np.ndarray]:
    """The STEPWISE features at each step, [E, T, N, 5], and whether the agent played that step, bool [E, T, N]."""
    rules, rows = tracks.rules, tracks.states[:, :-1, tracks.agents(team)]
    x = rows[..., X] / rules.half_width
    speed = np.hypot(rows[..., VX], rows[..., VY]) * (_SPEED_STEPS * rules.time_step / (2 * rules.half_height))
    shooting = tracks.actions[..., tracks.agents(team)] == Action.SHOOT
    running = np.arange(rows.shape[1]) < tracks.episodes.length[:, None]
    values = np.stack([x, np.abs(x), _advance(rows, tracks, team), speed, shooting], axis=-1)
    return values, (rows[..., ALIVE] != 0) & running[..., None]


def _advance(rows: np.ndarray, tracks: Tracks, team: str) -> np.ndarray:
    return 0.5 + rows[..., Y] / (2 * tracks.rules.half_height) * (-1 if team == GUARDS else 1)
