"""The running mean and spread of returns, so that a critic can predict standardised ones."""

import torch
from torch import Tensor, nn

_MEMORY = 200  # updates; slow enough for the critic to keep up
_NO_SPREAD = 1e-12


class ValueScale(nn.Module):
    """Between a critic's two outputs and the units of reward and score. It is the identity until first updated."""

    mean: Tensor
    variance: Tensor
    updates: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(2))
        self.register_buffer("variance", torch.ones(2))
        self.register_buffer("updates", torch.zeros(()))

    def assume_no_pay(self) -> None:
        """Until the first update, give values of zero, as an untrained critic's would be in no units at all."""
        if not self.updates:
            self.variance.fill_(_NO_SPREAD**2)

    def update(self, mean: Tensor, variance: Tensor, least_spread: float = 0.1) -> None:
        """Blend in the moments [2] of a rollout's returns."""
        self.updates += 1
        rate = 1 / self.updates.clamp(max=_MEMORY)
        shift = mean - self.mean
        self.mean += rate * shift
        self.variance.lerp_(variance + (1 - rate) * shift**2, rate)
        self.variance.clamp_(min=(1e-4 * self.mean).square().clamp(min=max(least_spread, _NO_SPREAD) ** 2))

    def standardise(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.variance.sqrt()

    def restore(self, outputs: Tensor) -> Tensor:
        return torch.addcmul(self.mean, outputs, self.variance.sqrt())
