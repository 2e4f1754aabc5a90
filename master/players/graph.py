"""A policy as a function from tensors to tensors, which torch can record as a graph.

docs/deploying.md lists them. Axes: B games, N agents, M opponents or rows of them, and K rows of teammates.
"""

import copy
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from fortattack.envs.entities import OPPONENTS, OWN, SEES, TEAMMATES, features_named, key_of
from fortattack.envs.signals import COINS, SIGNAL
from master.players.policy import NetworkPolicy
from models.architecture import Architecture
from models.build import architecture_of
from models.central import CentralCritic
from models.layers.actions import Product
from models.network import Inputs, Network
from models.reordering import join_kinds

Shape = tuple[str | int, ...]  # an axis that has a name may have any length
_FLAGS = "alive", "action_mask", *SEES.values()
_OUTPUTS = "probs", "mean", "std", "next_memory"


class PolicyGraph(nn.Module):
    """`inputs` and `outputs` have the tensors' names and shapes, in order. `lengths` has one for each named axis.

    `sees` names the masks of sight that its game gives.
    """

    def __init__(self, policy: NetworkPolicy, sees: Collection[str] = ()) -> None:
        super().__init__()
        network = self._network = _actor_of(policy.network)
        architecture = self.architecture = architecture_of(network)
        self._greedy, self._groups, self.is_plugin = policy.greedy, architecture.groups, bool(architecture.plugin)
        self._temperature = policy.temperature
        self.inputs, trained = _by_observer(architecture) if self._groups else _by_entity(architecture, sees)
        options: int | str = sum(network.choices)
        if side := architecture.points_at:  # the mask and the probabilities have an entry for each of its rows
            games, agents, rows, size = self.inputs[side]
            if network.mirror:  # which lists the image of each action
                self.inputs[side] = games, agents, trained.pop(str(rows)), size
            else:
                options = f"{sum(network.choices) - trained[str(rows)]}+{rows}"
        # A user's network may fit only the sizes that it trained at. Torch would keep a length of 0 or 1 for good.
        self.lengths = {"B": 4} | {axis: length + 2 * (not self.is_plugin) for axis, length in trained.items()}
        grid = self.inputs["alive" if self._groups else OWN][:2]
        if self._groups and (options or len(self._groups) > 1):
            self.inputs["action_mask"] = *grid, options if side else sum(network.choices) + network.continuous
        if network.memory_size:
            self.inputs["memory"] = *grid, network.memory_size
        if policy.takes_signal:
            self.inputs[SIGNAL] = "B", COINS
        sizes = options, network.continuous, network.continuous, network.memory_size
        self.outputs = {name: (*grid, size) for name, size in zip(_OUTPUTS, sizes, strict=True) if size}

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs = self._observation(dict(zip(self.inputs, tensors, strict=True)))
        output = self._network(inputs)
        choice = self._network.choice(output, inputs)
        if self._greedy:
            choice = choice.greedy()
        elif self._temperature != 1:
            choice = choice.tempered(self._temperature)
        probs = choice.probs()
        results = {"probs": probs, "next_memory": output.memory}
        if isinstance(choice, Product):
            options = sum(self._network.choices)
            results |= {"probs": probs[..., :options], "mean": probs[..., options:], "std": choice.std()}
        return tuple(tensor for name in self.outputs if (tensor := results[name]) is not None)

    def example(self, lengths: Mapping[str, int], seed: int = 0) -> Inputs:
        """Inputs at random, with these `lengths` for the named axes. Some agents are dead, and some rows are nobody."""
        generator, inputs = torch.Generator().manual_seed(seed), {}
        for name, axes in self.inputs.items():
            shape = [_length_of(axis, lengths) for axis in axes]
            values = torch.rand(shape, generator=generator)
            is_there = torch.rand([*shape[:-1], 1], generator=generator) < 0.7
            inputs[name] = values < 0.7 if name in _FLAGS else (2 * values - 1) * is_there
        return inputs

    def _observation(self, given: Inputs) -> Inputs:
        """As an arena would give it."""
        if not self._groups:
            return given | {"alive": given[OWN][..., 0] != 0}
        kinds = []
        for index, group in enumerate(self._groups):
            prefix = kind_prefix(index, self._groups)
            parts = {key_of(name): given[prefix + name] for name in group.shapes if prefix + name in given}
            if OWN not in parts:  # it sees no flat part
                first = sum(each.agents for each in self._groups[:index])
                slots = given["alive"][:, first : first + group.agents] if prefix else given["alive"]
                parts[OWN] = slots[..., None].float()[..., :0]
            kinds.append(parts)
        return {name: given[name] for name in (*_FLAGS, "memory", SIGNAL) if name in given} | join_kinds(kinds)


