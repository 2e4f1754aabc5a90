"""Finds the points at which a sequence of players changes by more than sampling noise.

`samples` are [players, opponents, episodes, features]: the same measures of independent episodes, for each player in
order against each of the same opponents. A player's profile is its means, [opponents, features].
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import cdist

LEAST_DISTANCE = 0.75  # profiles nearer than this count as one strategy, however surely they differ
_SHUFFLES = 199  # a cut must beat them all, which chance does once in 200 times
_LEAST_SPREAD = 0.05  # of a feature's range of about 1, or one that hardly varies would make any trifle look large


def standardised(samples: np.ndarray) -> np.ndarray:
    """Centre each feature, and divide it by its deviation between the episodes of one pairing."""
    spread = np.sqrt(samples.var(axis=2, ddof=1).mean(axis=(0, 1)))
    return (samples - samples.mean(axis=(0, 2), keepdims=True)) / np.maximum(spread, _LEAST_SPREAD)


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """The distance between the mean profiles of two groups of players, against an average opponent.

    Noise alone would keep equal players apart, so its share is taken out.
    """
    gap = first.mean(axis=(0, 2)) - second.mean(axis=(0, 2))
    noise = sum(g.var(axis=2, ddof=1).mean(axis=0) / (g.shape[0] * g.shape[2]) for g in (first, second))
    return float(np.sqrt(max((gap**2 - noise).sum(axis=1).mean(), 0)))


def find_cuts(samples: np.ndarray, rng: np.random.Generator) -> Iterator[int]:
    """Yield the players at which a new stretch begins, by binary segmentation. The cut that explains most is first."""
    splits = [_best_split(samples, 0, len(samples), rng)]
    while best := max(filter(None, splits), default=None):
        _, edges = best
        yield from edges[1:-1]
        splits.remove(best)
        splits += [_best_split(samples, start, stop, rng) for start, stop in itertools.pairwise(edges)]


def stretches(cuts: Sequence[int], length: int) -> list[range]:
    return [range(start, stop) for start, stop in itertools.pairwise([0, *sorted(cuts), length])]


def most_typical(samples: np.ndarray, stretch: range, allowed: Sequence[int]) -> int:
    """Among `allowed`, the player nearest the mean of `stretch`. Of two, both are as near, and the later is taken."""
    profiles = samples.mean(axis=2, dtype=np.float64)
    gaps = ((profiles - profiles[stretch].mean(axis=0)) ** 2).sum(axis=(1, 2)).round(6)
    return min(reversed(allowed), key=lambda player: gaps[player])


def distinct(samples: np.ndarray, candidates: Sequence[int]) -> list[int]:
    """Drop each of `candidates` that plays like a later one, so that a strategy that comes back counts once."""
    kept: list[int] = []
    for player in reversed(candidates):
        if all(distance(samples[[player]], samples[[other]]) >= LEAST_DISTANCE for other in kept):
            kept.append(player)
    return kept[::-1]


def _best_split(samples: np.ndarray, start: int, stop: int, rng: np.random.Generator) -> tuple[float, list[int]] | None:
    """Split the players from `start` to `stop`. Return the gain and the edges, or None if no split is large and sure.

    One cut is tried first. A brief spell between two of another kind would drown in that, so then it tries two.
    """
    part, count = samples[start:stop], stop - start
    gains = _gains(part.mean(axis=2))
    spells = [(0, end) for end in range(1, count)], list(itertools.combinations(range(1, count), 2))
    ranked = (spell for kind in spells for spell in sorted(kind, key=lambda spell: -gains[spell]))
    large = ((i, j) for i, j in ranked if distance(part[i:j], np.delete(part, slice(i, j), axis=0)) >= LEAST_DISTANCE)
    if (spell := next(large, None)) is None:
        return None
    # A permutation test: the split must beat the best one in each shuffle of the episodes among the players.
    episodes = part.swapaxes(1, 2).reshape(-1, part.shape[1], part.shape[3])
    for _ in range(_SHUFFLES):
        shuffled = rng.permutation(episodes).reshape(count, -1, *episodes.shape[1:])
        if _gains(shuffled.mean(axis=1)).max() >= gains[spell]:
            return None
    return float(gains[spell]), [start + edge for edge in sorted({0, *spell, count})]


def _gains(profiles: np.ndarray) -> np.ndarray:
    """[players, players]: by how much the sum of squares falls if `profiles[i:j]` get a mean of their own."""
    count, centred = len(profiles), (profiles - profiles.mean(axis=0)).reshape(len(profiles), -1)
    before = np.cumsum(centred, axis=0) - centred
    inside = np.abs(np.subtract.outer(np.arange(count), np.arange(count))).clip(min=1)
    return cdist(before, before, "sqeuclidean") * count / (inside * (count - inside)).clip(min=1)
