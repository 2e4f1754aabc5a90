"""Soft actor-critic (Haarnoja and others, 2018), with twin critics and a temperature that is learnt.

The critics read the actor's hidden state, as in DrQ, so they work with any network and with memory. Actions are
clipped and not squashed, as with every learner here, so the entropy is the Gaussian's own.
"""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn

from fortattack.utils.errors import InputError
from master.config.defaults import default_learner
from master.config.settings import LearnerSettings
from master.learner.base import Terms
from master.learner.replaying import ReplayLearner
from master.players.policy import NetworkPolicy
from models.central import CentralCritic
from models.network import Inputs

_WIDTH = 128  # of a critic
_FIRST_TEMPERATURE = 0.01  # in units of a typical return
_ENTROPY_PER_NUMBER = -1.0  # the target


class SAC(ReplayLearner):
    """An agent's critics value its own action or, with `critic="state"`, the team's joint action in the state."""

    algo = "sac"

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings | None = None, seed: Any = 0) -> None:
        network = policy.network
        if network.choices or not network.continuous:
            raise InputError("sac needs actions that are all continuous, and this game has a choice: choose ppo or vdn")
        self.needs_state = isinstance(network, CentralCritic)
        super().__init__(policy, settings or default_learner(self.algo), seed)
        inputs = network.architecture.width + network.continuous
        if isinstance(network, CentralCritic):
            network.critic.requires_grad_(False)  # it values no action, so ours take its place
            inputs += policy.state_size + policy.agents * network.continuous
        self.critics = nn.ModuleList(_critic(inputs) for _ in range(2))
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(_FIRST_TEMPERATURE)))

    def next_value(self, obs: Inputs) -> Tensor:
        hidden, choice = self._actor(obs)
        action = choice.sample(obs["noise"]).clamp(-1, 1)
        q = self._q(self.targets, hidden, action, action, obs).amin(0)
        return q + self.log_temperature.exp() * choice.entropy()

    def loss(self, batch: Inputs, target: Tensor) -> Terms:
        hidden, choice = self._actor(batch)
        played = batch["actions"].clamp(-1, 1)
        q = self._q(self.critics, hidden, played, played, batch)
        value_loss = nn.functional.huber_loss(q, target.expand_as(q), reduction="none").mean(0)

        # The actor climbs the critics' slope at a fresh action, except where that leads further out of bounds.
        drawn, entropy = choice.sample(batch["noise"]), choice.entropy()
        action = drawn.detach().clamp(-1, 1).requires_grad_()
        joint = torch.where(batch["weight"][..., None] > 0, action.detach(), played)  # others play as they did
        (slope,) = torch.autograd.grad(
            self._q(self.critics, hidden.detach(), action, joint, batch).amin(0).sum(), action
        )
        slope = torch.where((drawn.abs() > 1) & (slope * drawn > 0), 0, slope)
        temperature = self.log_temperature.exp().detach()
        # From far outside its bounds a mean would only ever play the bound, and never learn that it should come back.
        beyond = (choice.probs().abs() - 1).relu().square().sum(-1)
        action_loss = -(slope * drawn).sum(-1) - temperature * entropy + beyond

        wanted_entropy = _ENTROPY_PER_NUMBER * (choice.std() > 0).sum(-1)  # a mask may leave numbers out
        temperature_loss = self.log_temperature * (entropy.detach() - wanted_entropy)
        figures = {"value_loss": value_loss, "q": self.to_reward(q.mean(0)), "error": (q - target).abs().mean(0)}
        figures |= {"entropy": entropy, "temperature": temperature.expand_as(entropy)}
        return value_loss + action_loss + temperature_loss, figures

    @torch.no_grad()
    def update_targets(self) -> None:
        for target, live in zip(self.targets.parameters(), self.critics.parameters(), strict=True):
            target.lerp_(live, 1 / self.settings.target_interval)

    def _actor(self, obs: Inputs) -> tuple[Tensor, Any]:
        """Hidden states [S, N, width], and the distribution of actions."""
        own = {key: tensor for key, tensor in obs.items() if key != "state"}
        output = self.policy.network(own)
        if output.hidden is None:
            raise InputError("sac's critics read the network's hidden state: give your network's Output a hidden")
        return output.hidden, self.policy.network.choice(output, own)

    def _q(self, critics: nn.ModuleList, hidden: Tensor, action: Tensor, joint: Tensor, obs: Inputs) -> Tensor:
        """Both critics' values [2, S, N] of each agent's `action` [S, N, C], where its teammates' are `joint`."""
        parts = [hidden, action]
        if self.needs_state:
            agents = hidden.shape[1]
            teammates = obs["alive"][:, None] & ~torch.eye(agents, dtype=torch.bool, device=hidden.device)
            parts += [obs["state"][:, None].expand(-1, agents, -1), (joint[:, None] * teammates[..., None]).flatten(2)]
        inputs = torch.cat(parts, dim=-1)
        return torch.stack([critic(inputs)[..., 0] for critic in critics])


def _critic(inputs: int) -> nn.Module:
    """The layer norm keeps the values of actions that were never tried from running away."""
    first = nn.Linear(inputs, _WIDTH), nn.LayerNorm(_WIDTH), nn.ReLU()
    return nn.Sequential(*first, nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))
