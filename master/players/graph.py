"""A policy as a function from tensors to tensors, which torch can record as a graph.

docs/deploying.md lists them. Axes: B games, N agents, M opponents or rows of them, and K rows of teammates.
"""

import copy
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from fortattack.envs.entities import OPPONENTS, SEES, TEAMMATES, features_named
from fortattack.envs.signals import COINS, SIGNAL
from master.players.policy import NetworkPolicy
from models.build import architecture_of
from models.central import CentralCritic
from models.layers.actions import Product
from models.network import Inputs

Shape = tuple[str | int, ...]  # an axis that has a name may have any length
_FLAGS = "alive", "action_mask", *SEES.values()
_OUTPUTS = "probs", "mean", "std", "next_memory"


class PolicyGraph(nn.Module):
    """`inputs` and `outputs` have the tensors' names and shapes, in order. `lengths` has one for each named axis.

    `sees` names the masks of sight that its game gives.
    """

    def __init__(self, policy: NetworkPolicy, sees: Collection[str] = ()) -> None:
        super().__init__()
        network = self._network = policy.network
        if isinstance(network, CentralCritic):
            network = self._network = copy.deepcopy(network.actor)
            network.mirror = policy.network.mirror
        self._choice, architecture = policy.choice, architecture_of(network)
        self._groups, self.is_plugin = architecture.get("groups", ()), "plugin" in architecture
        self.inputs, trained = _by_observer(architecture) if self._groups else _by_entity(architecture, sees)
        if side := architecture.get("points_at"):  # the mask and the probabilities have an entry for each of its rows
            games, agents, rows, size = self.inputs[side]
            self.inputs[side] = games, agents, trained.pop(str(rows)), size
        # A user's network may fit only the sizes that it trained at. Torch would keep a length of 0 or 1 for good.
        self.lengths = {"B": 4} | {axis: length + 2 * (not self.is_plugin) for axis, length in trained.items()}
        grid, options = self.inputs["alive" if self._groups else "own"][:2], sum(network.choices)
        if self._groups and (options or len(self._groups) > 1):
            self.inputs["action_mask"] = *grid, options + network.continuous
        if network.memory_size:
            self.inputs["memory"] = *grid, network.memory_size
        if policy.takes_signal:
            self.inputs[SIGNAL] = "B", COINS
        sizes = options, network.continuous, network.continuous, network.memory_size
        self.outputs = {name: (*grid, size) for name, size in zip(_OUTPUTS, sizes, strict=True) if size}

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs = self._observation(dict(zip(self.inputs, tensors, strict=True)))
        output = self._network(inputs)
        choice, options = self._choice(output, inputs), sum(self._network.choices)
        probs, std = choice.probs(), choice.std() if isinstance(choice, Product) else None
        results = zip(_OUTPUTS, (probs[..., :options], probs[..., options:], std, output.memory), strict=True)
        return tuple(tensor for name, tensor in results if tensor is not None and name in self.outputs)

    def example(self, lengths: Mapping[str, int], seed: int = 0) -> Inputs:
        """Inputs at random, with these `lengths` for the named axes. Some agents are dead, and some rows are nobody."""
        generator, inputs = torch.Generator().manual_seed(seed), {}
        for name, axes in self.inputs.items():
            shape = [lengths[axis] if isinstance(axis, str) else axis for axis in axes]
            values = torch.rand(shape, generator=generator)
            is_there = torch.rand([*shape[:-1], 1], generator=generator) < 0.7
            inputs[name] = values < 0.7 if name in _FLAGS else (2 * values - 1) * is_there
        return inputs

    def _observation(self, given: Inputs) -> Inputs:
        """As an arena would give it."""
        if not self._groups:
            return given | {"alive": given["own"][..., 0] != 0}
        inputs = {name: given[name] for name in (*_FLAGS, "memory", SIGNAL) if name in given}
        for index, group in enumerate(self._groups):
            prefix = _prefix(index, self._groups)
            parts = {name: given[prefix + ("own" if name == "vector" else name)] for name in group["shapes"]}
            if span := group.get(TEAMMATES):
                own, rows = parts["vector"], given[prefix + TEAMMATES]
                parts["vector"] = torch.cat([own[..., : span[0]], rows.flatten(2), own[..., span[0] :]], dim=-1)
            inputs |= {f"{index}/{name}": part for name, part in parts.items()}
        return inputs


def _by_entity(architecture: Mapping[str, Any], sees: Collection[str]) -> tuple[dict[str, Shape], dict[str, int]]:
    """The inputs, and the lengths that their named axes had in training."""
    size = features_named(architecture.get("features", "fortattack")).row_size
    is_flat = architecture["kind"] == "flat"
    agents, opponents = (architecture["agents"], architecture["opponents"]) if is_flat else ("N", "M")
    rows: dict[str, Shape] = {"own": ("B", agents, size), OPPONENTS: ("B", opponents, size), "time_left": ("B",)}
    masks = {SEES[TEAMMATES]: ("B", agents, agents), SEES[OPPONENTS]: ("B", agents, opponents)}
    lengths = {} if is_flat else dict(zip("NM", architecture.get("sizes", (2, 3)), strict=True))
    return rows | {name: shape for name, shape in masks.items() if name in sees}, lengths


def _by_observer(architecture: Mapping[str, Any]) -> tuple[dict[str, Shape], dict[str, int]]:
    """The same. Attention takes any number of rows, and one shared kind of agent plays a team of any size."""
    groups, shapes = architecture["groups"], dict[str, Shape]()
    lengths = {"N": groups[0]["agents"]} if len(groups) == 1 and not architecture["unshared"] else {}
    for index, group in enumerate(groups):
        prefix, agents = _prefix(index, groups), "N" if "N" in lengths else group["agents"]
        parts: dict[str, Any] = {"own" if name == "vector" else name: shape for name, shape in group["shapes"].items()}
        if span := group.get(TEAMMATES):
            parts |= {"own": [parts["own"][0] - span[1] * span[2]], TEAMMATES: span[1:]}
        for side, letter in ((TEAMMATES, "K"), (OPPONENTS, "M")):
            if side in parts and architecture["pooling"] != "none":
                axis = letter + prefix[:-1]
                lengths[axis], parts[side] = parts[side][0], (axis, parts[side][1])
        shapes |= {prefix + name: ("B", agents, *part) for name, part in parts.items()}
    return shapes | {"alive": ("B", "N" if "N" in lengths else sum(group["agents"] for group in groups))}, lengths


def _prefix(index: int, groups: Collection) -> str:
    return f"{index}/" * (len(groups) > 1)
