"""Commands that are interrupted, shut in, or asked for too much."""

import io
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import numba.core.caching
import numpy as np
import pytest
from numba.core import serialize

from eval.plots.figures import saved_figure
from fortattack.utils.compiling import cached_njit
from fortattack_cli import guarded, main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Interrupting:
    def __reduce__(self):
        return signal.raise_signal, (int(signal.SIGINT),)


def test_ctrl_c_waits_until_compiled_code_has_been_answered(capsys):
    answered, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)

    def work():
        answered.append(serialize._numba_unpickle(0, pickle.dumps(Interrupting()), b"never seen before"))
        while True:
            threading.Event().wait(0.01)

    try:
        assert (guarded(work), answered, capsys.readouterr().err) == (130, [None], "")
    finally:
        signal.signal(signal.SIGINT, before)


def test_an_error_that_ctrl_c_caused_is_quiet_too(capsys):
    def work():
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    assert (guarded(work), capsys.readouterr().err) == (130, "")


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)
    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"):
        double = cached_njit()(lambda x: 2 * x)
    assert double(np.ones(2)).tolist() == [2, 2]


@pytest.mark.parametrize(
    "line",
    [
        "match --num-eval-episodes 1e12",
        "render --num-eval-episodes 1e6",
        "render --pick wins --pick-among 1e12",
        "record --num-eval-episodes 1e7",
        "exploit --guards bot:hold --num-eval-episodes 1e12",
        "report . --num-eval-episodes 1e6",
        "train --ppo-epoch 1e12",
    ],
)
def test_too_much_is_refused_at_once(line, capsys):
    assert main(line.split()) == 2
    assert "000" in capsys.readouterr().err and not list(Path().iterdir())


@pytest.mark.parametrize(("name", "text"), [("a.toml", ""), ("a.toml", "[run]\n# seed = 1\n"), ("a.json", "{}")])
def test_an_empty_config_file_is_refused(name, text, capsys):
    Path(name).write_text(text)
    assert main(["train", "--config", name]) == 2
    assert "holds no settings" in capsys.readouterr().err


def test_a_name_that_the_output_cannot_encode_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    monkeypatch.setattr("fortattack_cli._run", lambda argv: print("井"))
    assert main([]) == 0 and written.getvalue().strip() == rb"\u4e95"


def test_a_name_in_any_script_is_drawn_without_warnings():
    with warnings.catch_warnings(action="error"), saved_figure(Path("a.png"), 2, 2) as figure:
        figure.suptitle("实验 ทดลอง")
    assert Path("a.png").stat().st_size


def test_a_command_does_its_work_with_its_output_closed():
    command = [sys.executable, "-m", "fortattack_cli", "match", "--num-eval-episodes", "2", "--csv", "a.csv"]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: os.close(1))
    assert (result.returncode, result.stderr) == (0, "Wrote a.csv\n")
    assert Path("a.csv").read_text().count("\n") == 1
