"""Copies a trained network into a fresh one of other sizes, so that what is new has no effect."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from fortattack.envs.entities import OWN, SIDES
from fortattack.envs.spaces import Kind, TeamSpace
from master.growing.labels import Labels, label_pair
from models.architecture import Architecture, Group
from models.layers.basic import Normaliser
from models.network import Network
from models.unshared import UnsharedNetwork
from models.views import make_views

_NEVER = -20.0  # the logit of a new option, until a sample of play shows what would make it rare
_NARROW = -1.0  # the head's output for a new number's spread, which is then under half of a fresh one's


@dataclass(frozen=True)
class WeightSet:
    """The layers of one `Member`, by the names under which checkpoints store them."""

    layers: Any
    architecture: Architecture
    slots: slice  # of the team
    group: Group | None = None
    kind: int = 0  # the index of that group
    agent: int = 0  # its place among the sets of that group


@dataclass(frozen=True)
class Carried:
    """A set of weights that has been filled in, with the labels of its source and its own."""

    weights: WeightSet
    before: Labels
    after: Labels

    def new_columns(self) -> Iterator[tuple[Normaliser, Tensor]]:
        """Each normaliser that has columns with no moments yet, and those as a mask."""
        known = {label for labels in self.before.inputs.values() for label in labels}
        for key, normaliser in self.weights.layers["normalisers"].items():
            if (is_new := torch.tensor([label not in known for label in self.after.inputs[key]])).any():
                yield normaliser, is_new

    def new_options(self) -> Iterator[tuple[range, list[int]]]:
        """For each choice that has gained options: its rows of `head`, and the new ones among them."""
        known = set(self.before.outputs)
        for options in filter(None, self.after.choices):
            first = self.after.outputs.index(options[0])
            # A choice that is new altogether has its first option for a default.
            if new := [first + at for at, label in enumerate(options) if at and label not in known]:
                yield range(first, first + len(options)), new


@torch.no_grad()
def carry_over(old: Network, new: Network, space: TeamSpace) -> list[Carried]:
    """Fill in `new`, which was built for this space, from the most alike of the `old` network's sets of weights."""
    sources, carried = _weight_sets(old), []
    for target in _weight_sets(new):
        kind = space.kinds[target.kind] if space.kinds else None
        source = _choose_source(sources, target, kind)
        before, after = _labels(source, target, kind)
        _copy_same_layers(source.layers, target.layers)
        _carry_inputs(source, target, before, after)
        _carry_head(source.layers["head"], target.layers["head"], before, after)
        if "memory" in target.layers and "memory" not in source.layers:
            # The last third gives the candidate state. With that at zero, the memory stays blank until it has learnt.
            target.layers["memory"].from_input.weight.chunk(3)[2].zero_()
        carried.append(Carried(target, before, after))
        for _, options in carried[-1].new_options():
            target.layers["head"].bias[options] = _NEVER
    return carried


def _weight_sets(network: Any) -> list[WeightSet]:
    architecture = network.architecture
    if isinstance(network, UnsharedNetwork):
        every = len(network.members)
        return [
            WeightSet(member._modules, architecture, slice(slot, None, every), agent=slot)
            for slot, member in enumerate(network.members)
        ]
    if not architecture.groups:
        return [WeightSet(network._modules, architecture, slice(None))]
    places = [
        (group, kind, agent)
        for kind, group in enumerate(architecture.groups)
        for agent in range(group.agents if architecture.unshared else 1)
    ]
    members = zip(network.members, make_views(architecture), places, strict=True)
    return [WeightSet(member._modules, architecture, view.slots, *place) for member, view, place in members]


def _labels(source: WeightSet, target: WeightSet, kind: Kind | None) -> tuple[Labels, Labels]:
    return label_pair(source.architecture, source.group, target.architecture, target.group, kind)


def _choose_source(sources: Sequence[WeightSet], target: WeightSet, kind: Kind | None) -> WeightSet:
    """The kind of agent that differs least. Where each agent has its own weights, further agents take them in turn."""

    def unlikeness(source: WeightSet) -> tuple[int, bool]:
        before, after = _labels(source, target, kind)
        return len(before.shown ^ after.shown), source.kind != target.kind

    nearest = min((source for source in sources if not source.agent), key=unlikeness)
    alike = [source for source in sources if source.kind == nearest.kind]
    return alike[target.agent % len(alike)]


