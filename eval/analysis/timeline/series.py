"""The players that a run saved along the way, each loaded once, and the game in which they are judged."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from eval.play.conditions import conditions_of
from eval.play.matchup import Matchup, Options, chosen_venue, is_alone, named_slots, open_matchup, with_venue
from eval.play.sides import load_rosters
from fortattack.envs.arena import Venue
from fortattack.utils.errors import InputError
from fortattack.utils.plugins import PluginError
from fortattack.utils.settings import check_count
from master.config.config import GAME_SETTINGS, game_settings
from master.config.files import read_settings
from master.config.resolve import merge_settings
from master.config.team_flags import TeamFlags
from master.players.roster import Player
from master.players.scripted import strategies_of
from master.runs.checkpoint import Checkpoint, restore_policy
from master.runs.folder import Run, as_typed
from master.runs.loading import AnyPlayer, stored_players

MOST_CHECKPOINTS = 24
_MOST_OPPONENTS = 5  # of those that the original's checkpoints happen to hold


@dataclass(frozen=True)
class Series:
    name: str  # a RUN that can only mean this folder
    venue: Venue
    options: Options  # for playing in that venue, with all but the players
    sizes: dict[str, int]  # by team
    conditions: list[str]  # of its games, in words
    updates: list[int]  # of the checkpoints that were kept, in order
    learned: list[str]  # the teams that have a player for each of them, named RUN@N
    players: dict[str, list[Player]]  # by team. One that was frozen has those that the others trained against
    files: dict[str, dict[str, AnyPlayer]]  # where each of those came from, by team and name
    scripts: dict[str, list[str]]  # by team: the game's bots that have a strategy, or else bot:random
    readable: int  # how many checkpoints there were to keep
    damaged: list[str]  # a line on each of the others

    def matchup(self, episodes: int, seed: int, frames: bool = False) -> AbstractContextManager[Matchup]:
        """Open the game with all the players, for about so many `episodes` in all."""
        options = self.options | {"teams": self.players, "seed": seed}
        return open_matchup(episodes=episodes, shard=False, frames=frames, **options)

    def pairings(self, team: str) -> np.ndarray:
        """The pairings that judge a team, [its players, opponents, teams]. Other teams change their players in step."""
        counts = np.array([len(players) for players in self.players.values()])
        own = np.array([each == team for each in self.players])
        opponents = np.linspace(0, counts - 1, counts[~own].max(initial=1)).round().astype(int)
        return np.where(own, np.arange(len(self.players[team]))[:, None, None], opponents)

    def contemporaries(self, update: int) -> list[int]:
        """The pairing of each team's player at that update, or a frozen team's last."""
        index = self.updates.index(update)
        return [index if team in self.learned else len(own) - 1 for team, own in self.players.items()]


def run_options(keywords: Mapping[str, Any]) -> Options:
    """The `Options` for judging a run. A game's settings may be keywords too, or come from the file `config`."""
    if named := keywords.keys() & {"teams", "others"}:
        raise InputError(f"a run brings its own players: drop {min(named)}")
    loose = keywords.keys() & (GAME_SETTINGS - Options.__annotations__.keys())
    game = {**keywords.get("game", {}), **{name: keywords[name] for name in loose if keywords[name] is not None}}
    if keywords.get("config"):
        game = merge_settings(game_settings(read_settings(Path(keywords["config"]))), game)
    return cast(Options, {name: keywords[name] for name in keywords.keys() - loose - {"config"}} | {"game": game})


def load_series(run: str | Path, most: int, options: Options) -> Series:
    """Read every checkpoint of a run, and keep `most` of them, evenly spread, with the first and last.

    What the `options` leave open of the game is as the last one trained.
    """
    folder, most = Run.find(run), check_count("the number of checkpoints", most, least=2)
    name, paths, (held, damaged) = as_typed(folder.path), folder.checkpoints(), _teams_held(folder)
    updates, device = evenly(list(held), most), options.get("device", "cpu")
    venue = chosen_venue({"": paths[updates[-1]]}, options)

    with closing(venue.open(1)) as arena:
        scripts = {team: strategies_of(arena, team) for team in arena.team_sizes}
        files = {t: {f"{name}@{u}": paths[u] for u in updates if t in held[u]} for t in arena.team_sizes}
        learned = [team for team, own in files.items() if len(own) == len(updates) and not _was_frozen(folder, team)]
        sides = {t: own if t in learned else _opponents(folder, t, own, scripts[t]) for t, own in files.items()}
        slots, greedy = named_slots(options), options.get("deterministic", False)
        rosters = load_rosters(sides, slots, arena, device, greedy, is_alone(options))
    return Series(
        name,
        venue,
        with_venue(options, venue),
        dict(arena.team_sizes),
        conditions_of(venue, rosters, greedy),
        updates,
        learned,
        players={team: roster.players for team, roster in rosters.items()},
        files={team: dict(side) for team, side in sides.items()},
        scripts=scripts,
        readable=len(held),
        damaged=damaged,
    )


def evenly(items: Sequence[Any], most: int) -> list[Any]:
    """At `most` so many of `items`, evenly spread, with the first and the last."""
    return [items[round(index)] for index in np.linspace(0, len(items) - 1, min(most, len(items)))]


def _teams_held(run: Run) -> tuple[dict[int, list[str]], list[str]]:
    """By update, the teams in each checkpoint that can play, and a line on each that cannot. None stays in memory."""
    held, damaged = {}, []
    for update, path in run.fitting_checkpoints().items():
        try:
            if not (checkpoint := Checkpoint.load(path)).policies:
                raise InputError(f"{path} holds no team")
            held[update] = [team for team in checkpoint.policies if restore_policy(checkpoint, team, path)]
        except PluginError:
            raise
        except InputError as error:
            damaged.append(str(error))
    if not held:
        raise InputError(f"{run.path} has no checkpoint that can play: {'; '.join(damaged)}")
    return held, damaged


def _was_frozen(run: Run, team: str) -> bool:
    """Ask the settings, as the original saves a frozen team too: the opponent that it happened to draw last."""
    try:
        return TeamFlags.of(run.read("params.json"), team).frozen
    except InputError:
        return False


def _opponents(run: Run, team: str, held: Mapping[str, Path], scripts: list[str]) -> Mapping[str, AnyPlayer]:
    """A frozen team's players: the run's own copies, or else those in its checkpoints, or else the scripts."""
    return stored_players(run, team) or dict(evenly([*held.items()], _MOST_OPPONENTS)) or {bot: bot for bot in scripts}
