"""Tells a batched game from a PettingZoo game by its name, without importing it: only workers may import the latter."""

import ast
import functools
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from fortattack.envs.arena import Arena, is_arena
from fortattack.utils import plugins
from fortattack.utils.files import expanded

_BASES = "fortattack.Arena", "fortattack.envs.base.Arena"
_MOST_STEPS = 12  # from a name to its base class, through imports and other classes


def is_batched(name: str) -> bool:
    """Whether file.py:NAME or package.module:NAME is a `fortattack.Arena`, by its source or as it is imported."""
    if not plugins.is_plugin(name):
        return False
    source, _, attribute = name.rpartition(":")
    folder = expanded(source).parent if source.endswith(".py") else Path.cwd()
    file = expanded(source) if source.endswith(".py") else _file_of(source, folder)
    return _descends(file, attribute, folder, _MOST_STEPS) or is_imported(name)


def is_imported(name: str) -> bool:
    """Whether it is a `fortattack.Arena` that the user has named, passed or imported."""
    could_be = plugins.is_plugin(name) and bool(Arena.__subclasses__())
    return could_be and plugins.is_here(name, Arena) and is_arena(plugins.find(name, Arena))


def _descends(file: Path | None, name: str, folder: Path, steps: int) -> bool:
    """Follow a dotted `name` through what `file` defines and imports. `folder` is searched as a script's would be."""
    if not (steps and file and file.is_file()):
        return False
    first, dot, rest = name.partition(".")
    for bound, level, meaning in _bindings(file, file.stat().st_mtime_ns):
        if bound not in (first, "*"):
            continue
        target = meaning.replace("*", first) + dot + rest
        if level is None:
            places = [(file, target)]
        elif target in _BASES:
            return True
        else:
            module, _, attribute = target.rpartition(".")
            package = file.absolute().parents[level - 1].joinpath(*module.split(".")) if level else None
            files = [package / "__init__.py", Path(f"{package}.py")] if package else [_file_of(module, folder)]
            places = [(each, attribute) for each in files if each]
        if any(_descends(each, attribute, folder, steps - 1) for each, attribute in places):
            return True
    return False


@functools.lru_cache(maxsize=256)
def _bindings(file: Path, _modified: int) -> list[tuple[str, int | None, str]]:
    try:
        return [binding for node in ast.walk(ast.parse(file.read_bytes())) for binding in _bound_by(node)]
    except (OSError, SyntaxError, ValueError):  # whoever imports it will say so
        return []


def _bound_by(node: ast.AST) -> Iterator[tuple[str, int | None, str]]:
    """Each name that a statement binds, the dots of its import or None if it is none, and what it comes from."""
    if isinstance(node, ast.ClassDef):
        yield from ((node.name, None, ast.unparse(base)) for base in node.bases)
    elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Name | ast.Attribute) and not node.col_offset:
        yield ast.unparse(node.targets[0]), None, ast.unparse(node.value)
    elif isinstance(node, ast.Import):
        for each in node.names:
            top = each.name.partition(".")[0]
            yield each.asname or top, 0, each.name if each.asname else top
    elif isinstance(node, ast.ImportFrom):
        prefix = f"{node.module}." if node.module else ""
        yield from ((each.asname or each.name, node.level, prefix + each.name) for each in node.names)


def _file_of(module: str, folder: Path) -> Path | None:
    """`find_spec` alone would import the packages above a module."""
    top, *parts = module.split(".")
    if not top.isidentifier() or top in sys.stdlib_module_names or top == "__main__":
        return None
    try:
        spec = PathFinder.find_spec(top, [str(folder.absolute()), *sys.path]) or find_spec(top)
    except ValueError:  # a module that was made in memory
        return None
    for part in parts:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None
