"""Training in several processes: a run for each seed, and ranks that share one run."""

import json
import shlex
import shutil
import sys
import time
from pathlib import Path

import pytest
import torch

from benchmarks.kills import outcome
from fortattack_cli import main
from master.runs.folder import Run
from master.runs.loading import ZOO
from tests.forks import started, status_of, two_ranks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="kills processes as Linux does")

TINY = "train --num-agents 2 --num-games 8 --num-steps 4 --num-env-steps 2 --device cpu --threads 1"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("eval.callbacks.experiment.draw_results", lambda *_: [])


def apart(line, on_second=""):
    """Two ranks. The second works in a folder of its own, which shows who writes."""
    return two_ranks(line, on_second, second_folder="other")


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_two_ranks_train_one_run_which_resumes_after_one_is_killed():
    run = Path("run").absolute()
    for name in ("rival.pt", "unseen.pt"):  # which, like the run, only the first rank can find
        shutil.copy(ZOO / "attackers.pt", name)
    players = "--league --attackers rival.pt --eval-attackers unseen.pt --eval-interval 9999 --num-eval-episodes 2"
    with apart(f"{TINY} {players} --num-frames 1e9 --save-interval 2 --save-dir ./run") as (first, second):
        wait_until(lambda: (run / "ep4.pt").exists() or not first.is_alive())
        second.kill()
        assert status_of(first) == 1
    last = torch.load(Run(run).checkpoint(), weights_only=True)["training"]
    assert not torch.equal(*(rank["arena"]["state"]["numpy"] for rank in last["collectors"]))

    with apart("train --continue-training --load-dir ./run --num-frames 128 --device cpu --threads 1") as ranks:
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
    with apart(f"{TINY} --num-frames 64 --save-dir ./run", on_second) as ranks:
        assert list(map(status_of, ranks)) == [status, status]
    assert Path("run/ep0.pt").exists() == (status == 0)


def test_each_of_several_seeds_is_the_run_that_this_process_would_train():
    line = f"{TINY} --num-frames 64 --league --attackers bot:rush bot:random --snapshot-interval 1"
    with started(f"{line} --seeds 3 4 --threads 2 --save-dir ./all", fork_seeds=True) as parent:
        assert main(shlex.split(f"{line} --seed 4 --save-dir ./alone")) == 0
        assert status_of(parent) == 0
    assert outcome(Path("all/seed4")) == outcome(Path("alone")) != outcome(Path("all/seed3"))


def test_seeds_save_and_stop_when_their_parent_is_killed():
    run = Path("all/seed0")
    with started(f"{TINY} --time-limit 300 --save-interval 1e9 --seeds 0 --save-dir ./all") as parent:
        wait_until(lambda: any(file.read_text() for file in run.glob("metrics.jsonl")) or not parent.is_alive())
    wait_until(lambda: len(Run(run).checkpoints()) == 2)
