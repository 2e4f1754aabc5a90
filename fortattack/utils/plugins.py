"""Users' own code, named as file.py:NAME or package.module:NAME, or passed as an object.

A file never causes an import. `load` imports, so it is only for what the user has named. A name that comes from a
checkpoint or a run goes through `find`, which looks only in code that is already here.
"""

import hashlib
import importlib
import inspect
import linecache
import re
import sys
import sysconfig
import traceback
from contextlib import suppress
from functools import lru_cache, partial, reduce
from pathlib import Path, PureWindowsPath
from types import ModuleType
from typing import Any

from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.files import expanded

_NAME = re.compile(r"(.+\.py|\w+(?:\.\w+)*):([\w.<>#]+)")
_OURS = "fortattack", "models", "master", "eval", "fortattack_cli"
_INSTALLED = {sysconfig.get_path(place) for place in ("stdlib", "purelib", "platlib")}

_modules: list[ModuleType] = []  # that the user has named, the latest last
_objects: dict[str, Any] = {}  # that the user has passed, by name


class PluginError(InputError):
    """A plug-in is missing, or gave something other than what was expected. No file is to blame."""


def is_plugin(value: object) -> bool:
    return isinstance(value, str) and bool(_NAME.fullmatch(value))


def name_of(thing: Any) -> str:
    """A name for an object from Python, by which `load` and `find` give it back."""
    if known := next((name for name, each in _objects.items() if each is thing), None):
        return known
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    module = sys.modules.get(named.__module__)
    is_file = (getattr(module, "__file__", None) or "").endswith(".py") and not getattr(module, "__package__", None)
    name = f"{_file(module) if is_file else named.__module__}:{named.__qualname__}"
    if named is not thing or "<" in named.__qualname__:  # closures and instances share their names with others
        name += f"#{1 + sum(each.startswith(name + '#') for each in _objects)}"
    _objects[name] = thing
    return name


def load(name: str) -> Any:
    """What the user has named."""
    if name in _objects:
        return _objects[name]
    source, _, attribute = name.rpartition(":")
    return _attribute(import_source(source), attribute, source)


def import_source(source: str) -> ModuleType:
    """A file or a module that the user has named. As for a script, the modules beside it can be imported."""
    is_file = source.endswith(".py")
    path = expanded(source).resolve() if is_file else Path.cwd() / source
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    if is_file:
        module = _import_file(path)
    elif not all(part.isidentifier() for part in source.split(".")):
        raise PluginError(f"a plug-in cannot be in {source!r}: expected file.py or package.module")
    else:
        try:
            module = importlib.import_module(source)
        except ModuleNotFoundError as error:
            if not f"{source}.".startswith(f"{error.name}."):  # one that the module itself imports
                raise
            raise PluginError(f"there is no module {source}: check the name, or end a file's name in .py") from None
    _modules[:] = [*(each for each in _modules if each is not module), module]
    return module


def find(name: str, base: type | None = None) -> Any:
    """What a stored name stands for, if the user has named its module, or has written and imported it.

    It is never a library's function that such a module has imported. It may be any imported subclass of `base`.
    """
    if name in _objects:
        return _objects[name]
    source, _, attribute = name.rpartition(":")
    here = _Modules(each for each in (*reversed(_modules), *list(sys.modules.values())) if isinstance(each, ModuleType))
    found = _those_at(source, here, getattr(sys.modules.get("__main__"), "__file__", None))
    exact = [module for module in found if module in _modules and _file(module) == expanded(source).resolve()]
    for module in (*exact, *found):
        with suppress(PluginError):
            thing = _attribute(module, attribute, source)
            home = _home(thing)
            is_based = bool(base and isinstance(thing, type) and issubclass(thing, base))
            is_named = module in _modules and home.__name__.split(".")[0] == module.__name__.split(".")[0]
            if is_based or is_named or _is_users(home):
                return thing
    if "#" in attribute or source == "__main__":
        raise PluginError(f"this needs {name}, which was made in Python and has no file: define or pass it again")
    raise PluginError(
        f"this needs the plug-in {name}: if you trust it, add --plugin {source}", python={"add --plugin": "import"}
    )


def is_here(name: str, base: type | None = None) -> bool:
    try:
        find(name, base)
    except PluginError:
        return False
    return True


def vouched(name: str, base: type | None = None) -> str:
    """A stored name, in a form that is safe to `load`: as it is, unless its file has moved."""
    thing, source = find(name, base), name.rpartition(":")[0]
    is_there = source in sys.modules or expanded(source).resolve() in map(_file, (*_modules, _home(thing)))
    return name if is_there or name in _objects else name_of(thing)


def is_same(one: str, other: str) -> bool:
    """A file may have moved, or be named as a module, whose packages depend on the current folder."""
    shorter, longer = sorted(map(_address, (one, other)), key=len)
    return longer[-len(shorter) :] == shorter


