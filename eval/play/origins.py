"""What a player's checkpoint says of the game that it trained in."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval.play.sides import Side, listed
from fortattack.envs.arena import Venue
from fortattack.game.rules import REWARDS
from master.config.config import Config, game_settings
from master.config.games import was_batched
from master.players.policy import Policy
from master.players.roster import Place, Player
from master.runs.checkpoint import refused_as_damaged, stored_settings
from master.runs.loading import ZOO, AnyPlayer, checkpoint_of, slots_in


@dataclass(frozen=True)
class Origin:
    player: str  # as it was typed
    path: Path
    game: dict[str, Any]  # as `played` gives it
    teammates: dict[Place, str]  # the frozen players that it trained beside
    is_own: bool  # the user's, and not the zoo's or the original program's


def origin_of(player: AnyPlayer, team: str) -> Origin | None:
    """None for a script, a player in memory, and a checkpoint that does not say."""
    if isinstance(player, Player | Policy) or not (path := checkpoint_of(player, team)):
        return None
    stored = stored_settings(path)
    with refused_as_damaged(path, "settings"):
        if not (game := game_settings(stored)):
            return None
        is_own = path.resolve().parent != ZOO.resolve() and stored.keys() != {"preset", "num_agents"}
        complete = played(Config.of(**game).venue())
        if was_batched(game):  # until it is imported, it is taken for a PettingZoo game
            complete.pop("winner", None)
        return Origin(str(player), path, complete, slots_in(stored, team), is_own)


def origins_of(sides: Mapping[str, Side]) -> list[Origin]:
    return [origin for team, side in sides.items() for player in listed(side) if (origin := origin_of(player, team))]


def played(venue: Venue) -> dict[str, Any]:
    """All of a game's settings but its rewards, which training and judging each choose for themselves."""
    return {name: value for name, value in venue.settings().items() if name not in REWARDS}
