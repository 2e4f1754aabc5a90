"""Muon (Jordan and others, 2024) for the hidden matrices, and Adam for the other weights."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fortattack.utils.threads import parallel_map
from master.learner.adam import BETAS, Adam

_NARROWEST = 17  # a matrix with a shorter side is taken for a layer of inputs or of outputs
_SIZE = 0.4  # the root mean square of a step, in learning rates. Adam's is about 0.2
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5


class Muon(Adam):
    """Its momentum is Adam's, so a run may change from one to the other."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        super().__init__(parameters)
        ends = torch.tensor([parameter.numel() for parameter in parameters]).cumsum(0).tolist()
        self._matrices = [
            (slice(end - parameter.numel(), end), parameter.shape)
            for parameter, end in zip(parameters, ends, strict=True)
            if parameter.ndim == 2 and min(parameter.shape) >= _NARROWEST
        ]
        self._matrices.sort(key=lambda matrix: -matrix[1].numel())  # so that the threads finish together

    def step(self, gradient: Tensor, lr: float) -> None:
        before = self._weights.clone()
        super().step(gradient, lr)
        ahead = gradient.lerp(self._mean, BETAS[0])  # Nesterov's momentum

        def step_matrix(matrix: tuple[slice, torch.Size]) -> None:
            span, shape = matrix
            direction = orthogonalised(ahead[span].view(shape))
            size = lr * _SIZE * max(shape) ** 0.5
            torch.sub(before[span].view(shape), direction, alpha=size, out=self._weights[span].view(shape))

        list((parallel_map if gradient.is_cpu else map)(step_matrix, self._matrices))


def orthogonalised(matrix: Tensor) -> Tensor:
    """With the same singular vectors, and singular values near 1: by Newton and Schulz's iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    (a, b, c), x = _QUINTIC, matrix / (torch.linalg.matrix_norm(matrix) + 1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
