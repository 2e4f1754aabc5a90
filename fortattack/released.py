"""Keeps alive the module paths and names that a release made public, and that have since moved."""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old module with its home now.
_MODULES = {"eval.replays.picking": "eval.picking", "eval.replays.retake": "eval.retake"}
_NAMES: dict[str, str] = {}


def old_names(module: str, *only: str) -> Callable[[str], Any]:
    """A module-level `__getattr__` that finds the names of an old module at their home.

    One that is a package now lists them, or else asking for one of its submodules would import that home.
    """

    def find(name: str) -> Any:
        if only and name not in only:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home = importlib.import_module(_MODULES[module])
        if name == "__all__":
            return getattr(home, name, [each for each in vars(home) if not each.startswith("_")])
        if name.startswith("__") or not hasattr(home, new := _NAMES.get(name, name)):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(home, new)

    return find


class _OldModules:
    """Python asks it last, so only about modules that have no file."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MODULES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """The default will do."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = old_names(module.__name__)


sys.meta_path.append(_OldModules())
