"""The roles within a team, each with a name, a map and a typical replay. See docs/roles.md."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from eval.analysis.fort.clusters import cluster
from eval.analysis.fort.features import FEATURES, features_of, stepwise
from eval.analysis.fort.habits import situations
from eval.analysis.fort.player_roles import PlayerRoles, Role, role_names
from eval.analysis.fort.tracks import Tracks, games_per_wave, open_at_the_fort, track
from eval.analysis.pairings import in_waves, pairings_of, players_of
from eval.play.matchup import Matchup, Options
from eval.play.sides import Side
from eval.replays.replay import Replay
from eval.retake import retake
from fortattack.game.rules import X, Y
from fortattack.utils.outputs import Outputs
from master.rollout.waves import Progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAP_CELLS = 40, 50  # rows and columns


@dataclass(frozen=True, eq=False)
class Roles:
    casts: list[PlayerRoles]  # one for each player
    headline: str  # the game and its teams
    conditions: list[str]  # sentences on whatever was not the default

    def rows(self) -> list[dict[str, Any]]:
        """A row for each role."""
        return [
            {"team": each.team, "player": each.player, "episodes": len(each.labels), "role": role.name}
            | {"agents": role.agents, **role.features}
            | {f"gap_{name}": getattr(each.cut, name, None) for name in ("verdict", "depth", "evidence", "distance")}
            for each in self.casts
            for role in each.roles
        ]

    def spread_rows(self) -> list[dict[str, Any]]:
        """A row for each player and feature."""
        return [
            {"team": each.team, "player": each.player, "feature": name, "teammates": teammates, "any_two": any_two}
            for each in self.casts
            for name, (teammates, any_two) in each.spread.items()
        ]

    def plot(self, out: str | Path, overwrite: bool = False) -> "Figure":
        """Draw for each player the spread, the gap and a map of each role, as PNG, PDF or SVG."""
        from eval.analysis.fort.roles_plot import plot_roles  # matplotlib is slow to import
        from eval.plots.figures import plot_file

        with plot_file(out, Outputs("find_roles", overwrite)) as draft:
            return plot_roles(self.casts, [self.headline, *self.conditions], draft)


def find_roles(
    guards: Side = (),
    attackers: Side = (),
    episodes: int = 500,
    *,
    team: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Roles:
    """The roles of each player of `team`, or of both teams, from `episodes` against each opponent.

    Players and options are those of `match`. `progress` counts players. It plays on this process alone, even under
    torchrun.
    """
    found = []
    with open_at_the_fort("roles", guards, attackers, episodes, options) as matchup:
        players = players_of(matchup, team)
        for own, index in players:
            found.append(_find_player_roles(matchup, own, index, pairings_of(matchup, own, index, episodes)))
            if progress:
                progress(len(found), len(players))
    return Roles(found, matchup.headline, matchup.conditions)


def _find_player_roles(matchup: Matchup, team: str, index: int, pairings: np.ndarray) -> PlayerRoles:
    tracks = Tracks.joined(list(track(matchup, pairings)))
    features, (values, playing) = features_of(tracks, team).astype(float), stepwise(tracks, team)
    labels, cut = cluster(values, playing, situations(tracks, team))
    groups = labels == np.arange(labels.max() + 1)[:, None, None]  # bool [roles, E, N]
    means = [dict(zip(FEATURES, features[group].mean(axis=0).tolist(), strict=True)) for group in groups]
    typical = [_most_typical_agent(features, group, groups.any(axis=2).sum(axis=0)) for group in groups]
    replays = _record_episodes(matchup, pairings, {episode for episode, _ in typical})
    first, roles = tracks.agents(team).start or 0, []
    for name, mean, group, (episode, slot) in zip(role_names(team, means), means, groups, typical, strict=True):
        occupancy = _occupancy(tracks, team, playing & group[:, None])
        roles.append(Role(name, float(group.sum() / len(group)), mean, occupancy, replays[episode], first + slot))
    name, beside = matchup.players[team][index], matchup.rosters[team].beside(index)
    return PlayerRoles(team, name, bool(beside), roles, labels, _spread(features), cut)


def _most_typical_agent(features: np.ndarray, group: np.ndarray, roles_shown: np.ndarray) -> tuple[int, int]:
    """The episode and slot nearest the group's median, among the episodes that show the most roles."""
    mirrored = features[..., 1:]  # without `x`, whose median lies between two sides
    distance = np.abs(mirrored - np.median(mirrored[group], axis=0)).sum(axis=-1)
    eligible = group & (roles_shown == roles_shown[group.any(axis=1)].max())[:, None]
    return divmod(int(np.where(eligible, distance, np.inf).argmin()), group.shape[1])


def _record_episodes(matchup: Matchup, pairings: np.ndarray, episodes: set[int]) -> dict[int, Replay]:
    """Play the waves that hold these `episodes` again, and record them."""
    replays: dict[int, Replay] = {}
    games = games_per_wave(matchup)
    for paired, wave in in_waves(pairings, games):
        if wanted := [episode for episode in episodes if episode // games == wave]:
            replays.update(zip(wanted, retake(matchup, paired, wave, [each % games for each in wanted]), strict=True))
    return replays


def _occupancy(tracks: Tracks, team: str, counted: np.ndarray) -> np.ndarray:
    """The share of the `counted` steps [E, T, N] in each cell of the map. An agent beyond a wall counts as at it."""
    half = np.array([tracks.rules.half_height, tracks.rules.half_width])
    places = (tracks.states[:, :-1, tracks.agents(team)][counted][:, [Y, X]] / half).clip(-1, 1)
    return np.histogramdd(places, _MAP_CELLS, [(-1, 1)] * 2)[0] / len(places)


def _spread(features: np.ndarray) -> dict[str, tuple[float, float]]:
    """`PlayerRoles.spread`, from features [E, N, F]."""
    teams = features[np.isfinite(features[..., 0]).sum(axis=1) > 1]
    if not len(teams):
        return {}
    within, overall = np.nanvar(teams, axis=1, ddof=1).mean(axis=0), np.nanvar(features, axis=(0, 1), ddof=1)
    variances = np.stack([within, overall], axis=1)
    return dict(zip(FEATURES, map(tuple, np.sqrt(2 * variances).tolist()), strict=True))
