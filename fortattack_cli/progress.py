"""What `train` says when it is done."""

import json
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from master.config.config import SETTINGS
from master.config.trust import harmless, plugin_flags, plugins_in
from master.players.architectures import plugins_of
from master.runs.folder import SWEEP_FILE, Run, as_typed
from master.runs.loading import zoo_for
from master.training import Training


def closing_words(training: Training, run: Run | None, pictures: list[Path], is_brief: bool = False) -> str:
    clock = training.master.clock
    verb = "Trained" if training.is_finished else "Stopped after"
    summary = f"{verb} {clock.env_steps:,} steps (to update {clock.update:,}) in {clock.seconds:,.0f} s."
    if run is None:
        return f"{summary} Nothing was saved, because of --test."
    name = shlex.quote(as_typed(run.path))
    command, game = _program("fortattack"), _trust_flags(training)
    if not training.is_finished:
        return f"{summary} To go on:\n  {command} train --continue-training --load-dir {name}{game}"
    if is_brief:
        return f"{summary} The run is {run.path}"
    again = " --overwrite" if (run.path / SWEEP_FILE).exists() else ""
    commands = [
        f"render --load-dir {name} --out replay.html",
        _match(training, name),
        f"sweep {name}{again}",
        f"report {name}",
    ]
    lines = [f"{summary} The run is {run.path}:", *(f"  {path}" for path in (run.checkpoint(), *pictures))]
    if training.config.run.eval_interval and not (run.path / "best.json").exists():
        lines.append("It was too short for held-out matches. To have them anyway, give --eval-interval.")
    lines.append("Next:")
    lines += [f"  {command} {words}{game}" for words in commands]
    install = "" if find_spec("tensorboard") else f"{_program('pip')} install tensorboard && "
    return "\n".join([*lines, f"  {install}{_program('tensorboard')} --logdir {name}"])


def _match(training: Training, name: str) -> str:
    """Each team that learned is compared with the zoo's player or, where there is none, with a random one."""
    arena, words = training.master.arena, ["match"]
    for team, roster in training.master.rosters.items():
        yardstick = [*zoo_for(team, arena), "bot:random"][0] if roster.players[0].learner else ""
        words += ["--team", shlex.quote(team), name, yardstick]
    return " ".join(filter(None, words)) + " --num-eval-episodes 100" * (not training.venue.in_process)


def _trust_flags(training: Training) -> str:
    """What a checkpoint cannot be trusted to say: what to import, and any argument that could name a file."""
    game = training.venue.settings()
    # A run goes on with its own arguments, to which its stages add theirs. Its players are judged with both.
    arguments = game.get("env_args", {}) if training.is_finished else training.config.outside.env_args
    entries = [f"{key}={json.dumps(value)}" for key, value in arguments.items() if key not in harmless(arguments)]
    words = ["--env-name", game["env_name"]] * (game["env_name"] != SETTINGS["env_name"].default)
    needed = plugins_of(player for roster in training.master.rosters.values() for player in roster.everyone)
    if not training.is_finished:  # only training needs the rewards, learners and the like
        needed += [name for name in plugins_in(training.config.flat()) if name != game["env_name"]]
    words += [*["--env-args"] * bool(entries), *entries, *plugin_flags(needed)]
    return "".join(f" {shlex.quote(word)}" for word in words)


def _program(name: str) -> str:
    """`make train` does not activate its environment, so a program there has to be named by its path."""
    folder = Path(sys.executable).parent
    if not (folder / "fortattack").exists() or shutil.which("fortattack") == str(folder / "fortattack"):
        return name
    return shlex.quote(str((folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder) / name))
