"""Double DQN (van Hasselt and others, 2016) with a duelling head, n-step returns and prioritised replay."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fortattack.utils.errors import InputError
from master.config.defaults import default_learner
from master.config.settings import LearnerSettings
from master.learner.backlog import Rows, join_rows, select_moves
from master.learner.base import GradientLearner
from master.learner.optimiser import mean_report
from master.learner.replay_buffer import ReplayBuffer
from master.learner.returns import Stream, n_step_returns, own_stream, skip_idle
from master.players.policy import NetworkPolicy
from master.rollout.buffer import Rollout
from models.layers.actions import masked
from models.network import Inputs, Network

_REPORTED = ("value_loss", "q")
_NEXT = "next:"  # marks the observation that a row bootstraps from
_FIRST_CORRECTION = 0.4


class DQN(GradientLearner):
    """Each agent learns Q for itself. A row of the replay is a whole team's step, as attention needs the teammates."""

    replay: ReplayBuffer
    greedy_epsilon: float
    _saved_apart = ("_target",)

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings | None = None, seed: Any = 0) -> None:
        network = policy.network
        if (
            len(network.choices) != 1
            or network.continuous
            or network.memory_size
            or network.architecture.critic != "own"
        ):
            raise InputError("dqn needs one discrete action, and no --recurrent or --critic state: choose ppo or a2c")
        super().__init__(policy, settings or default_learner("dqn"), seed)
        policy.trained_values = True, False
        self.greedy_epsilon = 1.0
        self._target = copy.deepcopy(network).requires_grad_(False)
        self.replay = ReplayBuffer(self.settings.replay_size, self.settings.priority_exponent)
        self._steps = 0
        self._new_rows = 0  # that the last rollout added to the replay

    def wrap_horizon(self, rollout: Rollout, played: np.ndarray) -> None:
        settings, moves = self.settings, rollout.acting & played
        self.backlog.notice_late_pay(rollout, played)
        stream = own_stream(rollout, settings.gamma, self.backlog.pays_dead)
        win = settings.win_reward * (rollout.score * rollout.done)[..., None] * rollout.alive  # if it lives to see it
        reward = ((1 - settings.team_reward) * rollout.reward + settings.team_reward * win).astype(np.float32)
        cut = rollout.done | rollout.truncated.any(axis=-1)
        returns, discount, last = n_step_returns(reward, stream.discount, cut, settings.n_step, (moves, rollout.waits))

        steps, games = moves.any(axis=-1).nonzero()
        end, next_obs = (last[steps, games], games), rollout.following()
        rows = rollout.batch(moves, returns=returns, discount=discount)
        rows |= {_NEXT + key: array[end] for key, array in next_obs.items()}
        carry = rows["discount"]
        rows["discount"] = carry * (rollout.alive & ~rollout.terminated)[end]

        # Where the n steps end on an idle one, there is no Q to go on from. Such a move is followed further.
        is_idle = moves[steps, games] & stream.idle[end]
        if is_idle.any() or self.backlog.rows:
            followed = {"game": games, "start": end[0] + 1, "carry": carry, "waits": rollout.waits[end]}
            held = join_rows(select_moves(rows | followed, is_idle), self.backlog.rows)
            settled, self.backlog.rows = _follow(held, rollout, replace(stream, reward=reward), next_obs)
            rows = join_rows(select_moves(rows, moves[steps, games] & ~is_idle), settled)
        self.replay.add(rows)
        self._new_rows = len(rows["weight"])

    def update(self, progress: float) -> dict[str, float]:
        settings = self.settings
        new, stored = zip(*self._cluster.gather((self._new_rows, len(self.replay))), strict=True)
        if not (max(new) and min(stored)):
            return {}
        lr, reports = settings.lr * settings.lr_share(progress), []
        for _ in range(math.ceil(settings.replay_ratio * max(new) / settings.replay_batch)):
            reports.append(self._step(lr, correction=_FIRST_CORRECTION + (1 - _FIRST_CORRECTION) * progress))
            self._steps += 1
            if self._steps % settings.target_interval == 0:
                self._target.load_state_dict(self.policy.network.state_dict())
        self.greedy_epsilon = float(np.interp(progress, [0, settings.exploration_share], [1, settings.final_epsilon]))
        return mean_report(reports, _REPORTED) | {"epsilon": self.greedy_epsilon, "lr": lr}

    def _step(self, lr: float, correction: float) -> Tensor:
        places, rows = self.replay.sample(self.settings.replay_batch, correction, self._rng)
        batch = self.policy.to_device(rows | {"row": np.arange(len(places))})
        errors = batch["importance"].clone()

        def loss(part: Inputs) -> tuple[Tensor, Tensor]:
            target = part["returns"] + part["discount"] * self._next_value(part)
            weight, q = part["weight"], _q(self.policy.network, part).gather(-1, part["actions"][..., None])[..., 0]
            huber = torch.nn.functional.huber_loss(q, target, reduction="none")
            with torch.no_grad():
                errors[part["row"]] = ((q - target).abs() * weight).sum(-1) / weight.sum(-1)
                sums = torch.stack([huber, q, weight]).flatten(1) @ weight.flatten()
            return (huber * weight * part["importance"][:, None]).sum(), sums

        report = self._optimiser.step(self._optimiser.autograd(loss), batch, batch["row"], lr)
        self.replay.prioritise(places, errors.cpu().numpy())
        return report

    @torch.no_grad()
    def _next_value(self, batch: Inputs) -> Tensor:
        """The live network chooses the action and the target network values it, so their errors do not add up."""
        following = {key.removeprefix(_NEXT): tensor for key, tensor in batch.items() if key.startswith(_NEXT)}
        best = masked(_q(self.policy.network, following), following.get("action_mask")).argmax(-1, keepdim=True)
        return _q(self._target, following).gather(-1, best)[..., 0]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "target": dict(self._target.state_dict()),
            "steps": self._steps,
            "epsilon": self.greedy_epsilon,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._target.load_state_dict(state["target"])
        self._steps, self.greedy_epsilon = state["steps"], state["epsilon"]


def _follow(rows: Rows, rollout: Rollout, stream: Stream, next_obs: Rows) -> tuple[Rows, Rows]:
    """Carry `rows`, in place, over the idle steps from their "start". Returns those that are settled, and the rest."""
    start, num_steps, is_held = (rows["start"], rows["game"]), len(rollout.done), rows["weight"] > 0

    # A wait ends in the observation to bootstrap from. Only one agent moves in a row of a turn-based game.
    _, discount, last = (array[start] for array in skip_idle(stream.reward, stream.discount, rollout.waits))
    woken, slots = (is_held & rows["waits"] & (last < num_steps)).nonzero()
    end = last[woken, slots], rows["game"][woken]
    lives_on = ~rollout.terminated[*end, slots]
    rows["discount"][woken, slots] = (rows["carry"] * discount)[woken, slots] * lives_on
    rows["waits"][woken, slots] = False
    for key, array in next_obs.items():
        rows[_NEXT + key][woken] = array[end]

    pay, discount, last = (array[start] for array in skip_idle(stream.reward, stream.discount, stream.idle))
    rows["returns"] += rows["carry"] * pay
    rows["carry"] *= discount
    rows["start"][:] = 0
    stays = is_held & (last == num_steps)
    return select_moves(rows, is_held & ~stays), select_moves(rows, stays) if stays.any() else {}


def _q(network: Network, inputs: Inputs) -> Tensor:
    """[B, N, actions]: the critic gives the mean over actions, and the logits each one's advantage."""
    output = network(inputs)
    return output.values[..., :1] + output.logits - output.logits.mean(-1, keepdim=True)
