"""Imports, finds and calls users' own code, named as file.py:NAME or package.module:NAME, or passed as an object.

A file never causes an import. `load` imports, so it is only for what the user has named. A name that comes from a
checkpoint or a run goes through `find`, which looks only in code that is already here.
"""

import importlib
import inspect
import linecache
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from fortattack.utils import sources
from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.files import expanded
from fortattack.utils.sources import is_plugin, is_same  # noqa: F401

_modules: list[ModuleType] = []  # that the user has named, the latest last
_objects: dict[str, Any] = {}  # that the user has passed, by name
_folders: set[str] = set()  # that we have added to sys.path


class PluginError(InputError):
    """A plug-in is missing, or gave something other than what was expected. No file is to blame."""


def name_of(thing: Any) -> str:
    """A name for an object from Python, by which `load` and `find` give it back."""
    if known := next((name for name, each in _objects.items() if each is thing), None):
        return known
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    name = f"{_source_of(sys.modules.get(named.__module__)) or named.__module__}:{named.__qualname__}"
    if named is not thing or "<" in named.__qualname__:  # closures and instances share their names with others
        name += f"#{1 + sum(each.startswith(name + '#') for each in _objects)}"
    _objects[name] = thing
    return name


def load(name: str) -> Any:
    """Import what the user has named."""
    if name in _objects:
        return _objects[name]
    source, attribute, pinned = sources.parse(name)
    return find(name) if pinned else _attribute(import_source(source), attribute, source)


def import_source(source: str) -> ModuleType:
    """Import a file or a module that the user has named. As for a script, the modules beside it can be imported.

    OLD.py=NEW.py imports NEW.py, and says that it is what stored runs call OLD.py.
    """
    if ".py=" in source and source.endswith(".py") and not expanded(source).is_file():
        old, _, new = source.partition(".py=")
        module = import_source(new)
        sources.moved_files[f"{old}.py"] = _file(module)
        return module
    sources.moved_files.pop(source, None)
    module = _import_file(expanded(source).resolve()) if source.endswith(".py") else _import_module(source)
    _modules[:] = [*(each for each in _modules if each is not module), module]
    return module


def find(name: str, base: type | None = None) -> Any:
    """What a stored name stands for, if the user has named its module, or has written and imported it.

    It is never a library's function that such a module has imported. It may be any imported subclass of `base`.
    """
    return _locate(name, base)[1]


def is_here(name: str, base: type | None = None) -> bool:
    try:
        find(name, base)
    except PluginError:
        return False
    return True


def trusted_name(name: str, base: type | None = None) -> str:
    """A stored name, in a form that is safe to `load`: unpinned, and with its file's new place if it has moved."""
    (module, thing), (source, attribute, pinned) = _locate(name, base), sources.parse(name)
    name = sources.unpinned(name)
    if pinned and not _has_digest(module or _home(thing), thing, pinned):
        warnings.warn(f"the source of {name} has changed since it was saved with a checkpoint", stacklevel=1)
    if module and module is not sys.modules.get(source) and _file(module) != expanded(source).resolve():
        name = f"{_source_of(module)}:{attribute}"
        _objects[name] = thing
    return name


def raised_inside(error: BaseException) -> bool:
    """Whether an error passed through a plug-in's code, so that its author needs the traceback."""
    files = {_file(module) for module in (*_modules, *map(_home, _objects.values()))}
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(
        file in files and not sources.is_ours(file)
        for file in (Path(frame.f_code.co_filename).resolve() for frame in frames)
    )


def make(factory: Any, name: str, /, *arguments: Any, **keywords: Any) -> Any:
    """Call a plug-in. Arguments that it does not take are the caller's mistake, and get no traceback."""
    check_takes(factory, name, *arguments, **keywords)
    return factory(*arguments, **keywords)


