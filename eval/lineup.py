"""Who plays in an evaluation, and how many a side."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fortattack.errors import InputError
from fortattack.rules import ATTACKERS, GUARDS, MAX_TEAM_SIZE, TEAMS
from fortattack.settings import check_count
from master.checkpoint import Checkpoint
from master.cluster import choose_device
from master.config import Config
from master.players import checkpoint_of, load_policy, parse_slots
from master.roster import Player, Roster

# A PLAYER as people type it, or one that is ready to play. A side has one or several.
Entrant = str | Path | Player
Side = Entrant | Sequence[Entrant]
# Stand-ins for single slots: ["0=bot:hold"], or {0: "bot:hold"}.
Slots = Sequence[str] | Mapping[int, Entrant]

_SIZE_SETTINGS = ("num_agents", "num_guards", "num_attackers")


@dataclass(frozen=True)
class Lineup:
    rosters: dict[str, Roster]
    sizes: dict[str, int]

    @classmethod
    def of(
        cls,
        guards: Side,
        attackers: Side,
        num_guards: int | None = None,
        num_attackers: int | None = None,
        guard_slots: Slots = (),
        attacker_slots: Slots = (),
        device: Any = "cpu",
    ) -> "Lineup":
        """Load every player. A size that is not given is the one at which the first checkpoint was trained."""
        sides, device = {GUARDS: listed(guards), ATTACKERS: listed(attackers)}, resolve_device(device)
        rosters = {
            team: _roster(team, sides[team], slots, device)
            for team, slots in zip(TEAMS, (guard_slots, attacker_slots), strict=True)
        }
        return cls(rosters, team_sizes(sides, num_guards, num_attackers))

    def names(self, team: str) -> list[str]:
        return [player.name for player in self.rosters[team].players]

    @property
    def pairings(self) -> list[tuple[int, int]]:
        """Every guard with every attacker, guards outermost."""
        return list(itertools.product(range(len(self.names(GUARDS))), range(len(self.names(ATTACKERS)))))


def listed(side: Side) -> list[Entrant]:
    return [side] if isinstance(side, str | Path | Player) else list(side)


def resolve_device(device: Any) -> Any:
    return choose_device(device) if device in ("auto", "cuda") else device


def team_sizes(
    sides: Mapping[str, Iterable[Entrant]], num_guards: int | None, num_attackers: int | None
) -> dict[str, int]:
    if num_guards is None or num_attackers is None:
        trained = Config.of(**_trained_sizes(sides)).game
        num_guards = trained.num_guards if num_guards is None else num_guards
        num_attackers = trained.num_attackers if num_attackers is None else num_attackers
    sizes = {GUARDS: num_guards, ATTACKERS: num_attackers}
    return {team: check_count(f"num_{team}", size, most=MAX_TEAM_SIZE) for team, size in sizes.items()}


def _trained_sizes(sides: Mapping[str, Iterable[Entrant]]) -> dict[str, Any]:
    for team, entrant in ((team, entrant) for team, side in sides.items() for entrant in side):
        if not isinstance(entrant, Player) and (path := checkpoint_of(entrant, team)):
            settings = Checkpoint.load(path).settings
            if sizes := {name: settings[name] for name in _SIZE_SETTINGS if name in settings}:
                return sizes
    return {}


def _roster(team: str, side: list[Entrant], slots: Slots, device: Any) -> Roster:
    def player(entrant: Entrant) -> Player:
        if isinstance(entrant, Player):
            return entrant
        return Player(str(entrant), load_policy(entrant, team, device=device))

    if not side:
        raise InputError(f"the {team} have no player: name at least one")
    stand_ins: Mapping[int, Entrant] = slots if isinstance(slots, Mapping) else parse_slots(slots)
    return Roster([player(entrant) for entrant in side], {slot: player(who) for slot, who in stand_ins.items()})
