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
from master.config.resolve import merge_settings
from master.config.stages import stages_of
from master.players.files import ANY_TEAM
from master.players.policy import Policy
from master.players.roster import Place, Player
from master.runs.checkpoint import refused_as_damaged, stored_header
from master.runs.loading import ZOO, AnyPlayer, checkpoint_of, slots_in


@dataclass(frozen=True)
class Origin:
    player: str  # as it was typed
    path: Path
    game: dict[str, Any]  # as `played` gives it
    teammates: dict[Place, str]  # the frozen players that it trained beside
    is_own: bool  # the user's, and not the zoo's or the original program's
    mixed_with: list[dict[str, Any]]  # the other games of its stage, if that was a mixture
    teams: list[str]  # that it trained as, if it has been exported


def origin_of(player: AnyPlayer, team: str) -> Origin | None:
    """None for a script, a player in memory, and a checkpoint that does not say."""
    if isinstance(player, Player | Policy) or not (path := checkpoint_of(player, team)):
        return None
    header = stored_header(path)
    stored, card = header.settings, header.card
    with refused_as_damaged(path, "settings"):
        if not (game := game_settings(stored)):
            return None
        is_own = path.resolve().parent != ZOO.resolve() and stored.keys() != {"preset", "num_agents"}
        others = [_complete(other) for other in _mixed_with(game, card.get("settings", stored).get("stages", []))]
        teams = [each for each in card.get("trained_as", []) if each != ANY_TEAM]
        return Origin(str(player), path, _complete(game), slots_in(stored, team), is_own, others, teams)


def _complete(game: dict[str, Any]) -> dict[str, Any]:
    complete = played(Config.of(**game).venue())
    if was_batched(game):  # until it is imported, it is taken for a PettingZoo game
        complete.pop("winner", None)
    return complete


def _mixed_with(game: dict[str, Any], stages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A checkpoint names the first game of the last stage that it reached. These are that stage's other games."""
    if not stages:
        return []
    _, *others = stages_of(game | {"stages": stages})[-1].games.values()
    return [merge_settings(game, changes) for changes in others]


def origins_of(sides: Mapping[str, Side]) -> list[Origin]:
    return [origin for team, side in sides.items() for player in listed(side) if (origin := origin_of(player, team))]


def played(venue: Venue) -> dict[str, Any]:
    """All of a game's settings but its rewards, which training and judging each choose for themselves."""
    return {name: value for name, value in venue.settings().items() if name not in REWARDS}
