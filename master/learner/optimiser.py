"""Gradient descent over threads and ranks, which every learner shares."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from fortattack.utils.errors import DivergedError
from fortattack.utils.threads import parallel_map
from master.cluster import Cluster
from master.learner.adam import Adam
from master.learner.moments import weighted_moments
from master.learner.muon import Muon
from master.players.policy import NetworkPolicy
from models.network import Inputs

# From a minibatch: the loss summed over agents; and sums to report, followed by the number of agents.
Loss = Callable[[Inputs], tuple[Tensor, Tensor]]
# From a batch and indices into it: the flat gradient of that loss, followed by those sums.
Summed = Callable[[Inputs, Tensor], Tensor]


class Optimiser:
    def __init__(
        self, policy: NetworkPolicy, max_grad_norm: float, cluster: Cluster | None = None, kind: str = "adam"
    ) -> None:
        self._policy, self._max_norm, self.cluster = policy, max_grad_norm, cluster or Cluster.current()
        self._parameters = [parameter for parameter in policy.network.parameters() if parameter.requires_grad]
        self.trains_all = len(self._parameters) == len([*policy.network.parameters()])
        self._size = sum(parameter.numel() for parameter in self._parameters)
        self.adam = {"adam": Adam, "muon": Muon}[kind](self._parameters)

    def autograd(self, loss: Loss) -> Summed:
        """The plain way to a loss's gradient."""

        def summed(batch: Inputs, indices: Tensor) -> Tensor:
            total, sums = loss(as_steps({key: tensor.index_select(0, indices) for key, tensor in batch.items()}))
            gradients = torch.autograd.grad(total, self._parameters, materialize_grads=True)
            return torch.cat([*(gradient.flatten() for gradient in gradients), sums])

        return summed

    def gradient(self, summed: Summed, batch: Inputs, indices: Tensor) -> tuple[Tensor, Tensor]:
        """The flat gradient of a minibatch's mean loss, and its mean report.

        Threads and ranks each add up their own agents, and the count divides at the end. So the result is that of
        one pass over the joined minibatch, however unevenly the living are spread.
        """
        jobs = self._policy.jobs(len(indices), batch["alive"].shape[1:].numel())
        parts = parallel_map(lambda job: summed(batch, indices[job]), jobs)
        totals = self.cluster.sum(sum(parts[1:], start=parts[0]))
        means = totals[:-1] / totals[-1].clamp(min=1)
        return means[: self._size], means[self._size :]

    def step(self, summed: Summed, batch: Inputs, indices: Tensor, lr: float) -> Tensor:
        """One step. Returns the mean report, followed by the gradient's norm."""
        gradient, report = self.gradient(summed, batch, indices)
        norm = torch.linalg.vector_norm(gradient)
        self.adam.step(gradient * (self._max_norm / (norm + 1e-6)).clamp(max=1), lr)
        return torch.cat([report, norm[None]])

    def normalise(self, batch: Inputs) -> None:
        """Let the network's normalisers learn from `batch`. Call it last, as it changes what the policy does."""
        for normaliser, rows in self._policy.network.samples(as_steps(batch)):
            count = self.cluster.sum(torch.tensor(len(rows), device=rows.device))
            normaliser.update(count, *weighted_moments(rows, rows.new_ones(()), self.cluster))


def as_steps(batch: Inputs) -> Inputs:
    """A batch with "memory" [S, N, width] holds sequences [S, T, ...], which a network takes end to end."""
    if "memory" not in batch:
        return batch
    return {key: tensor if key == "memory" else tensor.flatten(0, 1) for key, tensor in batch.items()}


def mean_report(reports: Sequence[Tensor], names: Sequence[str]) -> dict[str, float]:
    """What `Optimiser.step` gave, averaged. This is an update's one wait for a GPU."""
    means = torch.stack(list(reports)).mean(0)
    if not means.isfinite().all():
        raise DivergedError("the loss is no longer finite; a lower --lr may help")
    return dict(zip((*names, "gradient_norm"), means.tolist(), strict=True))
