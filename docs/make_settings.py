"""Writes docs/settings.md from the declared settings: python docs/make_settings.py"""

from pathlib import Path
from typing import Any

from fortattack.utils.settings import Setting, declared
from fortattack_cli.flags import flag
from master.config import defaults, recipe
from master.config.config import ALIASES, NUM_AGENTS
from master.config.files import dotted
from master.config.settings import GROUPS, TeamSettings

_HEAD = """# Settings

<!-- Written by make_settings.py. Edit master/config/ or fortattack/game/rules.py, then run it. -->

Each setting is a flag of `fortattack train`, a key of a [config file](training.md#config-files) and a keyword of
`master.Training`, the last two with underscores. `--no-NAME` turns a switch off.
"""
_DEFAULTS = f"""A later row overrides an earlier one. Unless `num_games` is set, a batch is
{defaults.MOVES_PER_UPDATE:,} moves of agents, where a game of fewer than 10 agents counts as 10.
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
    rows = (
        _defaults_row(each) for each in (vars(recipe) | vars(defaults)).values() if isinstance(each, defaults.Defaults)
    )
    parts += ["## Defaults that depend on the kind of run\n", _DEFAULTS]
    return "\n".join([*parts, "| With | The defaults are |", "|---|---|", *rows, ""])


def _defaults_row(row: defaults.Defaults) -> str:
    entries = [f"`{name}` {_shown(value)}" for name, value in dotted(row.values).items()]
    if row.batch != 1:
        entries.append(f"{row.batch} times the batch")
    return f"| {row.when} | {', '.join(entries)} |"


def _row(setting: Setting) -> str:
    names = [setting.name, *(alias for alias, name in ALIASES.items() if name == setting.name)]
    bounds = {sign: getattr(setting.meta, key) for key, sign in _LIMITS.items()}
    limits = [f"{sign} {_shown(bound)}" for sign, bound in bounds.items() if bound is not None]
    values = ", ".join(limits or setting.choices)
    flags = ", ".join(f"`{flag(name)}`" for name in names)
    return f"| {flags} | {_shown(setting.default)} | {values} | {setting.meta.description} |"


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple | dict):
        return " ".join(value)
    return f"{value:,}" if isinstance(value, int) else f"{value:g}" if isinstance(value, float) else value


if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(page(), encoding="utf-8")
