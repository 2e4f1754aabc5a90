"""Plays pairings as a match does, and keeps every step."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Unpack

import msgspec
import numpy as np

from eval.play.matchup import Matchup, Options, open_matchup
from eval.play.sides import Side
from fortattack.envs.arena import Venue
from fortattack.envs.signals import SIGNAL
from fortattack.game.arena import FortVenue
from fortattack.game.rules import REWARDS, Rules
from fortattack.utils.errors import InputError
from master.cloning.demonstrations import Demonstrations, TeamHeader, TeamRecord
from master.config.config import Config, canonical
from master.players.roster import Roster
from master.rollout.episodes import Episodes
from master.rollout.waves import Progress, Step, seat, steps

# A team's arrays, named as `TeamRecord.arrays` names them.
Arrays = dict[str, np.ndarray]
_MOST_EPISODES = 10**6


@dataclass(frozen=True)
class Recording(Demonstrations):
    """Episodes that have just been played. Their file keeps the game's settings and the stand-ins, not these words."""

    conditions: list[str] = field(default_factory=list)  # sentences on whatever was not the default, rewards apart


def record(
    guards: Side = (),
    attackers: Side = (),
    episodes: int = 1000,
    *,
    rewards: str | None = None,
    state: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Recording:
    """`episodes` games of each pairing, in order. Players and games are named as for `match`. It writes nothing.

    FortAttack pays as training does by default, since a clone's critic learns from that; `rewards="paper"` leaves the
    game's own. With `state`, an outside game's global state is kept too, for a central critic.
    """
    adapt = functools.partial(paying, rewards=rewards)
    with open_matchup(guards, attackers, episodes, shard=False, state=state, adapt=adapt, **options) as matchup:
        matchup.check_room(episodes, _MOST_EPISODES, "a recording")
        pairings, games, waves = np.repeat(matchup.pairings, episodes, axis=0), matchup.envs.games, []
        for wave, first in enumerate(range(0, len(pairings), games)):
            paired = pairings[first : first + games]
            waves.append(Wave(len(paired)))
            for step in steps(seat(matchup, paired, wave)):
                waves[-1].add(step)
            if progress:
                progress(first + len(paired), len(pairings))
        return recording_of(matchup, waves)


class Wave:
    """Keeps the steps of the first `count` games of a wave."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._games: list[np.ndarray] = []
        self._kept: list[dict[str, Arrays]] = []
        self._ended: list[Episodes] = []

    def add(self, step: Step) -> None:
        self._games.append(np.flatnonzero(step.playing[: self._count]))
        self._kept.append({team: _rows(step, team, self._games[-1]) for team in step.moves})
        self._ended.append(step.ended)

    def take(self) -> tuple[np.ndarray, dict[str, Arrays]]:
        """The episodes' lengths, and each team's arrays with those episodes end to end. This empties it."""
        episodes, order = Episodes.joined(self._ended), np.concatenate(self._games).argsort(kind="stable")
        episodes = episodes.select(episodes.game.argsort()[: self._count])
        return episodes.length, {
            team: {name: array[order] for name, array in _joined(self._kept, team).items()}
            | {"player": episodes.players[team], "score": episodes.scores[team].astype(np.float32)}
            for team in episodes.players
        }


def recording_of(matchup: Matchup, waves: Sequence[Wave]) -> Recording:
    """The `waves` must have been played to their ends, and are left empty."""
    lengths, arrays = zip(*(wave.take() for wave in waves), strict=True)
    teams = {team: TeamRecord.of(_header(matchup, team), _joined(arrays, team)) for team in matchup.rosters}
    return Recording(canonical(matchup.envs.venue.settings()), np.concatenate(lengths), teams, matchup.conditions)


def _rows(step: Step, team: str, games: np.ndarray) -> Arrays:
    move, result = step.moves[team], step.transition.teams[team]
    arrays = {f"seen/{key}": array for key, array in move.seen.items() if key != SIGNAL}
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
        stand_ins=_stand_ins(roster, matchup.sizes[team]),
    )


def _stand_ins(roster: Roster, size: int) -> dict[int, str]:
    """By slot, who played there in place of the team's player. One who did so only for some says beside whom."""
    beside = [roster.names_beside(index, size) for index in range(len(roster.players))]
    names = {}
    for slot in sorted(set().union(*beside)):
        pairs = [(own[slot], player.name) for own, player in zip(beside, roster.players, strict=True) if slot in own]
        is_always = [name for name, _ in pairs] == [pairs[0][0]] * len(beside)
        names[slot] = pairs[0][0] if is_always else ", ".join(map(" beside ".join, pairs))
    return names


def paying(venue: Venue, rewards: str | None = None) -> Venue:
    """The game with the rewards that training would give it."""
    if not isinstance(venue, FortVenue):
        if rewards:
            raise InputError(f"rewards is a setting of FortAttack, not of {venue.name}: drop it")
        return venue
    paper, wanted = Rules(), Config.of(rewards=rewards).rules
    changes = {name: getattr(wanted, name) for name in REWARDS if getattr(wanted, name) != getattr(paper, name)}
    return replace(venue, rules=msgspec.structs.replace(venue.rules, **changes))
