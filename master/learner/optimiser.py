"""Gradient descent over threads and ranks, which every learner shares."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fortattack.utils.compiling import cached_njit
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
        """The flat gradient of a minibatch's mean loss, and its mean report."""
        totals = self._totals(summed, batch, indices)
        means = totals[:-1] / totals[-1].clamp(min=1)
        return means[: self._size], means[self._size :]

    def step(self, summed: Summed, batch: Inputs, indices: Tensor, lr: float) -> Tensor:
        """One step. Returns the mean report, followed by the gradient's norm."""
        gradient, report = _clipped_means(self._totals(summed, batch, indices), self._size, self._max_norm)
        first = 0
        for adam in self._adams.values():
            adam.step(gradient[first : first + adam.size], lr)
            first += adam.size
        return report

    def _totals(self, summed: Summed, batch: Inputs, indices: Tensor) -> Tensor:
        """Threads and ranks each add up their own agents, and the count divides at the end. So the result is that of
        one pass over the joined minibatch, however unevenly the living are spread.
        """
        jobs = self._policy.jobs(len(indices), batch["alive"].shape[1:].numel())
        parts = parallel_map(lambda job: summed(batch, indices[job]), jobs)
        return self.cluster.sum(sum(parts[1:], start=parts[0]))

    def state_dict(self) -> dict[str, Any]:
        return {name: adam.state_dict() for name, adam in self._adams.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, adam in self._adams.items():
            if name == "adam" or name in state:  # a run may be resumed by a learner that has gained modules
                adam.load_state_dict(state[name])


def _clipped_means(totals: Tensor, size: int, max_norm: float) -> tuple[Tensor, Tensor]:
    """From what a `Summed` gives: the mean gradient [size], clipped; and the mean report, followed by its norm."""
    if totals.is_cpu and totals.dtype == torch.float32:
        gradient, report = _clipped_means_on_cpu(totals.numpy(force=True), size, float(max_norm))
        return torch.from_numpy(gradient), torch.from_numpy(report)
    means = totals[:-1] / totals[-1].clamp(min=1)
    norm = torch.linalg.vector_norm(means[:size])
    return means[:size] * (max_norm / (norm + 1e-6)).clamp(max=1), torch.cat([means[size:], norm[None]])


@cached_njit(error_model="numpy")
def _clipped_means_on_cpu(totals: np.ndarray, size: int, max_norm: float) -> tuple[np.ndarray, np.ndarray]:
    """The same in one call, as other threads wait for it."""
    count, squares = max(totals[-1], np.float32(1)), 0.0
    for total in totals[:size]:
        squares += np.float64(total) ** 2
    norm, report = np.sqrt(squares) / count, totals[size:] / count
    report[-1] = norm
    return totals[:size] * np.float32(min(max_norm / (norm + 1e-6), 1) / count), report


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
