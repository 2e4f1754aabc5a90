"""A player in the user's own loop: from what a game shows to its actions. docs/deploying.md is its manual."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fortattack.envs.arena import Arena, Bots, Observation, is_arena, movers
from fortattack.envs.batched.translator import BatchedTranslator
from fortattack.envs.batched.venue import BatchedVenue
from fortattack.envs.pettingzoo.factory import FACTORIES, Recipe, check_factory, name_of
from fortattack.envs.pettingzoo.teams import checked_patterns
from fortattack.envs.pettingzoo.translator import Translator
from fortattack.envs.spaces import TeamSpace
from fortattack.game.pettingzoo_env import parallel_env
from fortattack.game.rules import NAME, TEAMS
from fortattack.game.translator import FortTranslator
from fortattack.utils import plugins
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count
from master.config.config import Config, canonical
from master.config.trust import check_game_is_named
from master.league.matchmaker import Matchmaker
from master.players.architectures import fit_to_game
from master.players.policy import NetworkPolicy
from master.players.roster import Player, Roster
from master.rollout.collector import Collector
from master.runs.checkpoint import refused_as_damaged
from master.runs.loading import AnyPlayer, load_players, trained_game

_OWN_FACE = "fortattack:parallel_env", name_of(parallel_env)


class Team:
    """One team in a game that the user steps. It plays through the `Collector`, as in training and in `match`."""

    def __init__(self, roster: Roster, team: str, game: Any, rng: np.random.Generator, tosses: bool = True) -> None:
        """`game` is a translator: it reads the game's observations, and writes its actions."""
        self._roster, self._team, self._game, self._rng, self._tosses = roster, team, game, rng, tosses
        self._start(games=1)

    def reset(self, mask: ArrayLike | None = None) -> None:
        """Forget the episode, and draw the team's coins and players anew. Call it whenever the game is reset.

        In a batched game, `mask` (bool [B]) says which of the games that is for.
        """
        games = self._shown.num_games
        mask = np.ones(games, bool) if mask is None else np.asarray(mask, bool)
        if mask.ndim != 1 or (len(mask) != games and not mask.all()):
            raise InputError(f"the mask has shape {list(mask.shape)}, and the team is playing {games} games")
        if len(mask) != games:
            self._start(len(mask))
            return
        self._game.reset(mask)
        drawn = Matchmaker().draw(self._collector.rosters, int(mask.sum()), self._rng)
        self._collector.restart(mask, drawn)
        if not self._tosses:
            for signal in self._collector.signals.values():
                signal[:] = -1

    def act(
        self,
        observations: Mapping[Any, Any],
        infos: Mapping[Any, Any] | None = None,
        agents: Collection[Any] | None = None,
    ) -> Any:
        """An action for each of the team's agents that has an observation, and is among `agents` if they are given.

        A step's observations include the last of each agent that it ended, so give `env.agents` where agents die.
        In a batched game, it takes what `observe` gives for the team, and gives what `step` takes.
        """
        if not isinstance(observations, Mapping):
            raise InputError(f"observations cannot be a {type(observations).__name__}: expected a dict by agent")
        obs = self._game.read(observations, infos, agents)
        alive = obs["alive"]
        if len(alive) != self._shown.num_games or self._game.team_sizes != self._sizes:
            self._start(len(alive))
        self._collector.memory[self._team][~alive] = 0
        if not alive.any():
            space = self._game.spaces[self._team].actions
            return self._game.write(np.zeros((*alive.shape, *space.shape), space.dtype), alive)
        self._shown.obs = obs
        move = self._collector.decide()[self._team]
        self._collector.memory[self._team] = move.memory
        return self._game.write(move.actions, movers(obs))

    def _start(self, games: int) -> None:
        self._sizes = dict(self._game.team_sizes)
        for player in self._roster.everyone:
            fit_to_game(player.policy, player.name, self._game, self._team)
        self._shown = _Shown(games, self._team, self._sizes[self._team], self._game.spaces[self._team])
        self._collector = Collector(self._shown, {self._team: self._roster}, self._rng)
        self.reset()