def source_hash(thing: Any) -> str:
    """Of the file that defines it, or "" if there is none."""
    path = _file(_home(thing))
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16] if path.is_file() else ""


def raised_inside(error: BaseException) -> bool:
    """Whether an error passed through a plug-in's code, so that its author needs the traceback."""
    files = {_file(module) for module in (*_modules, *map(_home, _objects.values()))}
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(
        Path(frame.f_code.co_filename).resolve() in files and not _is_ours(frame.f_globals.get("__name__", ""))
        for frame in frames
    )


def make(factory: Any, name: str, *arguments: Any, **keywords: Any) -> Any:
    """Call a plug-in. Arguments that it does not take are the caller's mistake, and get no traceback."""
    check_takes(factory, name, *arguments, **keywords)
    return factory(*arguments, **keywords)


def check_takes(function: Any, name: str, *arguments: Any, **keywords: Any) -> None:
    if not callable(function):
        raise PluginError(f"{name} is a {type(function).__name__}: expected a function or a class")
    signature = inspect.signature(function)
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        given = ", ".join([*(type(each).__name__ for each in arguments), *(f"{key}=" for key in keywords)])
        raise PluginError(f"{name}{signature} cannot be called with ({given}): {error}") from None


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise PluginError(f"there is no file {path}: check the plug-in's path")
    text = path.read_bytes()
    for module in (*reversed(_modules), sys.modules.get(path.stem), sys.modules.get("__main__")):
        if module and _file(module) == path and getattr(module, "__source__", text) == text:
            return module
    # Another module may have its name, as ours do if the file is called models.py.
    is_taken = path.stem in (*sys.modules, *sys.stdlib_module_names, *_OURS)
    module = ModuleType(f"{path.stem}_{len(sys.modules)}" if is_taken else path.stem)
    vars(module).update(__file__=str(path), __source__=text)
    sys.modules[module.__name__] = module
    _modules.append(module)  # so that its errors count as raised inside it
    linecache.checkcache(str(path))
    try:
        exec(compile(text, path, "exec"), vars(module))
    except BaseException:
        module.__source__ = None  # type: ignore[attr-defined]
        del sys.modules[module.__name__]
        raise
    return module


def _attribute(module: ModuleType, attribute: str, source: str) -> Any:
    try:
        return reduce(_member, attribute.split("."), module)
    except AttributeError:
        raise PluginError(f"{source} has no {attribute}{did_you_mean(attribute, vars(module))}") from None


def _member(owner: Any, name: str) -> Any:
    """A `__getattr__` may import or load something, so only that of a module which the user has named is asked."""
    if not any(owner is module for module in _modules):
        inspect.getattr_static(owner, name)
    return getattr(owner, name)


def _address(name: str) -> list[str]:
    """a.b:make -> [a, b, make], and any/where/b.py -> [b, parallel_env]"""
    source, _, attribute = name.rpartition(":") if ":" in name and not name.endswith(".py") else (name, "", "")
    modules = [PureWindowsPath(source).stem] if source.endswith(".py") else source.split(".")  # either separator
    return [*modules, attribute.partition("#")[0] or "parallel_env"]


def _home(thing: Any) -> ModuleType:
    """The module that defines it."""
    return inspect.getmodule(thing.func if isinstance(thing, partial) else thing) or sys


class _Modules(tuple[ModuleType, ...]):
    """A key to a cache, though a module need not be hashable."""

    def __hash__(self) -> int:
        return hash(tuple(map(id, self)))


@lru_cache(maxsize=16)
def _those_at(source: str, modules: _Modules, _script: str | None) -> list[ModuleType]:
    """There are thousands, and each `Config` asks about its game. A notebook's `%run -i` changes only its script."""
    stem = _address(source)[-2]
    return [module for module in modules if _is_at(module, source, stem)]


def _is_at(module: ModuleType, source: str, stem: str) -> bool:
    """The source's `stem` rules most modules out cheaply."""
    name, file = vars(module).get("__name__"), vars(module).get("__file__")
    return stem in f"{name} {file}" and any(isinstance(place, str) and is_same(place, source) for place in (name, file))


def _is_users(module: ModuleType) -> bool:
    """Neither installed nor built in. A notebook's cells are a `__main__` with no file."""
    file = vars(module).get("__file__")
    if not file:
        return module.__name__ == "__main__"
    is_installed = any(Path(file).is_relative_to(place) for place in _INSTALLED) or "site-packages" in file
    return not (is_installed or _is_ours(module.__name__))


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in _OURS


def _file(module: ModuleType | None) -> Path:
    return Path(getattr(module, "__file__", None) or "\N{EMPTY SET}").resolve()
