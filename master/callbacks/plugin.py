"""A user's own callback, in any of its forms."""

import inspect
from collections.abc import Callable
from typing import Any

from fortattack.utils import plugins
from master.master import Callback, Master
from master.rollout.metrics import Metrics

_HOOKS = "on_start", "on_step", "on_update", "on_end", "close"


def as_callback(given: Any) -> Callback:
    """Make a callback from a `Callback`, its class, a function of `(metrics)` or `(master, metrics)`, or its name."""
    name = given if isinstance(given, str) else getattr(given, "__qualname__", type(given).__name__)
    plugin = plugins.load(given) if isinstance(given, str) else given
    plugin = plugins.make(plugin, name) if isinstance(plugin, type) else plugin
    missing = [hook for hook in _HOOKS if not hasattr(plugin, hook)]
    if len(missing) == len(_HOOKS) or (callable(plugin) and "on_update" in missing):
        return _OnUpdate(plugin, name)
    if missing:
        raise plugins.PluginError(f"{name} has no method {missing[0]}: derive it from master.Callback")
    return plugin


class _OnUpdate(Callback):
    """Calls a user's function after each update."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        parameters = inspect.signature(function).parameters.values() if callable(function) else ()
        positional = (each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD))
        self._function = function
        self._takes_master = sum(each.default is each.empty for each in positional) > 1
        arguments: tuple[Any, ...] = (None, {}) if self._takes_master else ({},)
        plugins.check_takes(function, name, *arguments)

    def on_update(self, master: Master, metrics: Metrics) -> None:
        if self._takes_master:
            self._function(master, metrics)
        else:
            self._function(metrics)
