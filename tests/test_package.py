import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def test_the_settings_page_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "make_settings.py"))["page"]()
    assert (ROOT / "docs" / "settings.md").read_text(encoding="utf-8") == page, "run python docs/make_settings.py"


@pytest.mark.parametrize("name", ["fortattack", "models", "master", "eval"])
def test_every_public_name_resolves(name):
    package = __import__(name)
    assert all(callable(getattr(package, export)) for export in package.__all__)


def test_a_script_beside_its_own_models_py_is_told_of_the_clash(tmp_path):
    (tmp_path / "models.py").write_text("")
    code = "import fortattack; print('game'); import master"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "game\n"
    assert f"{tmp_path / 'models.py'} hides" in result.stderr


def test_the_wheel_holds_every_module_and_the_zoo(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "marlsave", "build"))
    build = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"
    subprocess.run([sys.executable, "-c", build, tmp_path], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        sizes = {entry.filename: entry.file_size for entry in wheel.infolist() if ".dist-info" not in entry.filename}

    packages = "fortattack", "models", "master", "eval", "fortattack_cli"
    files = [path for package in packages for path in (source / package).rglob("*") if path.is_file()]
    assert sizes.keys() == {path.relative_to(source).as_posix() for path in files}
    assert "models/zoo/guards.pt" in sizes
    assert sum(size for name, size in sizes.items() if name.startswith("models/zoo/")) < 3e6


def test_the_python_examples_in_the_training_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    whole, by_hand = ({"code": code} for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    exec(whole["code"], whole)
    exec(by_hand["code"], by_hand)
    assert whole["run"].checkpoint().name == "ep7.pt"
    assert by_hand["metrics"]["env_steps"] == 20 * 8 * 256
