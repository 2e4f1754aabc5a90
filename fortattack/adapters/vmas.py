"""A scenario of VMAS as a batched game. See docs/benchmark-games.md."""

import cmath
import functools
import warnings
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from fortattack.adapters.extras import cause_of, imported
from fortattack.adapters.vmas_worlds import SeparateWorlds, Sharing, find_sharing, flatten
from fortattack.envs.arena import Arena, Observation, TeamStep, Transition
from fortattack.envs.scenes import Scene
from fortattack.utils import plugins, sources
from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.settings import check_count

__all__ = ["Vmas"]

_OURS = "device", "dict_spaces", "multidiscrete_actions", "num_envs", "seed", "terminated_truncated", "wrapper"
_SWITCHES = "yes", "no", "on", "off", "true", "false"  # as text, each would turn a scenario's switch on
# An agent that pushes along two axes, with three strengths for each: none, backwards and forwards.
_PUSHES = "stay", "down", "up", "left", "down left", "up left", "right", "down right", "up right"
_RIM = 0.025  # of an agent in a scene, if it is large enough to have one
_sharing: dict[tuple[Any, str], Sharing] = {}  # by scenario and options, as an evaluation opens many arenas


class Vmas(Arena):
    """`scenario` is one of VMAS's own, or file.py:NAME of a `BaseScenario`. `options` are the scenario's.

    An action is held for `repeat` of VMAS's steps, in which `max_steps` counts too.
    """

    def __init__(
        self,
        num_games: int,
        rng: np.random.Generator,
        scenario: str = "navigation",
        continuous: bool = True,
        max_steps: int = 100,
        repeat: int = 1,
        **options: Any,
    ) -> None:
        if not isinstance(continuous := options.pop("continuous_actions", continuous), bool):
            raise InputError(f"continuous cannot be {continuous!r}: expected true or false")
        options |= {"continuous_actions": continuous, "max_steps": check_count("max_steps", max_steps)}
        if max_steps % check_count("repeat", repeat):
            raise InputError(f"max_steps is {max_steps}, which is no multiple of repeat, {repeat}: change one of them")
        self._repeat = repeat
        source = _find_scenario(str(scenario), options)
        make = functools.partial(_make_env, str(scenario), source, options)
        if (key := (source, repr(options))) not in _sharing:
            _sharing[key] = find_sharing(make)
        self._sharing = _sharing[key]
        self._games: Any = SeparateWorlds(make, num_games) if self._sharing is Sharing.THE_WORLD else make(num_games)
        self._env = env = self._home_of(0)[0]  # for what all the games have alike
        homes = [_team_of(agent, env.world) for agent in env.agents]
        self._members = {team: [i for i, home in enumerate(homes) if home == team] for team in dict.fromkeys(homes)}
        self.team_sizes = {team: len(members) for team, members in self._members.items()}
        self._sizes = np.array([space.shape[0] if continuous else space.n for space in env.action_space])
        self.action_space = {
            team: Box(-1, 1, (size,)) if continuous else Discrete(size)
            for team, members in self._members.items()
            for size in [int(self._sizes[members].max())]
        }
        self.action_names = {
            team: ("x", "y") if continuous else _PUSHES
            for team, members in self._members.items()
            if all(_only_pushes(env.agents[member], env.world) for member in members)
        }
        self._returns = np.zeros((num_games, len(self._members)))
        self._endings = np.full(num_games, "")
        self._seen: list[np.ndarray] = []

    def reset(self, mask: np.ndarray) -> None:
        self._reseed()
        if mask.all() and self._sharing is Sharing.NOTHING:
            self._games.reset(return_observations=False)
        else:
            for game in np.flatnonzero(mask).tolist():
                self._games.reset_at(game, return_observations=False)
        self._returns[mask], self._seen = 0, []

    def observe(self, team: str) -> Observation:
        """Agents who differ in what they see or do are padded with zeros, and told their slots."""
        members = self._members[team]
        rows, sizes = [self._observations()[member] for member in members], self._sizes[members]
        widest = max(row.shape[1] for row in rows)
        own = np.stack([np.pad(row, [(0, 0), (0, widest - row.shape[1])]) for row in rows], axis=1)
        obs = {"alive": np.ones(own.shape[:2], bool), "own": own}
        if len({(row.shape, size) for row, size in zip(rows, sizes, strict=True)}) > 1:
            obs["own"] = np.concatenate([own, np.tile(np.eye(len(members)), (self.num_games, 1, 1))], axis=-1)
            if not self._env.continuous_actions:
                obs["action_mask"] = np.tile(np.arange(sizes.max()) < sizes[:, None], (self.num_games, 1, 1))
        return obs

    def state(self) -> np.ndarray:
        return np.hstack(self._observations())

    def step(self, actions: dict[str, np.ndarray]) -> Transition:
        moves = {i: actions[team][:, slot] for team, own in self._members.items() for slot, i in enumerate(own)}
        decoded = [self._decode(moves[i], i) for i in sorted(moves)]
        self._reseed()
        rewards, goals = np.zeros((self.num_games, len(moves)), np.float32), np.zeros((self.num_games, len(moves)))
        ended = np.zeros(self.num_games, bool)
        for _ in range(self._repeat):  # VMAS plays on in a game that has ended, and none of that may count
            obs, paid, ends, late, infos = self._games.step(decoded)
            rewards[~ended] += np.hstack([flatten(each) for each in paid])[~ended]
            if _is_football(self._env.world):
                goals[~ended] = np.hstack([flatten(info["sparse_reward"]) for info in infos])[~ended]
            ended |= ends.numpy()
        self._seen, late, teams = [flatten(each) for each in obs], late.numpy(), {}
        self._returns += np.stack([rewards[:, members].mean(axis=1) for members in self._members.values()], axis=1)
        for side, (team, members) in enumerate(self._members.items()):
            lead = self._returns[:, side] - self._returns[:, side - 1]  # none, for a lone team
            lead = goals[:, members[0]] if _is_football(self._env.world) else lead
            teams[team] = TeamStep(rewards[:, members], ended, late, (1 + np.sign(lead)) / 2)
        scored = "a goal" if _is_football(self._env.world) else "the scenario is done"
        self._endings = np.where(ended, scored, "time ran out")
        return Transition(teams, ended | late)

    def scene(self, game: int) -> Scene:
        """The bodies, in the scenario's colours. An agent has its team's, inside a rim of its own."""
        env, index = self._home_of(game)
        world = env.world
        corner = np.array([world.x_semidim or 1.2, world.y_semidim or 1.2]) * 1.05
        scene = Scene(-corner, corner)
        names = {env.agents[i].name: f"{team}_{s}" for team, own in self._members.items() for s, i in enumerate(own)}
        for entity in world.entities:
            if not entity.is_rendering[index]:
                continue
            centre, shape, rgb = complex(*entity.state.pos[index].tolist()), entity.shape, np.asarray(entity.color)
            colour, angle = (
                (255 * (rgb[index] if rgb.ndim > 1 else rgb)[:3]).clip(0, 255),
                float(entity.state.rot[index]),
            )
            if is_round := hasattr(shape, "radius"):
                radius = shape.radius
                scene.disc(centre, radius, colour, opacity=1 if entity.collide or entity.name in names else 0.5)
            else:
                width = shape.width if hasattr(shape, "hollow") else 0  # a box's is a length, a line's is in pixels
                half, radius = complex(shape.length, width) / 2, min(shape.length, width) / 2
                corners = [half, half.conjugate(), -half, -half.conjugate()]
                scene.polygon([centre + cmath.exp(1j * angle) * each for each in corners], colour, filled=False)
            if entity.name in names:
                scene.agent(
                    names[entity.name], centre, radius - _RIM * (radius > 3 * _RIM), heading=None if is_round else angle
                )
        scene.ending = self._endings[game]
        return scene

    def _home_of(self, game: int) -> tuple[Any, int]:
        """The VMAS environment that plays a game, and the game's index there."""
        return (self._games.envs[game], 0) if self._sharing is Sharing.THE_WORLD else (self._games, game)

    def _observations(self) -> list[np.ndarray]:
        self._seen = self._seen or [
            flatten(each) for each in self._games.get_from_scenario(True, False, False, False)[0]
        ]
        return self._seen

    def _decode(self, action: np.ndarray, agent: int) -> np.ndarray:
        if not self._env.continuous_actions:
            return action
        low, high = self._env.action_space[agent].low, self._env.action_space[agent].high
        return (low + (high - low) * (action[:, : len(low)] + 1) / 2).clip(low, high)

    def _reseed(self) -> None:
        """All of VMAS's games in a process draw from one generator."""
        self._games.seed(int(self.rng.integers(2**32)))


