"""Puts the teams of a game that has `positions` and no scene on one map, though each may have coordinates of its own.

A team's rows of opponents say where they are in its coordinates, and their own rows say where they are in theirs. The
turn, flip and shift that make the two agree bring them onto one map.

A point is the complex number x + iy, and NaN where it is unknown. Shapes: T states, N agents, K rows, S sightings.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from fortattack.envs.arena import Observation
from fortattack.envs.entities import OPPONENTS, SIDES, TEAMMATES, visible
from fortattack.envs.positions import own_positions, row_positions
from fortattack.envs.spaces import TeamSpace

Points = dict[str, np.ndarray]  # by team: its agents [T, N], or where their rows put others [T, N, K]

_TOLERANCE = 0.03  # of the field's size: a row that is nearer to an agent than this is of that agent
_MOST_SIGHTINGS = 100  # by one team, that are looked at
_TRIES, _MOST_MATCHES = 32, 8  # pairs of sightings, and pairs of agents for each
_CLEARLY_BETTER = 0.2  # in misfit, which runs from 0 to 1
_UNCHECKED = "No row shows where an opponent is, so the teams are taken to share their coordinates."
_NO_MAP = (
    "There is no map, as the game's rows of {side} do not point at those agents: "
    "in its positions, give them the units and axes of the agent's own x and y, or leave them out."
)


@dataclass(frozen=True)
class Map:
    """Positions as [..., 2], in the coordinates of the first team that has any."""

    agents: dict[str, np.ndarray] = field(default_factory=dict)  # by team: [T, N, 2], and perhaps a heading
    rows: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)  # by team and side: [T, N, K, 2]
    whom: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)  # which agent each row is, if a scene says
    note: str = ""  # why there is no map, or what it assumes


@dataclass(frozen=True)
class Transform:
    """From one team's coordinates to the map's."""

    flip: bool = False
    turn: complex = 1
    shift: complex = 0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self.turn * (points.conj() if self.flip else points) + self.shift


def lay_out(spaces: Mapping[str, TeamSpace], seen: Mapping[str, Observation]) -> Map:
    """The map of an episode, or an empty one if its lines of attention would not end on agents."""
    agents = {team: own for team in seen if (own := _agents(spaces[team], seen[team])) is not None}
    if not agents:
        return Map()
    rows: dict[str, Points] = {side: {} for side in SIDES}
    for team, side in itertools.product(agents, SIDES):
        if (positions := row_positions(spaces[team], seen[team], side)) is not None:
            points = _points(positions)
            is_blank = points == agents[team][..., None]  # as in a row that only says that the other is out of sight
            rows[side][team] = np.where(visible(spaces[team], seen[team], side) & ~is_blank, points, np.nan)
    tolerance = _TOLERANCE * _field_size(agents, rows[OPPONENTS])

    if any(np.isfinite(own).any() for own in rows[OPPONENTS].values()):
        transforms = _fit_teams(agents, rows[OPPONENTS], tolerance)
    else:
        transforms = _fit_by_unnamed_columns(spaces, seen, agents, tolerance)
    note = _UNCHECKED if len(agents) > 1 and not transforms else ""
    agents, rows = _moved(agents, transforms), {side: _moved(rows[side], transforms) for side in SIDES}
    for side in SIDES:
        if _share_missed(agents, rows[side], side, tolerance) > 0.5:
            return Map(note=_NO_MAP.format(side=side))
    return Map(
        {team: _pairs(own) for team, own in agents.items()},
        {(team, side): _pairs(own) for side in SIDES for team, own in rows[side].items()},
        note=note,
    )


def _agents(space: TeamSpace, seen: Observation) -> np.ndarray | None:
    """[T, N]. An agent that waits is shown nothing, and stands where its turn will find it. The dead stay put."""
    if (positions := own_positions(space, seen)) is None:
        return None
    points = _points(positions)
    if "waiting" in seen:
        points[seen["waiting"]] = np.nan
        for step in reversed(range(len(points) - 1)):
            points[step] = np.where(seen["waiting"][step], points[step + 1], points[step])
    for step in range(1, len(points)):
        points[step] = np.where(np.isnan(points[step]), points[step - 1], points[step])
    return points


def _field_size(agents: Points, opponents: Points) -> float:
    """The farthest that a team spreads, or sees."""
    distances = [np.abs(own - own[np.isfinite(own)][0]) for own in agents.values() if np.isfinite(own).any()]
    distances += [np.abs(rows - agents[team][..., None]) for team, rows in opponents.items()]
    return max((float(np.nanmax(each, initial=0)) for each in distances), default=0) or 1


def _fit_teams(agents: Points, opponents: Points, tolerance: float) -> dict[str, Transform]:
    """Fit each team in turn to those before it, by what they see of it and by what it sees of them."""
    first, *others = agents
    transforms = {first: Transform()}
    for team in others:
        placed = np.hstack([move(agents[name]) for name, move in transforms.items()])
        pairs = [
            _sightings(move(opponents[name]), agents[team]) for name, move in transforms.items() if name in opponents
        ]
        if team in opponents:
            pairs.append(_sightings(opponents[team], placed)[::-1])
        width = max(placed.shape[1], agents[team].shape[1])
        on_map, in_team = (np.vstack([_padded(pair[i], width) for pair in pairs] or [np.empty((0, 1))]) for i in (0, 1))
        transforms[team] = _fit(on_map, in_team, tolerance)
    return transforms


def _fit_by_unnamed_columns(
    spaces: Mapping[str, TeamSpace], seen: Mapping[str, Observation], agents: Points, tolerance: float
) -> dict[str, Transform]:
    """Where a game names only `own`, two adjacent columns of its opponents' rows may still fit. Otherwise empty."""
    tables = {team: seen[team][OPPONENTS] for team in agents if OPPONENTS in seen[team]}
    tables = {
        team: np.where(table.any(-1, keepdims=True), table, np.nan) for team, table in tables.items() if table.size
    }
    columns = min((table.shape[-1] for table in tables.values()), default=0) if len(agents) > 1 else 0
    for column, are_offsets in itertools.product(range(columns - 1), (True, False)):
        rows = {team: _points(table[..., column : column + 2]) for team, table in tables.items()}
        if all(len(np.unique(own[np.isfinite(own)])) < 3 for own in rows.values()):
            continue  # so few points fit anything
        if are_offsets:
            rows = {team: own + agents[team][..., None] for team, own in rows.items()}
        transforms = _fit_teams(agents, rows, tolerance)
        if _share_missed(_moved(agents, transforms), _moved(rows, transforms), OPPONENTS, tolerance / 10) < 0.1:
            return transforms
    return {}


