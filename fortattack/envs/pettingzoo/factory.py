"""How to make a game, in a form that travels to a worker. Only a worker imports the game."""

import functools
import importlib
import importlib.util
import inspect
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from fortattack.envs.arena import is_arena
from fortattack.envs.pettingzoo.api import check_methods
from fortattack.envs.pettingzoo.tuples import TupleGame, has_tuples
from fortattack.envs.pettingzoo.turns import TurnBased
from fortattack.utils import plugins
from fortattack.utils.errors import InputError, did_you_mean

_IMPORTING = "FORTATTACK_IMPORTING_GAME"  # set in a worker while a game's module runs
FACTORIES = "parallel_env", "env", "raw_env"  # as PettingZoo's modules name theirs
_EXTRAS = "mpe2", "magent2"  # of any other module, a package by the same name may be a stranger's


@dataclass(frozen=True)
class Recipe:
    """A factory with its arguments, pickled for a worker."""

    name: str
    pickled: bytes  # the factory and its arguments
    frames: bool

    @classmethod
    def of(cls, factory: str | Callable[..., Any], arguments: Mapping[str, Any], frames: bool) -> "Recipe":
        name = name_of(factory)
        if _IMPORTING in os.environ:  # or each worker would start workers of its own, without end
            raise InputError(f'importing {name} starts its games: put that code under `if __name__ == "__main__":`')
        check_factory(factory)
        if not isinstance(arguments, Mapping):
            raise InputError(f"the arguments of {name} cannot be {arguments!r}: expected a table of keywords")
        keywords = {**arguments, **({"render_mode": "rgb_array"} if frames else {})}
        try:
            return cls(name, cloudpickle.dumps((factory if callable(factory) else name, keywords)), frames)
        except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{name} cannot be sent to a worker ({error}): make that inside the factory") from None

    def make(self) -> Any:
        """Make a new parallel game. Each has its own copy of the arguments, and of whatever a closure holds."""
        with self._explain_import_errors():
            env = self._call(*self.load())
        env = TupleGame(env) if has_tuples(env) else env
        check_methods(env, self.name)
        return TurnBased(env) if hasattr(env, "agent_iter") else env

    def load(self) -> tuple[Callable[..., Any], dict[str, Any]]:
        """Unpickle the factory and its arguments. The first call imports the game."""
        os.environ[_IMPORTING] = "1"
        try:
            with self._explain_import_errors():
                factory, keywords = pickle.loads(self.pickled)
                return factory if callable(factory) else _find(factory), keywords
        finally:
            del os.environ[_IMPORTING]

    @contextmanager
    def _explain_import_errors(self) -> Iterator[None]:
        try:
            yield
        except ImportError as error:
            cure = (
                f"pip install {error.name}" if error.name in _EXTRAS else "check the name, or install what is missing"
            )
            raise InputError(f"cannot import {self.name}: {error}; {cure}") from None

    def _call(self, factory: Callable[..., Any], keywords: dict[str, Any]) -> Any:
        """Factories pass their keywords on through wrappers, so only calling one shows which it takes."""
        if is_arena(factory):
            raise InputError(f"{self.name} is a batched game, and not a PettingZoo game: name it as env_name")
        try:
            return factory(**keywords)
        except (TypeError, ValueError, AssertionError) as error:
            if self.frames and re.search("render.mode|rgb_array", str(error)):
                raise InputError(f'{self.name} cannot draw: it must take render_mode="rgb_array"') from None
            if (found := re.search(r"unexpected keyword argument '(\w+)'", str(error))) and found[1] in keywords:
                hint = did_you_mean(found[1], inspect.signature(factory).parameters) or ": remove it"
                raise InputError(f"{self.name} takes no argument {found[1]}{hint}") from None
            if isinstance(error, TypeError) and error.__traceback__ and not error.__traceback__.tb_next:
                raise InputError(f"{self.name} cannot be called with these arguments: {error}") from None
            raise


def check_factory(factory: Any) -> None:
    """Refuse what neither makes a game nor names something that does."""
    kind = type(factory).__name__
    if hasattr(factory, "reset") and hasattr(factory, "step") and not isinstance(factory, type):
        raise InputError(f"a game is played in many copies, so pass its factory, such as {kind}, and not {kind}()")
    if not (callable(factory) or isinstance(factory, str | os.PathLike)):
        raise InputError(f"a game cannot be a {kind}: pass its factory, or the name of its module")


def name_of(factory: Any) -> str:
    if isinstance(factory, str | os.PathLike):
        return os.fspath(factory)
    if is_arena(factory):
        return plugins.name_of(factory)
    return f"{getattr(factory, '__module__', 'python')}:{getattr(factory, '__qualname__', type(factory).__name__)}"


def prefer_folder(folder: Path) -> None:
    """Look for modules in `folder` first."""
    sys.path.insert(0, str(folder))
    sys.meta_path.insert(0, _UserPackageFinder(folder))


@dataclass(frozen=True)
class _UserPackageFinder:
    """Finds a user's `models/` that has no `__init__.py`. Python would prefer our package, whatever the path says."""

    folder: Path

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in ("models", "master", "eval"):
            return None
        spec = PathFinder.find_spec(name, [str(self.folder)])
        return spec if spec and (spec.origin or any((self.folder / name).rglob("*.py"))) else None


@functools.cache
def _find(name: str) -> Callable[..., Any]:
    source, attribute = name, ""
    if ":" in name and not name.endswith(".py"):  # a path may have a colon of its own
        source, _, attribute = name.rpartition(":")
    if source.endswith(".py"):
        module = _import_file(Path(source).expanduser().resolve())
    elif all(part and not set(part) & set("/\\:") for part in source.split(".")):
        module = importlib.import_module(source)
    else:
        raise InputError(f"a game cannot be named {name!r}: expected package.module[:factory] or file.py[:factory]")
    attribute = attribute or next((each for each in FACTORIES if hasattr(module, each)), FACTORIES[0])
    factory: Any = module
    for part in attribute.split("."):
        factory = getattr(factory, part, None)
    if hasattr(factory, "step") and not callable(factory):
        raise InputError(f"{attribute} in {source} is a game itself: name its class or factory, as {source}:NAME")
    if not callable(factory):
        arenas = [key for key, each in vars(module).items() if is_arena(each) and each.__module__ == module.__name__]
        cure = f": name the class or function that makes the game, as {source}:{arenas[0] if arenas else 'NAME'}"
        hint = did_you_mean(attribute, dir(module)) or cure
        raise InputError(f"{source} has no function {attribute}{hint}")
    return factory


def _import_file(path: Path) -> ModuleType:
    """As for a script, the modules beside it can be imported."""
    spec = importlib.util.spec_from_file_location(path.stem + "_game" * (path.stem in sys.modules), path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError(f"there is no file {path}: check the game's path")
    prefer_folder(path.parent)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
