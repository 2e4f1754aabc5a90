"""The families of game that `env_name` can name: which settings each one reads, and how it is opened."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from fortattack.envs.batched.source import is_batched
from fortattack.envs.venue import BaseVenue
from fortattack.game.openness import Openness
from fortattack.game.rules import NAME, Rules
from fortattack.game.sight import Sight
from fortattack.utils.settings import group_of, names_of
from master.config.presets import EXPLOITER, OF_BATCHED, OF_FORTATTACK, OF_PETTINGZOO, Preset, Values
from master.config.settings import OutsideSettings, PlayerSettings

Factory = Callable[..., Any] | None


@dataclass(frozen=True)
class Family:
    title: str
    settings: set[str]  # those that some other family does not read
    presets: list[Preset]
    venue: Callable[[Values, Factory], BaseVenue]  # from all the settings by name
    exploiter: Values = field(default_factory=dict)  # the defaults of a PPO learner under `exploit`


def _fortattack(values: Values, factory: Factory) -> BaseVenue:
    from fortattack.game.arena import FortVenue  # --help must not wait for Numba

    sizes = values["num_guards"], values["num_attackers"], values["num_env_steps"]
    return FortVenue(*sizes, group_of(Rules, values), group_of(Sight, values), group_of(Openness, values))


def _pettingzoo(values: Values, factory: Factory) -> BaseVenue:
    from fortattack.envs.pettingzoo.venue import PettingZooVenue

    return PettingZooVenue(
        factory or values["env_name"],
        values["env_args"],
        teams={team: table["agents"] for team, table in values.get("teams", {}).items() if table.get("agents")},
        winner=values["winner"],
        max_steps=values["num_env_steps"],
        workers=values["workers"] or values["threads"],
        timeout=values["worker_timeout"],
        channels=values["channels"],
    )


def _batched(values: Values, factory: Factory) -> BaseVenue:
    from fortattack.envs.batched.venue import BatchedVenue

    return BatchedVenue(values["env_name"], values["env_args"], values["num_env_steps"])


FORTATTACK = Family(
    "FortAttack",
    names_of(PlayerSettings, Sight, Openness, Rules) | {"preset", "rewards", "num_guards", "num_attackers"},
    OF_FORTATTACK,
    _fortattack,
    EXPLOITER,
)
PETTINGZOO = Family(
    "an outside game in worker processes",
    names_of(OutsideSettings) | {"normalize_observations", "agents"},
    OF_PETTINGZOO,
    _pettingzoo,
)
BATCHED = Family("an outside game", {"env_args", "normalize_observations"}, OF_BATCHED, _batched)
FAMILIES = FORTATTACK, BATCHED, PETTINGZOO
# The class for which an adapter's module stands, as a PettingZoo module stands for its factory.
BATCHED_ADAPTERS = {"fortattack.adapters.smax": "Smax", "fortattack.adapters.vmas": "Vmas"}


def family_of(settings: Mapping[str, Any]) -> Family:
    """This imports nothing. A batched game that is neither here nor on disk counts as PettingZoo's, whose settings
    include all of its own.
    """
    name = settings.get("env_name", NAME)
    return FORTATTACK if name == NAME else BATCHED if is_batched(name) else PETTINGZOO
