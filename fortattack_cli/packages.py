"""Keeps a user's own `models.py`, `master.py` or `eval.py` from standing in for our packages of those names."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_NAMES = ("fortattack", "models", "master", "eval")
_HOME = Path(__file__).resolve().parents[1]


class _OwnPackages:
    """Finds our packages beside this one. Reordering `sys.path` instead would change every other import too."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(_HOME)]) if name in _NAMES else None


def prefer_own_packages() -> None:
    if _OwnPackages not in sys.meta_path:
        sys.meta_path.insert(0, _OwnPackages)


def imported_namesake() -> str | None:
    """If a script imported a namesake before us, a line that says which."""
    for name in _NAMES:
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and Path(file).resolve() != (_HOME / name / "__init__.py").resolve():
            return f"{file} is imported as {name}, which fortattack needs for its own package: rename that file"
    return None
