"""Adam (Kingma and Ba, 2015) on one flat vector.

A step is six operations however many layers there are, and importing torch.optim would add a second to start-up.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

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
        if self._first.data_ptr() != self._weights.data_ptr():
            raise InputError(
                "this learner's network has been moved or given other weights: make the learner after that"
            )
        self._steps += 1
        mean_bias, square_bias = (1 - beta**self._steps for beta in BETAS)
        self._mean.lerp_(gradient, 1 - BETAS[0])
        self._square.lerp_(gradient.square(), 1 - BETAS[1])
        spread = self._square.sqrt().add_(_EPSILON * square_bias**0.5)
        self._weights.addcdiv_(self._mean, spread, value=-lr * square_bias**0.5 / mean_bias)

    def state_dict(self) -> dict[str, Any]:
        return {"mean": self._mean, "square": self._square, "steps": self._steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._mean.copy_(state["mean"])
        self._square.copy_(state["square"])
        self._steps = state["steps"]