def _find_scenario(name: str, options: dict[str, Any]) -> Any:
    """The name of one of VMAS's own, or a user's class, once the `options` have been checked."""
    vmas = imported("vmas", "VMAS", "vmas")
    known = [*vmas.scenarios, *vmas.mpe_scenarios, *vmas.debug_scenarios]
    if not (name in known or sources.is_plugin(name)):
        hint = did_you_mean(name, known) or f": choose from {', '.join(known)}"
        raise InputError(f"VMAS has no scenario {name}{hint}")
    for key, value in options.items():
        if key in _OURS:
            raise InputError(f"the adapter sets VMAS's {key} itself: remove it from env_args")
        if isinstance(value, str) and value.lower() in _SWITCHES:
            raise InputError(f"{key} cannot be {value!r}: expected true or false, without quotes")
    if options.get("ai_blue_agents"):  # VMAS works out football's rewards only in the turn of a blue learner
        raise InputError("the script can play only red: give ai_red_agents=true, and play blue")
    return name if name in known else plugins.find(name)  # the name may be a checkpoint's, so it imports nothing


def _make_env(name: str, source: Any, options: dict[str, Any], num_games: int) -> Any:
    vmas, scenario = imported("vmas", "VMAS", "vmas"), source if isinstance(source, str) else source()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Scenario kwargs")
        try:
            env = vmas.make_env(scenario, num_games, terminated_truncated=True, seed=0, **options)
        except UserWarning as warning:
            raise InputError(f"{name}: {str(warning).partition(' This will')[0]} Remove them") from None
        except AssertionError as error:
            raise InputError(f"{name} refuses its arguments ({cause_of(error)}): mend env_args") from None
    if not env.agents:
        raise InputError(f"scripts play every agent of {name}: leave some to be trained")
    return env


def _only_pushes(agent: Any, world: Any) -> bool:
    is_mute = agent.silent or not world.dim_c
    return is_mute and type(agent.dynamics).__name__ == "Holonomic" and list(agent.discrete_action_nvec) == [3, 3]


def _is_football(world: Any) -> bool:
    return hasattr(world, "blue_agents")


def _team_of(agent: Any, world: Any) -> str:
    if _is_football(world):
        return "blue" if agent in world.blue_agents else "red"
    return "adversary" if agent.adversary else "agent"
