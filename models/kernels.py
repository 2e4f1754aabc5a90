"""Acting and learning on the CPU kernels, for a whole network. `route.py` decides whether they are used.

Shapes: B games of N agents; S sequences of T steps.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fortattack.envs.arena import Observation
from fortattack.envs.entities import SEES
from fortattack.envs.spaces import Actions
from models.architecture import Architecture
from models.fused import actor_critic
from models.fused.actor_critic import Context, Moves
from models.fused.heads import Head
from models.fused.loss import LOSS_INPUTS, NUM_REPORTED, Objective
from models.fused.net import Net
from models.fused.tiles import Taken
from models.layers.actions import log_std_curve, standard_normal
from models.layers.basic import Normaliser
from models.layout import Gives, lay_out
from models.member import Member
from models.mirrored import mirror_arrays
from models.network import Network
from models.reordering import Reordering
from models.tiling import Tiler, bools, by_place, checked

_NOTHING = np.zeros((0, 0), np.float32)


class Weights:
    """The parameters of one `EntityNetwork`, and where the kernels find them. It holds until one of them is moved."""

    def __init__(self, architecture: Architecture, parameters: Sequence[Tensor]) -> None:
        self.architecture, self.parameters = architecture, parameters
        self._arrays = [parameter.detach().numpy().reshape(-1) for parameter in parameters]
        self.size = sum(map(len, self._arrays))
        self._layouts: dict[tuple, Net] = {}

    def flat(self) -> np.ndarray:
        """A copy of them as they now are, end to end."""
        return np.concatenate(self._arrays)

    def layout(self, member: Member, gives: Gives, most: tuple[int, int]) -> Net:
        if (key := (member, gives, most)) not in self._layouts:
            self._layouts[key] = lay_out(member, self.parameters, gives, most)
        return self._layouts[key]


class Role(NamedTuple):
    """A member, and what it does for which of the team's slots."""

    weights: Weights
    member: Member
    slots: slice
    gives: Gives = "both"

    def net(self, tiler: Tiler) -> Net:
        return self.weights.layout(self.member, self.gives, tiler.most)


