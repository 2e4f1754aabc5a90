"""Writes data/, all but its format-* folders. It must be run on commit 7ddac02, the release that the tests pin:

    git worktree add ../released 7ddac02
    PYTHONPATH=../released python tests/release/make_data.py

Never run it to make a failing test pass: what the release wrote and offered does not change.
"""

import argparse
import ast
import contextlib
import dataclasses
import enum
import gzip
import hashlib
import importlib
import inspect
import io
import json
import pkgutil
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import released_runs as stored
import released_surface as surface
import torch
from fortattack.bots import BOTS
from fortattack.fort_arena import FortVenue
from fortattack.settings import declared
from master.settings import TeamSettings
from released_runs import DATA, HERE, RUNS

import fortattack
from fortattack_cli import main
from fortattack_cli.parser import COMMANDS
from master import Training, load_policy
from master.config import ALIASES, INERT, SETTINGS, SWITCHES

RELEASE = Path(fortattack.__file__).resolve().parents[1]
SOURCE_DIGEST = "d78e62d9e3ef841e"
PACKAGES = "fortattack", "models", "master", "eval", "fortattack_cli"
ALSO_PUBLIC = (
    *("eval.economy.log_economy", "eval.play.seat", "eval.retake.retake", "eval.picking.Pick"),
    *("fortattack.fort_arena.FortVenue", "master.learner.Learner"),
    # The docs do not give these paths, but what they describe cannot be done without them.
    *("eval.lineup.lined_up", "eval.replay.Replay", "fortattack.sight.Sight"),
)
SMALL = {"num_games": 4, "num_steps": 8, "num_frames": 32 * stored.LAST_UPDATE, "threads": 1, "device": "cpu"}


