"""A player in the user's own loop: from a PettingZoo game's dicts to its actions. docs/deploying.md is its manual."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fortattack.envs.arena import is_arena
from fortattack.envs.pettingzoo.factory import Recipe, check_factory, name_of
from fortattack.envs.pettingzoo.teams import checked_patterns
from fortattack.envs.pettingzoo.translator import Translator
from fortattack.envs.signals import COINS, SIGNAL, toss
from fortattack.game.pettingzoo_env import parallel_env
from fortattack.game.rules import NAME, TEAMS
from fortattack.game.translator import FortTranslator
from fortattack.utils import plugins
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count
from master.config.config import Config, canonical
from master.config.trust import check_game_is_named
from master.players.architectures import fit_to_game
from master.players.policy import NetworkPolicy
from master.players.roster import Player, Roster
from master.runs.checkpoint import refused_as_damaged
from master.runs.loading import AnyPlayer, load_player, trained_game

_OWN_FACE = "fortattack:parallel_env", name_of(parallel_env)


class Team:
    """One team of one game, with its memory. `load_team` makes it."""

    def __init__(self, player: Player, team: str, game: Any, rng: np.random.Generator, tosses: bool = True) -> None:
        self._roster = Roster([player])
        self._players = self._roster.everyone
        self._team, self._game, self._rng, self._tosses = team, game, rng, tosses
        self.reset()

    def reset(self) -> None:
        """Forget the episode, and toss the team's coins anew. Call it whenever the game is reset."""
        self._sizes = dict(self._game.team_sizes)
        size = self._sizes[self._team]
        listens = any(player.policy.takes_signal for player in self._players)
        coins = toss(self._rng, 1) if listens and self._tosses else np.full((1, COINS), -1, np.float32)
        self._signal = {SIGNAL: coins} if listens else {}
        self._memory = [player.policy.blank_memory(1, size) for player in self._players]
        lots = self._rng.random((1, size)) if self._roster.has_pool else None
        (self._seats,) = self._roster.seats(np.zeros(1, np.int64), size, lots)  # by slot: an index into the players

    def act(
        self,
        observations: Mapping[Any, Any],
        infos: Mapping[Any, Any] | None = None,
        agents: Collection[Any] | None = None,
    ) -> dict[Any, Any]:
        """An action for each of the team's agents that has an observation, and is among `agents` if they are given.

        A step's observations include the last of each agent that it ended, so give `env.agents` where agents die.
        """
        if not isinstance(observations, Mapping):
            raise InputError(f"observations cannot be a {type(observations).__name__}: expected a dict by agent")
        living = {agent: seen for agent, seen in observations.items() if agents is None or agent in agents}
        obs = self._game.read(living, infos)
        if self._game.team_sizes != self._sizes:
            for player in self._players:
                fit_to_game(player.policy, player.name, self._game, self._team)
            self.reset()
        alive, space = obs["alive"], self._game.spaces[self._team].actions
        actions = np.zeros((*alive.shape, *space.shape), space.dtype)
        for seat, player in enumerate(self._players):
            slots = self._seats == seat
            if alive.any() and slots.any():
                decision = player.policy.act(obs | self._signal, self._memory[seat], self._rng)
                actions[:, slots], self._memory[seat] = decision.actions[:, slots], decision.memory
            self._memory[seat] = np.where(alive[..., None], self._memory[seat], 0)
        moves = zip(self._game.write(actions).items(), alive[0], strict=True)
        return {agent: action for (agent, action), is_alive in moves if is_alive and agent in living}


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
    stored, given = trained_game(player, team), canonical({"env_name": env_name and name_of(env_name)})
    name, arguments = given.get("env_name", NAME), dict(env_args or {})
    if name == NAME or (name in _OWN_FACE and team in TEAMS and stored.get("env_name", NAME) == NAME):
        check_game_is_named(stored, {"env_name": NAME}, player)
        game: Any = FortTranslator(_fort(stored, arguments, player), team, rng)
    else:
        if plugins.is_same(name, stored.get("env_name", NAME)):  # any other factory has arguments of its own
            check_game_is_named(stored, given | {"env_args": arguments}, player)
            arguments = stored.get("env_args", {}) | arguments
        tables = {team: table["agents"] for team, table in stored.get("teams", {}).items() if table.get("agents")}
        recipe = Recipe.of(_factory(env_name or name), arguments, frames=False)
        game = Translator(recipe, checked_patterns(tables), team, stored.get("channels", "auto"))
    loaded = load_player(player, team, game, deterministic=deterministic, teammates=True)
    for each in (loaded, *loaded.teammates.values()):
        _check_can_leave(each, team)
    return Team(loaded, team, game, rng, tosses=not deterministic)


def _factory(game: str | os.PathLike | Callable[..., Any]) -> Callable[..., Any]:
    """Imported as a plug-in is. A worker's way would put the game's folder before our own packages."""
    name = name_of(game)
    factory = game if callable(game) else plugins.load(name if plugins.is_plugin(name) else f"{name}:parallel_env")
    if is_arena(factory):
        raise InputError(f"{name} is a batched game, which has no dicts by agent: use eval.match, or export to ONNX")
    return factory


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
