"""What the learners of action values share: their units, and how a network's outputs are read as Q."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fortattack.utils.errors import InputError
from fortattack.utils.threads import parallel_map
from master.config.settings import LearnerSettings
from master.learner.base import GradientLearner
from master.learner.moments import weighted_moments
from master.learner.needs import NEXT
from master.learner.optimiser import as_steps
from master.players.policy import NetworkPolicy
from master.rollout.buffer import Rollout
from models.layers.basic import Normaliser
from models.network import Inputs, Output

_LEAST_UNIT = 1e-12  # of reward, until there has been any


class ValueLearner(GradientLearner):
    """Its networks give values in units of a typical return, and read a standardised state.

    So it learns the same from rewards that are a thousand times larger or smaller.
    """

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings, seed: Any = 0) -> None:
        super().__init__(policy, settings, seed)
        if self.needs_state and not policy.state_size:
            raise InputError(f"{type(self).__name__} reads the global state: set policy.state_size and policy.agents")
        policy.trained_values = False, False
        self._state_moments = Normaliser(policy.state_size) if self.needs_state else None

    @property
    def _is_scaled(self) -> bool:
        return self.settings.normalize_values

    def to_reward(self, values: Tensor) -> Tensor:
        """From the networks' units to those of the reward. Until a return has been seen, every value is 0."""
        scale = self.policy.scale
        rewards = scale.restore(values[..., None])[..., 0]
        return rewards * (scale.updates > 0) if self._is_scaled else rewards

    def from_reward(self, returns: Tensor) -> Tensor:
        return self.policy.scale.standardise(returns[..., None])[..., 0]

    def as_inputs(self, arrays: dict[str, np.ndarray]) -> Inputs:
        """On the device, and with the state standardised."""
        inputs, moments = self.policy.to_device(arrays), self._state_moments
        self._own_modules.to(self.policy.device)
        return inputs | {key: moments(inputs[key]) for key in ("state", NEXT + "state") if moments and key in inputs}

    def evaluate(self, function: Callable[[Inputs], Tensor], batch: Inputs) -> Tensor:
        """`function` of a batch of any size, with no gradient."""

        @torch.no_grad()
        def job(rows: slice) -> Tensor:
            return function(as_steps({key: tensor[rows] for key, tensor in batch.items()}))

        return torch.cat(parallel_map(job, self.policy.jobs(len(batch["alive"]), batch["alive"].shape[1:].numel())))

    def track(self, arrays: dict[str, np.ndarray], returns: Tensor) -> None:
        """Move the units by a new batch, and by its moves' `returns` [S, N]. Every rank must call it."""
        weight = self.policy.to_device({"weight": arrays["weight"]})["weight"].flatten(0, -2)
        if self._state_moments:
            states = self.policy.to_device({"state": arrays["state"]})["state"].flatten(0, -2)
            steps = weight.amax(-1, keepdim=True)
            self._state_moments.update(self._cluster.sum(steps.sum()), *weighted_moments(states, steps, self._cluster))
        if self._is_scaled and self._cluster.sum(weight.sum()):
            # Each return counts by its size. Under their standard deviation, a rare reward would be an outlier.
            mean, variance = weighted_moments(returns.abs().reshape(-1, 1), weight.reshape(-1, 1), self._cluster)
            unit = torch.where(mean > 0, mean + variance / mean, 0).expand(2)
            self.policy.scale.update(torch.zeros_like(unit), unit.square(), least_spread=_LEAST_UNIT)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"epsilon": self.greedy_epsilon}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.greedy_epsilon = state["epsilon"]


def check_discrete(policy: NetworkPolicy, algo: str) -> None:
    if policy.network.continuous:
        raise InputError(f"{algo} needs discrete actions, and this game's are continuous: choose sac or ppo")
    if policy.network.architecture.critic != "own":
        raise InputError(f"{algo} has no critic apart from its Q-values: drop --critic state")


def q_values(policy: NetworkPolicy, output: Output, actions: Tensor) -> Tensor:
    """Q [S, N] of `actions`, by a duelling head: the agent's value, plus each choice's advantage over its mean."""
    choices = policy.actions.choices
    parts = output.logits.split(list(choices), dim=-1) if len(choices) > 1 else [output.logits]
    chosen = actions.reshape(*output.logits.shape[:2], len(parts), 1).unbind(2)
    advantages = (logits.gather(-1, own)[..., 0] - logits.mean(-1) for logits, own in zip(parts, chosen, strict=True))
    return sum(advantages, output.values[..., 0])


def best_actions(policy: NetworkPolicy, output: Output, inputs: Inputs) -> Tensor:
    """[S, N, ...]: those with the highest Q, of all that the mask allows."""
    any_noise = output.logits.new_full((*output.logits.shape[:2], *policy.actions.shape), 0.5)
    return policy.network.choice(output, inputs).greedy().sample(any_noise).long()


def epsilon_at(progress: float, settings: LearnerSettings) -> float:
    """The chance of a random action."""
    return float(np.interp(progress, [0, settings.exploration_share], [1, settings.final_epsilon]))


def rewards_with_wins(rollout: Rollout, settings: LearnerSettings, winners: np.ndarray) -> np.ndarray:
    """[T, B, N]: the game's rewards, mixed by `team_reward` with the score, which is paid to `winners` at the end."""
    win = settings.win_reward * (rollout.score * rollout.done)[..., None] * winners
    return ((1 - settings.team_reward) * rollout.reward + settings.team_reward * win).astype(np.float32)
