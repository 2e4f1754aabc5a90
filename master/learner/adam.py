"""Adam (Kingma and Ba, 2015) on one flat vector.

A step costs the same however many layers share the weights, and importing torch.optim would add a second to start-up.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fortattack.utils.compiling import cached_njit
from fortattack.utils.errors import InputError

BETAS, _EPSILON = (0.9, 0.999), 1e-8


class Adam:
    def __init__(self, parameters: Sequence[Tensor]) -> None:
        """From now on the parameters are views of one vector. If another optimiser has made one, both share it."""
        self._first, size = parameters[0], sum(parameter.numel() for parameter in parameters)
        storage, places = self._first.untyped_storage(), itertools.accumulate((p.nbytes for p in parameters), initial=0)
        is_flat = all(p.data_ptr() == storage.data_ptr() + at for p, at in zip(parameters, places, strict=False))
        if is_flat and storage.nbytes() == size * self._first.element_size():
            self._weights = self._first.detach().as_strided((size,), (1,), 0)
        else:
            self._weights = torch.nn.utils.parameters_to_vector(parameters).detach()
            torch.nn.utils.vector_to_parameters(self._weights, parameters)
        self._mean, self._square = torch.zeros_like(self._weights), torch.zeros_like(self._weights)
        self.size, self._steps = size, 0

    def step(self, gradient: Tensor, lr: float) -> None:
        if gradient.shape != self._weights.shape:  # the kernel checks no bounds
            raise ValueError(f"the gradient must have shape [{self.size}], not {list(gradient.shape)}")
        if self._first.data_ptr() != self._weights.data_ptr():
            raise InputError(
                "this learner's network has been moved or given other weights: make the learner after that"
            )
        self._steps += 1
        mean_bias, square_bias = (1 - beta**self._steps for beta in BETAS)
        rate, epsilon = lr * square_bias**0.5 / mean_bias, _EPSILON * square_bias**0.5
        if gradient.is_cpu and gradient.dtype == self._weights.dtype == torch.float32:
            arrays = (each.numpy(force=True) for each in (self._weights, self._mean, self._square, gradient))
            _step(*arrays, rate, epsilon)
        else:
            self._mean.lerp_(gradient, 1 - BETAS[0])
            self._square.lerp_(gradient.square(), 1 - BETAS[1])
            self._weights.addcdiv_(self._mean, self._square.sqrt().add_(epsilon), value=-rate)

    def state_dict(self) -> dict[str, Any]:
        return {"mean": self._mean, "square": self._square, "steps": self._steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._mean.copy_(state["mean"])
        self._square.copy_(state["square"])
        self._steps = state["steps"]


@cached_njit(error_model="numpy")
def _step(
    weights: np.ndarray, mean: np.ndarray, square: np.ndarray, gradient: np.ndarray, rate: float, epsilon: float
) -> None:
    """The same in one call, as other threads wait for it."""
    for i in range(len(weights)):
        mean[i] += np.float32(1 - BETAS[0]) * (gradient[i] - mean[i])
        square[i] += np.float32(1 - BETAS[1]) * (gradient[i] * gradient[i] - square[i])
        weights[i] -= np.float32(rate) * mean[i] / (np.sqrt(square[i]) + np.float32(epsilon))
