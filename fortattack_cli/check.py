"""Try a game or a plug-in before training with it.

It takes train's flags, plays the game at random, and runs one small update. It writes nothing, and exits with 2 if
anything is wrong.
"""

import argparse
import json
import sys
import traceback
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fortattack.utils.errors import DivergedError, GameError, InputError
from fortattack.utils.plugins import raised_inside
from fortattack_cli.console import note
from fortattack_cli.flags import add_settings, add_team_flag, flags_over_file, given_settings
from master.config.files import read_settings

if TYPE_CHECKING:
    from eval.checks.findings import Findings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="FILE.py:NAME", help="a game, or a plug-in of any kind")
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings in TOML or JSON; flags override them")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the text")
    add_team_flag(parser, "players to try for a team, such as bot:FILE.py:NAME")
    add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = flags_over_file(read_settings(arguments.config) if arguments.config else {}, given_settings(arguments))
    from eval.checks.trial import run_checks
    from master.cluster import using_threads

    try:
        with using_threads(settings.get("threads", 0)), redirect_stdout(sys.stderr):  # a plug-in may print
            findings = run_checks(settings, arguments.names)
    except Exception as error:
        if arguments.json:
            print(json.dumps({"ok": False, "error": str(error)}, indent=2))
        if isinstance(error, GameError | DivergedError):
            note(f"fortattack: {error}")
        elif raised_inside(error) and not isinstance(error, InputError):
            traceback.print_exc()
        else:
            raise
        return 2
    content = {"ok": not findings.failures, **asdict(findings)}
    print(json.dumps(content, indent=2) if arguments.json else _as_text(findings))
    if findings.failures:
        raise InputError(f"{findings.game} failed the check on {findings.failures[0]}")
    return 0


def _as_text(findings: "Findings") -> str:
    lines = [findings.game, *(f"  {name}: {_team(**team)}" for name, team in findings.teams.items())]
    lines += [f"  speed: {findings.steps_per_second:,.0f} steps a second under random play", ""]
    return "\n".join([*lines, *(f"{each.status:<8}{name}: {each.text}" for name, each in findings.checks.items())])


def _team(agents: int, shapes: dict[str, Any], choices: list[int], continuous: int) -> str:
    sees = ", ".join(f"{key} {shape}" for key, shape in shapes.items())
    acts = [f"1 of {options}" for options in choices] + [f"{continuous} continuous"] * bool(continuous)
    return f"{agents} agent{'s' * (agents > 1)}; each sees {sees}, and chooses {', '.join(acts)}"