def source_digest():
    files = sorted(file for package in PACKAGES for file in (RELEASE / package).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def write_lines(name, about, lines):
    (DATA / name).write_text("\n".join([f"# {about}", *lines]) + "\n", encoding="utf-8")


def is_ours(thing):
    return thing.__module__.partition(".")[0] in PACKAGES


def public_names():
    """As (module, name)."""
    names = {tuple(name.rsplit(".", 1)) for name in ALSO_PUBLIC}
    modules = {
        *PACKAGES,
        *(found.name for p in PACKAGES for found in pkgutil.walk_packages([str(RELEASE / p)], f"{p}.")),
    }
    for module in modules - {"fortattack_cli.__main__"}:
        names |= {(module, name) for name in getattr(importlib.import_module(module), "__all__", ())}
    for module in (fortattack.arena, fortattack.spaces):
        for node in ast.parse(inspect.getsource(module)).body:
            if isinstance(node, ast.Assign | ast.ClassDef | ast.FunctionDef):
                names.add((module.__name__, node.targets[0].id if isinstance(node, ast.Assign) else node.name))
    pages = [RELEASE / "README.md", *RELEASE.glob("docs/*.md"), *RELEASE.glob("examples/*.*")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    for module, listed in re.findall(r"from ([\w.]+) import ([\w, ]+)", text):
        names |= {(module, name) for name in listed.split(", ") if module in modules}
    for dotted in re.findall(rf"\b(?:{'|'.join(PACKAGES)})(?:\.\w+)+", text):
        module, *rest = dotted.split(".")
        while rest and f"{module}.{rest[0]}" in modules:
            module += f".{rest.pop(0)}"
        if rest and hasattr(importlib.import_module(module), rest[0]):  # not models.py, or a variable named master
            names.add((module, rest[0]))
    return sorted(names)


def parameters(function):
    """With `...` for a default that is not simple."""

    def plain(parameter):
        default = parameter.default
        if default is not parameter.empty and type(default) not in (bool, int, float, str, type(None)):
            default = () if default == () else ...
        return parameter.replace(annotation=parameter.empty, default=default)

    kept = [plain(each) for each in inspect.signature(function).parameters.values() if each.name != "self"]
    return str(inspect.Signature(kept)).replace("Ellipsis", "...")


def members(prefix, thing):
    """A line for each public attribute and method of a class or an object, but for those of other libraries."""
    kind = thing if inspect.isclass(thing) else type(thing)
    if issubclass(kind, enum.Enum):
        return [f"{prefix}.{member.name} = {member.value!r}" for member in kind]
    names = {name for base in kind.__mro__ if is_ours(base) for name in (*vars(base), *inspect.get_annotations(base))}
    if thing is not kind:
        names = {name for name in names if hasattr(thing, name)} | set(getattr(thing, "__dict__", ()))
    if isinstance(thing, torch.nn.Module):
        names -= {"training", "memory"}  # torch's own, and a layer
    lines = []
    for name in sorted(name for name in names if not name.startswith("_")):
        is_method = isinstance(inspect.getattr_static(kind, name, None), classmethod | staticmethod | type(is_ours))
        lines.append(f"{prefix}.{name}{parameters(getattr(thing, name)) if is_method else ''}")
    return lines


def write_surface():
    lines, homes = [], {}
    for module, name in sorted(public_names(), key=lambda entry: entry[0].count(".")):
        thing, path = surface.imported(module, name), f"{module}:{name}"
        if not (inspect.isfunction(thing) or inspect.isclass(thing)):
            lines.append(path)
        elif thing in homes:
            lines.append(f"{path} is {homes[thing]}")
        else:
            homes[thing] = path
            has_no_constructor = getattr(thing, "_is_protocol", False) or isinstance(thing, enum.EnumType)
            has_no_constructor |= name in ("InputError", "Network")  # which have only their bases'
            lines.append(path + ("" if has_no_constructor else parameters(thing)))
            lines += members(path, thing) if inspect.isclass(thing) else []
    lines += [f"fortattack.bots:BOTS[{name}]" for name in BOTS]
    write_lines("names.txt", "MODULE:NAME, with its parameters. A default of ... is not a simple value.", sorted(lines))

    known = {line.partition(":")[2] for line in lines}
    lines = [
        line
        for label, thing in surface.live_objects(Path("live").resolve()).items()
        for line in members(label, thing)
        if type(thing).__name__ + line.removeprefix(label) not in known
    ]
    write_lines("objects.txt", "What the objects of live_objects have, beyond what names.txt holds.", lines)

    lines = []
    for command in COMMANDS:
        actions = surface.parser_of(command)._actions
        for action in actions:
            place = [other for other in actions if not other.option_strings]
            spellings = "|".join(action.option_strings) or f"<{place.index(action)}>"
            shown = action.metavar if isinstance(action.metavar, str) else ""
            choices = action.choices or (shown[1:-1].split(",") if shown.startswith("{") else ())
            if not isinstance(action, argparse._HelpAction):
                lines.append(f"{command} {spellings} {surface.arity(action)} {' '.join(choices)}".strip())
    write_lines("flags.txt", "COMMAND SPELLINGS ARITY CHOICES... <N> is the N-th positional argument.", lines)

    values = {name: setting.default for name, setting in SETTINGS.items()}
    values |= {alias: values[name] for alias, name in ALIASES.items()} | dict.fromkeys(SWITCHES, True) | INERT
    values |= {"num_agents": 10} | {f"teams.{setting.name}": setting.default for setting in declared(TeamSettings)}
    lines = [f"{name} = {json.dumps(value)}" for name, value in values.items()]
    write_lines("settings.txt", "The keywords of Training, each with a value. teams.KEY is in a team's table.", lines)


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
    if source_digest() != SOURCE_DIGEST:
        raise SystemExit(f"{RELEASE} is not commit 7ddac02: put a checkout of that on PYTHONPATH")
    for folder in ("runs", "expected", "observations"):
        shutil.rmtree(DATA / folder, ignore_errors=True)
        (DATA / folder).mkdir()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copy(HERE / "games.py", "games.py")  # so that the runs name it by a relative path
        for run_name, run_settings in RUNS.items():
            write_run(run_name, run_settings)
        write_default()
        write_recording()
        write_surface()
