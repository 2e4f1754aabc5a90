"""Proximal policy optimisation (Schulman and others, 2017)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from fortattack.envs.mixture import VERSION
from fortattack.utils.arrays import team_sum
from master.config.settings import LearnerSettings
from master.learner.backlog import settled_batch
from master.learner.base import GradientLearner
from master.learner.magnet import Magnet
from master.learner.moments import equalise_spreads, weighted_moments
from master.learner.optimiser import Summed, mean_report
from master.learner.returns import return_streams, scores_after_death
from master.learner.step_limit import StepLimit
from master.learner.thinning import thin
from master.players.policy import NetworkPolicy
from master.rollout.buffer import Rollout
from models.fused.loss import Objective
from models.network import Inputs, Output
from models.route import Route

_REPORTED = ("action_loss", "value_loss", "entropy", "kl", "clip_fraction")
_FLOOR_GAIN, _MOST_EXTRA_COEF = 0.005, 0.3
_SPREAD_DECAY = 0.999  # of the widest spread of the advantages, at each update
_SCORE_DECAY = 0.9  # of the running mean of `scores_after_death`, at each update


class PPO(GradientLearner):
    """A batch holds S steps of single games, with the observation's keys and these, each [S, N, ...]: `weight`
    (1 for a move that this learner made, else 0), `actions`, `log_prob`, `advantage`, `values`, `targets`.
    With memory it holds S sequences, [S, T, N, ...], and the `memory` that each began with.
    """

    _is_clipped = True

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings | None = None, seed: Any = 0) -> None:
        super().__init__(policy, settings, seed)
        policy.trained_values = self.settings.trained_values
        self._extra_entropy_coef = 0.0  # what it takes to hold the entropy at its floor
        self._progress = 0.0  # of the update in hand, or else of the last
        self._share = 1.0  # of the last rollout's steps, in which this learner played
        # The team's scores in episodes that it finished without this learner: their running sum and number, and
        # those of the last rollout.
        self._score_totals, self._new_scores = torch.zeros(2, dtype=torch.float64), np.zeros(0)
        self._magnet = Magnet(policy, self.settings.kl_interval) if self.settings.kl_coef else None
        self._widest_spread = torch.zeros(1, device=policy.device)  # of the advantages, over the run
        is_trained = bool(self.settings.target_kl and policy.scale.updates)
        self._step_limit = StepLimit(self.settings.target_kl, self.settings.lr, is_trained)
        if self.settings.normalize_values and not self.settings.least_spread:
            policy.scale.assume_no_pay()
        self.batch: Inputs = {}

    def wrap_horizon(self, rollout: Rollout, played: np.ndarray) -> None:
        self.batch = {}  # or it would take up memory beside the new one
        usual_score = float(self._score_totals[0] / self._score_totals[1])  # NaN until there has been one
        self.backlog.notice_late_pay(rollout, played)
        settings = replace(self.settings, team_reward=self._team_reward)
        streams = return_streams(rollout, played, settings, self.backlog.pays_dead, usual_score)
        batch = settled_batch(self.backlog, rollout, played, streams, settings, self.policy.memory_size)
        self.batch = self.policy.to_device(batch)
        self._new_scores = scores_after_death(rollout, played)
        self._share = float(team_sum(played).mean())

    def update(self, progress: float) -> dict[str, float]:
        settings, steps = self.settings, len(self.batch["weight"])
        sizes, shares, new_scores = zip(*self._cluster.gather((steps, self._share, self._new_scores)), strict=True)
        most_steps, share, scores = max(sizes), max(shares), np.concatenate(new_scores)
        if len(scores):
            self._score_totals = _SCORE_DECAY * self._score_totals + torch.tensor([float(scores.sum()), len(scores)])
        if not most_steps:
            return {}
        explained_variance = self._explained_variance()
        batch, decisions = self._standardise()
        if self._magnet:
            batch["advantage"] -= settings.kl_coef * self._magnet.log_ratio(batch)
        self._progress, remaining = progress, settings.lr_share(progress)
        lr = min(settings.lr * remaining, self._step_limit.lr)

        # A learner with a share of the games takes fewer minibatches, not smaller and noisier ones.
        minibatches, reports = min(math.ceil(settings.num_mini_batch * share), most_steps), []
        if settings.learn_share < 1:
            batch = thin(batch, settings.learn_share, self._rng_for_rows())
        summed = self._summed(batch)
        for _ in range(settings.ppo_epoch):
            shuffled = self._rng.permutation(most_steps)  # every rank draws alike, so one saved state resumes them all
            order = self.policy.to_device({"order": shuffled[shuffled < steps]})["order"]
            for indices in order.tensor_split(minibatches):
                reports.append(self._optimiser.step(summed, batch, indices, lr))

        metrics = mean_report(reports, _REPORTED)
        self._step_limit.update(lr, metrics["kl"], metrics["clip_fraction"])
        self._hold_entropy(metrics["entropy"], floor=settings.entropy_floor * remaining**0.5)
        return metrics | {"explained_variance": explained_variance, "lr": lr, "decisions": decisions}

    def _loss(self, batch: Inputs) -> tuple[Tensor, Tensor]:
        """The loss summed over agents; and the sums of `_REPORTED`, followed by the number of agents."""
        settings, clip = self.settings, self.settings.clip_param
        weight, actor_weight = batch["weight"], batch.get("actor_weight", 1.0)
        counts = (weight > 0).to(weight.dtype)
        output = self.policy.network(batch)
        choice = self.policy.network.choice(output, batch)

        # The actor [S, N]
        log_ratio = (choice.log_prob(batch["actions"]) - batch["log_prob"]) * counts
        action_loss = self.action_loss(log_ratio, batch["advantage"]) * actor_weight
        entropy = choice.entropy() * actor_weight

        # The critic [2, S, N]: the agent's own return, and its team's score. Torch is slow over a last axis of 2.
        values = output.values.movedim(-1, 0).contiguous()
        targets = batch["targets"].movedim(-1, 0).contiguous()
        squared_error = (values - targets).square()
        if settings.clipped_value_loss:
            old = batch["values"].movedim(-1, 0).contiguous()
            squared_error = torch.maximum(squared_error, (values.clamp(old - clip, old + clip) - targets).square())
        own_error, team_error = squared_error
        value_loss = 0.5 * ((1 - self._team_reward) * own_error + self._team_reward * team_error)

        loss = action_loss + settings.value_loss_coef * value_loss - self._entropy_coef * entropy
        loss = loss + self.extra_loss(batch, output)

        with torch.no_grad():
            ratio = log_ratio.exp()
            kl = (ratio - 1 - log_ratio) * actor_weight
            clipped = ((ratio - 1).abs() > clip) * actor_weight
            sums = torch.stack([action_loss, value_loss, entropy, kl, clipped, counts]).flatten(1) @ weight.flatten()
        return (loss * weight).sum(), sums

    def action_loss(self, log_ratio: Tensor, advantage: Tensor) -> Tensor:
        """Each agent's loss [S, N], from log(new / old probability) and the advantage. Override it to change PPO."""
        if not self._is_clipped:
            return -log_ratio * advantage
        ratio, clip = log_ratio.exp(), self.settings.clip_param
        return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)

    def extra_loss(self, batch: Inputs, output: Output) -> Tensor | float:
        """Added to each agent's loss [S, N]. Override it for an auxiliary task."""
        return 0.0

    def gradient(self, batch: Inputs, indices: Tensor) -> tuple[Tensor, Tensor]:
        """The flat gradient of a minibatch's mean loss, and its mean report."""
        return self._optimiser.gradient(self._summed(batch), batch, indices)

    def route(self) -> Route:
        """How it learns, as its network now stands."""
        has_modules = self._optimiser.has_modules  # first, as making the optimiser moves the weights that kernels read
        methods = "_loss", "action_loss", "extra_loss"
        is_ours = all(getattr(getattr(self, name), "__func__", None) is getattr(PPO, name) for name in methods)
        return self.policy.route(ppo_loss=is_ours and not has_modules)

    def _summed(self, batch: Inputs) -> Summed:
        """The quickest way to the gradient of `_loss` on minibatches of this batch, as the settings now stand."""
        settings = self.settings
        if not (kernels := self.route().kernels):
            return self._optimiser.autograd(self._loss)
        clips = settings.clip_param, settings.clip_param if settings.clipped_value_loss else math.inf
        weights = self._entropy_coef, settings.value_loss_coef, self._team_reward
        objective = Objective(self._is_clipped, *map(float, (*clips, *weights)))
        learn = kernels.learner({key: tensor.numpy() for key, tensor in batch.items()}, objective)
        return lambda _, indices: torch.from_numpy(learn(indices.numpy()))

    @property
    def _entropy_coef(self) -> float:
        scheduled = self.settings.entropy_coef * max(1 - self.settings.entropy_decay * self._progress, 0)
        return scheduled + self._extra_entropy_coef

    @property
    def _team_reward(self) -> float:
        return self.settings.team_reward_at(self._progress)

    def _hold_entropy(self, entropy: float, floor: float) -> None:
        """Raise the entropy's coefficient while the entropy is under its floor, and let it fall back above."""
        if self.settings.entropy_floor:
            extra = self._extra_entropy_coef + _FLOOR_GAIN * (floor - entropy)
            self._extra_entropy_coef = min(max(extra, 0), _MOST_EXTRA_COEF)
        else:  # 0 is off, and not a floor at 0, which a narrow Gaussian's entropy is under
            self._extra_entropy_coef = 0.0

    def _standardise(self) -> tuple[Inputs, int]:
        """The batch with standard advantages, and values and targets in the units of the critic's outputs; and how
        many decisions it holds. Forced moves teach only the critic: `actor_weight` makes the actor's means ones over
        decisions, which would otherwise be drowned in a team that seldom has a choice.
        """
        batch, scale, deciding = self.batch, self.policy.scale, self.batch["weight"]
        if "action_mask" in batch:
            mask, network = batch["action_mask"], self.policy.network
            choices = mask.shape[-1:] if network.architecture.points_at else self.policy.actions.choices
            deciding = deciding * has_choice(mask, choices)
        moves, decisions = self._cluster.sum(torch.stack([batch["weight"].sum(), deciding.sum()]))
        advantage = batch["advantage"]
        if VERSION in batch and self.settings.advantage_norm != "run":
            # Or the entropy bonus would undo the learning in a mixture's games whose advantages are small.
            advantage = equalise_spreads(advantage, deciding, batch[VERSION], self._cluster)
        columns = batch["weight"].shape[-1] if self.settings.advantage_norm == "agent" else 1
        mean, variance = weighted_moments(advantage.view(-1, columns), deciding.view(-1, columns), self._cluster)
        spread = variance.sqrt()
        if self.settings.advantage_norm == "run":
            spread = self._widest_spread = torch.maximum(spread, _SPREAD_DECAY * self._widest_spread)
        values = scale.standardise(batch["values"])  # before the scale moves, to recover what the critic gave
        if self.settings.normalize_values:
            moments = weighted_moments(batch["targets"].view(-1, 2), batch["weight"].view(-1, 1), self._cluster)
            scale.update(*moments, self.settings.least_spread)
        return batch | {
            "advantage": (advantage - mean) / (spread + max(1e-4 * self.settings.least_spread, 1e-9)),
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
        state = super().state_dict() | {"extra_entropy_coef": self._extra_entropy_coef, "outlived": self._score_totals}
        state |= {"widest_spread": self._widest_spread, "most_lr": self._step_limit.lr, "progress": self._progress}
        if self._magnet:
            state["magnet"] = self._magnet.state_dict()
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._extra_entropy_coef = state["extra_entropy_coef"]
        self._progress = state.get("progress", self._progress)
        self._score_totals = state.get("outlived", self._score_totals)
        self._widest_spread = state.get("widest_spread", self._widest_spread).to(self.policy.device)
        if self.settings.target_kl:
            self._step_limit.lr = state.get("most_lr", self._step_limit.lr)
        if self._magnet and "magnet" in state:
            self._magnet.load_state_dict(state["magnet"])


def has_choice(mask: Tensor, choices: Sequence[int]) -> Tensor:
    """An action mask [..., mask size] -> bool [...]: whether it allows a number, or two options of any choice."""
    *options, numbers = mask.split([*choices, mask.shape[-1] - sum(choices)], dim=-1)
    return torch.stack([numbers.any(-1), *(allowed.sum(-1) > 1 for allowed in options)]).any(0)
