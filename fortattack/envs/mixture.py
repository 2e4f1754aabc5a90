"""Several versions of a game as one arena, so that one player learns them all at once.

Smaller teams are filled up with dead agents, and fewer rows with zeros, which are nobody.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fortattack.envs.arena import Arena, Bots, Observation, TeamStep, Transition, Venue
from fortattack.envs.entities import SEES, SIDES
from fortattack.envs.spaces import Kind, TeamSpace, largest_shapes, split_slots
from fortattack.utils.errors import InputError

VERSION = "mixture/version"  # in an observation, int [B]: the index of each game's arena
_MASK = "action_mask"


@dataclass(frozen=True)
class MixedVenue(Venue):
    """`venues` are named by what sets each apart. They share the games evenly, and each has at least one."""

    venues: Mapping[str, Venue]

    @property
    def first(self) -> Venue:
        return next(iter(self.venues.values()))

    @property
    def in_process(self) -> bool:  # type: ignore[override]
        return self.first.in_process

    def open(self, num_games: int, seed: Any = 0, *, state: bool = False, frames: bool = False) -> "MixedArena":
        shares = np.array_split(np.arange(max(num_games, len(self.venues))), len(self.venues))
        seeds = np.random.default_rng(seed).spawn(len(self.venues))
        with ExitStack() as on_error:
            arenas = {
                name: on_error.enter_context(closing(venue.open(len(share), own, state=state)))
                for (name, venue), share, own in zip(self.venues.items(), shares, seeds, strict=True)
            }
            mixed = MixedArena(arenas)
            on_error.pop_all()
        return mixed


class MixedArena(Arena):
    """The games of `arenas`, end to end."""

    _built_in = True
    notes: list[str]

    def __init__(self, arenas: Mapping[str, Arena]) -> None:
        self.arenas, parts = dict(arenas), list(arenas.values())
        _check_alike(self.arenas)
        self._parts = list(zip(parts, split_slots(part.num_games for part in parts), strict=True))
        self.versions = np.repeat(np.arange(len(parts)), [part.num_games for part in parts])
        self.num_games, self.roles, self.notes = len(self.versions), parts[0].roles, []
        teams = parts[0].team_sizes
        self.team_sizes = {team: max(part.team_sizes[team] for part in parts) for team in teams}
        self.most_playing = {team: max(part.most_playing[team] for part in parts) for team in teams}
        self.spaces = {team: _largest_space([part.spaces[team] for part in parts]) for team in teams}
        self.mirrors = {team: mirror for team in teams if (mirror := _common_mirror(parts, team))}
        self.handicaps = parts[0].handicaps if all(part.handicaps for part in parts) else {}
        for part in parts if self.handicaps else ():
            part.handicaps = self.handicaps  # which training changes in place
        # By team, each arena's shape of each key, after the axis of the games.
        self._shapes = {team: [_shapes_of(part.observe(team)) for part in parts] for team in teams}
        self._collect_notes()

    def observe(self, team: str) -> Observation:
        seen, largest = [part.observe(team) for part, _ in self._parts], largest_shapes(self._shapes[team])
        if len({part.spaces[team].actions for part, _ in self._parts}) > 1:  # some point at fewer rows
            largest[_MASK] = self.team_sizes[team], self.spaces[team].actions.mask_size
        dtypes = {_MASK: np.dtype(bool)} | {key: array.dtype for obs in seen for key, array in obs.items()}
        joined = {key: np.zeros((self.num_games, *shape), dtypes[key]) for key, shape in largest.items()}
        for (part, games), obs in zip(self._parts, seen, strict=True):
            for key, array in joined.items():
                if key in obs:
                    array[games, *map(slice, obs[key].shape[1:])] = obs[key]
                elif key == _MASK:
                    array[games, :, : part.spaces[team].actions.mask_size] = True
                elif key in SEES.values():
                    array[games] = True
        return joined | {VERSION: self.versions}

    def crop(self, obs: Observation, team: str, version: int) -> Observation:
        """Some games of one arena, from `observe`, as that arena shows them."""
        shapes = self._shapes[team][version]
        return {key: obs[key][:, *map(slice, shape)] for key, shape in shapes.items() if key in obs}

    def version_like(self, obs: Observation, team: str) -> int:
        """The first arena whose own observations have the shapes of `obs`, which may lack the state."""
        shapes = _shapes_of(obs)
        return next(index for index, own in enumerate(self._shapes[team]) if own | shapes == shapes | own)

    def step(self, actions: dict[str, np.ndarray]) -> Transition:
        results = [
            part.step({team: actions[team][games, :size] for team, size in part.team_sizes.items()})
            for part, games in self._parts
        ]
        self._collect_notes()
        teams = {team: self._join_steps([each.teams[team] for each in results], team) for team in self.team_sizes}
        shared = (name for name in results[0].facts if all(name in each.facts for each in results))
        facts = {name: np.concatenate([each.facts[name] for each in results]) for name in shared}
        done, fair = (np.concatenate(each) for each in zip(*((r.done, r.fair) for r in results), strict=True))
        return Transition(teams, done, fair, facts)

    def reset(self, mask: np.ndarray, bots: Bots | None = None) -> None:
        starting = split_slots(int(mask[games].sum()) for _, games in self._parts)
        for (part, games), own in zip(self._parts, starting, strict=True):
            if mask[games].any():
                part.reset(mask[games], {team: names[own] for team, names in (bots or {}).items()})

    def scripts(self, team: str) -> Mapping[str, Any]:
        """Those of the first arena. They may not expect a team that has been filled up: see `crop`."""
        return self._parts[0][0].scripts(team)

    def measure_state(self) -> int:
        sizes = [part.measure_state() for part, _ in self._parts]
        return max(sizes) if all(sizes) else 0

    def preview(self, actions: dict[str, np.ndarray]) -> np.ndarray | None:
        part, games = self._parts[0]
        return part.preview({team: actions[team][games, :size] for team, size in part.team_sizes.items()})

    def reseed(self, seed: Any) -> None:
        for (part, _), own in zip(self._parts, np.random.default_rng(seed).spawn(len(self._parts)), strict=True):
            part.reseed(own)

    def warm_up(self) -> None:
        for part, _ in self._parts:
            part.warm_up()

    def state_dict(self) -> dict[str, Any]:
        states = {str(index): part.state_dict() for index, (part, _) in enumerate(self._parts)}
        return states if all(states.values()) else {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for index, (part, _) in enumerate(self._parts) if state else ():
            part.load_state_dict(state[str(index)])

    def close(self) -> None:
        with ExitStack() as stack:  # all are closed, even if one fails
            for part, _ in self._parts:
                stack.callback(part.close)

    def _join_steps(self, steps: Sequence[TeamStep], team: str) -> TeamStep:
        shape = self.num_games, self.team_sizes[team]
        reward, terminated, truncated = np.zeros(shape, np.float32), np.ones(shape, bool), np.zeros(shape, bool)
        for (part, games), step in zip(self._parts, steps, strict=True):
            own = games, slice(part.team_sizes[team])
            reward[own], terminated[own], truncated[own] = step.reward, step.terminated, step.truncated
        return TeamStep(reward, terminated, truncated, np.concatenate([step.score for step in steps]))

    def _collect_notes(self) -> None:
        for part, _ in self._parts:
            self.notes += [note for note in part.notes if note not in self.notes]


def _shapes_of(obs: Observation) -> dict[str, tuple[int, ...]]:
    return {key: array.shape[1:] for key, array in obs.items()}


def _check_alike(arenas: Mapping[str, Arena]) -> None:
    """They may differ in their numbers of agents and of rows, and in nothing else that a network is built for."""
    (first, arena), *others = arenas.items()
    for name, other in others:
        ours, theirs = _traits(arena), _traits(other)
        for trait in (trait for trait in ours if trait in theirs and ours[trait] != theirs[trait]):
            raise InputError(
                f"one player cannot learn {first} and {name} at once, as they differ in {trait} "
                f"({ours[trait]} against {theirs[trait]}): give each a stage of its own"
            )


def _traits(arena: Arena) -> dict[str, Any]:
    traits: dict[str, Any] = {"their teams": list(arena.team_sizes)}
    for team, space in arena.spaces.items():
        traits[f"the kinds of agent of {team}"] = [len(kind.agents) for kind in space.kinds if len(space.kinds) > 1]
        pointed = space.shapes[space.points_at][0] if space.points_at else 0
        traits[f"the options of {team}"] = [options - pointed for options in space.actions.choices]
        traits[f"the numbers in an action of {team}"] = space.actions.continuous
        for key, shape in space.shapes.items():
            traits[f"the size of `{key}` for {team}"] = list(shape[1:] if key in SIDES else shape)
        traits[f"the keys of {team}"] = [
            part.name or part.goes_in
            for kind in space.kinds
            for part in (*kind.parts, *kind.action_parts)
            if part.goes_in not in SIDES
        ]
    return traits


def _largest_space(spaces: Sequence[TeamSpace]) -> TeamSpace:
    widest = max(spaces, key=lambda space: space.actions.mask_size)
    kinds = tuple(map(_largest_kind, zip(*(space.kinds for space in spaces), strict=True)))
    bots = tuple(bot for bot in widest.bots if all(bot in space.bots for space in spaces))
    return replace(widest, kinds=kinds, bots=bots, state_size=max(space.state_size for space in spaces))


def _largest_kind(kinds: Sequence[Kind]) -> Kind:
    most_parts, widest = max(kinds, key=lambda kind: len(kind.parts)), max(kinds, key=lambda k: k.actions.mask_size)
    shapes = largest_shapes(kind.shapes for kind in (most_parts, *kinds))
    parts = [
        replace(part, size=int(np.prod(shapes[part.goes_in]))) if part.goes_in in SIDES else part
        for part in most_parts.parts
    ]
    return replace(widest, agents=max((kind.agents for kind in kinds), key=len), shapes=shapes, parts=tuple(parts))


def _common_mirror(parts: Sequence[Arena], team: str) -> Any:
    """That of the largest team, as a team of one has no signs for teammates."""
    mirrors: list[Any] = [part.mirrors.get(team) for part in sorted(parts, key=lambda part: -part.team_sizes[team])]
    return mirrors[0] if all(mirror and mirror.actions == mirrors[0].actions for mirror in mirrors) else None
