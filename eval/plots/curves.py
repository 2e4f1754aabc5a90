"""A run's training curves, as arrays."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from master.league.exploiters import KINDS
from master.runs.folder import Run

_BINS = 4000  # in which a longer curve is summed before it is smoothed, which would take time as its length squared
_COLUMNS = 400  # about as many as the eye can part across a plot


def read_metrics(run: Path) -> dict[str, np.ndarray]:
    """Each number in the run's `metrics.jsonl`, as float64 [lines], with NaN where a line lacks it."""
    records = Run(run).rows()
    keys = dict.fromkeys(key for record in records for key in record)
    return {key: np.array([record.get(key, math.nan) for record in records], float) for key in keys}


def team_names(metrics: dict[str, np.ndarray]) -> list[str]:
    """The teams that have a curve, in the order of their first mention."""
    parts = (key.rpartition("/") for key in metrics if not any(f"/{kind.name}/" in key for kind in KINDS.values()))
    return list(dict.fromkeys(team for team, _, name in parts if team and name in ("win_rate", "return", "held_out")))


def wins_tell(rates: Iterable[np.ndarray]) -> bool:
    """Whether any win rate is not a half. A lone team's never is, nor those of teams that share a reward."""
    return any((np.abs(each - 0.5) > 1e-9).any() for each in rates)


def smooth(values: np.ndarray, weights: np.ndarray | None = None, width: float = 0.015) -> np.ndarray:
    """A weighted Gaussian average of `values` [points], whose deviation is `width` of the curve's length.

    It is centred, so it does not lag. NaNs count for nothing, and stay NaN.
    """
    known = np.isfinite(values)
    if not known.any():
        return np.full(len(values), np.nan)
    weights = known * (1.0 if weights is None else weights)
    bins = np.arange(len(values)) * min(_BINS, len(values)) // len(values)
    middles = np.bincount(bins, np.arange(len(values))) / np.bincount(bins)
    total, mass = (
        np.interp(np.arange(len(values)), middles, gaussian_filter1d(sums, width * len(sums), mode="constant"))
        for sums in (np.bincount(bins, np.where(known, values, 0) * weights), np.bincount(bins, weights))
    )
    return np.divide(total, mass, out=np.full(len(values), np.nan), where=known & (mass > 0))


def outline(values: np.ndarray) -> np.ndarray:
    """The indices of the few points that draw the same line as all `values` [points] do, however many those are.

    They are the two ends, and the lowest and the highest in each narrow column. So every spike keeps its height.
    """
    if len(values) <= 2 * _COLUMNS:
        return np.arange(len(values))
    columns = np.array_split(np.arange(len(values)), _COLUMNS)
    extremes = [column[pick(values[column])] for column in columns for pick in (np.argmin, np.argmax)]
    return np.unique([0, *extremes, len(values) - 1])