def check_takes(function: Any, name: str, /, *arguments: Any, **keywords: Any) -> None:
    if not callable(function):
        raise PluginError(f"{name} is a {type(function).__name__}: expected a function or a class")
    signature = inspect.signature(function)
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
        own = list(signature.parameters)[len(arguments) :]
        if not takes_any and own and (unknown := keywords.keys() - signature.parameters.keys()):
            raise PluginError(f"{name} has no setting {min(unknown)}: it has {', '.join(own)}") from None
        given = ", ".join([*(type(each).__name__ for each in arguments), *(f"{key}=" for key in keywords)])
        raise PluginError(f"{name}{signature} cannot be called with ({given}): {error}") from None


def _import_module(source: str) -> ModuleType:
    if not all(part.isidentifier() for part in source.split(".")):
        raise PluginError(f"a plug-in cannot be in {source!r}: expected file.py or package.module")
    _add_to_path(Path.cwd())
    try:
        return importlib.import_module(source)
    except ModuleNotFoundError as error:
        if not f"{source}.".startswith(f"{error.name}."):  # one that the module itself imports
            raise
        raise PluginError(f"there is no module {source}: check the name, or end a file's name in .py") from None


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise PluginError(f"there is no file {path}: check the plug-in's path")
    _add_to_path(path.parent)
    text = path.read_bytes()
    for module in (*reversed(_modules), sys.modules.get(path.stem), sys.modules.get("__main__")):
        if module and _file(module) == path and getattr(module, "__source__", text) == text:
            return module
    # Another module may have its name, as ours do if the file is called models.py.
    is_taken = path.stem in (*sys.modules, *sys.stdlib_module_names, *sources.OUR_PACKAGES)
    module = ModuleType(f"{path.stem}_{len(sys.modules)}" if is_taken else path.stem)
    vars(module).update(__file__=str(path), __source__=text)
    sys.modules[module.__name__] = module
    _modules.append(module)  # so that its errors count as raised inside it
    linecache.checkcache(str(path))
    try:
        with _own_neighbours(path):
            exec(compile(text, path, "exec"), vars(module))
    except BaseException:
        module.__source__ = None  # type: ignore[attr-defined]
        del sys.modules[module.__name__]
        raise
    return module


def _add_to_path(folder: Path) -> None:
    """After the libraries, so that it hides none, but before the folders of earlier plug-ins."""
    entry = str(folder)
    if entry in sys.path and entry not in _folders:
        return
    others = [each for each in sys.path if each != entry]
    place = next((index for index, each in enumerate(others) if each in _folders), len(others))
    sys.path[:] = [*others[:place], entry, *others[place:]]
    _folders.add(entry)


@contextmanager
def _own_neighbours(path: Path) -> Iterator[None]:
    """While b/net.py runs, hide the user's a/layers.py, so that `import layers` gives b/layers.py."""
    beside = [file.relative_to(path.parent) for file in sources.imported_files(path) if path.parent in file.parents]
    names = {file.parts[0].removesuffix(".py") for file in beside}
    hidden = {
        name: module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in names and _is_users(module) and not _is_under(module, path.parent, name)
    }
    if not hidden:
        yield
        return
    for name in hidden:
        del sys.modules[name]
    sys.path.insert(0, str(path.parent))
    try:
        yield
    finally:
        sys.path.remove(str(path.parent))
        sys.modules.update(hidden)


def _is_under(module: ModuleType, folder: Path, name: str) -> bool:
    """Whether it is what `import name` would find in `folder`."""
    path = folder.joinpath(*name.split("."))
    return _file(module) in (Path(f"{path}.py").resolve(), (path / "__init__.py").resolve())


def _locate(name: str, base: type | None) -> tuple[ModuleType | None, Any]:
    """The module in which a stored name is found, or None for an object that was passed, and what it stands for.

    The source that it was stored with is best, wherever that is. Next is an edit of it, in the same file.
    """
    if name in _objects:
        return None, _objects[name]
    source, _, pinned = sources.parse(name)
    namesakes, file = _trusted_namesakes(name, base), sources.file_of(source)
    in_place = [(module, thing) for module, thing in namesakes if _file(module) == file or module.__name__ == source]
    if in_place and not pinned:
        return in_place[0]
    digest = sources.digest_of(name) if namesakes else ""
    same_source = [(module, thing) for module, thing in in_place + namesakes if _has_digest(module, thing, digest)]
    if found := same_source or in_place:
        return found[0]
    if sources.unpinned(name) in _objects:
        return None, _objects[sources.unpinned(name)]
    if not digest and len({sources.file_digest(_file(module)) for module, _ in namesakes}) == 1:
        return namesakes[0]  # nothing is known of its source, and there is no choice to make
    raise _missing(sources.unpinned(name), [module for module, _ in namesakes])