def _copy_same_layers(old: dict[str, nn.Module], new: dict[str, nn.Module]) -> None:
    """Every tensor that has its name and shape. Those that read the game or give actions are then done by label."""
    for name in (name for name in new if name in old and name != "normalisers"):
        trained = old[name].state_dict()
        for key, tensor in new[name].state_dict().items():
            if key in trained and trained[key].shape == tensor.shape:
                tensor.copy_(trained[key])


def _carry_inputs(source: WeightSet, target: WeightSet, before: Labels, after: Labels) -> None:
    old, new = source.layers, target.layers
    # A map's key may be only its number among the maps, so each input is looked for by its first label.
    old_keys = {labels[0]: key for key, labels in before.inputs.items() if labels}
    for key, labels in ((key, labels) for key, labels in after.inputs.items() if labels):
        old_key = key if key == OWN else old_keys.get(labels[0], "")
        old_labels = before.inputs.get(old_key, [])
        if key in new["normalisers"] and old_key in old["normalisers"]:
            _carry_moments(old["normalisers"][old_key], new["normalisers"][key], old_labels, labels)
        if key in SIDES and key in new:
            if old_labels:  # otherwise it stays fresh, and `mix` ignores it
                _carry_columns(old[key].key, new[key].key, old_labels, labels)
            continue
        trained, fresh = old[_encoder(old_key)] if old_labels else None, new[_encoder(key)]
        if isinstance(fresh, nn.Linear):
            _carry_columns(trained, fresh, _in_rows(trained, old_labels), _in_rows(fresh, labels))
        else:
            _carry_map(trained, fresh, old_labels, labels)
    _carry_columns(old["mix"], new["mix"], _mixed_columns(old), _mixed_columns(new))


def _carry_moments(old: Normaliser, new: Normaliser, before: Sequence[Hashable], after: Sequence[Hashable]) -> None:
    ours, theirs = _in_both(after, before)
    new.mean[ours], new.variance[ours] = old.mean[theirs], old.variance[theirs]
    new.count.copy_(old.count)


def _carry_columns(old: Any, new: nn.Linear, before: Sequence[Hashable], after: Sequence[Hashable]) -> None:
    """New columns get no weight. `old` is None where the whole layer is new."""
    new.weight.zero_()
    if old is not None:
        ours, theirs = _in_both(after, before)
        new.weight[:, ours] = old.weight[:, theirs]
        new.bias.copy_(old.bias)


def _carry_map(old: Any, new: Any, before: Sequence[Hashable], after: Sequence[Hashable]) -> None:
    """The convolutions fit a map of any size. The layer that says where things are fits only its own."""
    new.last.weight.zero_()
    new.last.bias.zero_()
    if old is None:
        return
    _carry_columns(old.kernels[0], new.kernels[0], _in_rows(old.kernels[0], before), _in_rows(new.kernels[0], after))
    for trained, fresh in zip(old.kernels[1:], new.kernels[1:], strict=False):
        fresh.load_state_dict(trained.state_dict())
    new.last.bias.copy_(old.last.bias)
    if old.strides == new.strides and old.last.weight.shape == new.last.weight.shape:
        new.last.weight.copy_(old.last.weight)


def _carry_head(old: nn.Linear, new: nn.Linear, before: Labels, after: Labels) -> None:
    ours, theirs = _in_both(after.outputs, before.outputs)
    new.weight.zero_()
    new.bias.copy_(torch.tensor([_NARROW if label.name == "spread" else 0.0 for label in after.outputs]))
    new.weight[ours], new.bias[ours] = old.weight[theirs], old.bias[theirs]


def _in_rows(layer: Any, labels: Sequence[Hashable]) -> list[Hashable]:
    """For a layer that reads several rows end to end: those of an MLP's opponents, or a convolution's pixels."""
    rows = layer.in_features // len(labels) if labels else 0
    return [(row, label) for row in range(rows) for label in labels]


def _mixed_columns(layers: dict[str, Any]) -> list[Hashable]:
    """`mix` reads the agent's own encoding, and then a summary of each side that it attends to."""
    summaries = [(side, at) for side in SIDES if side in layers for at in range(layers[side].key.out_features)]
    return [*((OWN, at) for at in range(layers["mix"].in_features - len(summaries))), *summaries]


def _in_both(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> tuple[list[int], list[int]]:
    """The places in each of the labels that both have."""
    places = {label: at for at, label in enumerate(theirs)}
    shared = [at for at, label in enumerate(ours) if label in places]
    return shared, [places[ours[at]] for at in shared]


def _encoder(key: str) -> str:
    return "encoder" if key == OWN else f"{key}_encoder"
