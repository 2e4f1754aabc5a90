"""The real command, when the world around it fails."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.kills import outcome
from fortattack_cli import main
from master import load_policy
from master.run import Run

TINY = [
    "train",
    "--num-agents",
    "4",
    "--num-games",
    "8",
    "--num-frames",
    "256",
    "--save-interval",
    "1",
    "--threads",
    "1",
]
# It draws no pictures, and can fill its disk: from the third update on, no file may grow past `limit` bytes.
LAUNCHER = """
import resource, sys
from eval import experiment
from fortattack_cli import main
from master import Master

def update(self, progress, update=Master.update, limit=int(sys.argv[1])):
    if limit and self.clock.update == 2:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    return update(self, progress)

Master.update, experiment.draw_results = update, lambda *_: []
sys.exit(main(sys.argv[2:]))
"""


def launch(run, limit=0, *flags, **streams):
    command = [sys.executable, "-c", LAUNCHER, str(limit), *TINY, *flags, "--save-dir", str(run)]
    return subprocess.run(command, text=True, timeout=200, **streams)


@pytest.mark.parametrize("limit", [1, 50_000], ids=["logs", "checkpoint"])
def test_a_full_disk_ends_the_run_in_one_line_and_it_resumes(tmp_path, limit, monkeypatch):
    pytest.importorskip("resource")
    result = launch(tmp_path, limit, capture_output=True)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "File too large" in result.stderr.splitlines()[-1]
    assert list(Run(tmp_path).checkpoints()) == [0, 1, 2]
    monkeypatch.setattr("eval.experiment.draw_results", lambda *_: [])
    assert main(["train", "--continue-training", "--load-dir", f"{tmp_path}/", "--threads", "1"]) == 0
    assert len((tmp_path / "metrics.jsonl").read_text().splitlines()) == 4


def test_a_league_that_another_process_resumes_ends_bit_identical(tmp_path, monkeypatch):
    monkeypatch.setattr("eval.experiment.draw_results", lambda *_: [])
    league = ["--league", "--snapshot-interval", "1", "--exploiter-interval", "2", "--num-env-steps", "5"]
    assert launch(tmp_path / "halves", 1, *league, capture_output=True).returncode == 1
    assert main(["train", "--continue-training", "--load-dir", str(tmp_path / "halves"), "--threads", "1"]) == 0
    assert main([*TINY, *league, "--save-dir", str(tmp_path / "whole")]) == 0
    assert outcome(tmp_path / "halves") == outcome(tmp_path / "whole")


@pytest.mark.skipif(not Path("/sys").is_dir(), reason="needs a folder that even root cannot write to")
def test_a_read_only_folder_is_refused_at_once(capsys):
    assert main([*TINY, "--save-dir", "/sys/fortattack-run"]) == 2
    assert "cannot write to /sys/fortattack-run" in capsys.readouterr().err


def test_training_outlasts_whoever_read_its_output(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    assert launch(tmp_path, stdout=writer, stderr=writer).returncode == 141
    os.close(writer)
    assert max(Run(tmp_path).checkpoints()) == 4


def test_a_loss_that_is_not_finite_stops_the_run_with_every_checkpoint_good(tmp_path, capsys):
    assert main([*TINY, "--lr", "1e30", "--save-dir", str(tmp_path)]) == 1
    assert "--lr" in capsys.readouterr().err.splitlines()[-1]
    assert list(Run(tmp_path).checkpoints()) == [0]
    assert load_policy(tmp_path, "guards").network.last.weight.isfinite().all()


def test_stray_files_in_a_run_do_no_harm(tmp_path, monkeypatch):
    monkeypatch.setattr("eval.experiment.draw_results", lambda *_: [])
    assert main([*TINY, "--save-dir", str(tmp_path)]) == 0
    for name in (".DS_Store", "._ep9.pt", "ep9 (copy).pt", "ep9.pt.bak", "ep09.pt", "epoch.pt", "replay.pt"):
        (tmp_path / name).write_text("junk")
    (tmp_path / "ep99.pt").mkdir()
    assert main(["train", "--continue-training", "--load-dir", str(tmp_path), "--num-frames", "1"]) == 0
    assert list(Run(tmp_path).checkpoints()) == [0, 1, 2, 3, 4, 5]
