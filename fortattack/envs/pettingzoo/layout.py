"""A game's teams and spaces as plain values, and the arrays through which it is played."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fortattack.envs.pettingzoo.actions import Decoder, padded
from fortattack.envs.pettingzoo.observations import MASK, Reader
from fortattack.envs.pettingzoo.teams import Teams, declared_bots, form_teams
from fortattack.envs.pettingzoo.turns import TurnBased
from fortattack.envs.pointing import pointing
from fortattack.envs.positions import declared_positions, position_columns
from fortattack.envs.spaces import Kind, TeamSpace, split_slots
from fortattack.utils.errors import InputError

Fields = dict[Any, tuple[tuple[int, ...], type]]  # each array's shape and dtype
_POSITIONS = 'the game\'s metadata["positions"]'


@dataclass(frozen=True)
class Layout:
    """Slots are numbered through the whole game: team by team, and kind by kind."""

    spaces: dict[str, TeamSpace]
    takes_turns: bool = False
    guesses: tuple[str, ...] = ()  # as in `Reader`

    def agents(self, team: str) -> list[str]:
        return [agent for kind in self.spaces[team].kinds for agent in kind.agents]

    def slots(self) -> dict[str, slice]:
        return dict(zip(self.spaces, split_slots(len(self.agents(team)) for team in self.spaces), strict=True))

    def fields(self, games: int) -> Fields:
        """The arrays by name, or by team and name. "told" is the game's own score for each team, or NaN."""
        slots = games, sum(len(self.agents(team)) for team in self.spaces)
        fields: Fields = {"alive": (slots, bool), "truncated": (slots, bool), "reward": (slots, np.float64)}
        fields["told"] = (games, len(self.spaces)), np.float64
        if self.takes_turns:
            fields["waiting"] = slots, bool
        for team, space in self.spaces.items():
            size, actions = len(self.agents(team)), space.actions
            fields[team, "actions"] = (games, size, len(actions.choices) + actions.continuous), np.float32
            if actions.choices or any(kind.actions != actions for kind in space.kinds):
                fields[team, MASK] = (games, size, actions.mask_size), bool
            for name, shape in space.shapes.items():
                fields[team, name] = (games, size, *shape), np.float32
            if space.state_size:
                fields["state"] = (games, space.state_size), np.float32
        return fields

    def observation(self, arrays: Mapping[Any, np.ndarray], team: str) -> dict[str, np.ndarray]:
        """What a team sees, as views of the arrays that `fields` describes."""
        own = {key[1]: array for key, array in arrays.items() if isinstance(key, tuple) and key[0] == team}
        del own["actions"]
        state = {"state": arrays["state"]} if "state" in arrays else {}
        flags = {name: arrays[name][:, self.slots()[team]] for name in ("alive", "waiting") if name in arrays}
        return flags | own | state

    def decode(self, group: "Group", actions: np.ndarray) -> list[Any]:
        """From its team's actions [games, agents, parts], a kind's as the game takes them: by game, then by agent."""
        block, choices = actions[:, group.columns], len(self.spaces[group.team].actions.choices)
        rows = block.reshape(block.shape[0] * block.shape[1], block.shape[2])
        return group.decoder.decode(rows[:, :choices].astype(np.int64), rows[:, choices:])


@dataclass(frozen=True)
class Group:
    """A worker's view of one of a team's kinds. It holds the game's own objects, so it stays in the worker."""

    team: str
    agents: dict[str, Any]  # by name: the game's key for the agent, which need not be text
    columns: slice  # of the team's slots
    reader: Reader
    decoder: Decoder


def survey(env: Any, patterns: Teams, state_size: int, channels: str = "auto") -> tuple[Layout, list[Group]]:
    if not (keys := {str(key): key for key in getattr(env, "possible_agents", ())}):
        raise InputError("the game has no possible_agents: list there every agent that can appear")
    teams = form_teams(list(keys), patterns)
    bots, spaces, groups = declared_bots(env, teams, renamed=bool(patterns)), {}, []
    metadata = found if isinstance(found := getattr(env, "metadata", None), Mapping) else {}
    columns, offsets = declared_positions(metadata.get("positions"), _POSITIONS)
    for team, agents in teams.items():
        own = _groups(env, team, {agent: keys[agent] for agent in agents}, channels)
        kinds = tuple(_kind(group, columns, offsets) for group in own)
        space = TeamSpace(padded(kind.actions for kind in kinds), kinds, state_size, bots.get(team, ()))
        spaces[team] = pointing(space, metadata.get("points_at"), team, 'the game\'s metadata["points_at"]')
        groups += own
    has_teammates = any(len(agents) > 1 for agents in teams.values())
    for part in (part for part in columns if part != "teammates" or has_teammates):
        if not any(part in kind.positions for space in spaces.values() for kind in space.kinds):
            box = "a Box of one axis" if part == "own" else 'a Box of two axes, beside an "own" row'
            raise InputError(f'{_POSITIONS} has columns for {part}, but no agent sees that: make "{part}" {box}')
    guesses = dict.fromkeys(guess for group in groups for guess in group.reader.guesses)
    return Layout(spaces, isinstance(env, TurnBased), tuple(guesses)), groups


def _kind(group: Group, columns: Mapping[str, Any], offsets: bool) -> Kind:
    """An agent without a row of its own is left off the map."""
    reader, positions = group.reader, {}
    for part, pair in columns.items() if reader.columns("own") else ():
        if (row := reader.columns(part)) is not None:
            positions[part] = position_columns(pair, row, part, next(iter(group.agents)), _POSITIONS)
    decoder = group.decoder
    return Kind(tuple(group.agents), reader.shapes, decoder.actions, reader.parts, decoder.parts, positions, offsets)


def _groups(env: Any, team: str, agents: dict[str, Any], channels: str) -> list[Group]:
    pairs: list[tuple[Any, Any]] = []  # spaces cannot be hashed
    members: dict[int, dict[str, Any]] = {}
    for agent, key in agents.items():
        if (pair := (env.observation_space(key), env.action_space(key))) not in pairs:
            pairs.append(pair)
        members.setdefault(pairs.index(pair), {})[agent] = key
    groups, start = [], 0
    for index, (seen, done) in enumerate(pairs):
        first, columns = next(iter(members[index])), slice(start, start + len(members[index]))
        groups.append(Group(team, members[index], columns, Reader(seen, first, channels), Decoder(done, first)))
        start = columns.stop
    return groups