class _Shown(Arena):
    """An arena of one team, which shows whatever it was last given."""

    _built_in = True
    obs: Observation

    def __init__(self, games: int, team: str, agents: int, space: TeamSpace) -> None:
        self.num_games, self.team_sizes, self.spaces = games, {team: agents}, {team: space}

    def observe(self, team: str) -> Observation:
        return self.obs

    def reset(self, mask: np.ndarray, bots: Bots | None = None) -> None:
        """The user resets the game."""


def load_team(
    player: AnyPlayer,
    team: str,
    env_name: str | os.PathLike | Callable[..., Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
    deterministic: bool = False,
) -> Team:
    """`player`, ready to play `team` in `env_name(**env_args)`, or else in `fortattack.parallel_env`.

    Its checkpoint gives the teams, the frozen teammates, and arguments that cannot name a file or a program.
    """
    check_factory(env_name or "")
    rng = np.random.default_rng(None if seed is None else check_count("seed", seed, least=0))
    stored, given = (
        trained_game(player, team),
        canonical({"env_name": env_name if is_arena(env_name) else env_name and name_of(env_name)}),
    )
    name, arguments = given.get("env_name", NAME), dict(env_args or {})
    if name == NAME or (name in _OWN_FACE and team in TEAMS and stored.get("env_name", NAME) == NAME):
        check_game_is_named(stored, {"env_name": NAME}, player)
        game: Any = FortTranslator(_fort(stored, arguments, player), team, rng)
    else:
        if plugins.is_same(name, stored.get("env_name", NAME)):  # any other factory has arguments of its own
            check_game_is_named(stored, given | {"env_args": arguments}, player)
            arguments = stored.get("env_args", {}) | arguments
        game = _translator(_factory(env_name or name), arguments, stored, team)
    players = load_players(player, team, game, deterministic=deterministic, teammates=True)
    roster = Roster(players)
    for each in roster.everyone:
        _check_can_leave(each, team)
    return Team(roster, team, game, rng, tosses=not deterministic)


def _translator(factory: Callable[..., Any], arguments: dict[str, Any], stored: Mapping[str, Any], team: str) -> Arena:
    if is_arena(factory):
        return BatchedTranslator(BatchedVenue(plugins.name_of(factory), arguments), team)
    tables = {team: table["agents"] for team, table in stored.get("teams", {}).items() if table.get("agents")}
    recipe = Recipe.of(factory, arguments, frames=False)
    return Translator(recipe, checked_patterns(tables), team, stored.get("channels", "auto"))


def _factory(game: str | os.PathLike | Callable[..., Any]) -> Callable[..., Any]:
    """Imported as a plug-in is. A worker's way would put the game's folder before our own packages."""
    name = name_of(game)
    if callable(game) or plugins.is_plugin(name):
        return game if callable(game) else plugins.load(name)
    module = plugins.import_source(name)
    return plugins.load(f"{name}:{next((each for each in FACTORIES if hasattr(module, each)), FACTORIES[0])}")


def _fort(stored: Mapping[str, Any], arguments: dict[str, Any], player: object) -> Any:
    """The venue that the player trained in, with `parallel_env`'s `arguments`."""
    with refused_as_damaged(player, "settings"):
        venue: Any = Config.of(**stored).venue()
    plugins.make(parallel_env, "parallel_env", **arguments)  # which checks them
    return replace(venue, **{name: value for name, value in arguments.items() if value and name != "render_mode"})


def _check_can_leave(player: Player, team: str) -> None:
    policy = player.policy
    if policy.built_in:
        options = {"bots": {team: policy.script}}
        raise InputError(f"{player.name} is built into the game, which plays it: reset it with options={options}")
    if isinstance(policy, NetworkPolicy) and policy.network.architecture.published:
        raise InputError(
            f"{player.name} has the published network, which reads raw headings and the rows of the dead, and "
            "parallel_env shows neither: use load_policy on a fortattack.Game, or export it to ONNX"
        )
