"""Sorts a team's agents into roles: groups of teammates that go clearly different ways, or choose by different rules.

Agents are compared step by step, and only while they live, so an early death is no role. A path and its mirror image
are one role. Shapes: E episodes, T steps, N agents, F features.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eval.analysis.fort.gaps import LEAST_MIXED, Gap, clearest_gap
from eval.analysis.fort.habits import two_habits

# A gap parts two roles if it is this deep, this sure, and their features lie this far apart.
LEAST_DEPTH, LEAST_EVIDENCE, LEAST_DISTANCE = 0.4, 4.5, 0.25
# Walls and posts make shallower gaps between those who start in different places, within any one way of playing.
LEAST_DEPTH_BY_START = 0.75
# Two policies explain a team if they gain this many nats, and tell this share of the agents at these log odds.
LEAST_GAIN, LEAST_SURE, _SURE_ODDS = 0.5, 0.6, 2.0

# The features are x, width, advance, speed and shooting, and then what a step adds to each of the first three.
_NEGLIGIBLE = np.array([0.05, 0.05, 0.03, 0.1, 0.4, 0.008, 0.008, 0.005], np.float32)  # smaller spreads stay small
_BLUR = np.array([0.05, 0.05, 0.05, 0.05, 0.15, 0.05, 0.05, 0.05])  # most for shots: a lucky one must not make a mode
_APART = np.array([0, 1, 1, 1, 1, 0, 10, 10], np.float32)  # in a distance: not left or right; rates over ten steps
_APART_IN_MOTION = _APART * [1, 0, 1, 1, 1, 1, 1, 1]  # a width may be only that of the start
# A gap is looked for without left and right, where a gap between mirror images cannot hide it, and then with them.
_VIEWS = [1, 2, 3, 4, 6, 7], [0, 2, 3, 4, 5, 7]
_KNOTS = 9, 4  # across the start's area, and into it


@dataclass(frozen=True, eq=False)
class Cut(Gap):
    """The clearest gap in a group, which may be too faint to count."""

    distance: float  # between the two sides' features

    @property
    def parts_roles(self) -> bool:
        return self.depth >= LEAST_DEPTH and self.evidence >= LEAST_EVIDENCE and self.distance >= LEAST_DISTANCE

    @property
    def may_be_chance(self) -> bool:
        """Whether it looks like a gap, but is no more than a search finds among so few agents of one kind."""
        return self.depth >= LEAST_DEPTH and self.evidence < LEAST_EVIDENCE

    @property
    def verdict(self) -> str:
        if self.depth < LEAST_DEPTH:
            return "No gap between teammates"
        if self.may_be_chance:
            return "No gap beyond chance"
        return f"A gap {self.depth:.0%} deep" if self.parts_roles else "A gap, but they act much alike"


class HabitCut(Cut):
    """Between two policies. Its offsets are log odds, and its depth is the share of agents that they are sure of."""

    @property
    def parts_roles(self) -> bool:
        return True

    @property
    def verdict(self) -> str:
        return "They choose by different rules"


def cluster(
    values: np.ndarray, playing: np.ndarray, choices: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, Cut | None]:
    """Split a team in two at its clearest gap, and each part again, until no gap separates roles.

    `values` and `playing` are from `stepwise`, and `choices` from `situations`. Returns each agent's role, int [E, N]
    with 0 the commonest, and the first cut, which is that of the whole team.
    """
    rates = np.diff(values[..., :3], axis=1, prepend=values[:, :1, :, :3])  # a path turns before it is far from another
    values = np.concatenate([values, rates], axis=-1)
    pending, groups, cuts = [playing[:, 0]], [], []
    while pending:
        members = pending.pop()
        own = playing & members[:, None]
        cut, side = _find_cut(values, own)
        if cut and not cut.parts_roles and choices and (by_habit := _find_habit_cut(values, own, choices)):
            cut, side = by_habit, by_habit.offsets > 0
        cuts.append(cut)
        if cut and cut.parts_roles:
            pending += [members & side, members & ~side]
        else:
            groups.append(members)
    labels = np.argmax(sorted(groups, key=np.count_nonzero, reverse=True), axis=0)
    return np.where(playing[:, 0], labels, -1), cuts[0]


def _find_habit_cut(values: np.ndarray, playing: np.ndarray, choices: tuple[np.ndarray, np.ndarray]) -> Cut | None:
    """Split the group between two policies, if two explain its actions clearly better than one."""
    if not (habits := two_habits(*choices, playing)):
        return None
    sides = habits.odds > 0, habits.odds <= 0
    sure = float(np.mean(np.abs(habits.odds[playing[:, 0]]) > _SURE_ODDS))
    mixed = np.mean(sides[0].any(axis=1) & sides[1].any(axis=1))  # a whole team's change of plan is no role
    if habits.gain < LEAST_GAIN or habits.evidence < LEAST_EVIDENCE or sure < LEAST_SURE or mixed < LEAST_MIXED:
        return None
    return HabitCut(habits.odds, sure, habits.evidence, _distance(values * _APART, playing, *sides))


def _find_cut(values: np.ndarray, playing: np.ndarray) -> tuple[Cut | None, np.ndarray]:
    """The group's clearest gap, if it has teammates to compare, and the side that each agent is on, bool [E, N]."""
    members = playing[:, 0]
    steps = _median_lifetime(playing, members)
    values, playing = values[:, :steps], playing[:, :steps]
    compared = playing & (playing.sum(axis=2, keepdims=True) > 1)
    if not compared.any():
        return None, members
    found = list(_candidate_cuts(values, playing, compared, from_one_start=True))
    if not any(cut.parts_roles for cut, _ in found):
        found += [
            each for each in _candidate_cuts(values, playing, compared, False) if each[0].depth >= LEAST_DEPTH_BY_START
        ]
    return max((each for each in found if each[0].parts_roles), key=lambda each: each[0].evidence, default=found[0])


