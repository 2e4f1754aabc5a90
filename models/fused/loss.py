"""`PPO._loss` on a tile of agents, with its gradient. Each half adds its terms to the vectors of `report`."""

from typing import Any, NamedTuple

import numpy as np

from models.fused.heads import Head, head_backward, log_prob
from models.fused.simd import exp, inline, load, maximum, minimum, span, splat, step, store, where

# What the loss reads of each agent, side by side, and where each starts in `given`.
LOSS_INPUTS = "weight", "actor_weight", "log_prob", "advantage", "values", "targets", "actions"
WEIGHT, _ACTOR_WEIGHT, _LOG_PROB, _ADVANTAGE, _VALUES, _TARGETS, _ACTIONS = 0, 1, 2, 3, 4, 6, 8
_ACTION_LOSS, _VALUE_LOSS, _ENTROPY, _KL, _CLIPPED, _AGENTS, NUM_REPORTED = range(7)


class Objective(NamedTuple):
    is_clipped: bool  # else the plain policy gradient
    clip: float
    value_clip: float
    entropy_coef: float
    value_loss_coef: float
    team_reward: float


@inline
def _clamp(value: Any, middle: Any, reach: float) -> Any:
    return minimum(middle + reach, maximum(middle - reach, value))


@inline
def _add(report: np.ndarray, row: int, term: Any) -> None:
    store(report, row, load(report, row) + term)


@step
def actor_loss(
    objective: Objective,
    head: Head,
    mask: np.ndarray,
    given: np.ndarray,
    scores: np.ndarray,
    d_scores: np.ndarray,
    report: np.ndarray,
) -> None:
    """`scores` and `d_scores` are as `prepare` left them."""
    weight, advantage, actions = (
        load(given, WEIGHT),
        load(given, _ADVANTAGE),
        span(given, _ACTIONS, len(given) - _ACTIONS),
    )
    share = weight * load(given, _ACTOR_WEIGHT)
    log_ratio = where(weight, log_prob(head, mask, scores, actions) - load(given, _LOG_PROB), 0)
    ratio = exp(log_ratio)
    gain, d_log_prob = log_ratio * advantage, -advantage
    if objective.is_clipped:
        free, clipped = ratio * advantage, _clamp(ratio, splat(1), objective.clip) * advantage
        gain, d_log_prob = minimum(clipped, free), where(free - clipped, 0, -free)
    entropy = head_backward(head, mask, scores, actions, d_log_prob * share, -objective.entropy_coef * share, d_scores)
    _add(report, _ACTION_LOSS, -gain * share)
    _add(report, _ENTROPY, entropy * share)
    _add(report, _KL, (ratio - 1 - log_ratio) * share)
    _add(report, _CLIPPED, where(abs(ratio - 1) - objective.clip, share, 0))
    _add(report, _AGENTS, weight)


@step
def critic_loss(
    objective: Objective, given: np.ndarray, values: np.ndarray, d_values: np.ndarray, report: np.ndarray
) -> None:
    for stream, mixture in enumerate((1 - objective.team_reward, objective.team_reward)):
        value, target, share = load(values, stream), load(given, _TARGETS + stream), mixture * load(given, WEIGHT)
        error, held = value - target, _clamp(value, load(given, _VALUES + stream), objective.value_clip) - target
        store(d_values, stream, where(abs(held) - abs(error), 0, error) * objective.value_loss_coef * share)
        _add(report, _VALUE_LOSS, 0.5 * maximum(held * held, error * error) * share)
