"""The original's flags for guards and attackers, which are other spellings of a team's table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fortattack.game.rules import ATTACKERS, GUARDS

# For each team: the flag behind each field of `TeamFlags`.
FLAGS = {
    team: {
        "frozen": f"train_{rival}_only",
        "players": team,
        "pretrained": f"pretrained_{role}",
        "run": f"{role}_load_dir",
        "ckpts": f"{role}_ckpts",
        "slots": f"{role}_slots",
        "held_out": f"eval_{team}",
    }
    for team, role, rival in ((GUARDS, "guard", ATTACKERS), (ATTACKERS, "attacker", GUARDS))
}


@dataclass(frozen=True)
class TeamFlags:
    """What the flags say of one team. They say nothing of another game's."""

    frozen: bool = False
    players: tuple[str, ...] = ()
    pretrained: bool = False
    run: str = ""
    ckpts: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()
    held_out: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Mapping[str, Any], team: str) -> "TeamFlags":
        return cls(**{field: settings[name] for field, name in FLAGS.get(team, {}).items() if settings.get(name)})


def spelled(team: str, field: str) -> str:
    """The flag behind a field of `TeamFlags`, as people type it."""
    return "--" + FLAGS[team][field].replace("_", "-")


def is_frozen(settings: Mapping[str, Any], team: str) -> bool:
    return TeamFlags.of(settings, team).frozen or bool(settings.get("teams", {}).get(team, {}).get("players"))


def listed_for(settings: Mapping[str, Any], team: str, key: str) -> tuple[str, ...]:
    """A team's "slots", "held_out" or "players": from its flag, and then from its table."""
    return *getattr(TeamFlags.of(settings, team), key), *settings.get("teams", {}).get(team, {}).get(key, ())