def _candidate_cuts(
    values: np.ndarray, playing: np.ndarray, compared: np.ndarray, from_one_start: bool
) -> Iterator[tuple[Cut, np.ndarray]]:
    """Yield the clearest gap in each view of the features, with each agent's side of it, bool [E, N].

    `from_one_start` takes out what the starting place explains, which shows fainter gaps. Without it a gap shows where
    the start decides the role. Left and right are then left out, as they separate every path from its mirror image.
    """
    residuals, variances = _regress_on_start(values, playing, _KNOTS if from_one_start else (1, 1))
    scores = residuals / np.sqrt(variances + _NEGLIGIBLE**2)
    # Taking off the team's mean removes what an episode does to all alike, but blurs roles whose numbers vary.
    own = _masked_mean(scores, playing, axis=1)
    contrasts = _masked_mean(scores - _masked_mean(scores, playing, axis=2)[:, :, None], compared, axis=1)
    for points, view in itertools.product((contrasts, own), _VIEWS if from_one_start else _VIEWS[:1]):
        gap = clearest_gap(points[..., view], compared[:, 0], _BLUR[view])
        above, below = sides = gap.offsets > 0, gap.offsets <= 0
        # Where all who are there do the same, comparing them does not tell which role that is. Their own scores do.
        to_above, to_below = (np.linalg.norm((own - _centre(own, side))[..., view], axis=-1) for side in sides)
        mixed = above.any(axis=1, keepdims=True) & below.any(axis=1, keepdims=True)
        apart = residuals * (_APART if from_one_start else _APART_IN_MOTION)
        cut = Cut(**vars(gap), distance=_distance(apart, playing, above, below))
        yield cut, np.where(mixed, above, to_above < to_below)


def _distance(values: np.ndarray, playing: np.ndarray, *sides: np.ndarray) -> float:
    """The distance between two sides' mean `values` [E, T, N, F], in the middle or last third of their lifetime."""

    def over(steps: np.ndarray) -> float:
        first, second = (_centre(values[:, steps], playing[:, steps] & side[:, None]) for side in sides)
        return float(np.linalg.norm(first - second))

    thirds = np.array_split(np.arange(min(_median_lifetime(playing, side) for side in sides)), 3)
    return max(map(over, thirds[1:]))  # in the first, a crowd jostles apart


def _median_lifetime(playing: np.ndarray, members: np.ndarray) -> int:
    """How many steps half of the `members` live. After that, who is left is mostly a matter of luck."""
    return int(np.median(playing.sum(axis=1)[members])) if members.any() else 0


def _regress_on_start(values: np.ndarray, playing: np.ndarray, knots: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Regress `values` [E, T, N, F] on the starting place, step by step among the living.

    Returns the residuals, and their variance among agents who started nearby, both [E, T, N, F].
    """
    across, inward = (
        _linear_basis(values[:, 0, :, column], count) for column, count in zip((0, 2), knots, strict=True)
    )
    residuals, variances = np.zeros_like(values), np.zeros_like(values)
    for step in range(values.shape[1]):
        living = playing[:, step]
        near, seen = across[living], values[:, step][living]
        basis = np.hstack([near, inward[living][:, 1:]])
        errors = seen - basis @ np.linalg.lstsq(basis, seen)[0]
        residuals[:, step][living] = errors
        variances[:, step][living] = near @ (near.T @ errors**2 / near.sum(axis=0).clip(1e-9)[:, None])
    return residuals, variances


def _linear_basis(x: np.ndarray, knots: int) -> np.ndarray:
    """A basis of piecewise linear functions over the range of `x`: [...] -> [..., knots]."""
    place = (x - x.min()) / (np.ptp(x) or 1) * (knots - 1)
    return (1 - np.abs(place[..., None] - np.arange(knots))).clip(0)


def _masked_mean(values: np.ndarray, where: np.ndarray, axis: int) -> np.ndarray:
    """The mean of `values` [..., F] along `axis` where `where` [...] holds, and zero where it never does."""
    return (values * where[..., None]).sum(axis) / where.sum(axis).clip(1)[..., None]


def _centre(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """The mean of `values` [..., F] over all places where `where` holds, [F]."""
    return _masked_mean(values.reshape(-1, values.shape[-1]), where.ravel(), axis=0)
