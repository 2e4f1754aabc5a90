"""The players that a run saved along the way, each loaded once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eval.play.matchup import chosen_venue
from fortattack.envs.arena import Venue
from fortattack.game.arena import FortVenue
from fortattack.game.rules import NAME, TEAMS
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count
from master.cluster import choose_device
from master.players.roster import Player
from master.players.scripted import scripts_of
from master.runs.checkpoint import Checkpoint, restore_policy
from master.runs.folder import Run, as_typed
from master.runs.loading import load_policy, stored_players

MOST_CHECKPOINTS = 24
_MOST_OPPONENTS = 5  # of those that the original's checkpoints happen to hold


@dataclass(frozen=True)
class Series:
    name: str  # a RUN that can only mean this folder
    venue: Venue
    updates: list[int]  # of the checkpoints that were kept, in order
    learned: list[str]  # the teams that have a player for each of them, named RUN@N
    players: dict[str, list[Player]]  # by team. One that was frozen has those that the other trained against
    readable: int  # how many checkpoints there were to keep
    damaged: list[str]  # a line on each of the others


def load_series(run: str | Path, most: int = MOST_CHECKPOINTS, device: Any = "cpu") -> Series:
    """Read every checkpoint of a FortAttack run, and keep `most` of them, evenly spread, with the first and last."""
    folder, most = Run.find(run), check_count("the number of checkpoints", most, least=2)
    name, files, damaged = as_typed(folder.path), folder.checkpoints(), []
    device = choose_device(device) if device in ("auto", "cuda") else device

    def read(update: int) -> dict[str, Player]:
        try:
            checkpoint = Checkpoint.load(files[update])
            if (game := checkpoint.settings.get("env_name", NAME)) != NAME:
                raise InputError(f"{files[update]} is of {game}, and only FortAttack's behaviour can be measured")
            teams = [team for team in TEAMS if team in checkpoint.policies] or TEAMS
            return {t: Player(f"{name}@{update}", restore_policy(checkpoint, t, files[update], device)) for t in teams}
        except InputError as error:
            damaged.append(str(error))
            return {}

    # A long run is read twice, so that it is never all in memory.
    readable = [update for update in files if len(files) <= most or read(update)]
    loaded = {update: own for update in evenly(readable, most) if (own := read(update))}
    if not loaded:
        raise InputError(f"{folder.path} has no checkpoint that can play: {'; '.join(damaged)}")
    held = {team: [each[team] for each in loaded.values() if team in each] for team in TEAMS}
    learned = [team for team in TEAMS if len(held[team]) == len(loaded) and team not in _frozen(folder)]
    players = {team: held[team] if team in learned else _opponents(folder, team, held[team], device) for team in TEAMS}
    venue = chosen_venue({TEAMS[0]: files[max(loaded)]}, {})
    return Series(name, venue, list(loaded), learned, players, len(files) - len(damaged), damaged)


def evenly(items: Sequence[Any], most: int) -> list[Any]:
    return [items[round(index)] for index in np.linspace(0, len(items) - 1, min(most, len(items)))]


def _frozen(run: Run) -> list[str]:
    """The original saves a frozen team too: the opponent that it happened to draw last."""
    try:
        params = run.read("params.json")
    except InputError:
        return []
    return [team for team, rival in zip(TEAMS, TEAMS[::-1], strict=True) if params.get(f"train_{rival}_only")]


def _opponents(run: Run, team: str, held: list[Player], device: Any) -> list[Player]:
    """The run's own copies of them, or else those in its checkpoints, or else the scripts."""
    stored = stored_players(run, team)
    if held and not stored:
        return evenly(held, _MOST_OPPONENTS)
    named = stored or {bot: bot for bot in scripts(team)}
    return [Player(name, load_policy(player, team, device=device)) for name, player in named.items()]


def scripts(team: str) -> list[str]:
    """The bots that have a strategy."""
    return [bot for bot in scripts_of(FortVenue().open(1), team) if bot not in ("bot:random", "bot:idle")]
