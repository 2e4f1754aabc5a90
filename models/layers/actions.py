"""The action heads: the only place that knows what kind of thing an action is.

Each takes its randomness as `noise`, uniform in [0, 1) and shaped like the actions, so the caller owns all chance.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

_FORBIDDEN = -1e30
# A Gaussian's spread, in halves of its range, is 0.6 at first and at most 1.2. It can fall far, since the range of a
# game's actions says nothing of the precision that they need.
LEAST_LOG_STD, _MOST_LOG_STD, _FIRST_LOG_STD = -12.0, 0.2, -0.485328


class Categorical:
    """One of several actions for each agent, from logits [..., actions].

    An action that `mask` forbids is never drawn. A mask that allows nothing allows action 0.
    """

    def __init__(self, logits: Tensor, mask: Tensor | None = None) -> None:
        # Actions first: torch is ten times faster along a long stride than along a few adjacent floats.
        self._log_probs = masked(logits, mask).movedim(-1, 0).log_softmax(0)

    def probs(self) -> Tensor:
        """[..., actions]"""
        return self._log_probs.exp().movedim(0, -1)

    def sample(self, noise: Tensor) -> Tensor:
        cumulative = self._log_probs.exp().cumsum(0)
        return (cumulative[:-1] < (1 - noise) * cumulative[-1]).sum(0)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self._log_probs.gather(0, actions[None])[0]

    def entropy(self) -> Tensor:
        return -(self._log_probs.exp() * self._log_probs).sum(0)

    def greedy(self, epsilon: float = 0.0) -> "Categorical":
        """The likeliest action or, with chance `epsilon`, any that is allowed."""
        allowed = self._log_probs > _FORBIDDEN / 2
        # ONNX's tracer would fix the sizes of a tensor to scatter into.
        options = torch.arange(allowed.shape[0], device=allowed.device)
        best = (self._log_probs.argmax(0)[..., None] == options).movedim(-1, 0)
        probs = (1 - epsilon) * best + epsilon * allowed / allowed.sum(0)
        return Categorical(probs.log().clamp(min=_FORBIDDEN).movedim(0, -1))

    def tempered(self, temperature: float) -> "Categorical":
        """With each probability to the power of 1 / `temperature`: flatter above 1, and sharper below."""
        return Categorical((self._log_probs / temperature).clamp(min=_FORBIDDEN).movedim(0, -1))


class Gaussian:
    """Numbers [..., C] that the arena clips to [-1, 1]. Where `used` is false, one is 0 and counts for nothing."""

    def __init__(self, mean: Tensor, log_std: Tensor, used: Tensor | float = 1.0) -> None:
        self._mean, self._log_std, self._used = mean, log_std, used

    def probs(self) -> Tensor:
        """The means, as a number has no probability."""
        return self._mean * self._used

    def std(self) -> Tensor:
        return self._log_std.exp() * self._used

    def sample(self, noise: Tensor) -> Tensor:
        return (self._mean + self._log_std.exp() * standard_normal(noise)) * self._used

    def log_prob(self, actions: Tensor) -> Tensor:
        distance = (actions - self._mean) / self._log_std.exp()
        return -((distance.square() / 2 + self._log_std + math.log(2 * math.pi) / 2) * self._used).sum(-1)

    def entropy(self) -> Tensor:
        return ((self._log_std + math.log(2 * math.pi * math.e) / 2) * self._used).sum(-1)

    def greedy(self) -> "Gaussian":
        """The mean, with a spread far below what float32 can show."""
        return Gaussian(self._mean, torch.full_like(self._log_std, -60), self._used)

    def tempered(self, temperature: float) -> "Gaussian":
        """With its spread times `temperature`. The root of that would hardly loosen a trained one."""
        return Gaussian(self._mean, self._log_std + math.log(temperature), self._used)


class Product:
    """Independent choices and then numbers, whose actions lie side by side: [..., choices + numbers]."""

    def __init__(self, choices: Sequence[Categorical], numbers: Gaussian) -> None:
        self._choices, self._numbers = choices, numbers

    def probs(self) -> Tensor:
        return torch.cat([*(choice.probs() for choice in self._choices), self._numbers.probs()], dim=-1)

    def std(self) -> Tensor:
        """[..., numbers]"""
        return self._numbers.std()

    def sample(self, noise: Tensor) -> Tensor:
        chosen = (choice.sample(noise[..., part])[..., None] for part, choice in enumerate(self._choices))
        return torch.cat([*chosen, self._numbers.sample(noise[..., len(self._choices) :])], dim=-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        chosen = (choice.log_prob(actions[..., part].long()) for part, choice in enumerate(self._choices))
        return sum(chosen, self._numbers.log_prob(actions[..., len(self._choices) :]))

    def entropy(self) -> Tensor:
        return sum((choice.entropy() for choice in self._choices), self._numbers.entropy())

    def greedy(self, epsilon: float = 0.0) -> "Product":
        return Product([choice.greedy(epsilon) for choice in self._choices], self._numbers.greedy())

    def tempered(self, temperature: float) -> "Product":
        return Product([choice.tempered(temperature) for choice in self._choices], self._numbers.tempered(temperature))


def distribution(
    outputs: Tensor, mask: Tensor | None, choices: Sequence[int], continuous: int, least_log_std: float = LEAST_LOG_STD
) -> Categorical | Product:
    """From a head's outputs: each choice's logits, each number's mean, and then each number's spread."""
    if len(choices) == 1 and not continuous:
        return Categorical(outputs, mask)
    *logits, means, spreads = outputs.split([*choices, continuous, continuous], dim=-1)
    span, offset = log_std_curve(least_log_std)
    log_stds = least_log_std + span * (spreads + offset).sigmoid()
    if mask is None:
        return Product([*map(Categorical, logits)], Gaussian(means, log_stds))
    *allowed, used = mask.split([*choices, continuous], dim=-1)
    return Product([*map(Categorical, logits, allowed)], Gaussian(means, log_stds, used))


def log_std_curve(least: float) -> tuple[float, float]:
    """The span and the offset of log(spread) = least + span · sigmoid(output + offset)."""
    return _MOST_LOG_STD - least, math.log((_FIRST_LOG_STD - least) / (_MOST_LOG_STD - _FIRST_LOG_STD))


def standard_normal(noise: Tensor) -> Tensor:
    return torch.special.ndtri(noise.clamp(min=1e-7))


def masked(logits: Tensor, mask: Tensor | None) -> Tensor:
    if mask is None:
        return logits
    mask = torch.cat([mask[..., :1] | ~mask.any(-1, keepdim=True), mask[..., 1:]], dim=-1)
    return logits.masked_fill(~mask, _FORBIDDEN)
