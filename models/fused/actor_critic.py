"""The tuned path: one kernel that acts, and one that takes a minibatch through the network, PPO's loss and back.

They are `Categorical` and `PPO._loss` over again, and tests hold them to those. Arrays of the agents are flat, by
place. `allowed` is the action mask, or empty. `pointer` is None, or the side at which actions point and the number of
options. Numba compiles only the branches that it needs.
"""

from typing import Any, NamedTuple

import numpy as np

from models.fused.attention import HIDDEN
from models.fused.dense import clear, flattened, new_gradients
from models.fused.passes import encode, encode_backward, new_activations, predict, predict_backward
from models.fused.pointer import point, point_backward
from models.fused.simd import (
    exp,
    inline,
    kernel,
    load,
    log,
    maximum,
    minimum,
    splat,
    step,
    store,
    total,
    vectors,
    where,
)
from models.fused.tiles import Tiles, drop_repeats, fetch

# What `learn` reads of each agent, with its shape; and the rows that those fill for a tile.
LOSS_INPUTS = dict.fromkeys(("weight", "actor_weight", "actions", "log_prob", "advantage"), ()) | {
    "values": (2,),
    "targets": (2,),
}
_WEIGHT, _ACTOR_WEIGHT, _ACTION, _LOG_PROB, _ADVANTAGE, _VALUES, _TARGETS, _NUM_INPUTS = 0, 1, 2, 3, 4, 5, 7, 9
_REPORTED = 6


class Objective(NamedTuple):
    is_clipped: bool  # else the plain policy gradient
    clip: float
    value_clip: float
    entropy_coef: float
    value_loss_coef: float
    team_reward: float


