"""Means and variances over living agents, on all ranks."""

import torch
from torch import Tensor, nn

from master.cluster import Cluster


def weighted_moments(values: Tensor, weights: Tensor, cluster: Cluster) -> tuple[Tensor, Tensor]:
    """Mean and variance [C] of `values` [S, C], under weights that broadcast to it. Both are 0 with no weight."""
    values, weights = values.double(), weights.double().expand_as(values)
    weighted = values * weights
    count, total, squares = cluster.sum(torch.stack([weights.sum(0), weighted.sum(0), (weighted * values).sum(0)]))
    mean = total / count.clamp(min=1)
    return mean.float(), (squares / count.clamp(min=1) - mean**2).clamp(min=0).float()


class ValueScale(nn.Module):
    """Between a critic's two outputs and the units of reward and score. It is the identity until first updated."""

    mean: Tensor
    variance: Tensor
    updates: Tensor

    _MEMORY = 200  # updates; slow enough for the critic to keep up
    _LEAST_VARIANCE = 1e-2

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(2))
        self.register_buffer("variance", torch.ones(2))
        self.register_buffer("updates", torch.zeros(()))

    def update(self, mean: Tensor, variance: Tensor) -> None:
        """Blend in the moments [2] of a rollout's returns."""
        self.updates += 1
        rate = 1 / self.updates.clamp(max=self._MEMORY)
        shift = mean - self.mean
        self.mean += rate * shift
        self.variance.lerp_(variance + (1 - rate) * shift**2, rate).clamp_(min=self._LEAST_VARIANCE)

    def standardise(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.variance.sqrt()

    def restore(self, outputs: Tensor) -> Tensor:
        return torch.addcmul(self.mean, outputs, self.variance.sqrt())
