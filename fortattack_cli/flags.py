"""Flags made from declared settings. Only those that were given reach `given_settings`, so defaults fill the rest."""

import argparse
from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from fortattack.utils.errors import InputError
from fortattack.utils.settings import Setting, declared, names_of
from master.config.config import ALIASES, INERT, NUM_AGENTS, SWITCHES, canonical
from master.config.files import is_full_record
from master.config.resolve import merge_settings
from master.config.settings import GROUPS, TEAM_FLAGS, TeamSettings
from master.config.team_flags import flags_to_tables

Flags = argparse._ActionsContainer  # a parser, or a group in one

_GIVEN = "setting:"  # keeps settings apart from a command's other arguments
_SHORT = {"attacker_ckpts": ["-l"]}
# What help shows for a value, by the end of the setting's name.
_PLACEHOLDERS = {
    "log_dir": "NAME",
    "_args": "KEY=VALUE",
    "callback": "FILE.py:NAME",
    "plugin": "FILE_OR_MODULE",
    "_dir": "RUN",
    "_slots": "SLOT=PLAYER",
    "ckpt": "N",
    "ckpts": "N",
    "time_limit": "SECONDS",
    "timeout": "SECONDS",
    "env_name": "GAME",
    "winner": "RULE",
    "wandb": "PROJECT",
}


def add_settings(parser: argparse.ArgumentParser) -> None:
    """A flag for every setting of `Config`, in its groups, and the original's spellings."""
    for name, settings in GROUPS.items():
        group = parser.add_argument_group(name, settings.__doc__.splitlines()[0])
        for setting in declared(settings):
            if setting.name == "num_guards":
                add_setting(group, NUM_AGENTS)
            add_setting(group, setting)
    add_inert(parser)


def add_setting(flags: Flags, setting: Setting, about: str | None = None) -> None:
    """One setting's flag, with its aliases and the switches that set it. `about` replaces its help and default."""
    aliases = [flag(alias) for alias, name in ALIASES.items() if name == setting.name]
    options: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
    if setting.kind is not bool:
        options = {"metavar": _placeholder(setting)}
        options |= (
            {"nargs": "+", "action": "extend"} if setting.is_list or setting.is_table else {"type": parser_of(setting)}
        )
    action = flags.add_argument(
        *[flag(setting.name), *aliases, *_SHORT.get(setting.name, [])],
        dest=_GIVEN + setting.name,
        default=argparse.SUPPRESS,
        help=(about or _help(setting)).replace("%", "%%"),
        **options,
    )
    for switch, values in SWITCHES.items():
        if setting.name in values and flag(switch) not in action.option_strings:
            same = f"the same as {flag(setting.name)} {values[setting.name]}"
            flags.add_argument(
                flag(switch), dest=_GIVEN + switch, action="store_true", default=argparse.SUPPRESS, help=same
            )


def add_inert(parser: argparse.ArgumentParser) -> None:
    """The flags that did nothing in the original. `given_settings` refuses them by name, unless at their defaults."""
    for name, default in INERT.items():
        options: dict[str, Any] = {"action": "store_true"} if isinstance(default, bool) else {"type": float}
        parser.add_argument(
            flag(name), dest=_GIVEN + name, default=argparse.SUPPRESS, help=argparse.SUPPRESS, **options
        )


def add_team_flag(flags: Flags, about: str) -> None:
    """--team NAME PLAYER..., which gives the `players` of that team's table."""
    options: dict[str, Any] = {"nargs": "+", "action": "append", "metavar": ("NAME", "PLAYER")}
    flags.add_argument("--team", dest=_GIVEN + "teams", default=argparse.SUPPRESS, help=about, **options)


def lead_with(parser: argparse.ArgumentParser, *first: str, **reworded: str) -> None:
    """Let --help show only these flags, and then the settings that are `reworded`, and --help-all every one."""
    by_flag, every = parser._option_string_actions, parser.format_help
    for name, about in reworded.items():
        by_flag[flag(name)].help = about

    class ShowAll(argparse.Action):
        def __call__(self, *_: Any, **__: Any) -> None:
            print(every(), end="")
            parser.exit()

    parser.add_argument("--help-all", action=ShowAll, nargs=0, help="show every flag, as docs/settings.md does")

    def short() -> str:
        brief = argparse.ArgumentParser(parser.prog, parser.usage, parser.description, add_help=False)
        for name in (*first, *map(flag, reworded), "--help-all"):
            brief._add_action(by_flag[name])
        return brief.format_help()

    parser.format_help = short  # type: ignore[method-assign]


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The settings on the command line, under their proper names and in their proper types."""
    given = {key.removeprefix(_GIVEN): value for key, value in vars(arguments).items() if key.startswith(_GIVEN)}
    if "teams" in given:
        given["teams"] = _players_by_team(given["teams"])
    for switch in given.keys() & SWITCHES.keys():
        for name, value in SWITCHES[switch].items():
            if given.get(name, value) != value:
                raise InputError(f"{flag(switch)} contradicts {flag(name)} {given[name]}: drop one")
    return canonical(given)


def flags_over_file(filed: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A training's settings: those of its config file, overridden by those on the command line."""
    if is_full_record(filed):
        from master.runs.resume import repeat_run  # --help must not wait for torch

        return repeat_run(filed, given)
    tables_say_who_plays = any(table.keys() & names_of(TeamSettings) for table in filed.get("teams", {}).values())
    if tables_say_who_plays and not filed.keys() & TEAM_FLAGS:  # or else the tables would override the flags
        given = flags_to_tables(given, filed)
    return merge_settings(filed, given)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def parser_of(setting: Setting) -> Callable[[str], Any]:
    """An argparse `type` that checks the setting's range."""

    def parse(text: str) -> Any:
        try:
            return setting.parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error).removeprefix(f"{setting.name} ")) from None

    return parse


def count(least: int = 1) -> Callable[[str], int]:
    """An argparse `type` for a whole number that is no setting. It reads 1e3 too."""
    return parser_of(Setting("count", Annotated[int, Meta(ge=least)], least))


def _players_by_team(entries: list[list[str]]) -> dict[str, dict[str, list[str]]]:
    tables: dict[str, dict[str, list[str]]] = {}
    for team, *players in entries:
        if not players:
            raise InputError(f"--team {team} names no player: give --team NAME PLAYER...")
        tables.setdefault(team, {"players": []})["players"] += players
    return tables


def _help(setting: Setting) -> str:
    about, default = str(setting.meta.description), setting.default
    if default is False or default in ("", (), {}):
        return about
    if default == 0 and "(0: " in about:
        return about.replace("(0: ", "(default 0: ")
    shown = "on" if default is True else " ".join(default) if setting.is_list else default
    return f"{about} (default: {shown})"


def _placeholder(setting: Setting) -> str:
    if choices := [*setting.choices, *["FILE.py:NAME"] * setting.takes_plugins]:
        return "{" + ",".join(choices) + "}" if len(choices) > 1 else choices[0]
    by_kind = "PLAYER" if setting.is_list else {int: "N", float: "X"}.get(setting.kind, "TEXT")
    return next((shown for end, shown in _PLACEHOLDERS.items() if setting.name.endswith(end)), by_kind)
