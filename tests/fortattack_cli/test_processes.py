"""What only a real process shows."""

import json
import os
import socket
import subprocess
import sys

from fortattack_cli import main
from fortattack_cli.parser import COMMANDS
from tests.forks import LOOPBACK


def python(*arguments, cwd, env=(), **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, env=os.environ | dict(env), text=True, timeout=120, **options)


def test_help_imports_neither_torch_nor_numba(tmp_path):
    script = f"""
import sys, fortattack_cli
assert not any(fortattack_cli.main([*command, "--help"]) for command in {[[], *([name] for name in COMMANDS)]})
assert not {{"torch", "numba", "matplotlib"}} & set(sys.modules)
"""
    result = python("-c", script, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "") and "--heat-map" in result.stdout


def test_a_users_namesakes_do_not_shadow_ours_and_a_closed_pipe_is_quiet(tmp_path):
    for name in ("models", "master", "eval"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a namesake was imported')")
    reader, writer = os.pipe()
    os.close(reader)
    line = "-m fortattack_cli match --guards bot:idle --attackers bot:idle --num-env-steps 1 --csv c.csv"
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    result = python(*line.split(), cwd=tmp_path, env={"PYTHONPATH": path}, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, "Wrote c.csv\n")


def test_a_namesake_that_is_imported_already_is_named(tmp_path):
    (tmp_path / "models.py").touch()
    result = python("-c", "import models, fortattack_cli; raise SystemExit(fortattack_cli.main([]))", cwd=tmp_path)
    assert result.returncode == 2 and "models.py is imported as models" in result.stderr


def test_two_ranks_give_the_match_of_one_process(tmp_path, capsys):
    # Teams this large fit 100 games in a batch, so there are three, and one rank sits out the second round.
    line = "match --guards bot:random --attackers bot:random --num-agents 200 --num-env-steps 3 --json"
    line += " --num-eval-episodes 250"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    ranks = python(*f"{torchrun} -m fortattack_cli {line} --no-cuda".split(), cwd=tmp_path, env=LOOPBACK)
    assert ranks.returncode == 0, ranks.stderr
    assert main(line.split()) == 0
    assert json.loads(ranks.stdout) == json.loads(capsys.readouterr().out)
