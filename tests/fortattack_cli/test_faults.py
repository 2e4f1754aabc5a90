"""The real command, when the world around it fails."""

import io
import shlex
import sys
from contextlib import contextmanager, redirect_stderr
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from benchmarks.kills import outcome
from eval.callbacks import experiment
from fortattack_cli import main
from master import load_policy
from master.callbacks.checkpoints import Checkpoints
from master.callbacks.logs import MetricsFile, TensorBoard
from master.runs.folder import Run
from tests.forks import COMMAND, forked, status_of

TINY = shlex.split(
    "train --num-agents 4 --num-games 8 --num-frames 256 --num-env-steps 5 --save-interval 2 --threads 1"
)


def resume(run):
    return ["train", "--continue-training", "--load-dir", f"{run}/", "--threads", "1"]


@contextmanager
def disk_filling(owner, name, call, room):
    """From that call of a function on, writes are cut short at `room()` bytes a file, as a full disk cuts them.

    The limit holds for pytest's own files too, so capture the output in memory, with `capsys`.
    """
    resource, function, calls = pytest.importorskip("resource"), getattr(owner, name), []
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def filling(*arguments):
        calls.append(arguments)
        if len(calls) == call:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room(), limits[1]))
        return function(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, filling)
        patch.setattr(sys, "dont_write_bytecode", True)
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("writer", "call", "file", "kept"),
    [(MetricsFile, 2, "metrics.jsonl", [0]), (TensorBoard, 4, "logs", [0, 2]), (Checkpoints, 4, "ep4.pt", [0, 2])],
)
def test_a_full_disk_ends_the_run_in_one_line_and_it_resumes(tmp_path, no_pictures, capsys, writer, call, file, kept):
    def room():  # for a part of the next entry
        return 100 + sum(path.stat().st_size for path in [*tmp_path.glob(f"{file}/*"), *tmp_path.glob(f"{file}")][:1])

    with disk_filling(writer, "on_update", call, room):
        assert main([*TINY, "--save-dir", str(tmp_path)]) == 1
    complaint = capsys.readouterr().err.splitlines()[-1]
    assert complaint.startswith(f"fortattack: {tmp_path / file}: File too large; free some space, and resume")
    assert list(Run(tmp_path).checkpoints()) == kept

    assert main(resume(tmp_path)) == 0
    assert [metrics["update"] for metrics in outcome(tmp_path)[1]] == [1, 2, 3, 4]
    assert [event.step for event in EventAccumulator(str(tmp_path / "logs")).Reload().Tensors("update")] == [1, 2, 3, 4]


def test_pictures_that_found_no_room_are_drawn_on_resuming(tmp_path, capsys):
    import eval.plots.charts  # noqa: F401  # matplotlib may write a cache when it is imported

    with disk_filling(experiment, "draw_results", 1, lambda: 100):
        assert main([*TINY, "--num-frames", "1", "--num-env-steps", "1", "--save-dir", str(tmp_path)]) == 0
    assert f"File too large: '{tmp_path}/learning_curve.png'" in capsys.readouterr().err
    assert not list(tmp_path.glob("*.png"))
    for printed in (f"Wrote {tmp_path}/learning_curve.png\nWrote {tmp_path}/attention.gif\n", ""):
        assert main(resume(tmp_path)) == 0
        assert capsys.readouterr().out == printed

    with disk_filling(experiment, "draw_results", 1, lambda: 100):  # the pictures of its first end are now stale
        assert main([*resume(tmp_path), "--num-frames", "1"]) == 0
    assert main(resume(tmp_path)) == 0
    assert capsys.readouterr().out.endswith(f"Wrote {tmp_path}/attention.gif\n")


def test_a_run_that_died_before_its_first_checkpoint_resumes_in_its_own_folder(tmp_path, no_pictures, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with disk_filling(Checkpoints, "on_start", 1, lambda: 100), redirect_stderr(io.StringIO()):
        assert main([*TINY, "--save-dir", "./run"]) == 1
    assert main([*resume("run"), "--config", "run/params.json"]) == 0
    assert (list(Run(tmp_path / "run").checkpoints()), Path("marlsave").exists()) == ([0, 2, 4], False)


@pytest.mark.parametrize("moment", ["on_start", "on_update"])
def test_a_second_command_aimed_at_a_folder_in_use_is_refused(tmp_path, no_pictures, monkeypatch, capsys, moment):
    save, statuses = getattr(Checkpoints, moment), []

    def intrude_first(*arguments):
        monkeypatch.setattr(Checkpoints, moment, save)
        statuses.extend([main([*TINY, "--seed", "2", "--save-dir", str(tmp_path)]), main(resume(tmp_path))])
        save(*arguments)

    monkeypatch.setattr(Checkpoints, moment, intrude_first)
    assert main([*TINY, "--seed", "1", "--save-dir", str(tmp_path)]) == 0
    assert (statuses, Run(tmp_path).read("params.json")["seed"]) == ([2, 2], 1)
    assert "another process is training" in capsys.readouterr().err
    assert [metrics["update"] for metrics in outcome(tmp_path)[1]] == [1, 2, 3, 4]


def test_a_league_ends_bit_identical_in_another_process_that_nobody_listens_to(tmp_path, no_pictures, capsys):
    league = [
        *TINY,
        "--league",
        "--num-steps",
        "8",
        "--snapshot-interval",
        "1",
        "--exploiter-interval",
        "2",
        "--save-dir",
    ]
    assert main([*league, str(tmp_path / "whole")]) == 0
    with disk_filling(MetricsFile, "on_update", 3, lambda: 1):
        assert main([*league, str(tmp_path / "halves")]) == 1

    unread = "reader, writer = os.pipe(); os.close(reader); os.dup2(writer, 1); os.dup2(writer, 2)"
    unread += "; sys.stdout = open(1, 'w')"  # the old stream takes itself for a file, in which it can seek
    with forked(unread + COMMAND, words=resume(tmp_path / "halves")) as process:
        assert status_of(process) == 141
    assert outcome(tmp_path / "halves") == outcome(tmp_path / "whole")


@pytest.mark.skipif(not Path("/sys").is_dir(), reason="needs a folder that even root cannot write to")
def test_a_read_only_folder_is_refused_at_once(capsys):
    assert main([*TINY, "--save-dir", "/sys/fortattack-run"]) == 2
    assert "cannot write to /sys/fortattack-run" in capsys.readouterr().err


def test_a_loss_that_is_not_finite_stops_the_run_with_every_checkpoint_good(tmp_path, capsys):
    assert main([*TINY, "--lr", "1e30", "--save-interval", "1", "--save-dir", str(tmp_path)]) == 1
    assert "--lr" in capsys.readouterr().err.splitlines()[-1]
    assert list(Run(tmp_path).checkpoints()) == [0]
    assert load_policy(tmp_path, "guards").network.last.weight.isfinite().all()


def test_stray_files_in_a_run_do_no_harm(tmp_path, no_pictures):
    assert main([*TINY, "--save-dir", str(tmp_path)]) == 0
    for name in (".DS_Store", "._ep9.pt", "ep9 (copy).pt", "ep9.pt.bak", "ep09.pt", "epoch.pt", "replay4.pt"):
        (tmp_path / name).write_text("junk")
    (tmp_path / "ep99.pt").mkdir()
    assert main([*resume(tmp_path), "--num-frames", "1"]) == 0
    assert list(Run(tmp_path).checkpoints()) == [0, 2, 4, 5]
