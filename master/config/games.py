"""From a game's name and settings to the game: which family it is of, which settings it reads, and its `Venue`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fortattack.envs.arena import Arena, Venue, is_arena
from fortattack.game.openness import Openness
from fortattack.game.rules import NAME, Rules
from fortattack.game.sight import Sight
from fortattack.utils import plugins, sources
from fortattack.utils.errors import GameError, InputError
from fortattack.utils.settings import group_of, names_of
from master.config.defaults import Values
from master.config.facts import Kind
from master.config.settings import OutsideSettings, PlayerSettings

Factory = Callable[..., Any] | None


@dataclass(frozen=True)
class Family:
    """The games that are opened in one way, and so read the same settings."""

    kind: Kind
    title: str
    settings: set[str]  # those that some other family does not read


FORTATTACK = Family(
    "fortattack",
    "FortAttack",
    names_of(PlayerSettings, Sight, Openness, Rules) | {"preset", "rewards", "num_guards", "num_attackers"},
)
PETTINGZOO = Family(
    "pettingzoo",
    "an outside game in worker processes",
    names_of(OutsideSettings) | {"normalize_observations", "agents"},
)
BATCHED = Family("batched", "an outside game", {"env_args", "normalize_observations"})
FAMILIES = {family.kind: family for family in (FORTATTACK, BATCHED, PETTINGZOO)}
# The class for which an adapter's module stands, as a PettingZoo module stands for its factory.
BATCHED_ADAPTERS = {"fortattack.adapters.smax": "Smax", "fortattack.adapters.vmas": "Vmas"}
_not_batched: set[tuple[str, Path]] = set()  # names, each with the folder from which a worker has imported it


def venue_of(values: Values, factory: Factory = None) -> Venue:
    """The game that a run's settings describe. A `factory` from Python stands in for the module of `env_name`."""
    family, max_steps = family_of(values), values["num_env_steps"]
    if family is FORTATTACK:
        from fortattack.game.arena import FortVenue  # each is imported late, as --help must not wait for Numba

        options = group_of(Rules, values), group_of(Sight, values), group_of(Openness, values)
        return FortVenue(values["num_guards"], values["num_attackers"], max_steps, *options)
    if family is BATCHED:
        from fortattack.envs.batched.venue import BatchedVenue

        return BatchedVenue(values["env_name"], values["env_args"], max_steps)
    from fortattack.outside import PettingZooVenue

    return PettingZooVenue(
        factory or values["env_name"],
        values["env_args"],
        teams={team: table["agents"] for team, table in values.get("teams", {}).items() if table.get("agents")},
        winner=values["winner"],
        max_steps=max_steps,
        workers=values["workers"] or values["threads"],
        timeout=values["worker_timeout"],
        channels=values["channels"],
    )


def family_of(settings: Mapping[str, Any]) -> Family:
    """This imports nothing, so stored settings may ask. A batched game that `import_game` has not imported counts as
    PettingZoo's, whose settings include all of its own.
    """
    name = settings.get("env_name", NAME)
    if name == NAME:
        return FORTATTACK
    return BATCHED if is_batched(name) else PETTINGZOO


def was_batched(stored: Mapping[str, Any]) -> bool:
    """Whether a run's full record is of a batched game, imported or not. Only a PettingZoo game stores a `winner`."""
    return "env_args" in stored and "winner" not in stored


def is_batched(name: str) -> bool:
    """Whether it is a `fortattack.Arena` that the user has named, passed or imported. This imports nothing."""
    return sources.is_plugin(name) and plugins.is_here(name, Arena) and is_arena(plugins.find(name, Arena))


def import_game(name: str, timeout: float = OutsideSettings().worker_timeout) -> None:
    """Import a game that the user has named, if it is a batched one. Only workers import a PettingZoo game."""
    if not sources.is_plugin(name):  # a module alone stands for its PettingZoo factory
        return
    if plugins.is_here(name, Arena):
        is_wanted = is_batched(name)
    else:
        is_wanted = name.rpartition(":")[0] in BATCHED_ADAPTERS or _is_batched_in_worker(name, timeout)
    if is_wanted:
        plugins.load(name)


def _is_batched_in_worker(name: str, timeout: float) -> bool:
    from fortattack.envs.pettingzoo.arena import is_batched_in_worker

    key = name, Path.cwd()
    if key in _not_batched:
        return False
    with suppress(InputError, GameError):  # opening the game will say why it cannot be imported
        if is_batched_in_worker(name, timeout):
            return True
        _not_batched.add(key)
    return False
