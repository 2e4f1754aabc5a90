"""The commands, and a parser whose every complaint is one line."""

import argparse
import functools
from typing import Any, NoReturn

from fortattack.utils.errors import InputError, did_you_mean
from fortattack_cli import (
    check,
    clone,
    compare,
    economy,
    exploit,
    export,
    levels,
    match,
    play,
    record,
    render,
    report,
    sweep,
    train,
    tune,
)
from fortattack_cli.flags import given_settings
from master.config.config import SETTINGS
from master.config.files import read_settings
from master.config.trust import import_named

# Each has `add_arguments(parser)` and `run(arguments)`. The first line of its docstring is its help.
COMMANDS = {
    "train": train,
    "tune": tune,
    "check": check,
    "match": match,
    "sweep": sweep,
    "compare": compare,
    "render": render,
    "play": play,
    "report": report,
    "exploit": exploit,
    "record": record,
    "clone": clone,
    "levels": levels,
    "export": export,
    "economy": economy,
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(message.removeprefix("argument "))

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Leaves nothing over. A command's own parser is asked in this way, and only it knows the flags to suggest."""
        arguments, unknown = super().parse_known_args(args, namespace)
        if flags := [word.partition("=")[0] for word in unknown if word.startswith("-")]:
            hint = did_you_mean(flags[0], self._option_string_actions) or f": see {self.prog} --help"
            self.error(f"unknown flag {flags[0]}{hint}")
        if unknown:
            self.error(f"{unknown[0]!r} belongs to no flag: {self._where_runs_go()}see {self.prog} --help")
        return arguments, unknown

    def _where_runs_go(self) -> str:
        """`sweep` and `report` take a bare RUN, so people give one to the other commands too."""
        flags = [flag for flag in ("--save-dir", "--load-dir") if flag in self._option_string_actions]
        if "--load-dir" not in flags or self._get_positional_actions():
            return ""
        return f"a run goes after {' or '.join(flags)}; "


@functools.cache
def build_parser() -> Parser:
    parser = Parser(prog="fortattack", description="Train, judge and watch teams in FortAttack or any PettingZoo game.")
    parser.set_defaults(run=lambda _: parser.error(f"name a command: {', '.join(COMMANDS)}"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, command in COMMANDS.items():
        about = command.__doc__ or ""
        own = commands.add_parser(name, help=about.partition("\n")[0], description=about, usage="%(prog)s [flags]")
        command.add_arguments(own)
        if command not in (train, tune, check):  # for which it is a setting
            about = str(SETTINGS["plugin"].meta.description)
            own.add_argument("--plugin", nargs="+", action="extend", default=[], metavar="FILE_OR_MODULE", help=about)
        own.set_defaults(run=command.run)
    return parser


def import_plugins(arguments: argparse.Namespace) -> None:
    """All that the command line and its config file name, before any checkpoint asks for one."""
    if arguments.run is check.run:  # for which an import that fails is a finding
        return
    config = getattr(arguments, "config", None)
    for named in (
        {"plugin": getattr(arguments, "plugin", ())},
        given_settings(arguments),
        read_settings(config) if config else {},
    ):
        import_named(named)
