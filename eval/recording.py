"""Plays pairings as a match does, and keeps every step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import msgspec
import numpy as np

from eval.play.matchup import Matchup, Options, chosen_venue, named_sides, open_matchup, with_venue
from eval.play.sides import Side
from eval.play.waves import Progress, Step, start_games, steps
from fortattack.envs.arena import Arena, Venue
from fortattack.game.arena import FortVenue
from fortattack.game.rules import TEAMS, Rules
from fortattack.utils.errors import InputError
from master.cloning.demonstrations import Demonstrations, TeamHeader, TeamRecord
from master.config.config import Config, canonical
from master.rollout.collector import Collector
from master.rollout.episodes import Episodes

# A team's arrays, named as `TeamRecord.arrays` names them.
Arrays = dict[str, np.ndarray]


def record(
    guards: Side = (),
    attackers: Side = (),
    episodes: int = 1000,
    *,
    rewards: str | None = None,
    state: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Demonstrations:
    """`episodes` games of each pairing, in order. Players and games are named as for `match`. It writes nothing.

    FortAttack pays as training does by default, since a clone's critic learns from that; `rewards="paper"` leaves the
    game's own. With `state`, an outside game's global state is kept too, for a central critic.
    """
    others = options.get("others", ())
    sides = dict.fromkeys(TEAMS, () if callable(others) else others) | named_sides(guards, attackers, options)
    venue = _paying(chosen_venue(sides, options), rewards)
    settings, opened = _settings(venue), _WithState(venue) if state and not isinstance(venue, FortVenue) else venue
    with open_matchup(guards, attackers, episodes, shard=False, **with_venue(options, opened)) as matchup:
        pairings, games, waves = np.repeat(matchup.pairings, episodes, axis=0), matchup.envs.games, []
        for wave, first in enumerate(range(0, len(pairings), games)):
            paired = pairings[first : first + games]
            waves.append(_played(start_games(matchup, paired, wave), len(paired)))
            if progress:
                progress(first + len(paired), len(pairings))
        lengths, arrays = zip(*waves, strict=True)
        teams = {team: TeamRecord.of(_header(matchup, team), _joined(arrays, team)) for team in matchup.rosters}
    return Demonstrations(settings, np.concatenate(lengths), teams)


def _played(collector: Collector, count: int) -> tuple[np.ndarray, dict[str, Arrays]]:
    """The lengths of the first `count` games' episodes, and each team's arrays with those episodes end to end."""
    games, kept, ended = [], [], []
    for step in steps(collector):
        games.append(np.flatnonzero(step.playing[:count]))
        kept.append({team: _rows(step, team, games[-1]) for team in step.moves})
        ended.append(step.ended)
    episodes, order = Episodes.joined(ended), np.concatenate(games).argsort(kind="stable")
    episodes = episodes.select(episodes.game.argsort()[:count])
    return episodes.length, {
        team: {name: array[order] for name, array in _joined(kept, team).items()}
        | {"player": episodes.players[team], "score": episodes.scores[team].astype(np.float32)}
        for team in collector.rosters
    }


def _rows(step: Step, team: str, games: np.ndarray) -> Arrays:
    move, result = step.moves[team], step.transition.teams[team]
    arrays = {f"seen/{key}": array for key, array in move.seen.items()}
    arrays |= {"actions": move.actions, "reward": result.reward.astype(np.float32)}
    arrays |= {"terminated": result.terminated, "truncated": result.truncated}
    return {name: array[games] for name, array in arrays.items()}


def _joined(parts: Sequence[dict[str, Arrays]], team: str) -> Arrays:
    """It empties `parts` as it goes, so that a recording is never in memory twice."""
    return {name: np.concatenate([part[team].pop(name) for part in parts]) for name in list(parts[0][team])}


def _header(matchup: Matchup, team: str) -> TeamHeader:
    roster = matchup.rosters[team]
    return TeamHeader(
        matchup.sizes[team],
        matchup.envs.arena.spaces[team],
        players=tuple(matchup.players[team]),
        built_in=tuple(player.name for player in roster.players if player.policy.built_in),
        stand_ins={slot: player.name for slot, player in roster.stand_ins.items()},
    )


def _paying(venue: Venue, rewards: str | None) -> Venue:
    if not isinstance(venue, FortVenue):
        if rewards:
            raise InputError(f"rewards is a setting of FortAttack, not of {venue.name}: drop it")
        return venue
    paper, wanted = (msgspec.structs.asdict(rules) for rules in (Rules(), Config.of(rewards=rewards).rules))
    changes = {name: value for name, value in wanted.items() if value != paper[name]}
    return replace(venue, rules=msgspec.structs.replace(venue.rules, **changes))


def _settings(venue: Any) -> dict[str, Any]:
    """The settings from which `venue_of` would make it."""
    if isinstance(venue, FortVenue):
        own: dict[str, Any] = {"num_guards": venue.num_guards, "num_attackers": venue.num_attackers}
        own |= msgspec.structs.asdict(venue.sight) | msgspec.structs.asdict(venue.rules)
    else:  # a venue need have no more than a name
        own = {"env_args": getattr(venue, "arguments", None), "winner": getattr(venue, "winner", None)}
        own["teams"] = {team: {"agents": agents} for team, agents in getattr(venue, "teams", {}).items()} or None
    return canonical({"env_name": venue.name, "num_env_steps": getattr(venue, "max_steps", None), **own})


@dataclass(frozen=True)
class _WithState:
    venue: Venue

    @property
    def name(self) -> str:
        return self.venue.name

    def open(self, num_games: int, seed: Any = 0, *, state: bool = True) -> Arena:
        return self.venue.open(num_games, seed, state=True)
