"""How well recorded actions are foreseen: by a clone, and by a guess that looks at nothing but the mask."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from fortattack.envs.spaces import Actions
from master.learner.optimiser import as_steps
from master.players.policy import NetworkPolicy
from models.layers.actions import Categorical, Gaussian, Product
from models.network import Inputs

# From B steps of N agents: what they would do, and the returns [B, N] that they expect.
Guess = Callable[[Inputs], tuple[Categorical | Product, Tensor]]

_LEAST_STD = 0.05  # as a network's is


@dataclass(frozen=True)
class Scores:
    """Means over agents' moves. Each is None where there is nothing of its kind."""

    accuracy: float | None  # the share of open choices in which the likeliest option was the recorded one
    error: float | None  # of the continuous numbers, which run from -1 to 1: the root of the mean square
    log_likelihood: float | None  # of a whole action, in nats
    explained_variance: float | None  # of the agents' own returns


def guess_of(policy: NetworkPolicy) -> Guess:
    def guess(batch: Inputs) -> tuple[Categorical | Product, Tensor]:
        output = policy.network(batch)
        return policy.network.choice(output, batch), policy.scale.restore(output.values)[..., 0]

    return guess


def majority_guess(batches: Iterable[Inputs], actions: Actions) -> Guess:
    """Each allowed option as often as it is taken in `batches`, and each number with its mean and spread there."""
    discrete = len(actions.choices)
    counts: list[Tensor | int] = [1] * discrete  # so that no option is impossible
    moments: Tensor | int = 0
    for batch in map(as_steps, batches):
        taken, used = _taken(batch, actions)
        for part, options in enumerate(actions.choices):
            counts[part] = counts[part] + taken[used[:, part], part].long().bincount(minlength=options)
        moments = moments + torch.stack([(used * taken.double() ** power)[:, discrete:].sum(0) for power in range(3)])
    _, means, squares = torch.as_tensor(moments) / torch.as_tensor(moments)[0].clamp(min=1)
    log_stds = (squares - means**2).clamp(min=_LEAST_STD**2).log() / 2

    def guess(batch: Inputs) -> tuple[Categorical | Product, Tensor]:
        *allowed, used = _masks(batch, actions)
        choices = [
            Categorical(torch.as_tensor(n).log().expand(m.shape), m) for n, m in zip(counts, allowed, strict=True)
        ]
        numbers = Gaussian(means.float(), log_stds.float(), used)
        return Product(choices, numbers) if actions.shape else choices[0], 0 * batch["targets"][..., 0]

    return guess


@torch.no_grad()
def score(guess: Guess, batches: Iterable[Inputs], actions: Actions) -> Scores:
    discrete, hits, misses, log_probs, returns, residuals = len(actions.choices), [], [], [], [], []
    for batch in map(as_steps, batches):
        (choice, values), (taken, used), alive = guess(batch), _taken(batch, actions), batch["weight"]
        likeliest = choice.greedy().sample(torch.full_like(batch["actions"], 0.5, dtype=torch.float32))
        likeliest = likeliest[alive].reshape(taken.shape)
        hits.append((likeliest == taken)[:, :discrete][used[:, :discrete]])
        misses.append((likeliest.clamp(-1, 1) - taken.clamp(-1, 1))[:, discrete:][used[:, discrete:]])  # as played
        log_probs.append(choice.log_prob(batch["actions"])[alive])
        returns.append(batch["targets"][..., 0][alive])
        residuals.append(returns[-1] - values[alive])
    square, spread = _mean(torch.cat(misses) ** 2), _variance(torch.cat(returns))
    return Scores(
        accuracy=_mean(torch.cat(hits)),
        error=None if square is None else math.sqrt(square),
        log_likelihood=_mean(torch.cat(log_probs)),
        explained_variance=1 - _variance(torch.cat(residuals)) / spread if spread > 1e-8 else None,
    )


def _masks(batch: Inputs, actions: Actions) -> tuple[Tensor, ...]:
    """The mask of each choice, and then that of all the numbers."""
    everything = batch["alive"].new_ones(()).expand(*batch["alive"].shape, actions.mask_size)
    return batch.get("action_mask", everything).split([*actions.choices, actions.continuous], dim=-1)


def _taken(batch: Inputs, actions: Actions) -> tuple[Tensor, Tensor]:
    """The actions of those who moved [R, parts], and in which parts each had a say: a forced move earns no credit."""
    *allowed, numbers = _masks(batch, actions)
    used = torch.cat([*(mask.sum(-1, keepdim=True) > 1 for mask in allowed), numbers], dim=-1)[batch["weight"]]
    return batch["actions"][batch["weight"]].reshape(used.shape), used


def _mean(values: Tensor) -> float | None:
    return float(values.double().mean()) if len(values) else None


def _variance(values: Tensor) -> float:
    return float(values.double().var(correction=0)) if len(values) else 0.0
