"""The running mean and spread of returns, so that a critic can predict standardised ones."""

import torch
from torch import Tensor, nn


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

    def update(self, mean: Tensor, variance: Tensor, least_variance: float = _LEAST_VARIANCE) -> None:
        """Blend in the moments [2] of a rollout's returns."""
        self.updates += 1
        rate = 1 / self.updates.clamp(max=self._MEMORY)
        shift = mean - self.mean
        self.mean += rate * shift
        self.variance.lerp_(variance + (1 - rate) * shift**2, rate).clamp_(min=least_variance)

    def standardise(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.variance.sqrt()

    def restore(self, outputs: Tensor) -> Tensor:
        return torch.addcmul(self.mean, outputs, self.variance.sqrt())
