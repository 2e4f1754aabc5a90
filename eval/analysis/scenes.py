"""The moment that stands for a strategy: a typical episode at its turning point, with the paths that led there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eval.analysis.behaviour import features_of
from eval.analysis.series import Series
from eval.analysis.tracks import Tracks, track
from eval.play.matchup import open_matchup
from fortattack.game.rules import ALIVE, Rules

_EPISODES = 15  # to choose from


@dataclass(frozen=True, eq=False)
class Scene:
    team: str  # the one to look at
    states: np.ndarray  # [steps so far + 1, agents, 6]
    actions: np.ndarray  # [agents], chosen in the last of those
    num_guards: int
    rules: Rules


def typical_scenes(series: Series, wanted: Sequence[tuple[str, int]], seed: int) -> list[Scene]:
    """For each team and update, the episode nearest its mean behaviour against the opponents of its own time."""
    pairings = [_contemporaries(series, update) for _, update in wanted]
    with open_matchup(teams=series.players, venue=series.venue, seed=seed, shard=False) as matchup:
        waves = list(track(matchup, np.repeat(pairings, _EPISODES, axis=0)))
    episodes = [(tracks, episode) for tracks in waves for episode in range(len(tracks.states))]
    features = {
        team: np.vstack([features_of(tracks, team).mean(axis=1) for tracks in waves]) for team in series.learned
    }
    scenes = []
    for first, (team, _) in zip(range(0, len(episodes), _EPISODES), wanted, strict=True):
        own = features[team][first : first + _EPISODES]
        tracks, episode = episodes[first + int(np.square(own - own.mean(axis=0)).sum(axis=1).argmin())]
        scenes.append(_scene(tracks, episode, team))
    return scenes


def _contemporaries(series: Series, update: int) -> list[int]:
    """Each team's player at that update, or a frozen team's last."""
    index = series.updates.index(update)
    return [index if team in series.learned else len(own) - 1 for team, own in series.players.items()]


def _scene(tracks: Tracks, episode: int, team: str) -> Scene:
    """As the middle one of its kills is made, or else at its last move."""
    states = tracks.states[episode]
    kills, _ = np.nonzero(np.diff(states[..., ALIVE], axis=0))
    step = kills[(len(kills) - 1) // 2] if len(kills) else tracks.episodes.length[episode] - 1
    return Scene(team, states[: step + 1], tracks.actions[episode, step], tracks.num_guards, tracks.rules)
