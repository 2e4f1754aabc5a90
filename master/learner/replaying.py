"""Learning from a replay of n-step returns, as DQN and SAC do."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from master.config.settings import LearnerSettings
from master.learner.backlog import Rows, join_rows, select_moves
from master.learner.base import Terms
from master.learner.needs import NEXT, next_step
from master.learner.replay_buffer import ReplayBuffer
from master.learner.returns import Stream, n_step_returns, own_stream, skip_idle
from master.learner.values import ValueLearner, rewards_with_wins
from master.players.policy import NetworkPolicy
from master.rollout.buffer import Rollout
from models.network import Inputs

_FIRST_CORRECTION = 0.4


class ReplayLearner(ValueLearner):
    """Each agent learns from its own rewards. A subclass writes `next_value`, `loss` and `update_targets`.

    A row of the replay is a whole team's step, as attention needs the teammates. With memory it is a rollout's steps of
    one game, which start from the memory that was stored then (Kapturowski and others, 2019).
    """

    replay: ReplayBuffer

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings, seed: Any = 0) -> None:
        super().__init__(policy, settings, seed)
        self.replay = ReplayBuffer(settings.replay_size, settings.priority_exponent)
        self.steps = 0  # of the optimiser
        self._new_rows: Rows = {}  # that the last rollout added to the replay

    @property
    def _is_scaled(self) -> bool:
        """A run that has learnt with no units, as early releases' DQN did, goes on without."""
        return super()._is_scaled and (self.steps == 0 or bool(self.policy.scale.updates))

    def next_value(self, obs: Inputs) -> Tensor:
        """The value [S, N] of the observations from which returns bootstrap."""
        raise NotImplementedError

    def loss(self, batch: Inputs, target: Tensor) -> Terms:
        """Each agent's loss [S, N], and figures to log. Among those is "error", by which the replay draws its rows."""
        raise NotImplementedError

    def update_targets(self) -> None:
        """After each of the optimiser's `steps`."""

    def wrap_horizon(self, rollout: Rollout, played: np.ndarray) -> None:
        settings, moves, memory_size = self.settings, rollout.acting & played, self.policy.memory_size
        self.backlog.notice_late_pay(rollout, played)
        stream = own_stream(rollout, settings.gamma, self.backlog.pays_dead)
        stream = replace(stream, reward=rewards_with_wins(rollout, settings, winners=rollout.alive))
        cut, turns = rollout.done | rollout.truncated.any(axis=-1), (moves, rollout.waits)
        returns, carry, last = n_step_returns(stream.reward, stream.discount, cut, settings.n_step, turns)

        num_steps, games = len(last), np.indices(last.shape)[1]
        end, next_obs = (last, games), rollout.following(memory_size)
        arrays = {"returns": returns, "discount": carry * (rollout.alive & ~rollout.terminated)[end]}
        arrays |= {NEXT + key: array[end] for key, array in next_obs.items()}
        is_idle = moves & stream.idle[end]
        self._new_rows = rollout.batch(moves & ~is_idle, memory_size, **arrays)

        # Where the n steps end on an idle one, there is no value to go on from. Such a move is followed further.
        if is_idle.any() or self.backlog.rows:
            arrays |= {"game": games, "start": last + 1, "carry": carry, "waits": rollout.waits[end]}
            if memory_size:
                before = np.concatenate([rollout.first_memory[None], rollout.memory[:-1]])[..., :memory_size]
                arrays |= {"memory": before, "remembers": rollout.remembers}
            held = join_rows(rollout.batch(is_idle, **arrays), self.backlog.rows)
            settled, self.backlog.rows = _follow(held, rollout, stream, next_obs)
            self._new_rows = join_rows(self._new_rows, _as_sequences(settled, num_steps) if memory_size else settled)
        self.replay.add(self._new_rows)

    def update(self, progress: float) -> dict[str, float]:
        settings, rows = self.settings, self._new_rows
        new, stored = zip(*self._cluster.gather((len(rows["weight"]), len(self.replay))), strict=True)
        if not (max(new) and min(stored)):
            return {}
        self.track(rows, self.evaluate(self._returns, self._with_noise(rows)))
        lr = settings.lr * settings.lr_share(progress)
        size = math.ceil(settings.replay_batch / self.replay.steps_per_row)
        for _ in range(math.ceil(settings.replay_ratio * max(new) / size)):
            self._step(size, lr, correction=_FIRST_CORRECTION + (1 - _FIRST_CORRECTION) * progress)
            self.steps += 1
            self.update_targets()
        return self.report() | {"lr": lr}

    def _step(self, size: int, lr: float, correction: float) -> None:
        places, rows = self.replay.sample(size, correction, self._rng)
        shape = rows["weight"].shape[:-1]  # [S], or [S, T] with memory
        importance = rows["importance"].repeat(self.replay.steps_per_row).reshape(shape)
        batch = self._with_noise(rows | {"importance": importance, "row": np.arange(importance.size).reshape(shape)})
        errors = batch["importance"].flatten().clone()

        def weighted_loss(part: Inputs) -> Terms:
            losses, figures = self.loss(part, self.from_reward(self._returns(part)))
            errors[part["row"]] = (figures["error"].detach() * part["weight"]).sum(-1)
            return losses * part["importance"][:, None], figures

        self.descend(weighted_loss, batch, torch.arange(size, device=self.policy.device), lr)
        moves = rows["weight"].reshape(size, -1).sum(-1)
        self.replay.prioritise(places, errors.view(size, -1).sum(-1).cpu().numpy() / moves)

    @torch.no_grad()
    def _returns(self, batch: Inputs) -> Tensor:
        """[S, N], in units of reward."""
        return batch["returns"] + batch["discount"] * self.to_reward(self.next_value(next_step(batch)))

    def _with_noise(self, rows: Rows) -> Inputs:
        """As inputs, with "noise" from which to draw continuous actions, at each step and at the next."""
        if self.policy.actions.continuous:
            rng = self._rng_for_rows()
            rows = rows | {key: rng.random(rows["actions"].shape, np.float32) for key in ("noise", NEXT + "noise")}
        return self.as_inputs(rows)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.steps = state["steps"]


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
        rows[NEXT + key][woken] = array[end]

    pay, discount, last = (array[start] for array in skip_idle(stream.reward, stream.discount, stream.idle))
    rows["returns"] += rows["carry"] * pay
    rows["carry"] *= discount
    rows["start"][:] = 0
    stays = is_held & (last == num_steps)
    return select_moves(rows, is_held & ~stays), select_moves(rows, stays) if stays.any() else {}


def _as_sequences(rows: Rows, length: int) -> Rows:
    """Each step as the first of a sequence, in the rest of which nobody is alive."""
    sequences = {key: np.zeros((len(array), length, *array.shape[1:]), array.dtype) for key, array in rows.items()}
    for key, array in rows.items():
        sequences[key][:, 0] = array
    return sequences | {"memory": rows["memory"]}
