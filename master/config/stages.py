"""A config's `[[stages]]`: versions of the run's game that are played in turn. A list in one is a mixture."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta

from fortattack.envs.arena import Venue
from fortattack.envs.mixture import MixedVenue
from fortattack.game.rules import Rules
from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.settings import Setting, names_of
from master.config.config import GAME_SETTINGS, Config, canonical, game_settings
from master.config.defaults import Values
from master.config.files import plain
from master.config.games import Factory, venue_of
from master.config.resolve import merge_settings
from master.config.settings import SETTINGS

_UNTIL_SCORE = Setting("until_score", Annotated[float, Meta()], None)
_OF_THE_GAME = (GAME_SETTINGS | names_of(Rules)) - {"env_name"}
_MOST_GAMES = 64  # in one mixture


@dataclass(frozen=True)
class Stage:
    num_frames: int
    until_score: float | None  # a held-out score at which it ends early
    games: dict[str, Values]  # each game's changes to the run's settings, by what sets it apart from the others

    def venues(self, values: Values, factory: Factory = None) -> dict[str, Venue]:
        """`values` are all the settings of the run."""
        return {name: venue_of(merge_settings(values, changes), factory) for name, changes in self.games.items()}


def stages_of(values: Values) -> list[Stage]:
    """The stages among a run's settings, checked. Most runs have none."""
    stages = []
    for index, table in enumerate(values.get("stages", ())):
        with in_stage(index):
            stages.append(_read_stage(table))
            for changes in stages[-1].games.values():
                Config.of(**merge_settings(game_settings(values), changes))
    return stages


def venue_for(values: Values, stage: int, factory: Factory = None) -> Venue:
    """What a run plays in the stage of this index, or in its last if it has fewer."""
    if not (stages := stages_of(values)):
        return venue_of(values, factory)
    venues = stages[min(stage, len(stages) - 1)].venues(values, factory)
    return MixedVenue(venues) if len(venues) > 1 else next(iter(venues.values()))


@contextmanager
def in_stage(index: int) -> Iterator[None]:
    """Name the stage in any error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"stage {index + 1}: {error}") from None
    except Exception as error:
        note_stage(error, index)
        raise


def note_stage(error: Exception, index: int) -> None:
    error.add_note(f"This was in stage {index + 1}.")


def _read_stage(table: dict[str, Any]) -> Stage:
    entries: dict[str, Any] = {}
    for key, value in table.items():
        name, dot, argument = key.partition(".")
        if (name := name.replace("-", "_")) == "env_args" and isinstance(value, dict) and not dot:
            entries |= {f"env_args.{argument}": each for argument, each in value.items()}
        else:
            entries[name + dot + argument] = value
    if "num_frames" not in entries:
        raise InputError("it has no num_frames: say how many steps it lasts")
    num_frames = SETTINGS["num_frames"].parse(entries.pop("num_frames"))
    until_score = _UNTIL_SCORE.parse(entries.pop("until_score")) if "until_score" in entries else None
    for key, value in entries.items():
        _check_entry(key, value)

    axes = {key: value if isinstance(value, list) else [value] for key, value in entries.items()}
    mixed = [key for key, options in axes.items() if len(options) > 1]
    games = {}
    for options in itertools.islice(itertools.product(*axes.values()), _MOST_GAMES + 1):
        chosen = dict(zip(axes, options, strict=True))
        name = ",".join(_name_choice(key, chosen[key]) for key in mixed)
        if name in games:
            raise InputError(f"it lists {name} twice: drop one")
        games[name] = _as_settings(chosen)
    if len(games) > _MOST_GAMES:
        raise InputError(f"its lists make more than {_MOST_GAMES} games: shorten them")
    return Stage(num_frames, until_score, games)


def _check_entry(key: str, value: Any) -> None:
    if key == "env_name":
        raise InputError("a run has one env_name: train the next game as a new run, with this one as its start")
    if key not in _OF_THE_GAME and not key.startswith("env_args."):
        known = [*_OF_THE_GAME, "num_frames", "until_score"]
        hint = ": set it for the whole run" if key in (*SETTINGS, "teams") else did_you_mean(key, known)
        raise InputError(f"{key} is no setting of the game{hint}")
    if value == []:
        raise InputError(f"{key} lists no game to mix: name some, or write [[]] to give the game an empty list")


def _name_choice(key: str, value: Any) -> str:
    """Such as num_agents=4 or map=3m."""
    if key == "env_args" and isinstance(value, dict):
        return ",".join(f"{name}={plain(each)}" for name, each in value.items())
    return f"{key.removeprefix('env_args.')}={plain(value)}"


def _as_settings(chosen: dict[str, Any]) -> Values:
    arguments = {key.removeprefix("env_args."): value for key, value in chosen.items() if key.startswith("env_args.")}
    settings = canonical({key: value for key, value in chosen.items() if not key.startswith("env_args.")})
    return merge_settings(settings, canonical({"env_args": arguments})) if arguments else settings
