"""A normaliser of observations, a linear layer that draws from its own generator, and constants on a device."""

import functools
import math

import numpy as np
import torch
from torch import Tensor, nn


class Normaliser(nn.Module):
    """Standardises the last axis by the moments of all that it has been shown. They are saved with the weights."""

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) * self.scale()).clamp(-10, 10)

    def scale(self) -> Tensor:
        """One over each column's spread. That is taken as at least float32's rounding, whatever the units are."""
        return (self.variance + (1e-6 * self.mean).square() + 1e-30).rsqrt()

    def update(self, count: Tensor, mean: Tensor, variance: Tensor) -> None:
        self.count += count
        rate, shift = (count / self.count.clamp(min=1)).float(), mean - self.mean
        self.mean += rate * shift
        self.variance.lerp_(variance + (1 - rate) * shift**2, rate)


def linear(inputs: int, outputs: int, generator: torch.Generator | None, gain: float = math.sqrt(2)) -> nn.Linear:
    """An orthogonal layer with zero bias. It draws from `generator` alone, never from torch's global state."""
    layer = nn.Linear.__new__(nn.Linear)  # its constructor draws weights, which is slow even on the meta device
    nn.Module.__init__(layer)
    layer.in_features, layer.out_features = inputs, outputs
    weight = torch.zeros(outputs, inputs)
    if generator is not None:  # without one, the caller is about to load weights
        nn.init.orthogonal_(weight, gain, generator=generator)
    layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(torch.zeros(outputs))
    return layer


def constant(array: np.ndarray, device: torch.device) -> Tensor:
    """A small array as a tensor. It is copied to a GPU only once, as each copy waits for all the work before it."""
    if device.type == "cpu":
        return torch.from_numpy(array)
    return _copy_once(array.tobytes(), array.dtype, array.shape, device)


@functools.lru_cache(maxsize=256)
@torch.inference_mode(False)  # or a tensor first made while acting could not be used in learning
def _copy_once(data: bytes, dtype: np.dtype, shape: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.from_numpy(np.frombuffer(data, dtype).reshape(shape).copy()).to(device)


def seeded(seed: int | None) -> torch.Generator | None:
    return None if seed is None else torch.Generator().manual_seed(seed)
