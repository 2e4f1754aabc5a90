"""Proximal policy optimisation (Schulman and others, 2017)."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fortattack.utils.arrays import team_sum
from master.config.settings import LearnerSettings
from master.learner.decisions import has_choice
from master.learner.magnet import Magnet
from master.learner.moments import weighted_moments
from master.learner.optimiser import Optimiser, Summed, mean_report
from master.learner.targets import estimate_targets, scores_without
from master.players.policy import NetworkPolicy
from master.players.route import Route
from master.rollout.buffer import Rollout
from models.fused.actor_critic import Objective
from models.network import Inputs

_REPORTED = ("action_loss", "value_loss", "entropy", "kl", "clip_fraction")
_FLOOR_GAIN, _MOST_EXTRA_COEF = 0.005, 0.3
_FADE = 0.9  # of the record of episodes that the team finished without this learner, at each update


class PPO:
    """A batch holds S steps of single games, with the observation's keys and these, each [S, N, ...]: `weight`
    (1 for a move that this learner made, else 0), `actions`, `log_prob`, `advantage`, `values`, `targets`.
    With memory it holds S games' whole rollouts, [S, T, N, ...], and the `memory` that each began with.
    """

    replay = None
    _is_clipped = True

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings | None = None, seed: Any = 0) -> None:
        self.policy, self.settings = policy, settings or LearnerSettings()
        policy.greedy = False  # it may have learnt by DQN so far
        policy.trained_values = self.settings.trained_values
        self._optimiser = Optimiser(policy, self.settings.max_grad_norm, kind=self.settings.optimiser)
        self._cluster = self._optimiser.cluster
        self._rng = np.random.default_rng(seed)  # the same on every rank, as their batches differ anyway
        share = self.settings.team_reward
        self._critic_weights = torch.tensor([1 - share, share], device=policy.device)[:, None, None]
        self._extra_entropy_coef = 0.0  # what it takes to hold the entropy at its floor
        self._progress = 0.0  # of the update in hand
        self._share = 1.0  # of the last rollout's steps, in which this learner played
        # Of the episodes that the team finished without this learner: the sum of their scores, and their number.
        self._outlived, self._newly_outlived = torch.zeros(2, dtype=torch.float64), np.zeros(0)
        self._magnet = Magnet(policy, self.settings.kl_interval) if self.settings.kl_coef else None
        self.batch: Inputs = {}

    def wrap_horizon(self, rollout: Rollout, played: np.ndarray) -> None:
        usual_score = float(self._outlived[0] / self._outlived[1])  # NaN until there has been one
        advantage, targets = estimate_targets(rollout, played, self.settings, usual_score)
        self._newly_outlived = scores_without(rollout, played)
        weight, self._share = rollout.acting & played, float(team_sum(played).mean())
        arrays = rollout.observations | {
            "weight": weight.astype(np.float32),
            "actions": rollout.actions,
            "log_prob": rollout.log_prob,
            "advantage": advantage,
            "values": rollout.values,
            "targets": targets,
        }
        if width := self.policy.memory_size:
            games, arrays = np.flatnonzero(weight.any(axis=(0, 2))), arrays | {"remembers": rollout.remembers}
            batch = {key: np.ascontiguousarray(array.swapaxes(0, 1)[games]) for key, array in arrays.items()}
            batch["memory"] = rollout.first_memory[games, :, :width]
        else:
            steps = np.flatnonzero(team_sum(weight))
            batch = {
                key: array.reshape(weight[..., 0].size, *array.shape[2:]).take(steps, 0)
                for key, array in arrays.items()
            }
        self.batch = self.policy.to_device(batch)

    def update(self, progress: float) -> dict[str, float]:
        settings, steps = self.settings, len(self.batch["weight"])
        sizes, shares, outlived = zip(*self._cluster.gather((steps, self._share, self._newly_outlived)), strict=True)
        most_steps, share, scores = max(sizes), max(shares), np.concatenate(outlived)
        if len(scores):
            self._outlived = _FADE * self._outlived + torch.tensor([float(scores.sum()), len(scores)])
        if not most_steps:
            return {}
        explained_variance = self._explained_variance()
        batch, decisions = self._standardised()
        if self._magnet:
            batch["advantage"] -= settings.kl_coef * self._magnet.log_ratio(batch)
        self._progress, remaining = progress, settings.lr_share(progress)
        lr = settings.lr * remaining

        # A learner with a share of the games takes fewer minibatches, not smaller and noisier ones.
        minibatches, reports = min(math.ceil(settings.num_mini_batch * share), most_steps), []
        summed = self._summed()
        for _ in range(settings.ppo_epoch):
            shuffled = self._rng.permutation(most_steps)  # every rank draws alike, so one saved state resumes them all
            order = self.policy.to_device({"order": shuffled[shuffled < steps]})["order"]
            for indices in order.tensor_split(minibatches):
                reports.append(self._optimiser.step(summed, batch, indices, lr))

        metrics = mean_report(reports, _REPORTED)
        self._optimiser.normalise(batch)
        shortfall = settings.entropy_floor * remaining**0.5 - metrics["entropy"]
        self._extra_entropy_coef = min(max(self._extra_entropy_coef + _FLOOR_GAIN * shortfall, 0), _MOST_EXTRA_COEF)
        return metrics | {"explained_variance": explained_variance, "lr": lr, "decisions": decisions}

    def gradient(self, batch: Inputs, indices: Tensor) -> tuple[Tensor, Tensor]:
        """The flat gradient of a minibatch's mean loss, and its mean report."""
        return self._optimiser.gradient(self._summed(), batch, indices)

    def route(self) -> Route:
        """How it learns, as its network now stands."""
        if any(getattr(getattr(self, ours.__name__), "__func__", None) is not ours for ours in _LOSS):
            return Route("the loss is your own")
        route = self.policy.route()
        return route if route.obstacle or self._optimiser.trains_all else Route("some weights are frozen")

    @property
    def _entropy_coef(self) -> float:
        scheduled = self.settings.entropy_coef * max(1 - self.settings.entropy_decay * self._progress, 0)
        return scheduled + self._extra_entropy_coef

    def _summed(self) -> Summed:
        """The quickest way to the gradient of `_loss`, as the settings now stand."""
        settings = self.settings
        if not (kernels := self.route().kernels):
            return self._optimiser.autograd(self._loss)
        clips = settings.clip_param, settings.clip_param if settings.clipped_value_loss else math.inf
        weights = self._entropy_coef, settings.value_loss_coef, settings.team_reward
        objective = Objective(self._is_clipped, *map(float, (*clips, *weights)))

        def on_kernels(batch: Inputs, indices: Tensor) -> Tensor:
            rows = np.sort(indices.numpy())  # which memory reads ahead for
            minibatch = {key: tensor.numpy().take(rows, 0) for key, tensor in batch.items()}
            return torch.from_numpy(kernels.learn(minibatch, objective))

        return on_kernels

    def _loss(self, batch: Inputs) -> tuple[Tensor, Tensor]:
        """The loss summed over agents; and the sums of `_REPORTED`, followed by the number of agents."""
        settings, clip = self.settings, self.settings.clip_param
        output = self.policy.network(batch)
        choice = self.policy.network.choice(output, batch)
        weight, actor_weight = batch["weight"], batch.get("actor_weight", 1.0)

        log_ratio = (choice.log_prob(batch["actions"]) - batch["log_prob"]) * weight
        action_loss = self._action_loss(log_ratio, batch["advantage"]) * actor_weight

        streams = output.values, batch["values"], batch["targets"]
        values, old, targets = (stream.movedim(-1, 0).contiguous() for stream in streams)
        squared_error = (values - targets).square()
        if settings.clipped_value_loss:
            squared_error = torch.maximum(squared_error, (values.clamp(old - clip, old + clip) - targets).square())
        value_loss = 0.5 * (squared_error * self._critic_weights).sum(0)

        entropy = choice.entropy() * actor_weight
        loss = action_loss + settings.value_loss_coef * value_loss - self._entropy_coef * entropy
        with torch.no_grad():
            ratio = log_ratio.exp()
            kl, clipped = (ratio - 1 - log_ratio) * actor_weight, ((ratio - 1).abs() > clip) * actor_weight
            sums = torch.stack([action_loss, value_loss, entropy, kl, clipped, weight]).flatten(1) @ weight.flatten()
        return (loss * weight).sum(), sums

    def _action_loss(self, log_ratio: Tensor, advantage: Tensor) -> Tensor:
        return self.action_loss(log_ratio, advantage)

    def action_loss(self, log_ratio: Tensor, advantage: Tensor) -> Tensor:
        """Each agent's loss [S, N], from log(new / old probability) and the advantage. Override it to change PPO."""
        if not self._is_clipped:
            return -log_ratio * advantage
        ratio, clip = log_ratio.exp(), self.settings.clip_param
        return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)

    def _standardised(self) -> tuple[Inputs, int]:
        """The batch with standard advantages, and values and targets in the units of the critic's outputs; and how
        many decisions it holds. Forced moves teach only the critic: `actor_weight` makes the actor's means ones over
        decisions, which would otherwise be drowned in a team that seldom has a choice.
        """
        batch, scale, deciding = self.batch, self.policy.scale, self.batch["weight"]
        if "action_mask" in batch:
            mask, network = batch["action_mask"], self.policy.network
            choices = mask.shape[-1:] if "points_at" in network.architecture else network.choices
            deciding = deciding * has_choice(mask, choices)
        moves, decisions = self._cluster.sum(torch.stack([batch["weight"].sum(), deciding.sum()]))
        columns = batch["weight"].shape[-1] if self.settings.advantage_norm == "agent" else 1
        mean, variance = weighted_moments(
            batch["advantage"].view(-1, columns), deciding.view(-1, columns), self._cluster
        )
        values = scale.standardise(batch["values"])  # before the scale moves, to recover what the critic gave
        if self.settings.normalize_values:
            scale.update(*weighted_moments(batch["targets"].view(-1, 2), batch["weight"].view(-1, 1), self._cluster))
        return batch | {
            "advantage": (batch["advantage"] - mean) / (variance.sqrt() + 1e-5),
            "values": values,
            "targets": scale.standardise(batch["targets"]),
            "actor_weight": deciding * (moves / decisions.clamp(min=1)),
        }, int(decisions)

    def _explained_variance(self) -> float:
        """The share of the variance in agents' own returns that the critic foresaw."""
        targets, values = self.batch["targets"][..., 0].flatten(), self.batch["values"][..., 0].flatten()
        columns = torch.stack([targets, targets - values], dim=1)
        _, (of_targets, of_errors) = weighted_moments(columns, self.batch["weight"].view(-1, 1), self._cluster)
        return 1 - float(of_errors / of_targets) if of_targets > 0 else 0.0

    def state_dict(self) -> dict[str, Any]:
        return {
            "adam": self._optimiser.adam.state_dict(),
            "rng": self._rng.bit_generator.state,
            "extra_entropy_coef": self._extra_entropy_coef,
            "outlived": self._outlived,
        } | ({"magnet": self._magnet.state_dict()} if self._magnet else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimiser.adam.load_state_dict(state["adam"])
        self._rng.bit_generator.state = state["rng"]
        self._extra_entropy_coef = state["extra_entropy_coef"]
        self._outlived = state.get("outlived", self._outlived)
        if self._magnet and "magnet" in state:
            self._magnet.load_state_dict(state["magnet"])


_LOSS = PPO._loss, PPO._action_loss, PPO.action_loss  # the methods that the kernels stand in for
