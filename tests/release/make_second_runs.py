"""Writes the runs, recordings, expected values and manual in data/a79b691. It must be run on that commit:

    git worktree add ../released a79b691
    PYTHONPATH=../released python tests/release/make_second_runs.py

Never run it to make a failing test pass: what a release wrote does not change.
"""

import contextlib
import dataclasses
import gzip
import io
import json
import re
import shutil
import tempfile
from pathlib import Path

import manual
import released_runs
import second_runs as stored
import tomli_w
import torch
from released_runs import LAST_UPDATE, STOPPED_AT, Recorder
from second_runs import DATA, RECORDED, RUNS

import fortattack
from fortattack_cli import main
from master import Training, clone
from master.config.config import SETTINGS
from tests.inline import inline_workers

SMALL = {"num_games": 4, "num_steps": 8, "num_frames": 32 * LAST_UPDATE, "threads": 1, "device": "cpu", "seed": 1}
SMALL_FORT = {"num_guards": 2, "num_attackers": 2, "num_env_steps": 14}


def write_expected(name, content):
    rounded = json.loads(json.dumps(content), parse_float=lambda number: float(f"{float(number):.7g}"))
    (DATA / "expected" / f"{name}.json").write_text(json.dumps(rounded) + "\n")


def blank_large_tensors(file):
    """The published network is too large to store. `released_runs.unpack` draws its weights and moments again."""
    content, buffer = torch.load(file, weights_only=True), io.BytesIO()
    for _, tensor in released_runs.large_tensors(content):
        tensor.zero_()
    torch.save(content, buffer)
    file.with_suffix(".pt.gz").write_bytes(gzip.compress(buffer.getvalue(), mtime=0))
    file.unlink()


def write_run(name, settings):
    game = {} if "env_name" in settings else SMALL_FORT
    width = {} if name == "paper" else {"width": 8}
    made = Training(**SMALL | game | width | settings, save_dir=name).run([Recorder(STOPPED_AT)]).path
    kept = shutil.copytree(made, DATA / "runs" / name, ignore=shutil.ignore_patterns("logs", ".lock", "ep0.pt"))
    if name == "paper":
        blank_large_tensors(kept / f"ep{STOPPED_AT}.pt")

    run = released_runs.unpack(name, Path("copies").resolve(), DATA)
    training = stored.resumed(name, run, code=Path())
    teams = [team for team, roster in training.master.rosters.items() if roster.players[0].learner]
    with stored.opened(training.venue, name) as arena:
        shown = {team: steps for team, steps in stored.play(arena).items() if team in teams}
        loaded = stored.outputs(run, arena, shown)
        metrics = stored.finish(training)
        write_expected(name, {"loaded": loaded, "resumed": stored.outputs(run, arena, shown), "metrics": metrics})


def write_recording(file, name):
    players = ["--team", "red", name, "--team", "blue", name]
    game = ["--env-name", RUNS[name]["env_name"], "--state"]
    assert main(["record", *game, *players, "--num-eval-episodes", "6", "--threads", "1", "--out", file]) == 0
    shutil.copy(file, DATA / file)
    cloned = clone(file, "red", epochs=2, width=8, rounds=0, threads=1, device="cpu")
    write_expected(file, {"baseline": dataclasses.asdict(cloned.baseline), "episodes": cloned.episodes})


def write_manual():
    """Keep the code that the manual shows, without its prose, and the examples that it links to."""
    release, kept = Path(fortattack.__file__).parents[1], DATA / "manual"
    shutil.rmtree(kept, ignore_errors=True)
    unwanted = shutil.ignore_patterns("__*", "godot", "*.ipynb")
    shutil.copytree(release / "examples", kept / "examples", ignore=unwanted)
    for page in manual.pages(release):
        text = page.read_text(encoding="utf-8")
        blocks = [f"```{language}\n{code}```" for language, code in manual.blocks(text)]
        spans = [f"`{span}`" for span in manual.spans(text) if manual.flags(span) or manual.own_name(span)]
        if page.name == "settings.md":  # whose table lists a flag's choices without marking them as code
            for flag, choices in re.findall(r"^\| `(--[\w-]+)` \|[^|]*\| ([a-z0-9]+(?:, [a-z0-9]+)+) \|", text, re.M):
                spans += [f"`fortattack train {flag} {choice}`" for choice in choices.split(", ")]
        if page.name != "architecture.md" and (blocks or spans):  # that page says that its names may change
            (kept / page.name).write_text("\n".join([*blocks, *dict.fromkeys(spans)]) + "\n", encoding="utf-8")
    defaults = {name: setting.default for name, setting in SETTINGS.items()} | {"num_agents": 10}
    (kept / "settings.toml").write_text(tomli_w.dumps(defaults), encoding="utf-8")


if __name__ == "__main__":
    released_runs.require_release("a79b691", source_digest="4ed6ecdc6cc0e7e0")
    write_manual()
    for folder in ("runs", "expected"):
        shutil.rmtree(DATA / folder, ignore_errors=True)
        (DATA / folder).mkdir()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), inline_workers():
        for source in DATA.glob("*.py"):
            shutil.copy(source, source.name)  # so that the runs name it by a relative path
        for run_name, run_settings in RUNS.items():
            write_run(run_name, run_settings)
        for recording, player in RECORDED.items():
            write_recording(recording, player)
