"""Writes the runs, the recording and the expected values of the first release. It must be run on commit 7ddac02:

    git worktree add ../released 7ddac02
    PYTHONPATH=../released python tests/release/make_data.py

Never run it to make a failing test pass: what a release wrote does not change.
"""

import contextlib
import dataclasses
import gzip
import io
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import released_runs as stored
import torch
from fortattack.fort_arena import FortVenue
from released_runs import DATA, HERE, RUNS

import fortattack
from fortattack_cli import main
from master import Training, load_policy

SMALL = {"num_games": 4, "num_steps": 8, "num_frames": 32 * stored.LAST_UPDATE, "threads": 1, "device": "cpu"}


def write_expected(name, content):
    text = json.dumps(json.loads(json.dumps(content), parse_float=lambda number: float(f"{float(number):.7g}")))
    (DATA / "expected" / f"{name}.json").write_text(text + "\n")


def write_observations(name, shown):
    arrays = {f"{team}/{key}": [seen[key] for seen in steps] for team, steps in shown.items() for key in steps[0]}
    np.savez_compressed(DATA / "observations" / f"{name}.npz", **arrays)


def outputs_of(name, run, teams):
    return {team: stored.outputs(load_policy(run, team), stored.observations(name, team)) for team in teams}


def fort_steps(venue):
    """Some steps into a game, with a dead agent in each team."""
    arena = venue.open(4, seed=1)
    arena.game.state[1, [0, -1], fortattack.rules.ALIVE] = 0
    return stored.two_steps(arena, skip=6)


def write_run(name, settings):
    own = {"num_guards": 2, "num_attackers": 2, "num_env_steps": 14}
    if game := settings.get("env_name"):
        own, settings = {"num_steps": 8, "workers": 1}, settings | {"env_name": f"games.py:{game}"}
    shape = {} if name == "published" else {"width": 16}
    training = Training(**SMALL | own | shape | settings, seed=1, save_dir=name)
    made = training.run([stored.Recorder(stored.STOPPED_AT)]).path
    unwanted = shutil.ignore_patterns("logs", ".lock", "ep0.pt")
    kept = shutil.copytree(made, DATA / "runs" / name, ignore=unwanted)
    if name == "published":
        file, buffer = kept / f"ep{stored.STOPPED_AT}.pt", io.BytesIO()
        content = torch.load(file, weights_only=True)
        for _, tensor in stored.large_tensors(content):
            tensor.zero_()
        torch.save(content, buffer)
        file.with_suffix(".pt.gz").write_bytes(gzip.compress(buffer.getvalue(), mtime=0))
        file.unlink()

    teams = [team for team, roster in training.master.rosters.items() if roster.players[0].learner]
    with stored.opened(game) if game else contextlib.nullcontext() as arena:
        shown = stored.two_steps(arena) if game else fort_steps(training.venue)
    write_observations(name, {team: shown[team] for team in teams})
    run = stored.unpack(name, Path("copies").resolve())
    loaded = outputs_of(name, run, teams)
    metrics = stored.resume(name, run)[1]
    write_expected(name, {"loaded": loaded, "resumed": outputs_of(name, run, teams), "metrics": metrics})


def write_default():
    write_observations("default", shown := fort_steps(FortVenue(3, 3)))
    run, metrics = stored.train_by_default(Path("default").resolve())
    write_expected("default", {"trained": outputs_of("default", run.path, shown), "metrics": metrics})


def write_recording():
    players = ["--team", "red", "general-rows", "--team", "blue", "bot:random"]
    assert main(["record", "--env-name", "games.py:Rows", *players, "--num-eval-episodes", "6", "--state"]) == 0
    shutil.copy("demos.npz", DATA / "rows.npz")
    cloned = stored.clone_rows()
    write_expected("clone", {"baseline": dataclasses.asdict(cloned.baseline), "episodes": cloned.episodes})


if __name__ == "__main__":
    stored.require_release("7ddac02", source_digest="d78e62d9e3ef841e")
    for folder in ("runs", "expected", "observations"):
        shutil.rmtree(DATA / folder, ignore_errors=True)
        (DATA / folder).mkdir()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copy(HERE / "games.py", "games.py")  # so that the runs name it by a relative path
        for run_name, run_settings in RUNS.items():
            write_run(run_name, run_settings)
        write_default()
        write_recording()
