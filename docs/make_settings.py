"""Writes docs/settings.md from the declared settings: python docs/make_settings.py"""

from pathlib import Path
from typing import Any, get_args

from fortattack.utils.settings import Setting, declared
from fortattack_cli.flags import flag
from master.config.config import ALIASES, GROUPS, NUM_AGENTS
from master.config.games import FAMILIES
from master.config.presets import OF_ANY_GAME, TURN_BASED
from master.config.settings import TeamSettings

_HEAD = """# Settings

<!-- Written by make_settings.py. Edit master/config/settings.py or fortattack/game/rules.py, then run it. -->

Each setting is a flag of `fortattack train`, a key of a [config file](training.md#config-files) and a keyword of
`master.Training`, the last two with underscores. `--no-NAME` turns a switch off.
"""
_LIMITS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def page() -> str:
    parts = [_HEAD]
    for name, group in GROUPS.items():
        settings = [*([NUM_AGENTS] if name == "game" else []), *declared(group)]
        table = ["| Flag | Default | Values | Meaning |", "|---|---|---|---|", *map(_row, settings)]
        parts += [f"## {name}\n", group.__doc__.splitlines()[0] + "\n", "\n".join(table) + "\n"]
    keys = (f"| `{setting.name}` | {setting.meta.description} |" for setting in declared(TeamSettings))
    parts += ["## teams.NAME\n", f"{TeamSettings.__doc__}\n", "| Key | Meaning |", "|---|---|", *keys, ""]
    presets = *(preset for family in FAMILIES for preset in family.presets), *OF_ANY_GAME
    changes = [
        f"| {when} | " + ", ".join(f"`{name}` {_shown(value)}" for name, value in values.items()) + " |"
        for when, _, values in (*presets, ("A turn-based game", None, TURN_BASED))
    ]
    parts += ["## Defaults that depend on the kind of run\n", "A later row overrides an earlier one.\n"]
    return "\n".join([*parts, "| With | The defaults are |", "|---|---|", *changes, ""])


def _row(setting: Setting) -> str:
    names = [setting.name, *(alias for alias, name in ALIASES.items() if name == setting.name)]
    bounds = {sign: getattr(setting.meta, key) for key, sign in _LIMITS.items()}
    limits = [f"{sign} {_shown(bound)}" for sign, bound in bounds.items() if bound is not None]
    choices = [choice for choice in get_args(setting.kind) if isinstance(choice, str)]
    flags = ", ".join(f"`{flag(name)}`" for name in names)
    return f"| {flags} | {_shown(setting.default)} | {', '.join(limits or choices)} | {setting.meta.description} |"


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple | dict):
        return " ".join(value)
    return f"{value:,}" if isinstance(value, int) else f"{value:g}" if isinstance(value, float) else value


if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(page(), encoding="utf-8")
