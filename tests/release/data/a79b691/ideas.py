"""Networks and learners of a user's own. Stored runs hold a hash of this file, so it must never change."""

import numpy as np
import torch
from torch import nn

from master import PPO
from models import Network, Output, TeamNetwork


def flat_size(shapes):
    return sum(int(np.prod(shape)) for shape in shapes.values())


def flat(obs, keys):
    return torch.cat([obs[key].flatten(2).float() for key in keys], dim=-1)


class Body(nn.Module):
    """Reads every key that the manual promises it."""

    def __init__(self, shapes, width, gain=1.0):
        super().__init__()
        self.keys = [key for key in ("own", "teammates", "opponents", "map0", "map1") if key in shapes]
        self.gain, self.layer = gain, nn.Linear(flat_size({key: shapes[key] for key in self.keys}), width)

    def forward(self, obs):
        return (self.gain * self.layer(flat(obs, self.keys))).tanh()


class Whole(Network):
    def __init__(self, shapes, choices, width):
        super().__init__()
        self.body, self.actor, self.critic = Body(shapes, width), nn.Linear(width, sum(choices)), nn.Linear(width, 2)

    def forward(self, inputs, attention=False):
        hidden = self.body(inputs)
        return Output(logits=self.actor(hidden), values=self.critic(hidden))


class Subclass(TeamNetwork):
    """A built-in network with a weight of its own."""

    def __init__(self, width, seed):
        super().__init__(width=width, seed=seed)
        self.lean = nn.Parameter(torch.linspace(-1, 1, 8))

    def forward(self, inputs, attention=False):
        output = super().forward(inputs, attention)
        return Output(logits=output.logits + self.lean, values=output.values)


class Halved(PPO):
    def action_loss(self, log_ratio, advantage):
        return super().action_loss(log_ratio, advantage.clamp(min=-0.5))


class NextReward:
    """A whole learner on torch.optim, whose stored state goes by the order of the network's parameters."""

    def __init__(self, policy, settings, seed):
        self.policy, self.optimiser = policy, torch.optim.Adam(policy.network.parameters(), settings.lr, eps=1e-5)

    def wrap_horizon(self, rollout, played):
        own = {"actions": rollout.actions, "reward": rollout.reward * (played & rollout.alive)}
        self.batch = self.policy.to_device({key: np.concatenate(x) for key, x in (rollout.observations | own).items()})

    def update(self, progress):
        network, batch = self.policy.network, self.batch
        loss = -(network.choice(network(batch), batch).log_prob(batch["actions"]) * batch["reward"]).mean()
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return {"loss": loss.item()}

    def state_dict(self):
        return self.optimiser.state_dict()

    def load_state_dict(self, state):
        self.optimiser.load_state_dict(state)
