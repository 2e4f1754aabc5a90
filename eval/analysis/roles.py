"""The roles within a team, each with a name, a map and a typical replay. See docs/roles.md."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from eval.analysis.behaviour import FEATURES, features_of, stepwise
from eval.analysis.clusters import Cut, cluster
from eval.analysis.role_names import role_names
from eval.analysis.tracks import Tracks, check_fortattack, chosen_teams, pairings_of, track, waves
from eval.play.matchup import Matchup, Options, open_matchup
from eval.play.sides import Side
from eval.play.waves import Progress
from eval.replays.replay import Replay
from eval.replays.retake import retake
from fortattack.game.rules import X, Y
from fortattack.utils.files import expanded

_MAP_CELLS = 40, 50  # rows and columns


@dataclass(frozen=True, eq=False)
class Role:
    name: str
    agents: float  # how many have it in an episode, on average
    features: dict[str, float]  # their means
    occupancy: np.ndarray  # [rows, columns] over the field, from its lower left: shares of the role's steps
    replay: Replay
    agent: int  # the one to watch, numbered as in the replay


@dataclass(frozen=True, eq=False)
class Cast:
    """The roles of one player, over E episodes against all its opponents."""

    team: str
    player: str
    has_stand_ins: bool  # their slots count as any others do
    roles: list[Role]  # the commonest first
    labels: np.ndarray  # [E, agents]: indices into `roles`
    # By feature, the root mean square difference between two teammates in one episode, and between any two agents in
    # any episodes. Teammates that divide the work differ more than any two. A team of one has neither.
    spread: dict[str, tuple[float, float]]
    cut: Cut | None  # the clearest gap between teammates, if there were any to compare


@dataclass(frozen=True, eq=False)
class Roles:
    casts: list[Cast]

    def rows(self) -> list[dict[str, Any]]:
        """One for each role."""
        return [
            {"team": cast.team, "player": cast.player, "episodes": len(cast.labels), "role": role.name}
            | {"agents": role.agents, **role.features}
            | {f"gap_{name}": getattr(cast.cut, name, None) for name in ("depth", "evidence", "distance")}
            for cast in self.casts
            for role in cast.roles
        ]

    def spread_rows(self) -> list[dict[str, Any]]:
        """One for each player and feature."""
        return [
            {"team": cast.team, "player": cast.player, "feature": name, "teammates": teammates, "any_two": any_two}
            for cast in self.casts
            for name, (teammates, any_two) in cast.spread.items()
        ]

    def plot(self, out: str | Path) -> None:
        """For each player, the spread, the gap and a map of each role, as PNG, PDF or SVG."""
        from eval.analysis.roles_plot import plot_roles  # matplotlib is slow to import

        plot_roles(self, expanded(out))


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
    check_fortattack(options, "roles")
    teams, casts = chosen_teams(team), []
    with open_matchup(guards, attackers, episodes, shard=False, **options) as matchup:
        players = [(own, index) for own in teams for index in range(len(matchup.players[own]))]
        for own, index in players:
            casts.append(_cast(matchup, own, matchup.players[own][index], pairings_of(matchup, own, index, episodes)))
            if progress:
                progress(len(casts), len(players))
    return Roles(casts)


def _cast(matchup: Matchup, team: str, player: str, pairings: np.ndarray) -> Cast:
    tracks = Tracks.joined(list(track(matchup, pairings)))
    features, (values, playing) = features_of(tracks, team).astype(float), stepwise(tracks, team)
    labels, cut = cluster(values, playing)
    groups = labels == np.arange(labels.max() + 1)[:, None, None]  # bool [roles, E, N]
    means = [dict(zip(FEATURES, features[group].mean(axis=0).tolist(), strict=True)) for group in groups]
    typical = [_typical(features, group, groups.any(axis=2).sum(axis=0)) for group in groups]
    replays = _replays(matchup, pairings, {episode for episode, _ in typical})
    first, roles = tracks.agents(team).start or 0, []
    for name, mean, group, (episode, slot) in zip(role_names(team, means), means, groups, typical, strict=True):
        occupancy = _occupancy(tracks, team, playing & group[:, None])
        roles.append(Role(name, float(group.sum() / len(group)), mean, occupancy, replays[episode], first + slot))
    return Cast(team, player, bool(matchup.rosters[team].stand_ins), roles, labels, _spread(features), cut)


def _typical(features: np.ndarray, group: np.ndarray, roles_shown: np.ndarray) -> tuple[int, int]:
    """The episode and slot nearest the group's median, among the episodes that show the most roles."""
    mirrored = features[..., 1:]  # without `x`, whose median lies between two sides
    distance = np.abs(mirrored - np.median(mirrored[group], axis=0)).sum(axis=-1)
    eligible = group & (roles_shown == roles_shown[group.any(axis=1)].max())[:, None]
    return divmod(int(np.where(eligible, distance, np.inf).argmin()), group.shape[1])


def _replays(matchup: Matchup, pairings: np.ndarray, episodes: set[int]) -> dict[int, Replay]:
    replays: dict[int, Replay] = {}
    first = 0
    for index, paired in enumerate(waves(matchup, pairings)):
        if wanted := [episode for episode in episodes if first <= episode < first + len(paired)]:
            replays.update(zip(wanted, retake(matchup, paired, index, [e - first for e in wanted]), strict=True))
        first += len(paired)
    return replays


def _occupancy(tracks: Tracks, team: str, counted: np.ndarray) -> np.ndarray:
    """Of the steps that are `counted` [E, T, N]. Whoever pokes through a wall counts as at it."""
    half = np.array([tracks.rules.half_height, tracks.rules.half_width])
    places = (tracks.states[:, :-1, tracks.agents(team)][counted][:, [Y, X]] / half).clip(-1, 1)
    return np.histogramdd(places, _MAP_CELLS, [(-1, 1)] * 2)[0] / len(places)


def _spread(features: np.ndarray) -> dict[str, tuple[float, float]]:
    if features.shape[1] == 1:
        return {}
    variances = np.stack([features.var(axis=1, ddof=1).mean(axis=0), features.var(axis=(0, 1), ddof=1)], axis=1)
    return dict(zip(FEATURES, map(tuple, np.sqrt(2 * variances).tolist()), strict=True))
