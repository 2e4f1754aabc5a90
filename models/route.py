"""The one place that decides whether a network runs on the CPU kernels or in plain PyTorch.

The kernels read a network's weights and never call its layers, so any change that a user makes rules them out. Looking
for one takes as long as a small forward pass. So the answer is kept with a fingerprint, which takes microseconds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from models.kernels import Kernels, Role, Weights
from models.member import Member
from models.network import Inputs, Network, is_traced

_WIDEST, _MOST_FEATURES = 256, 512  # with more, layers are large enough for torch's own products to win
_YOUR_OWN = "the network is your own"
_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"  # a module's tables of them


@dataclass(frozen=True)
class Route:
    """How a network acts or learns. It has one of the two."""

    obstacle: str = ""  # in words, what rules the kernels out
    kernels: Kernels | None = None

    def __str__(self) -> str:
        if self.obstacle:
            return f"PyTorch and not the tuned path, because {self.obstacle}"
        return "the tuned path (CPU kernels)"


def choose_route(network: Network, *, sampled: bool = True, ppo_loss: bool = True) -> Route:
    """The route of a whole step: acting, or the loss and its gradient.

    `sampled` says that actions are drawn from the network's own distribution, and `ppo_loss` that the learner has
    PPO's or A2C's loss unchanged, with no weights but the network's.
    """
    if not ppo_loss:
        return Route("the loss is not plain PPO's or A2C's")
    if not sampled:
        return Route("actions are not sampled from the network")
    if obstacle := _find_obstacle(network):
        return Route(obstacle)
    actor, critics = network, []
    if network._built.critic:
        (actor,), critics = _actors(network), _find_roles(network.get_submodule(network._built.critic))
    return Route(kernels=Kernels(network, actor.reordering, _find_roles(actor), critics))


def can_use_kernels(network: Network, inputs: Inputs) -> bool:
    """Whether a `forward` that torch calls may leave its first layers to the kernels.

    They give no gradient for their inputs, so they cannot follow a layer that a user has put in front.
    """
    if is_traced() or network._built is None or any(tensor.requires_grad for tensor in inputs.values()):
        return False
    network._built.refresh(network)
    return not network._built.obstacle_to_layers


def allow_kernels(
    network: Network, stock: type[Network], members: Sequence[Member] = (), actors: Sequence[str] = (), critic: str = ""
) -> None:
    """Note the layers that the constructor of `stock` has just made, which are those that the kernels stand in for.

    A network has `members`, or else it only calls others, which are named: `actors` that take the slots in turn, and
    perhaps a `critic`.
    """
    network._built = _Built(network, stock, members, actors, critic)


def _find_obstacle(network: Any) -> str:
    """In words, what rules the kernels out for this network or one inside it. Or nothing."""
    if (built := network._built) is None:
        return _YOUR_OWN
    built.refresh(network)
    if obstacle := built.obstacle_to_layers or built.obstacle_to_whole:
        return obstacle
    if network.reordering and network.reordering.outputs is not None:
        return "the game lists the parts of an action in another order than in training"
    for inner in (network.get_submodule(name) for name in (*built.actors, built.critic) if name):
        if obstacle := _YOUR_OWN if inner.mirror else _find_obstacle(inner):
            return obstacle
    return ""


def _actors(network: Network) -> list[Any]:
    return [network.get_submodule(name) for name in network._built.actors]


def _find_roles(network: Any) -> list[Role]:
    if not (actors := _actors(network)):
        return [Role(network._built.weights, member, member.view.slots) for member in network._built.members]
    shares = [(actor, slice(index, None, len(actors))) for index, actor in enumerate(actors)]
    return [role._replace(slots=slots) for actor, slots in shares for role in _find_roles(actor)]


class _Built:
    """A network as it was built, and what stands between it and the kernels now."""

    def __init__(
        self, network: Network, stock: type[Network], members: Sequence[Member], actors: Sequence[str], critic: str
    ) -> None:
        self._stock, self.members, self.actors, self.critic = stock, members, actors, critic
        self._types = {name: type(layer) for name, layer in network.named_modules() if name}
        self._shapes = {name: weight.shape for name, weight in network.named_parameters()}
        self._watched: Any = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy has other weights, so it looks again."""
        kept = "_stock", "members", "actors", "critic", "_types", "_shapes"
        return {name: vars(self)[name] for name in kept} | {"_watched": None}

    def refresh(self, network: Network) -> None:
        if self._watched is not None and self._watched[0] == _fingerprint(network, *self._watched[1:]):
            return
        self.obstacle_to_layers = self._find_obstacle_to_layers(network)
        self.obstacle_to_whole = self._find_obstacle_to_whole(network)
        self.parameters = [*network.parameters()]
        is_read = self.members and not (self.obstacle_to_layers or self.obstacle_to_whole)
        self.weights = Weights(network.architecture, self.parameters) if is_read else None
        layers = [*network.modules()]
        tables = [vars(layer)[name] for layer in layers for name in ("_modules", "_parameters", *_HOOKS)]
        # These are kept, so that no other object can take over an id.
        watched: Any = tables, self.parameters, layers[1:]
        self._watched = _fingerprint(network, *watched), *watched

    def _find_obstacle_to_layers(self, network: Network) -> str:
        """In words, why the kernels cannot stand in for the layers up to the hidden state. Or nothing."""
        layers, weights = dict(network.named_modules()), dict(network.named_parameters())
        if getattr(type(network), "plain", None) is not getattr(self._stock, "plain", None):
            return _YOUR_OWN
        if any(type(layers.get(name)) is not kind or _is_hooked(layers[name]) for name, kind in self._types.items()):
            return "a layer of the network has been replaced or hooked"
        for name, shape in self._shapes.items():
            if name not in weights or weights[name].shape != shape or weights[name]._backward_hooks:
                return "a weight has been resized, tied or hooked"
            if not weights[name].is_cpu:
                return f"the device is {weights[name].device.type}"
            if weights[name].dtype != torch.float32 or not weights[name].is_contiguous():
                return "the weights are not plain float32"
        for member in self.members:
            shapes = [member.shapes[name] for name in member.parts]
            if any(len(shape) == 3 for shape in shapes):
                return "the network reads maps"
            if member.width > _WIDEST:
                return f"the network is wider than {_WIDEST}"
            if sum(map(math.prod, shapes)) > _MOST_FEATURES:
                return f"an agent or its critic reads more than {_MOST_FEATURES:,} numbers outside attention"
        return ""

    def _find_obstacle_to_whole(self, network: Network) -> str:
        """The same for the rest of the network, its action head and PPO's loss."""
        if not (self.members or self.actors):
            return "the published network has no kernel that learns"
        if type(network).forward is not self._stock.forward or _is_hooked(network):
            return _YOUR_OWN
        if type(network).choice is not self._stock.choice or "choice" in vars(network):
            return "the network draws its own actions"
        if network.architecture.message_rounds and network.architecture.pooling != "none":
            return "teammates pass messages"
        if len([*network.parameters()]) != len(self._shapes):
            return "a weight has been added"
        return ""


def _is_hooked(layer: nn.Module) -> bool:
    return "forward" in vars(layer) or any(vars(layer)[table] for table in _HOOKS)


def _fingerprint(network: Network, tables: list[dict], weights: list[Tensor], layers: list[nn.Module]) -> list:
    """It changes when a layer or a method is replaced or hooked, or a weight is moved."""
    held = chain(*map(dict.values, filter(None, tables)))
    hooked = [bool(weight._backward_hooks) for weight in weights]
    return [*map(id, held), *map(Tensor.data_ptr, weights), *map(len, map(vars, (network, *layers))), *hooked]