@kernel
def act(layers: tuple, tiles: Tiles, allowed: np.ndarray, noise: np.ndarray, scale: tuple, pointer: Any) -> tuple:
    """The actions, their log-probabilities, and the values [places, 2], which have the mean and variance in `scale`."""
    (mean, variance), a, size = scale, new_activations(layers, tiles), len(noise)
    actions, log_prob, values = np.zeros(size, np.int64), np.zeros(size, np.float32), np.zeros((size, 2), np.float32)
    scores = a.outputs if pointer is None else vectors(1, pointer[1] + 2)[0]
    logits = scores[:-2]
    probs, drawn = vectors(1, len(logits))[0], vectors(1, 1)[0]
    for place in range(len(allowed) // len(logits)):
        for option in range(len(logits) - 1, -1, -1):
            actions[place] = option if allowed[place * len(logits) + option] else actions[place]
    for tile, places in enumerate(tiles.places):
        encode(layers, tiles, tile, a)
        predict(layers, a)
        if pointer is not None:
            point(tiles, tile, pointer[0], a, scores, drawn)
        _softmax(logits, allowed, places, probs)
        fetch(noise, places, 1, drawn)
        mass, action = splat(0), splat(0)
        for option in range(len(probs)):
            mass += load(probs, option)
            store(probs, option, mass)
        for option in range(len(probs) - 1):
            action += where((1 - load(drawn, 0)) * mass - load(probs, option), 1, 0)
        store(drawn, 0, action)
        for lane, place in enumerate(places):
            actions[place] = drawn[0, lane]
            log_prob[place] = logits[actions[place], lane]
            for stream in range(2):
                values[place, stream] = mean[stream] + np.sqrt(variance[stream]) * a.outputs[stream - 2, lane]
    return actions, log_prob, values


@kernel
def learn(
    layers: tuple, tiles: Tiles, allowed: np.ndarray, columns: tuple, objective: Objective, pointer: Any
) -> tuple:
    """The flat gradient of the loss summed over the agents, and PPO's report. `columns` are LOSS_INPUTS."""
    a, d, sums = new_activations(layers, tiles), new_activations(layers, tiles), new_gradients(layers)
    given, report = vectors(1, _NUM_INPUTS)[0], vectors(1, _REPORTED)[0]
    scores, d_scores, spare = a.outputs, d.outputs, vectors(1, 1)[0]
    if pointer is not None:
        scores, d_scores = vectors(1, pointer[1] + 2)[0], vectors(1, pointer[1] + 2)[0]
    clear(report)
    for tile, places in enumerate(tiles.places):
        for row, column in enumerate(columns):
            size, first = 1 + (row >= _VALUES), row + (row > _VALUES)
            fetch(column, places, size, given[first : first + size])
        drop_repeats(tiles, tile, given[_WEIGHT : _WEIGHT + 1])
        encode(layers, tiles, tile, a)
        predict(layers, a)
        if pointer is not None:
            point(tiles, tile, pointer[0], a, scores, spare)
        _softmax(scores[:-2], allowed, places, d_scores[:-2])
        _loss(scores, given, objective, d_scores, report)
        if pointer is not None:
            point_backward(tiles, tile, pointer[0], a, d, d_scores, spare, sums)
        predict_backward(layers, a, d, sums)
        encode_backward(layers, tiles, tile, a, d, sums)
    totals = np.empty(_REPORTED, np.float32)
    for row in range(_REPORTED):
        totals[row] = total(load(report, row))
    return flattened(sums, layers), totals


@step
def _softmax(logits: np.ndarray, allowed: np.ndarray, places: np.ndarray, probs: np.ndarray) -> None:
    """Write the probabilities, and turn `logits` into their logarithms. A mask that allows nothing allows action 0."""
    best, mass = splat(HIDDEN), splat(0)
    if len(allowed):
        fetch(allowed, places, len(probs), probs)
        others = splat(0)
        for option in range(len(probs) - 1, -1, -1):
            is_allowed = load(probs, option) if option else load(probs, 0) + where(others, 0, 1)
            store(logits, option, where(is_allowed, load(logits, option), HIDDEN))
            others += is_allowed
    for option in range(len(probs)):
        best = maximum(load(logits, option), best)
    for option in range(len(probs)):
        store(probs, option, exp(load(logits, option) - best))
        mass += load(probs, option)
    share, log_mass = 1 / mass, log(mass)
    for option in range(len(probs)):
        store(probs, option, load(probs, option) * share)
        store(logits, option, load(logits, option) - best - log_mass)


@inline
def _clamp(value: Any, middle: Any, reach: float) -> Any:
    return minimum(maximum(value, middle - reach), middle + reach)


@step
def _loss(outputs: np.ndarray, given: np.ndarray, objective: Objective, d: np.ndarray, report: np.ndarray) -> None:
    """`outputs` holds log-probabilities and values. `d` holds the probabilities, and is left holding the gradient."""
    weight, actor_weight, advantage = load(given, _WEIGHT), load(given, _ACTOR_WEIGHT), load(given, _ADVANTAGE)
    options, log_ratio, entropy = len(outputs) - 2, -load(given, _LOG_PROB), splat(0)
    for option in range(options):
        log_ratio += where(abs(load(given, _ACTION) - option), 0, load(outputs, option))
        entropy -= load(d, option) * load(outputs, option)

    ratio = exp(log_ratio)
    gain, d_log_prob = log_ratio * advantage, -advantage
    if objective.is_clipped:
        free, clipped = ratio * advantage, _clamp(ratio, splat(1), objective.clip) * advantage
        gain, d_log_prob = minimum(free, clipped), where(free - clipped, 0, -free)
    for option in range(options):
        prob, is_taken = load(d, option), where(abs(load(given, _ACTION) - option), 0, 1)
        d_logit = d_log_prob * (is_taken - prob) + objective.entropy_coef * prob * (load(outputs, option) + entropy)
        store(d, option, d_logit * actor_weight * weight)

    value_loss = splat(0)
    for stream, share in enumerate((1 - objective.team_reward, objective.team_reward)):
        value, target = load(outputs, options + stream), load(given, _TARGETS + stream)
        error, held = value - target, _clamp(value, load(given, _VALUES + stream), objective.value_clip) - target
        value_loss += 0.5 * share * maximum(error * error, held * held)
        d_value = where(abs(held) - abs(error), 0, error)
        store(d, options + stream, d_value * (objective.value_loss_coef * share) * weight)

    kl, is_clipped = ratio - 1 - log_ratio, where(abs(ratio - 1) - objective.clip, actor_weight, 0)
    terms = -gain * actor_weight, value_loss, entropy * actor_weight, kl * actor_weight, is_clipped, weight
    for row, term in enumerate(terms):
        store(report, row, load(report, row) + term * weight)
