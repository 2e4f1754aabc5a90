"""Telling decisions from forced moves, in which the action mask leaves one way to act."""

from collections.abc import Sequence

import torch
from torch import Tensor


def has_choice(mask: Tensor, choices: Sequence[int]) -> Tensor:
    """An action mask [..., mask size] -> bool [...]: whether it allows a number, or two options of any choice."""
    *options, numbers = mask.split([*choices, mask.shape[-1] - sum(choices)], dim=-1)
    return torch.stack([numbers.any(-1), *(allowed.sum(-1) > 1 for allowed in options)]).any(0)