class Kernels:
    """`actors` give the values too, unless there are `critics`. The gradient has their weights in that order."""

    def __init__(
        self, network: Network, reordering: Reordering | None, actors: Sequence[Role], critics: Sequence[Role] = ()
    ) -> None:
        self._network, self._reordering, self._actors, self._critics = network, reordering, actors, critics
        self._weights = [*dict.fromkeys(role.weights for role in (*actors, *critics))]
        self._actions = Actions(tuple(network.choices), network.continuous)
        self._parts = len(network.choices) + network.continuous  # of an action

    def act(self, obs: Observation, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, ...]:
        """Actions [B, N, ...] drawn by obs["noise"], the new memory, log-probabilities [B, N], and values [B, N, 2].

        `mean` and `variance` [2] are those of the values, which the critic gives standardised. The dead take the
        first action that they are allowed. In a mirror, `obs` and the actions are images.
        """
        obs, grid, width = self._reorder(obs), obs["alive"].shape, self._network.memory_size
        groups, weights = self._groups(obs), {each: each.flat() for each in self._weights}
        head, context = self._head_and_context(groups, obs, sequences=grid[0])
        noise = self._table("noise", obs, self._actions.shape)
        if numbers := self._actions.continuous:
            normal = standard_normal(torch.from_numpy(noise[:, -numbers:])).numpy()
            noise = np.concatenate([noise[:, :-numbers], normal], axis=1)
        moves = Moves(*(np.zeros((len(noise), size), np.float32) for size in (self._parts, width, 1, 2)))
        if context.mask.size:
            actor_critic.take_first_allowed(head, context.mask, moves.actions)
        for tiler, roles in groups:
            tiles = tiler.tiles(Taken(in_slots(obs["alive"], roles[0].slots), np.arange(grid[0]), 1))
            for role in roles:
                net = role.net(tiler)._replace(weights=weights[role.weights])
                actor_critic.act(net, head, tiles, context, noise, (mean, variance), moves)
        actions = moves.actions.reshape(*grid, *self._actions.shape).astype(self._actions.dtype, copy=False)
        return actions, moves.memory.reshape(*grid, width), moves.log_prob.reshape(grid), moves.values.reshape(*grid, 2)

    def learner(self, batch: Observation, objective: Objective) -> Callable[[np.ndarray], np.ndarray]:
        """A function from some of a batch's rows to the flat gradient of PPO's loss, summed over their agents, followed
        by the sums that PPO reports. It reads the weights as they are at each call, and threads may share it.
        """
        length, batch = len(batch["weight"]), {"actor_weight": batch["weight"]} | batch
        steps, counted = 1, batch["alive"] & (batch["weight"] != 0)
        remembering = counted
        if self._network.memory_size:
            # A step with no weight may still be remembered at one that has some.
            steps, remembering = counted.shape[1], _as_steps(batch["alive"] & counted.any(axis=1, keepdims=True))
            batch = {key: array if key == "memory" else _as_steps(array) for key, array in batch.items()}
            counted = _as_steps(counted)
        batch = self._image(batch)
        groups = self._groups(batch)
        head, context = self._head_and_context(groups, batch, sequences=length)
        # Side by side, an agent's numbers share a cache line. NumPy is slow over a short last axis.
        tables = (self._table(key, batch, shape) for key, shape in self._loss_inputs().items())
        columns = np.stack([column for table in tables for column in table.T], axis=1)
        who = []
        for _, (role, *_) in groups:
            is_recurrent = role.weights.architecture.recurrent
            who.append((in_slots(remembering if is_recurrent else counted, role.slots), steps if is_recurrent else 1))
        edges, kept = np.cumsum([each.size for each in self._weights]).tolist(), self._trained()

        def learn(rows: np.ndarray) -> np.ndarray:
            rows = np.sort(rows).astype(np.int64, copy=False)  # in order, the processor can read ahead
            if len(rows) and not 0 <= rows[0] <= rows[-1] < length:
                raise IndexError(f"the batch has {length} rows, and not those from {rows[0]} to {rows[-1]}")
            games = rows if steps == 1 else (rows[:, None] * steps + np.arange(steps)).reshape(-1)
            found, weights = (
                np.zeros(edges[-1] + NUM_REPORTED, np.float32),
                {each: each.flat() for each in self._weights},
            )
            gradients = {each: found[end - each.size : end] for each, end in zip(self._weights, edges, strict=True)}
            for (tiler, roles), (agents, in_a_row) in zip(groups, who, strict=True):
                tiles = tiler.tiles(Taken(agents, games, in_a_row))
                for role in roles:
                    net, out = role.net(tiler)._replace(weights=weights[role.weights]), gradients[role.weights]
                    actor_critic.learn(net, head, tiles, context, columns, objective, (out, found[edges[-1] :]))
            return found[kept]

        return learn

    def moments(self, obs: Observation) -> list[tuple[Normaliser, np.ndarray]]:
        """For each of `Network.samples`, the sums [3, size] of ones, of its rows, and of their squares."""
        obs = self._image(obs)
        groups = self._groups(obs)
        return [each for tiler, roles in groups for each in tiler.moments(in_slots(obs["alive"], roles[0].slots))]

    def warm_up(self, obs: Observation) -> None:
        """Have the kernels of an update compiled."""
        self.moments(obs)
        grid, width = obs["alive"].shape, self._network.memory_size
        batch = obs | {key: np.zeros(grid + shape, np.int64) for key, shape in self._loss_inputs().items()}
        if width:
            batch = {key: array[:, None] for key, array in batch.items()} | {"memory": np.zeros((*grid, width))}
        self.learner(batch, Objective(True, *[0.0] * 5))(np.arange(grid[0]))

    def _loss_inputs(self) -> dict[str, tuple[int, ...]]:
        """The shape of each for one agent."""
        return dict.fromkeys(LOSS_INPUTS, ()) | {"values": (2,), "targets": (2,), "actions": self._actions.shape}

    def _groups(self, obs: Observation) -> list[tuple[Tiler, Sequence[Role]]]:
        """Roles that read the same tiles. The first is an actor's."""
        if not self._critics or (self._network.architecture.state_size and "state" not in obs):
            return [(Tiler(role.member, obs), [role]) for role in self._actors]
        actors = [role._replace(gives="actions") for role in self._actors]
        critics = [role._replace(gives="values") for role in self._critics]
        everything = {key: array for key, array in obs.items() if key not in SEES.values()}
        ours, theirs = ([(role.weights.architecture, role.slots) for role in roles] for roles in (actors, critics))
        if ours == theirs and len(everything) == len(obs) and not actors[0].weights.architecture.normalise:
            return [(Tiler(pair[0].member, obs), pair) for pair in zip(actors, critics, strict=True)]
        return [
            (Tiler(role.member, obs if role.gives == "actions" else everything), [role]) for role in actors + critics
        ]

    def _head_and_context(
        self, groups: list[tuple[Tiler, Sequence[Role]]], obs: Observation, sequences: int
    ) -> tuple[Head, Context]:
        choices, numbers = self._actions.choices, self._actions.continuous
        scores = {roles[0].net(tiler).num_scores for tiler, roles in groups if roles[0].gives != "values"}
        if not self._actions.shape:  # a lone choice that points at rows has an option for each
            choices = (max(scores),)
        if scores != {sum(choices) + 2 * numbers}:
            raise ValueError(
                f"the network must give {sum(choices) + 2 * numbers} outputs for its actions, not {scores}"
            )
        least = float(self._network.architecture.least_log_std)
        head = Head(np.array([0, *itertools.accumulate(choices)]), numbers, least, *log_std_curve(least))
        mask = self._table("action_mask", obs, (sum(choices) + numbers,)) if "action_mask" in obs else _NOTHING
        if not (width := self._network.memory_size):
            return head, Context(mask, _NOTHING, _NOTHING)
        flags = np.ones((*obs["alive"].shape, 2), np.float32)
        if "remembers" in obs:
            flags[..., 0] = obs["remembers"]
        if "waiting" in obs:
            flags[..., 1] = ~obs["waiting"]
        memory = checked("memory", obs["memory"], (sequences, flags.shape[1], width))
        return head, Context(mask, by_place(memory), by_place(flags))

    def _trained(self) -> np.ndarray | slice:
        """What is kept of a flat gradient and its report. An optimiser has no place for weights that are frozen."""
        parameters = [parameter for each in self._weights for parameter in each.parameters]
        if all(parameter.requires_grad for parameter in parameters):
            return slice(None)
        kept = [*(parameter.requires_grad for parameter in parameters), True]
        return np.repeat(kept, [*map(Tensor.numel, parameters), NUM_REPORTED])

    def _image(self, obs: Observation) -> Observation:
        """As the network reads it."""
        return self._reorder(mirror_arrays(self._network.mirror, obs) if self._network.mirror else obs)

    def _reorder(self, obs: Observation) -> Observation:
        if not self._reordering:
            return obs
        tensors = self._reordering.read({key: torch.from_numpy(array) for key, array in obs.items()})
        return {key: tensor.numpy() for key, tensor in tensors.items()}

    @staticmethod
    def _table(key: str, obs: Observation, shape: tuple[int, ...]) -> np.ndarray:
        """[B, N, *shape] -> [B · N, size]"""
        grid = obs["alive"].shape
        return by_place(checked(key, obs[key], grid + shape).reshape(*grid, math.prod(shape)))


def in_slots(agents: np.ndarray, slots: slice) -> np.ndarray:
    """Those of `agents` (bool [B, N]) that are in `slots`."""
    if slots == slice(None):
        return bools(agents)
    found = np.zeros(agents.shape, bool)
    found[:, slots] = agents[:, slots]
    return found


def _as_steps(array: np.ndarray) -> np.ndarray:
    """[S, T, ...] -> [S · T, ...]"""
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