def _missing(name: str, namesakes: list[ModuleType]) -> PluginError:
    source, attribute, _ = sources.parse(name)
    if "#" in attribute or source == "__main__":
        return PluginError(f"this needs {name}, which was made in Python and has no file: define or pass it again")
    cure, python = f"if you trust it, add --plugin {source}", {"add --plugin": "import"}
    if not namesakes:
        return PluginError(f"this needs the plug-in {name}: {cure}", python=python)
    other = _source_of(namesakes[0])
    if source.endswith(".py") and other.endswith(".py"):
        move = f"{source}={other}"
        cure += f"; if it was both moved and edited, give --plugin {move}"
        python[f"give --plugin {move}"] = f"call fortattack.utils.plugins.import_source({move!r})"
    return PluginError(f"this needs the plug-in {name}, and {other} is other code: {cure}", python=python)


def _has_digest(module: ModuleType, thing: Any, digest: str) -> bool:
    """A module may only pass on what another defines."""
    files = {_file(module), _file(_home(thing))}
    return bool(digest) and any(sources.is_same_digest(sources.file_digest(file), digest) for file in files)


def _trusted_namesakes(name: str, base: type | None) -> list[tuple[ModuleType, Any]]:
    """Each imported module that could be the name's, with what it has by that name. The latest named come first."""
    source, attribute, _ = sources.parse(name)
    here = _Modules(each for each in (*reversed(_modules), *list(sys.modules.values())) if isinstance(each, ModuleType))
    moved = [module for module in _modules if _file(module) == sources.moved_files.get(source)]
    found = []
    for module in (*moved, *_modules_named(source, here, getattr(sys.modules.get("__main__"), "__file__", None))):
        try:
            thing = _attribute(module, attribute, source)
        except PluginError:
            continue
        home = _home(thing)
        is_subclass = bool(base and isinstance(thing, type) and issubclass(thing, base))
        is_named = module in _modules and home.__name__.split(".")[0] == module.__name__.split(".")[0]
        if is_subclass or is_named or _is_users(home):
            found.append((module, thing))
    return found


class _Modules(tuple[ModuleType, ...]):
    """A key to a cache, though a module need not be hashable."""

    def __hash__(self) -> int:
        return hash(tuple(map(id, self)))


@lru_cache(maxsize=16)
def _modules_named(source: str, modules: _Modules, _script: str | None) -> list[ModuleType]:
    """It is cached, as there are thousands. A notebook's `%run -i` changes none of them, but only the `_script`."""
    stem, found = sources.module_path(source)[-1], []
    for module in modules:
        places = [place for place in map(vars(module).get, ("__name__", "__file__")) if isinstance(place, str)]
        if any(stem in place and sources.are_namesakes(place, source) for place in places):
            found.append(module)
    return found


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


def _home(thing: Any) -> ModuleType:
    """The module that defines it."""
    return inspect.getmodule(thing.func if isinstance(thing, partial) else thing) or sys


def _source_of(module: ModuleType | None) -> str:
    """How a name refers to a module: by its file, unless it has none or is in a package."""
    is_file = _file(module).suffix == ".py" and not getattr(module, "__package__", None)
    return str(_file(module)) if is_file else getattr(module, "__name__", "")


def _is_users(module: ModuleType) -> bool:
    """Neither installed, built in nor ours. A notebook's cells are a `__main__` with no file."""
    if not getattr(module, "__dict__", {}).get("__file__"):
        return getattr(module, "__name__", "") == "__main__"
    return not (sources.is_installed(_file(module)) or sources.is_ours(_file(module)))


def _file(module: ModuleType | None) -> Path:
    """For a module that has none, a path at which there is no file."""
    return Path(getattr(module, "__file__", None) or "<no file>").resolve()
