"""Looks for a gap that runs between teammates: a plane that few of them lie near, with many on either side.

A mixture model with a penalty for size cuts any cloud that is not Gaussian into pieces. A gap needs two real modes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.signal import fftconvolve

_GRID = np.linspace(-4, 4, 81)  # in standard deviations along a direction
_STEP = _GRID[1] - _GRID[0]
_BANDWIDTH = 0.12
LEAST_MIXED = 1 / 3  # of the episodes must have teammates on both sides
_DIRECTIONS, _KEPT, _TRIED_NEAR_EACH, _SEARCH_RADII = 600, 10, 20, (0.3, 0.15, 0.07)


@dataclass(frozen=True, eq=False)
class Gap:
    offsets: np.ndarray  # [E, N]: each point's signed distance from the plane, in standard deviations, or NaN
    depth: float  # 0 where the density does not dip, and 1 where it falls to nothing
    evidence: float  # the dip in standard errors


def clearest_gap(points: np.ndarray, present: np.ndarray, blur: np.ndarray) -> Gap:
    """Find the plane with the surest dip in the density of `points` [E, N, F] that are `present` [E, N].

    The search is random, and narrows round the best directions. Structure finer than `blur` [F] is smoothed away.
    """
    whiten = np.linalg.inv(np.linalg.cholesky(np.cov(points[present].T, ddof=0) + np.diag(blur**2)))
    white = (points[present] - points[present].mean(axis=0)) @ whiten.T
    episode_starts = np.flatnonzero(np.diff(present.nonzero()[0], prepend=-1))  # where each episode's points begin
    rng = np.random.default_rng(0)  # the same points always give the same gap
    directions = rng.standard_normal((_DIRECTIONS, len(blur)))
    for radius in (*_SEARCH_RADII, 0):
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        widths = np.hypot(np.linalg.norm(directions @ whiten * blur, axis=1), _BANDWIDTH)
        evidence, depth = _measure_dips(directions @ white.T, episode_starts, widths, len(points))
        best = directions[np.argsort(-evidence.max(axis=1), kind="stable")[:_KEPT]]
        if radius:
            near = np.repeat(best, _TRIED_NEAR_EACH, axis=0)
            directions = np.vstack([best, near + radius * rng.standard_normal(near.shape)])
    direction, cut = np.unravel_index(evidence.argmax(), evidence.shape)
    offsets = np.full(present.shape, np.nan)
    offsets[present] = white @ directions[direction] - (_GRID[cut] if evidence.any() else 0)
    return Gap(offsets, float(depth[direction, cut]), float(evidence[direction, cut]))


def _measure_dips(
    along: np.ndarray, episode_starts: np.ndarray, widths: np.ndarray, episodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Points along D directions [D, points] -> the evidence and the depth of a dip at each place, [D, grid]."""
    cells = np.rint((along - _GRID[0]) / _STEP).clip(0, len(_GRID) - 1).astype(np.intp)
    kernels = np.exp(-0.5 * (_GRID / widths[:, None]) ** 2)
    density = fftconvolve(_histograms(cells), kernels, "same", axes=1).clip(0)  # in points, so it has Poisson's noise
    left, right = np.maximum.accumulate(density, axis=1), np.maximum.accumulate(density[:, ::-1], axis=1)[:, ::-1]
    peak = np.minimum(left, right)
    lowest, highest = (_histograms(end.reduceat(cells, episode_starts, axis=1)) for end in (np.minimum, np.maximum))
    dip = (peak - density) * ((lowest - highest).cumsum(axis=1) >= LEAST_MIXED * episodes)
    return dip / np.sqrt(peak + density + 1), dip / np.maximum(peak, 1)


def _histograms(cells: np.ndarray) -> np.ndarray:
    """Count the points in each cell of the grid: int [D, points] -> [D, grid]."""
    flat = cells + len(_GRID) * np.arange(len(cells))[:, None]
    return np.bincount(flat.ravel(), minlength=len(cells) * len(_GRID)).reshape(len(cells), -1)
