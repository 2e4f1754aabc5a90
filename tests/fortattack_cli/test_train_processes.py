"""Training in several processes: a run for each seed, and ranks that share one run."""

import json
import multiprocessing
import shlex
import shutil
import socket
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

from benchmarks.kills import outcome
from fortattack_cli import main
from master.runs.folder import Run
from master.runs.loading import ZOO

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and names Linux's loopback interface")

TINY = "train --num-agents 2 --num-games 8 --num-steps 4 --num-env-steps 2 --device cpu --threads 1"
# Pictures, and a fresh interpreter for each seed, would take longer than the training.
COMMAND = """
import multiprocessing, os, sys
from eval.callbacks import experiment
from fortattack_cli import main
experiment.draw_results = lambda training, run: (run.path / "drawn").touch() or []
multiprocessing.get_context = lambda _, get=multiprocessing.get_context: get(start_method)
os.environ.update(environment)
os.chdir(folder)
sys.exit(main(words))
"""


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("eval.callbacks.experiment.draw_results", lambda *_: [])


@contextmanager
def started(line, start_method="fork", folder=".", **environment):
    """The command in a process of its own. All are forked from one, so that torch is imported once."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["eval.callbacks.experiment", "fortattack_cli.progress"])
    names = {"words": shlex.split(line), "folder": folder, "start_method": start_method, "environment": environment}
    process = context.Process(target=exec, args=(COMMAND, names))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


@contextmanager
def two_ranks(line, on_second=""):
    """As torchrun starts them. The second works in a folder of its own, which shows who writes."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        job = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    job["GLOO_SOCKET_IFNAME"] = "lo"
    Path("other").mkdir(exist_ok=True)
    other = f"{line} {on_second}"
    with started(line, RANK="0", **job) as first, started(other, folder="other", RANK="1", **job) as second:
        yield first, second


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def status_of(process):
    process.join(180)
    return process.exitcode


def test_two_ranks_train_one_run_which_resumes_after_one_is_killed():
    run = Path("run").absolute()
    for name in ("rival.pt", "unseen.pt"):  # which, like the run, only the first rank can find
        shutil.copy(ZOO / "attackers.pt", name)
    players = "--league --attackers rival.pt --eval-attackers unseen.pt --eval-interval 9999 --num-eval-episodes 2"
    with two_ranks(f"{TINY} {players} --num-frames 1e9 --save-interval 2 --save-dir ./run") as (first, second):
        wait_until(lambda: (run / "ep4.pt").exists() or not first.is_alive())
        second.kill()
        assert status_of(first) == 1
    last = torch.load(Run(run).checkpoint(), weights_only=True)["training"]
    assert not torch.equal(*(rank["arena"]["state"]["numpy"] for rank in last["collectors"]))

    with two_ranks("train --continue-training --load-dir ./run --num-frames 128 --device cpu --threads 1") as ranks:
        assert list(map(status_of, ranks)) == [0, 0]
    metrics = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    updates = range(1, last["clock"]["update"] + 3)
    assert [(m["update"], m["env_steps"]) for m in metrics] == [(n, 2 * 32 * n) for n in updates]
    assert (run / "drawn").exists()
    assert not list(Path("other").iterdir())


@pytest.mark.parametrize(
    ("on_second", "taken", "status"),
    [("", "run", 2), ("", "other/run", 0), ("--seed 5", "elsewhere", 2)],
    ids=["the first rank's folder is taken", "only another's is", "their settings differ"],
)
def test_two_ranks_refuse_together_or_not_at_all(on_second, taken, status):
    Path(taken).mkdir(parents=True)
    Path(taken, "notes.txt").touch()
    with two_ranks(f"{TINY} --num-frames 64 --save-dir ./run", on_second) as ranks:
        assert list(map(status_of, ranks)) == [status, status]
    assert Path("run/ep0.pt").exists() == (status == 0)


def test_each_of_several_seeds_is_the_run_that_this_process_would_train():
    line = f"{TINY} --num-frames 64 --league --attackers bot:rush bot:random --snapshot-interval 1"
    with started(f"{line} --seeds 3 4 --threads 2 --save-dir ./all") as parent:
        assert main(shlex.split(f"{line} --seed 4 --save-dir ./alone")) == 0
        assert status_of(parent) == 0
    assert outcome(Path("all/seed4")) == outcome(Path("alone")) != outcome(Path("all/seed3"))


def test_seeds_save_and_stop_when_their_parent_is_killed():
    run = Path("all/seed0")
    with started(f"{TINY} --time-limit 300 --save-interval 1e9 --seeds 0 --save-dir ./all", "spawn") as parent:
        wait_until(lambda: any(file.read_text() for file in run.glob("metrics.jsonl")) or not parent.is_alive())
    wait_until(lambda: len(Run(run).checkpoints()) == 2)
