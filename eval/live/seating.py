"""Opens a game in which a person has one slot, and the usual players have the rest."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from eval.play.matchup import Matchup, Options, open_matchup
from eval.retake import can_draw, why_no_pictures
from fortattack.envs.arena import Arena, Observation, Venue, movers
from fortattack.envs.names import agent_names
from fortattack.envs.spaces import Actions
from fortattack.utils.errors import InputError, did_you_mean
from master.cloning.demonstrations import HUMAN
from master.players.policy import Decision, Insight, Policy
from master.players.roster import Player, Roster
from master.players.scripted import scripts_of, strategies_of
from master.runs.loading import load_player


class Human(Policy):
    """Plays `move` in one slot of one game. With no move, that agent takes the first action that is allowed."""

    def __init__(self, team: str, slot: int, actions: Actions, choices: Sequence[int]) -> None:
        self.team, self.slot, self.choices = team, slot, tuple(choices)  # the agent's own, which `actions` has room for
        self.move: Sequence[int] = ()
        self._actions = actions

    def allowed(self, seen: Observation) -> list[list[bool]]:
        """For each of the agent's choices, which options it may take. Empty if it is not its turn, or it is dead."""
        if not movers(seen)[0, self.slot]:
            return []
        masks = self._actions.allowed(seen["alive"], seen.get("action_mask"))
        return [mask[0, self.slot, :count].tolist() for mask, count in zip(masks, self.choices, strict=False)]

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        actions = self._actions.sample(seen["alive"], seen.get("action_mask"), np.random.default_rng(0), chance=0)
        np.atleast_3d(actions)[0, self.slot, : len(self.move)] = self.move
        return Decision(actions, memory)

    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        probs = np.zeros((*seen["alive"].shape, self._actions.mask_size), np.float32)
        for first, option in zip(np.cumsum([0, *self._actions.choices]), self.move, strict=False):
            probs[0, self.slot, first + option] = 1
        return Insight(probs)


@dataclass(frozen=True)
class Table:
    matchup: Matchup
    human: Human

    @property
    def agent(self) -> int:
        """The person's, counting team by team."""
        teams = list(self.matchup.sizes)
        return sum(self.matchup.sizes[team] for team in teams[: teams.index(self.human.team)]) + self.human.slot


@contextmanager
def open_table(
    team: str = "", slot: int = 0, adapt: Callable[[Venue], Venue] = lambda venue: venue, **options: Unpack[Options]
) -> Iterator[Table]:
    """The person has `slot` of `team`, by default the game's first. A team that nobody names gets the game's script."""
    unnamed = []

    def for_now(team: str) -> str:
        unnamed.append(team)  # its scripts are known only once the game is open
        return "bot:random"

    options["others"] = options.get("others") or for_now
    with open_matchup(shard=False, watched=True, frames=True, adapt=adapt, **options) as matchup:
        arena = matchup.envs.arena
        if not can_draw(matchup.envs):
            raise InputError(f"{why_no_pictures(matchup.envs.venue)}: a person needs one of them to play")
        human = _human(arena, team or next(iter(arena.team_sizes)), slot)
        for name in unnamed:
            matchup.rosters[name].players = [_own_script(arena, name, whole_team=name != human.team)]
        matchup.rosters[human.team] = _with_human(matchup.rosters[human.team], human, arena)
        yield Table(matchup, human)


def _human(arena: Arena, team: str, slot: int) -> Human:
    if team not in arena.team_sizes:
        hint = did_you_mean(team, arena.team_sizes) or f": choose from {', '.join(arena.team_sizes)}"
        raise InputError(f"there is no team {team}{hint}")
    if slot >= (size := arena.most_playing[team]):
        raise InputError(f"team {team} has no slot {slot} for {HUMAN}: choose from 0 to {size - 1}")
    space = arena.spaces[team]
    own = [kind.actions for kind in space.kinds for _ in kind.agents][slot] if space.kinds else space.actions
    if own.continuous:
        name = agent_names(arena)[team][slot]
        raise InputError(f"{name} acts by continuous numbers, which no key can give: play a game with discrete actions")
    return Human(team, slot, space.actions, own.choices)


def _own_script(arena: Arena, team: str, whole_team: bool) -> Player:
    scripts = scripts_of(arena, team)
    names = [name for name in strategies_of(arena, team) if whole_team or not scripts[name].built_in]
    return load_player(names[0] if names else "bot:random", team, arena)


def _with_human(roster: Roster, human: Human, arena: Arena) -> Roster:
    player = Player(HUMAN, human)
    if human.slot in roster.stand_ins:
        name = roster.stand_ins[human.slot].name
        raise InputError(f"slot {human.slot} of team {human.team} is both {name}'s and {HUMAN}'s: give SLOT={HUMAN}")
    if arena.team_sizes[human.team] == 1:
        return Roster([player])
    for other in roster.players:
        if other.policy.built_in:
            raise InputError(f"{other.name} is built into the game, so it plays a whole team: choose other teammates")
    return Roster(roster.players, roster.stand_ins | {human.slot: player})
