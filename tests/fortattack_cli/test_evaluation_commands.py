import errno
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from fortattack.utils.errors import DivergedError
from fortattack_cli import main
from master.players.policy import NetworkPolicy
from master.runs.checkpoint import Checkpoint
from models.architecture import Architecture
from models.build import build_network

BOTS = "--guards bot:idle --attackers bot:rush"


@pytest.fixture
def fortattack(tmp_path, monkeypatch, capsys):
    """Runs a command line with no display, in a folder that has the run `a`, and gives its status and outputs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fortattack.utils.window._has_display", lambda: False)
    policies = dict.fromkeys(
        ["guards", "attackers"], NetworkPolicy(build_network(Architecture(published=True))).state_dict()
    )
    for update in (1, 2):
        Checkpoint(policies, {"num_guards": 2, "num_attackers": 1}).save(Path(f"marlsave/a/ep{update}.pt"))
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


def test_match_prints_json_alone_and_writes_its_files(fortattack):
    status, out, err = fortattack(
        "match --guards bot:idle bot:hold --attackers bot:rush bot:idle --num-eval-episodes 1e1 --num-agents 3 --json"
        " --num-env-steps 50 --csv new/c.csv --heat-map h.png --over-seeds guards --summary-csv s.csv"
    )
    result = json.loads(out)
    cell = result["cells"][1]
    assert status == 0 and "Wrote h.png" in err and Path("h.png").exists()
    assert cell["players"] == {"guards": "bot:idle", "attackers": "bot:idle"} and cell["episodes"] == 10
    assert cell["scores"] == {"guards": 1, "attackers": 0}
    assert cell["guard_win_ci"] == pytest.approx([0.7225, 1], abs=1e-4)
    assert Path("new/c.csv").read_text().splitlines()[1].startswith("0.00,1.00,1.00,0.00,2.00,1.00,")
    assert Path("s.csv").read_text().splitlines()[2] == "guards,bot:idle,2,10,1.0000,0.8389,1.0000"
    assert [row["opponent"] for row in result["over_seeds"]] == ["bot:rush", "bot:idle", "all"]


def test_match_prints_names_as_they_are(fortattack):
    name = "[bold]:smile:" + "x" * 90
    Path("marlsave/a").rename(name)
    status, out, err = fortattack(f"match --load-dir {name} --num-eval-episodes 2 --num-env-steps 1")
    assert (status, err) == (0, "")
    assert out.count(name) == 5 and "2 against 1" in out and "34.2% to 100.0%" in out and "Nash" in out


def test_sweep_takes_the_originals_flags(fortattack):
    status, out, _ = fortattack(
        "sweep --test --train-guards-only --pretrained-guard --guard-load-dir a --attacker-load-dir a -l 2"
        " --no-cuda --seed 4 --num-env-steps 2 --mask-dist 1.0 --threads 1"
    )
    assert status == 0 and "Opponents of team guards: a@2" in out
    assert np.load("marlsave/a/reward_data_ensemble.npy").shape == (2, 10, 4)


def test_sweep_names_a_checkpoint_once_if_it_is_both_best_and_last(fortattack):
    status, out, _ = fortattack("sweep a --ckpt 2 --attackers bot:idle --num-env-steps 1")
    assert status == 0 and "The best and last checkpoint, 2, wins 100.0%" in out and out.count("checkpoint") == 1


@pytest.mark.parametrize(
    ("line", "file", "renews"),
    [
        (f"match {BOTS} --csv x.csv", "x.csv", True),
        (f"match {BOTS} --over-seeds guards --summary-csv x.csv", "x.csv", True),
        (f"match {BOTS} --heat-map x.svg", "x.svg", True),
        ("compare a --against bot:rush --out x.tex", "x.tex", True),
        ("compare a --against bot:rush --out x.svg", "x.svg.csv", True),
        (f"render {BOTS} --out x.html", "x.html", True),
        (f"render {BOTS} --out x", "x/frame_0000.png", True),
        (f"render {BOTS} --out x.html --out-file x", "x.npy", True),
        ("render --load-dir a --out x.html --save-attention x", "x.npz", True),
        ("sweep a --ckpt 2 --attackers bot:rush --out x.npy", "x.png", False),
        (f"record {BOTS} --out x.npz", "x.npz", False),
        ("export a --out x.pt", "x.pt", False),
    ],
)
def test_no_command_replaces_a_users_file_unasked(fortattack, line, file, renews):
    if not line.startswith("export"):
        line += " --num-eval-episodes 1 --num-env-steps 1"
    (file := Path(file)).parent.mkdir(exist_ok=True)
    file.write_text("mine")
    before = sorted(Path().rglob("*"))
    status, out, err = fortattack(line)
    assert (status, out) == (2, "") and f"{file} exists" in err and "--overwrite" in err
    assert file.read_text() == "mine" and sorted(Path().rglob("*")) == before
    assert fortattack(f"{line} --overwrite")[0] == 0 and file.read_bytes() != b"mine"
    assert fortattack(line)[0] == (0 if renews else 2)


def test_render_picks_fresh_names_and_says_when_there_is_no_display(fortattack):
    line = "render --load-dir a --ckpt 1 --num-env-steps 2"
    assert "Wrote replay.gif" in fortattack(line)[1]
    status, out, err = fortattack(f"{line} --render --out-file states --save-attention weights --agent 2")
    assert status == 0 and "Wrote replay-2.gif" in out and "no display" in err
    assert np.load("states.npy").shape == (3, 3, 6) and "guards_teammates" in np.load("weights.npz")
    assert "Wrote replay.mp4" in fortattack(f"{line} --record-video --video-format mp4")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "name a command"),
        ("mach", "invalid choice"),
        ("match --gaurds x", "did you mean --guards?"),
        ("match --num-eval 3", "unknown flag --num-eval"),
        ("match stray", "belongs to no flag: a run goes after --load-dir;"),
        ("sweep run stray", "belongs to no flag: see"),
        ("match --seed", "expected one argument"),
        ("match --num-eval-episodes 0", "--num-eval-episodes: cannot be 0"),
        ("match --entity-mp", "--entity-mp is not supported"),
        ("match --record-video", "fortattack render"),
        ("match --guards 'no\nsuch' --csv new/c.csv", "there is no player"),
        (f"match {BOTS} --guard-slots 9=bot:hold --csv new/c.csv", "no slot 9"),
        (f"match {BOTS} --csv c.csv --heat-map h.txt", "h.txt"),
        (f"match {BOTS} --csv marlsave", "folder"),
        (f"match {BOTS} --csv marlsave/a/ep1.pt", "checkpoint's name"),
        (f"match {BOTS} --csv h.png --heat-map h.png", "two results"),
        (f"match {BOTS} --summary-csv s.csv", "needs --over-seeds"),
        ("sweep", "name one run"),
        ("sweep b", "there is no run b"),
        ("sweep a -l 3 --out new/x.npy", "no checkpoint 3"),
        ("sweep a --guards bot:idle", "team guards is swept"),
        (f"render {BOTS} --out new/x.avi", "x.avi"),
        (f"render {BOTS} --out ''", "empty"),
        (f"render {BOTS} --out x.gif --video-format mp4", "contradicts"),
        (f"render {BOTS} --out new --save-attention w", "no attention"),
        (f"render {BOTS} --out-file marlsave/a/ep1.pt/s", "cannot write"),
        ("economy --guards a", "unknown flag --guards"),
        ("economy --load-dir a", "was trained on fortattack-v1"),
        ("economy --team worker bot:idle --out log.txt", "ends in .json"),
        ("render --load-dir a --num-env-steps 1 --out new --out-file s --agent 3", "from 0 to 2"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(fortattack, line, message):
    before = sorted(Path().rglob("*"))
    status, out, err = fortattack(line)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (OSError(errno.ENOSPC, "No space left"), 1, "fortattack: marlsave/a/reward_data_ensemble.png: No space left\n"),
        (DivergedError("the loss is NaN"), 1, "fortattack: the loss is NaN\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_failures_have_no_traceback(fortattack, monkeypatch, error, status, said):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("eval.sweeps.plot_sweep", fail)
    assert fortattack("sweep a --num-env-steps 1") == (status, "", said)
    kept = [".reward_data_ensemble.partial.npz", "ep1.pt", "ep2.pt"]  # the episodes need not be played again
    assert sorted(file.name for file in Path("marlsave/a").iterdir()) == kept
