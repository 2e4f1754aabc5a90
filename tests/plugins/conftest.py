import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
_AT_COLLECTION = set(sys.modules)  # thousands, and none of them a test's own file


@pytest.fixture(autouse=True)
def ideas(tmp_path, monkeypatch):
    """A folder with the examples in it, and a process that has been told of no plug-in yet."""
    shutil.copytree(ROOT / "examples" / "plugins", tmp_path, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests" / "skirmish.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [entry for entry in sys.path if not entry.startswith(str(tmp_path.parent))])
    monkeypatch.setattr("fortattack.utils.plugins._modules", [])
    monkeypatch.setattr("fortattack.utils.plugins._objects", {})
    monkeypatch.setattr("fortattack.utils.sources.moved_files", {})
    monkeypatch.setattr("eval.callbacks.experiment.draw_results", lambda *_: [])
    for path in (tmp_path.parent, ROOT / "tests" / "plugins" / "chase.py"):  # other tests import the same names
        forget(path)
    yield
    forget(tmp_path)


def forget(folder):
    from fortattack.utils import plugins, sources

    sources.moved_files.clear()
    plugins._modules.clear()
    plugins._objects.clear()
    for name in sys.modules.keys() - _AT_COLLECTION:
        if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(str(folder)):
            del sys.modules[name]


@pytest.fixture
def cli(tmp_path, capsys):
    """Runs a command as if in a new process, which has imported none of the folder's files."""
    from fortattack_cli import main

    def run(line):
        forget(tmp_path)
        capsys.readouterr()
        return subprocess.CompletedProcess(line, main([*line.split(), "--threads", "1"]), *capsys.readouterr())

    return run
