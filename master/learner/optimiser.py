"""Gradient descent over threads and ranks, which every learner shares."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fortattack.utils.errors import DivergedError
from fortattack.utils.threads import parallel_map
from master.cluster import Cluster
from master.learner.adam import Adam
from master.learner.muon import Muon
from master.players.policy import NetworkPolicy
from models.network import Inputs

# From a minibatch: the loss summed over agents; and sums to report, followed by the number of agents.
Loss = Callable[[Inputs], tuple[Tensor, Tensor]]
# From a batch and indices into it: the flat gradient of that loss, followed by those sums.
Summed = Callable[[Inputs, Tensor], Tensor]


class Optimiser:
    """Trains a policy's network and, under the same loss and the same limit on the gradient, a learner's `modules`."""

    def __init__(
        self,
        policy: NetworkPolicy,
        max_grad_norm: float,
        cluster: Cluster | None = None,
        kind: str = "adam",
        modules: nn.Module | None = None,
    ) -> None:
        self._policy, self._max_norm, self.cluster = policy, max_grad_norm, cluster or Cluster.current()
        in_network = {id(weight) for weight in policy.network.parameters()}
        of_network = [weight for weight in policy.network.parameters() if weight.requires_grad]
        of_modules = [w for w in (modules or nn.Module()).parameters() if w.requires_grad and id(w) not in in_network]
        self.has_modules = bool(of_modules)
        self._parameters = of_network + of_modules
        self._size = sum(weight.numel() for weight in self._parameters)
        # The network has a flat vector to itself, which the kernels read and other learners may share.
        method = Muon if kind == "muon" else Adam
        self._adams = {"adam": method(of_network)} | ({"modules_adam": method(of_modules)} if of_modules else {})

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
        clipped = gradient * (self._max_norm / (norm + 1e-6)).clamp(max=1)
        adams = self._adams.values()
        for adam, part in zip(adams, clipped.split([adam.size for adam in adams]), strict=True):
            adam.step(part, lr)
        return torch.cat([report, norm[None]])

    def state_dict(self) -> dict[str, Any]:
        return {name: adam.state_dict() for name, adam in self._adams.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, adam in self._adams.items():
            if name == "adam" or name in state:  # a run may be resumed by a learner that has gained modules
                adam.load_state_dict(state[name])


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
