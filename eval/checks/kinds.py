"""From the bare name of a plug-in to the setting that it is for."""

import inspect

import torch

from fortattack.envs.arena import is_arena
from fortattack.utils import plugins, sources
from master.league.plugin import is_matchmaker

# A class shows its kind by a method. A function does by its first parameter's name, or else by how many it needs.
_BY_METHOD = {"wrap_horizon": "algo", "on_update": "callback", "observation_space": "env_name"}
_BY_FIRST = {"team": "reward", "obs": "script", "shapes": "network", "master": "callback", "win_rate": "matchmaker"}
_BY_COUNT = {0: "env_name", 1: "callback", 2: "script", 3: "matchmaker", 4: "reward"}


def kind_of(name: str) -> str:
    """A setting's name, or "script". What has no :NAME, or is called parallel_env, is a game and is not imported."""
    if not sources.is_plugin(name) or name.endswith(":parallel_env"):
        return "env_name"
    plugin = plugins.load(name)
    if is_arena(plugin):
        return "env_name"
    if isinstance(plugin, torch.nn.Module) or (isinstance(plugin, type) and issubclass(plugin, torch.nn.Module)):
        return "network"
    if is_matchmaker(plugin):
        return "matchmaker"
    kind = next((kind for method, kind in _BY_METHOD.items() if hasattr(plugin, method)), None)
    if not kind and callable(plugin) and not isinstance(plugin, type):
        parameters = inspect.signature(plugin).parameters.values()
        needed = [p.name for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
        kind = _BY_FIRST.get(needed[0] if needed else "", _BY_COUNT.get(len(needed)))
    if not kind:
        cure = "name it with --network, --reward, --algo, --matchmaker or --callback; a batched game is an Arena"
        raise plugins.PluginError(f"it is not clear what kind of plug-in {name} is: {cure}")
    return kind