def _length_of(axis: str | int, lengths: Mapping[str, int]) -> int:
    """An axis is a number, a name such as "M", or a sum such as "5+M"."""
    return sum(int(term) if term.isdigit() else lengths[term] for term in str(axis).split("+"))


def _actor_of(network: Network) -> Network:
    """A copy without a critic of its own, which reads its parts in the order that it trained on."""
    actor = copy.deepcopy(network.actor if isinstance(network, CentralCritic) else network)
    actor.mirror, actor.reordering, groups = network.mirror, None, actor.architecture.groups
    if (mirror := actor.mirror) and TEAMMATES in mirror.signs and TEAMMATES not in groups[0].shapes:
        own, row = mirror.signs[OWN], mirror.signs[TEAMMATES]  # an MLP's "own" ends with the rows of its teammates
        rows = (groups[0].shapes[OWN][0] - len(own)) // len(row)
        actor.mirror = replace(mirror, signs={**mirror.signs, OWN: own + row * rows})
    return actor


def _by_entity(architecture: Architecture, sees: Collection[str]) -> tuple[dict[str, Shape], dict[str, int]]:
    """The inputs, and the lengths that their named axes had in training."""
    size = features_named(architecture.features or "fortattack").row_size
    lengths = {"N": architecture.agents or 2, "M": architecture.opponents or 3}
    agents, opponents = axes = ("N", "M") if architecture.pooling != "none" else lengths.values()
    rows: dict[str, Shape] = {OWN: ("B", agents, size), OPPONENTS: ("B", opponents, size), "time_left": ("B",)}
    masks = {SEES[TEAMMATES]: ("B", agents, agents), SEES[OPPONENTS]: ("B", agents, opponents)}
    inputs = rows | {name: shape for name, shape in masks.items() if name in sees}
    return inputs, {axis: length for axis, length in lengths.items() if axis in axes}


def _by_observer(architecture: Architecture) -> tuple[dict[str, Shape], dict[str, int]]:
    """The same. Attention takes any number of rows, and one shared kind of agent plays a team of any size."""
    groups, inputs = architecture.groups, dict[str, Shape]()
    lengths = {"N": groups[0].agents} if architecture.plays_any_size else {}
    for index, group in enumerate(groups):
        prefix, agents = kind_prefix(index, groups), "N" if architecture.plays_any_size else group.agents
        parts: dict[str, Any] = dict(group.shapes)
        if parts[OWN] == (0,) and TEAMMATES not in parts:
            del parts[OWN]
        for side, letter in ((TEAMMATES, "K"), (OPPONENTS, "M")):
            if side in parts and architecture.takes_any_rows:
                axis = letter + prefix.rstrip("/")
                lengths[axis], parts[side] = parts[side][0], (axis, parts[side][1])
        inputs |= {prefix + name: ("B", agents, *part) for name, part in parts.items()}
    team = "N" if architecture.plays_any_size else sum(group.agents for group in groups)
    return inputs | {"alive": ("B", team)}, lengths


def kind_prefix(index: int, groups: Collection) -> str:
    """What the names of one kind's inputs start with."""
    return f"{index}/" if len(groups) > 1 else ""
