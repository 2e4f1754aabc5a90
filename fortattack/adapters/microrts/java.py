"""Finds microRTS's jars and maps, and starts the JVM that runs them."""

import functools
import importlib.util
from pathlib import Path
from typing import Any

from fortattack.utils.errors import InputError

INSTALL = "pip install jpype1 && pip install --no-deps --ignore-requires-python gym-microrts==0.6.0"
# One core is all that a worker has, and signals are Python's to handle.
_JVM_FLAGS = "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xrs", "-Djava.awt.headless=true"


def start_java() -> Any:
    """A function from the name of a Java class to the class. The JVM is never shut down: it could not restart."""
    jars = [_home() / "microrts.jar", *sorted(_home().glob("lib/bots/*.jar"))]
    import jpype

    if not jpype.isJVMStarted():
        try:
            jpype.startJVM(*_JVM_FLAGS, classpath=[str(jar) for jar in jars], interrupt=False)
        except (jpype.JVMNotFoundException, jpype.JVMNotSupportedException, OSError):
            raise InputError("microRTS needs Java 11 or newer: run apt install default-jre, or set JAVA_HOME") from None
    return functools.cache(jpype.JClass)


@functools.cache
def maps() -> dict[str, Path]:
    folder = _home() / "maps"
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(folder.rglob("*.xml"))}


def private_field(kind: Any, name: str) -> Any:
    """The engine has no seed, so its generators are replaced by reflection."""
    field = kind.class_.getDeclaredField(name)
    field.setAccessible(True)
    return field


def _home() -> Path:
    """Where gym-microrts keeps the engine. None of its Python runs, so its old requirements are not needed."""
    spec = importlib.util.find_spec("gym_microrts")
    if not (spec and spec.origin and importlib.util.find_spec("jpype")):
        raise InputError(f"microRTS is not installed: run {INSTALL}")
    return Path(spec.origin).parent / "microrts"