def _fit(on_map: np.ndarray, in_team: np.ndarray, tolerance: float) -> Transform:
    """By RANSAC, since rows come in any order. For each s, `on_map[s, k]` is `in_team[s, k]` for some unknown k."""

    def misfit(transform: Transform) -> float:
        return float(np.fmin(_gaps(on_map, transform(in_team)) / tolerance, 1).mean())

    if not len(on_map) or (as_given := misfit(Transform())) < _CLEARLY_BETTER:
        return Transform()
    best = min(_candidates(on_map, in_team, tolerance), key=misfit, default=Transform())
    return best if misfit(best) < as_given - _CLEARLY_BETTER else Transform()


def _candidates(on_map: np.ndarray, in_team: np.ndarray, tolerance: float) -> Iterator[Transform]:
    """Two sightings fix a transform, but for a flip, if they lie as far apart on the map as they do for the team."""
    for first, second in np.random.default_rng(0).integers(len(on_map), size=(_TRIES, 2)):
        across_map, across_team = (points[second] - points[first, :, None] for points in (on_map, in_team))
        errors = np.abs(np.abs(across_map) - np.abs(across_team))
        matches = np.argwhere((errors < tolerance) & (np.abs(across_map) > tolerance) & (across_team != 0))
        for i, j in matches[np.argsort(errors[tuple(matches.T)])[:_MOST_MATCHES]]:
            for flip in (False, True):
                turn = across_map[i, j] / Transform(flip)(across_team[i, j])
                turned = Transform(flip, turn / abs(turn))
                yield Transform(flip, turned.turn, on_map[first, i] - turned(in_team[first, i]))


def _sightings(rows: np.ndarray, agents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A sample of `rows` [T, N, K], and where all `agents` [T, M] were at the time of each. Both are [S, M]."""
    found = np.argwhere(np.isfinite(rows) & np.isfinite(agents).any(axis=1)[:, None, None])
    step, slot, row = found[np.random.default_rng(0).choice(len(found), min(len(found), _MOST_SIGHTINGS), False)].T
    return np.repeat(rows[step, slot, row, None], agents.shape[1], axis=1), agents[step]


def _share_missed(agents: Points, rows: Points, side: str, tolerance: float) -> float:
    """Of the worst team's rows. Those of a side with no agents are of something else, such as a game's monsters."""
    shares = [0.0]
    for team, own in rows.items():
        others = [points for name, points in agents.items() if (name == team) == (side == TEAMMATES)]
        if others and (side == OPPONENTS or own.shape[1] > 1):
            gaps = _gaps(*_sightings(own, np.hstack(others)))
            shares.append(np.count_nonzero(gaps > tolerance) / max(len(gaps), 1))
    return max(shares)


def _gaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[S, M] -> [S]: the least distance in each row."""
    return np.nanmin(np.abs(first - second), axis=1, initial=np.inf)


def _moved(points: Points, transforms: Mapping[str, Transform]) -> Points:
    return {team: transforms.get(team, Transform())(own) for team, own in points.items()}


def _padded(points: np.ndarray, width: int) -> np.ndarray:
    return np.pad(points, [(0, 0), (0, width - points.shape[1])], constant_values=np.nan)


def _points(pairs: np.ndarray) -> np.ndarray:
    return pairs.astype(float) @ np.array([1, 1j])


def _pairs(points: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(points)[..., None], np.stack([points.real, points.imag], axis=-1), np.nan)
