"""A plug-in's identity: its name, the file that the name points to, and a digest of its source. Nothing is imported.

Two names are one plug-in if they point to the same file, which may have been edited, or to the same source, which may
have moved. A stored name whose file is not as it was is *pinned* when it is read, as in `net.py:Body@3f9c0a17b2e64d58`,
so that it carries its digest wherever it goes.
"""

import ast
import functools
import hashlib
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from fortattack.utils.files import expanded

OUR_PACKAGES = "fortattack", "models", "master", "eval", "fortattack_cli"
_OUR_FOLDERS = [Path(__file__).resolve().parents[2] / package for package in OUR_PACKAGES]
_LIBRARY_FOLDERS = {Path(sysconfig.get_path(place)).resolve() for place in ("stdlib", "purelib", "platlib")}
_PLUGIN = re.compile(r"(.+\.py|\w+(?:\.\w+)*):([\w.<>#]+)")
_PINNED = re.compile(r"(?s)(.+)@([0-9a-f]{16}(?:\+[0-9a-f]{8})?)")
_ARGUMENTS = "env_args", "network_args", "algo_args"  # which go to users' code as they were given

# Where the user has said that a file is now, with --plugin OLD.py=NEW.py, by its name in stored runs.
moved_files: dict[str, Path] = {}


class Name(NamedTuple):
    source: str  # file.py or package.module
    attribute: str  # a PettingZoo game may have none
    digest: str  # if the name is pinned


def parse(name: str) -> Name:
    pinned = _PINNED.fullmatch(name)
    name, digest = pinned.groups() if pinned else (name, "")
    if ":" not in name or name.endswith(".py"):  # a path may have a colon of its own
        return Name(name, "", digest)
    source, _, attribute = name.rpartition(":")
    return Name(source, attribute, digest)


def unpinned(name: str) -> str:
    pinned = _PINNED.fullmatch(name)
    return pinned[1] if pinned else name


def is_plugin(value: object) -> bool:
    """Whether it has the form file.py:NAME or package.module:NAME."""
    return isinstance(value, str) and bool(_PLUGIN.fullmatch(unpinned(value)))


def pin(name: str, digest: str) -> str:
    """`name`, which was stored with this `digest`. It is pinned unless its file is still that source."""
    file = file_of(parse(name).source)
    if not digest or parse(name).digest or (file and (is_ours(file) or is_same_digest(digest, file_digest(file)))):
        return name
    return f"{name}@{digest}"


def pin_all(value: Any, digests: Mapping[str, str]) -> Any:
    """Stored settings, or any part of them, with `pin` applied to the names in `digests`, also in bot:NAME."""
    if isinstance(value, dict):
        return {key: item if key in _ARGUMENTS else pin_all(item, digests) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(pin_all(item, digests) for item in value)
    for name, digest in digests.items() if isinstance(value, str) else ():
        if value == name or value.endswith(f"bot:{name}"):
            return value.removesuffix(name) + pin(name, digest)
    return value


def digest_of(name: str) -> str:
    """The digest that a name is pinned to, or else that of its file as it is now. Our own code has none."""
    source, _, pinned = parse(name)
    file = None if pinned else file_of(source)
    return file_digest(file) if file else pinned


def is_same(one: str, other: str) -> bool:
    """Whether two names are one plug-in or game. If nothing is known of the source of either, namesakes count."""
    if one == other:
        return True
    if not are_namesakes(one, other):
        return False
    if (file := file_of(parse(one).source)) and file == file_of(parse(other).source):
        return True
    digests = digest_of(one), digest_of(other)
    return not all(digests) or is_same_digest(*digests)


def are_namesakes(one: str, other: str) -> bool:
    """A file may have moved, or be named as a module, whose packages depend on the current folder."""
    shorter, longer = sorted((_dotted_path(one), _dotted_path(other)), key=len)
    return longer[-len(shorter) :] == shorter


def module_path(source: str) -> list[str]:
    """a.b -> [a, b], and any/where/b.py -> [b]"""
    return [PureWindowsPath(source).stem] if source.endswith(".py") else source.split(".")  # with either separator


def _dotted_path(name: str) -> list[str]:
    source, attribute, _ = parse(name)
    return [*module_path(source), attribute.partition("#")[0] or "parallel_env"]


def file_of(source: str) -> Path | None:
    """The file that file.py or package.module is from the current folder, if there is one."""
    file = moved_files.get(source) or (expanded(source) if source.endswith(".py") else _module_file(source))
    try:
        return file.resolve() if file and file.is_file() else None
    except OSError:  # as for another user's home folder
        return None


def _module_file(module: str) -> Path | None:
    """`find_spec` alone would import the packages above a module."""
    top, *parts = module.split(".")
    if not top.isidentifier() or top in sys.stdlib_module_names or top == "__main__":
        return None
    if imported := getattr(sys.modules.get(module), "__dict__", {}).get("__file__"):
        return Path(imported)
    try:
        spec = PathFinder.find_spec(top, [str(Path.cwd()), *sys.path]) or find_spec(top)
    except ValueError:  # a module that was made in memory
        return None
    for part in parts:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def is_ours(file: Path) -> bool:
    return any(file.is_relative_to(folder) for folder in _OUR_FOLDERS)


def is_installed(file: Path) -> bool:
    return "site-packages" in file.parts or any(file.is_relative_to(folder) for folder in _LIBRARY_FOLDERS)


def file_digest(file: Path) -> str:
    """A hash of the file, and after a "+" one of the user's other files that it imports. No path goes into it."""
    if is_ours(file):
        return ""
    own = _hash(_read(file))[:16]
    others = sorted(_hash(_read(other)) for other in imported_files(file))
    return f"{own}+{_hash(''.join(others).encode())[:8]}" if others else own


def is_same_digest(one: str, other: str) -> bool:
    """A digest that says nothing of imported files is held only to the plug-in's own file."""
    return all(ours == theirs for ours, theirs in zip(one.split("+"), other.split("+"), strict=False))


def imported_files(file: Path) -> set[Path]:
    """The files beside it or in its package that a user's file imports, directly or through one another."""
    top_folder = next((folder for folder in file.parents if not (folder / "__init__.py").is_file()), file.parent)
    found, pending = {file}, [] if is_installed(file) else [file]
    while pending:
        for other in _direct_imports(pending.pop(), [file.parent, top_folder]):
            if other not in found and not is_ours(other):
                found.add(other)
                pending.append(other)
    return found - {file}


def _direct_imports(file: Path, search_path: list[Path]) -> Iterator[Path]:
    for level, module in _import_statements(_read(file)):
        for folder in file.parents[level - 1 : level] if level else search_path:
            path = folder.joinpath(*module.split("."))
            yield from (each.resolve() for each in (path / "__init__.py", Path(f"{path}.py")) if each.is_file())


@functools.lru_cache(maxsize=256)
def _import_statements(code: bytes) -> list[tuple[int, str]]:
    """Each name that may be a module, with its number of leading dots."""
    try:
        nodes = ast.walk(ast.parse(code))
    except (SyntaxError, ValueError, RecursionError):  # whoever imports it will say so
        return []
    found = []
    for node in nodes:
        if isinstance(node, ast.Import):
            found += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = node.module or ""
            found += [(node.level, package), *((node.level, f"{package}.{alias.name}") for alias in node.names)]
    return found


def _read(file: Path) -> bytes:
    """With the same line ends on every system. A file that cannot be read counts as empty."""
    try:
        return file.read_bytes().replace(b"\r\n", b"\n")
    except OSError:
        return b""


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
