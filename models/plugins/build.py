"""From a stored name to a user's network, and from a user's network to what must be stored."""

import functools
import inspect
import json
import threading
from typing import Any

import torch

from fortattack.utils import plugins
from fortattack.utils.plugins import PluginError
from models.architecture import Architecture
from models.entity import GeneralNetwork, TeamNetwork
from models.network import Inputs, Network, Output
from models.plugins.body import BodyNetwork
from models.plugins.interface import checked, standard_obs
from models.views import View, make_views

_global_generator = threading.Lock()
_OFFERED = "choices", "continuous", "width", "heads", "rounds", "pooling", "recurrent", "unshared", "normalise"
_SWITCHES = {"recurrent": "--recurrent", "unshared": "--unshared", "normalise": "--normalize-observations"}


def build_plugin(architecture: Architecture, seed: int | None) -> Network:
    """Torch's layers draw their weights from its global generator, so that is seeded for the while, and put back."""
    name = plugins.trusted_name(architecture.plugin, Network)
    plugin, architecture = plugins.find(name, Network), architecture.replace(plugin=name)
    is_whole = isinstance(plugin, type) and issubclass(plugin, Network)
    with _global_generator, torch.random.fork_rng(devices=()):
        torch.default_generator.manual_seed(seed or 0)
        if architecture.made_with is not None:
            if not is_whole:  # or a file could call any of the user's functions, with arguments of its own
                raise PluginError(f"{name} is not a models.Network")
            arguments, keywords = architecture.made_with
            network = plugins.make(plugin, name, *arguments, **keywords)
        elif is_whole:
            network = _whole_network(plugin, architecture, seed)
        elif isinstance(plugin, torch.nn.Module):
            raise PluginError(f"{name} is a network already made: give its class, or train it in a NetworkPolicy")
        elif architecture.unshared and architecture.features:
            raise PluginError(f"{name} plays the whole team in this game: drop --unshared")
        else:
            network = BodyNetwork(plugin, architecture, seed)
    network.architecture = architecture
    return network


def describe_own_class(network: Network) -> Architecture:
    """For a network that a user made from a class of their own: its architecture, with how to make it again."""
    name = plugins.name_of(type(network))
    try:
        made_with = json.loads(json.dumps(network.made_with))
    except (TypeError, ValueError):
        made_with = []  # it can still be trained, and is refused only when it is saved
    return network.architecture.replace(plugin=name, network_args={}, made_with=made_with)


def _whole_network(plugin: type[Network], architecture: Architecture, seed: int | None) -> Network:
    """Its constructor gets whichever of `_OFFERED`, `shapes` and `seed` it names."""
    name, (view, *others), named = architecture.plugin, make_views(architecture), _parameters(plugin)
    if issubclass(plugin, TeamNetwork if architecture.groups else GeneralNetwork):
        base = "GeneralNetwork" if architecture.groups else "TeamNetwork"
        raise PluginError(f"{name} reads another form of observation than this game's: derive it from models.{base}")
    if unheard := [flag for key, flag in _SWITCHES.items() if getattr(architecture, key) and key not in named]:
        raise PluginError(f"{name} has no argument for {unheard[0]}: drop that flag, or write only a body")
    if "shapes" in named and others:
        raise PluginError(f"{name} takes one agent's shapes, but this team has several kinds: write only a body")
    offered = {key: getattr(architecture, key) for key in _OFFERED}
    offered |= {"choices": list(architecture.choices), "shapes": dict(view.shapes), "seed": seed}
    offered |= {"groups": architecture.groups} if architecture.groups else {"features": architecture.features}
    keywords = {key: value for key, value in offered.items() if key in named} | architecture.network_args
    network = plugins.make(plugin, name, **keywords)
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise PluginError(f"{name} has no weights to train: expected layers that are attributes of it")
    network.choices, network.continuous = architecture.choices, architecture.continuous
    if "shapes" in named:
        network.register_forward_pre_hook(functools.partial(_give_rows, view))
    network.register_forward_hook(_check_output)
    return network


def _parameters(plugin: type) -> set[str]:
    """Those of its constructor, and of any that it passes `**keywords` on to."""
    named: set[str] = set()
    for constructor in (vars(base)["__init__"] for base in plugin.__mro__ if "__init__" in vars(base)):
        parameters = inspect.signature(constructor).parameters.values()
        named |= {parameter.name for parameter in parameters}
        if constructor in (TeamNetwork.__init__, GeneralNetwork.__init__):
            return named | {"features", *_OFFERED}
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
            break
    return named


def _give_rows(view: View, network: Network, arguments: tuple) -> tuple:
    inputs: Inputs = arguments[0]
    of_memory = {key: inputs[key] for key in ("memory", "remembers") if key in inputs}
    return standard_obs(view, inputs) | of_memory, *arguments[1:]


def _check_output(network: Network, arguments: tuple, output: Any) -> None:
    name, inputs = network.architecture.plugin, arguments[0]
    if not isinstance(output, Output):
        raise PluginError(f"{name} returns a {type(output).__name__}: expected a models.Output")
    checked(output.logits, (*inputs["alive"].shape, sum(network.choices) + 2 * network.continuous), f"{name}'s logits")
    checked(output.values, (*inputs["alive"].shape, 2), f"{name}'s values")
    if network.memory_size:
        checked(output.memory, inputs["memory"].shape, f"{name}'s memory")
