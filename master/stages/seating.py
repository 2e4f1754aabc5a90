"""Gets a run's players ready for the game of a stage."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fortattack.envs.arena import Arena, ArenaWrapper, Observation, select_games
from fortattack.envs.mixture import VERSION, MixedArena
from fortattack.utils.errors import InputError
from master.growing.player import grow
from master.learner.base import Learner
from master.players.architectures import fit_to_game
from master.players.fitting import MisfitError
from master.players.policy import Decision, Insight, NetworkPolicy, Policy
from master.players.roster import Player, Roster
from master.runs.loading import load_player
from master.runs.saving import load_part

NewLearner = Callable[[str, NetworkPolicy, int], Learner]


@dataclass(frozen=True)
class Carried:
    """One of the run's own players, on its way into a stage."""

    team: str
    player: Player
    account: str  # of what it kept, if it had to grow


def grow_players(rosters: dict[str, Roster], outsiders: Collection[Player], arena: Arena, seed: int) -> list[Carried]:
    """Grow the run's learners and their snapshots, in place, where they do not fit `arena`."""
    carried, done = [], {id(player) for player in outsiders}
    # A network that plays for several teams is built for the largest.
    for team in sorted(rosters, key=lambda team: -arena.team_sizes[team]):
        for player in rosters[team].players:
            if id(player) not in done and isinstance(player.policy, NetworkPolicy):
                done.add(id(player))
                grown = grow(player.policy, f"the {player.name} of {team}", arena, team, seed)
                player.policy = grown.policy
                carried.append(Carried(team, player, grown.account))
    return carried


def renew_learners(carried: Sequence[Carried], new_learner: NewLearner, seed: int) -> None:
    """Make each learner anew, so that no replay holds steps of another game. It keeps its optimiser, if that fits."""
    for number, each in enumerate(each for each in carried if each.player.learner):
        player, state = each.player, each.player.learner.state_dict()
        assert isinstance(player.policy, NetworkPolicy)
        player.learner = new_learner(each.team, player.policy, seed + number)
        try:
            if not each.account:
                load_part(player.learner, state)
        except (RuntimeError, ValueError):  # it has weights of its own that follow the team's size, as a mixer does
            player.learner = new_learner(each.team, player.policy, seed + number)


def seat_players(rosters: dict[str, Roster], arena: Arena) -> None:
    """Give each script the game of `arena`, and refuse any network that cannot play all its games."""
    parts = arena.arenas if isinstance(arena, MixedArena) else {}
    for team, roster in rosters.items():
        for player in roster.everyone:
            if isinstance(player.policy, NetworkPolicy):
                _check_fits(player, team, parts)
                fit_to_game(player.policy, player.name, arena, team)
            elif isinstance(arena, MixedArena):
                player.policy = ScriptOfMixture(player.policy.script, team, arena)
            else:
                player.policy = load_player(f"bot:{player.policy.script}", team, arena).policy


def _check_fits(player: Player, team: str, parts: dict[str, Arena]) -> None:
    for name, part in parts.items():
        try:
            fit_to_game(player.policy, player.name, without_state(part), team)
        except MisfitError as error:
            cure = "a mixture of sizes needs attention and shared weights, as the default network has"
            raise InputError(f"with {name}, {error}: {cure}") from None


def without_state(arena: Arena) -> Arena:
    """The game as it is when judged. In a mixture, a shorter global state is filled up with zeros."""
    view = ArenaWrapper(arena)
    view.spaces = {team: replace(space, state_size=0) for team, space in arena.spaces.items()}
    return view


class ScriptOfMixture(Policy):
    """A script, which is shown each game of a mixture as that game shows itself."""

    def __init__(self, name: str, team: str, arena: MixedArena) -> None:
        self._scripts = [load_player(f"bot:{name}", team, part).policy for part in arena.arenas.values()]
        self.script, self.built_in, self._team, self._arena = name, self._scripts[0].built_in, team, arena

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        space = self._arena.spaces[self._team].actions
        actions = np.zeros((*seen["alive"].shape, *space.shape), space.dtype)
        for script, games, obs in self._by_version(seen):
            chosen = script.act(obs, script.blank_memory(*obs["alive"].shape), rng).actions
            actions[games, : chosen.shape[1]] = chosen
        return Decision(actions, memory)

    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        if VERSION not in seen:
            return self._scripts[self._arena.version_like(seen, self._team)].explain(seen, memory)
        probs = np.zeros((*seen["alive"].shape, self._arena.spaces[self._team].actions.mask_size), np.float32)
        for script, games, obs in self._by_version(seen):
            own = script.explain(obs, script.blank_memory(*obs["alive"].shape)).probs
            probs[games, : own.shape[1], : own.shape[2]] = own
        return Insight(probs)

    def _by_version(self, seen: Observation) -> Iterator[tuple[Policy, np.ndarray, Observation]]:
        """Held-out matches and replays play one of the games by itself, so their observations do not say which."""
        versions = seen.get(VERSION)
        if versions is None:
            versions = np.full(len(seen["alive"]), self._arena.version_like(seen, self._team))
        for version in np.unique(versions):
            games = np.flatnonzero(versions == version)
            yield self._scripts[version], games, self._arena.crop(select_games(seen, games), self._team, version)
