"""`distribution` on a tile of agents: some choices, and then C numbers.

`scores` holds each choice's logits, the numbers' means, and their spreads. `mask` holds a vector for each option and
each number, and `actions` and `noise` one for each choice and each number.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from models.fused.attention import HIDDEN
from models.fused.simd import exp, load, log, maximum, sigmoid, splat, step, store, where

_LOG_ROOT_TAU = math.log(2 * math.pi) / 2


class Head(NamedTuple):
    edges: np.ndarray  # choice i has the options from `edges[i]` up to the next
    continuous: int
    # The logarithm of a number's standard deviation is least + span · sigmoid(spread + offset).
    least: float
    span: float
    offset: float


@step
def prepare(head: Head, mask: np.ndarray, scores: np.ndarray, slopes: np.ndarray) -> None:
    """Turn logits into log-probabilities, and spreads into log standard deviations.

    `slopes` is left with the probabilities, and the slopes of the latter. A mask that allows nothing allows option 0.
    """
    for choice in range(len(head.edges) - 1):
        first, stop = head.edges[choice], head.edges[choice + 1]
        best, mass, others = splat(HIDDEN), splat(0), splat(0)
        for option in range(stop - 1, first - 1, -1):
            is_allowed = load(mask, option) if option > first else load(mask, first) + where(others, 0, 1)
            store(scores, option, where(is_allowed, load(scores, option), HIDDEN))
            best, others = maximum(best, load(scores, option)), others + is_allowed
        for option in range(first, stop):
            store(slopes, option, exp(load(scores, option) - best))
            mass += load(slopes, option)
        share, log_mass = 1 / mass, log(mass)
        for option in range(first, stop):
            store(slopes, option, load(slopes, option) * share)
            store(scores, option, load(scores, option) - best - log_mass)
    for row in range(len(scores) - head.continuous, len(scores)):
        share = sigmoid(load(scores, row) + head.offset)
        store(scores, row, head.least + head.span * share)
        store(slopes, row, head.span * share * (1 - share))


@step
def sample(head: Head, mask: np.ndarray, scores: np.ndarray, probs: np.ndarray, noise: np.ndarray) -> None:
    """Turn `noise` into actions. It is uniform for a choice, and standard normal for a number."""
    choices = len(head.edges) - 1
    for choice in range(choices):
        first, stop = head.edges[choice], head.edges[choice + 1]
        whole, so_far, action = splat(0), splat(0), splat(0)
        for option in range(first, stop):
            whole += load(probs, option)
        for option in range(first, stop - 1):
            so_far += load(probs, option)
            action += where((1 - load(noise, choice)) * whole - so_far, 1, 0)
        store(noise, choice, action)
    for number in range(head.continuous):
        row = head.edges[choices] + number
        drawn = load(scores, row) + exp(load(scores, row + head.continuous)) * load(noise, choices + number)
        store(noise, choices + number, drawn * load(mask, row))


@step
def log_prob(head: Head, mask: np.ndarray, scores: np.ndarray, actions: np.ndarray) -> Any:
    choices, found = len(head.edges) - 1, splat(0)
    for choice in range(choices):
        first = head.edges[choice]
        for option in range(first, head.edges[choice + 1]):
            found += where(abs(load(actions, choice) - (option - first)), 0, load(scores, option))
    for number in range(head.continuous):
        row = head.edges[choices] + number
        log_std = load(scores, row + head.continuous)
        distance = (load(actions, choices + number) - load(scores, row)) * exp(-log_std)
        found -= (0.5 * distance * distance + log_std + _LOG_ROOT_TAU) * load(mask, row)
    return found


@step
def head_backward(
    head: Head,
    mask: np.ndarray,
    scores: np.ndarray,
    actions: np.ndarray,
    d_log_prob: Any,
    d_entropy: Any,
    d: np.ndarray,
) -> Any:
    """Turn `d` from the slopes that `prepare` left into the gradient of the scores. Returns the entropy."""
    choices, whole = len(head.edges) - 1, splat(0)
    for choice in range(choices):
        first, stop, entropy = head.edges[choice], head.edges[choice + 1], splat(0)
        for option in range(first, stop):
            entropy -= load(d, option) * load(scores, option)
        for option in range(first, stop):
            prob, is_taken = load(d, option), where(abs(load(actions, choice) - (option - first)), 0, 1)
            store(d, option, d_log_prob * (is_taken - prob) - d_entropy * prob * (load(scores, option) + entropy))
        whole += entropy
    for number in range(head.continuous):
        row = head.edges[choices] + number
        log_std, is_used = load(scores, row + head.continuous), load(mask, row)
        precision = exp(-log_std)
        distance = (load(actions, choices + number) - load(scores, row)) * precision
        d_log_std = d_log_prob * (distance * distance - 1) + d_entropy
        store(d, row, d_log_prob * distance * precision * is_used)
        store(d, row + head.continuous, d_log_std * load(d, row + head.continuous) * is_used)
        whole += (log_std + (_LOG_ROOT_TAU + 0.5)) * is_used
    return whole
