"""Maximum likelihood on recorded actions, with a critic fitted to the recorded returns."""

import functools
import itertools
import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from fortattack.envs.arena import movers
from master.cloning.examples import Examples
from master.cloning.settings import CloneSettings
from master.cluster import Cluster
from master.learner.moments import update_normalisers, weighted_moments
from master.learner.optimiser import Optimiser, as_steps, mean_report
from master.players.policy import NetworkPolicy
from models.layers.actions import Product
from models.network import Inputs

_REPORTED = ("action_loss", "value_loss")
_MAX_GRAD_NORM = 1.0
# In halves of a number's range. A teacher with no noise would shrink the spread without end wherever the clone is
# already right, and those steps would drown the gradient of the rest.
_BLUR = 0.05


def fit(
    policy: NetworkPolicy, examples: Examples, settings: CloneSettings, rng: np.random.Generator
) -> Iterator[dict[str, float]]:
    """Fit `policy` in place, and yield each epoch's metrics. The clock stands still while the caller has them."""
    optimiser = Optimiser(policy, _MAX_GRAD_NORM, Cluster())
    loss = optimiser.autograd(functools.partial(_loss, policy, settings.value_loss_coef))
    _set_scales(policy, optimiser, examples)
    optimiser.gradient(loss, *_whole(next(iter(examples))))  # kernels compile before the clock starts

    seconds = progress = 0.0
    for epoch in itertools.count():
        began, reports = time.perf_counter() - seconds, []
        examples.recall()
        minibatches = examples.minibatches(settings.batch_size, rng)
        for done, sequences in enumerate(minibatches, start=1):
            reports.append(optimiser.step(loss, *_whole(examples.batch(sequences)), settings.lr * (1 - progress)))
            seconds, epochs = time.perf_counter() - began, epoch + done / len(minibatches)
            progress = min(1, seconds / settings.time_limit if settings.time_limit else epochs / settings.epochs)
            if progress == 1:
                break
        yield {"epochs": epochs, "seconds": seconds, "progress": progress} | mean_report(reports, _REPORTED)
        if progress == 1:
            return


def _loss(policy: NetworkPolicy, value_loss_coef: float, batch: Inputs) -> tuple[Tensor, Tensor]:
    """The loss summed over agents; and the sums of `_REPORTED`, followed by the number of agents."""
    output, weight = policy.network(batch), batch["weight"].float()
    choice = policy.network.choice(output, batch)
    action_loss = -choice.log_prob(batch["actions"])
    if isinstance(choice, Product):  # the likelihood to expect if the teacher's numbers had that much more noise
        spread = choice.std()
        action_loss = action_loss + (spread > 0).mul(_BLUR / spread.clamp(min=1e-6)).square().sum(-1) / 2
    value_loss = 0.5 * (output.values - policy.scale.standardise(batch["targets"])).square().mean(-1)
    sums = torch.stack([action_loss, value_loss, weight]).flatten(1) @ weight.flatten()
    return sums[0] + value_loss_coef * sums[1], sums.detach()


def _set_scales(policy: NetworkPolicy, optimiser: Optimiser, examples: Examples) -> None:
    """All the data is there from the start, so observations and returns are standardised once and for all."""
    targets = []
    for batch in examples:
        update_normalisers(policy.network, as_steps(batch), optimiser.cluster)
        targets.append(as_steps(batch)["targets"][movers(as_steps(batch))])
    returns = torch.cat(targets)
    policy.scale.update(*weighted_moments(returns, returns.new_ones(()), optimiser.cluster))


def _whole(batch: Inputs) -> tuple[Inputs, Tensor]:
    """A minibatch as `Optimiser` takes one. Only it goes to the device, so a recording may be larger than a GPU."""
    return batch, torch.arange(len(batch["alive"]), device=batch["alive"].device)
