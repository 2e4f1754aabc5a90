"""Plays an arena's games with a roster for each team. Training and evaluation both run on it."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from fortattack.envs.arena import Arena, Observation, Transition, select_games
from fortattack.envs.signals import COINS, SIGNAL, toss
from fortattack.utils.arrays import team_sum
from fortattack.utils.errors import InputError
from fortattack.utils.threads import parallel_map
from master.players.policy import Decision, NetworkPolicy, Policy
from master.players.roster import Player, Roster, numbered
from master.rollout.episodes import Episodes
from master.rollout.openings import Openings

# With fewer agents than this in play, a forward pass is all Python, and threads would only queue for the GIL.
_AGENTS_WORTH_THREADS = 800


@dataclass(frozen=True)
class Move:
    """One team's move in B games. Slots that no network plays have zeros in `log_prob` and `values`."""

    seen: Observation
    seats: np.ndarray  # [B, N]: indices into the roster's `everyone`, or -1 where no player chose
    actions: np.ndarray  # [B, N, *the shape of an action]
    log_prob: np.ndarray  # [B, N]
    values: np.ndarray  # [B, N, 2]
    memory: np.ndarray  # [B, N, width], after the move


class _Part(NamedTuple):
    """The slots that one player fills for one team, in a forward pass."""

    team: str
    seen: Observation
    memory: np.ndarray  # [B, N, width], before the move
    slots: np.ndarray | None  # bool [B, N], or None for all


class _Answer(NamedTuple):
    """What a forward pass decided for a part: its rows `source` are for the games `target`."""

    part: _Part
    decision: Decision
    source: slice
    target: np.ndarray | slice


class Collector:
    def __init__(self, arena: Arena, rosters: dict[str, Roster], rng: np.random.Generator) -> None:
        _check_rosters(rosters, arena.team_sizes)
        self.arena, self.rosters, self.rng = arena, rosters, rng
        games = arena.num_games
        # Who plays each game, as an index into the team's players. A game with -1 is left alone.
        self.drawn = {team: np.zeros(games, np.int64) for team in rosters}
        self._spoiled = np.zeros(games, bool)  # a player was swapped during the episode
        self._length = np.zeros(games, np.int64)
        self.openings = Openings(arena)
        self._returns = {team: np.zeros(games) for team in rosters}
        self.memory = {
            team: np.zeros((games, size, max(p.policy.memory_size for p in rosters[team].everyone)), np.float32)
            for team, size in arena.team_sizes.items()
        }
        listening = (team for team, roster in rosters.items() if any(p.policy.takes_signal for p in roster.everyone))
        self.signals = {team: np.zeros((games, COINS), np.float32) for team in listening}
        self._lots = {
            team: np.zeros((games, size)) for team, size in arena.team_sizes.items() if rosters[team].has_pool
        }

    def observe(self, team: str) -> Observation:
        """What the arena shows a team, with its signal if any of its players takes one."""
        return self.arena.observe(team) | ({SIGNAL: self.signals[team].copy()} if team in self.signals else {})

    def decide(
        self, learners_only: bool = False, after: tuple[dict[str, Move], Transition] | None = None
    ) -> dict[str, Move]:
        """Each team's move, from one forward pass for each player in play. Nothing changes until `advance`.

        With `after`, agents remember those moves, even where `advance` has since cleared their memory, and those
        that the transition truncated count as alive: so their final states can be valued.
        """
        memory = {team: move.memory for team, move in after[0].items()} if after else self.memory
        seen = {team: self.observe(team) for team in self.rosters}
        for team, result in after[1].teams.items() if after else ():
            seen[team]["alive"] = seen[team]["alive"] | result.truncated
        seats = {
            team: roster.seats(self.drawn[team], self.arena.team_sizes[team], self._lots.get(team))
            for team, roster in self.rosters.items()
        }
        passes: dict[Any, tuple[Policy, list[_Part]]] = {}
        for team, obs in seen.items():
            for seat, player, slots in self._players_in_play(team, seats[team], obs["alive"]):
                if player.learner or not learners_only:
                    player.policy.adapt(self.arena.spaces[team])
                    # A network takes all the teams that it plays for at once. A script may need to know its team.
                    shapes = tuple(array.shape for array in obs.values())
                    key = (id(player), shapes) if isinstance(player.policy, NetworkPolicy) else (team, seat)
                    passes.setdefault(key, (player.policy, []))[1].append(_Part(team, obs, memory[team], slots))
        if sum(np.count_nonzero(each >= 0) for each in seats.values()) < _AGENTS_WORTH_THREADS:
            answers = [_play(policy, parts, self.rng) for policy, parts in passes.values()]
        else:  # each job has a generator of its own, so as not to race the others for numbers
            jobs = list(zip(passes.values(), self.rng.integers(2**63, size=len(passes)).tolist(), strict=True))
            answers = parallel_map(lambda job: _play(*job[0], np.random.default_rng(job[1])), jobs)
        return {
            team: self._move(team, obs, seats[team], [each for each in chain(*answers) if each.part.team == team])
            for team, obs in seen.items()
        }

    def with_openings(self, moves: dict[str, Move]) -> dict[str, Move]:
        """In an episode that is in its opening, that takes the learners' place. Nobody learns from such a move."""
        if not (is_opening := self._length < self.openings.steps).any():
            return moves
        opened = {}
        for team, move in moves.items():
            learners = [seat for seat, player in enumerate(self.rosters[team].everyone) if player.learner]
            slots, actions = np.isin(move.seats, learners) & is_opening[:, None], move.actions.copy()
            actions[slots] = self.openings.actions(team, move.seen, self.arena.spaces[team].actions)[slots]
            opened[team] = replace(move, seats=np.where(slots, -1, move.seats), actions=actions)
        return opened

    def advance(self, moves: dict[str, Move], transition: Transition) -> Episodes:
        """Take in the step that `moves` led to, and return the episodes that it ended."""
        self._length += 1
        for team, result in transition.teams.items():
            self._returns[team] += team_sum(result.reward) / result.reward.shape[1]
            if self.memory[team].size:
                self.memory[team] = moves[team].memory.copy()
                self.memory[team][result.terminated | result.truncated] = 0
        (ended,) = transition.done.nonzero()
        for drawn in self.drawn.values():
            ended = ended[drawn[ended] >= 0]
        return Episodes(
            game=ended,
            length=self._length[ended],
            fair=transition.fair[ended] & ~self._spoiled[ended] & (self.openings.steps[ended] == 0),
            players={team: drawn[ended] for team, drawn in self.drawn.items()},
            scores={team: result.score[ended] for team, result in transition.teams.items()},
            returns={team: returns[ended] for team, returns in self._returns.items()},
            facts={name: fact[ended] for name, fact in transition.facts.items()},
        )

    def restart(self, mask: np.ndarray, drawn: dict[str, np.ndarray]) -> None:
        """Start new episodes where `mask` [B] is true, with the players in `drawn`, one for each such game."""
        bots = {
            team: [_built_in_bot(roster.players[index].policy) for index in drawn[team]]
            for team, roster in self.rosters.items()
            if any(player.policy.built_in for player in roster.players)
        }
        self.arena.reset(mask, bots)
        (games,) = mask.nonzero()
        self._length[games], self._spoiled[games] = 0, False
        for team in self.rosters:
            self.drawn[team][games], self._returns[team][games], self.memory[team][games] = drawn[team], 0, 0
        for signal in self.signals.values():
            signal[games] = toss(self.rng, len(games))
        for lots in self._lots.values():
            lots[games] = self.rng.random((len(games), lots.shape[1]))
        self.openings.draw(games, self.rng)

    def part(self, games: slice, arena: Arena) -> "Collector":
        """For `arena`, which is these of its games. It shares all but its generator and its `memory`."""
        part = copy.copy(self)
        part.arena, part.rng = arena, np.random.default_rng(self.rng.integers(2**63))
        part._spoiled, part._length = self._spoiled[games], self._length[games]
        part.openings = self.openings.part(games)
        part.drawn, part._returns, part.memory, part.signals, part._lots = (
            select_games(by_team, games)
            for by_team in (self.drawn, self._returns, self.memory, self.signals, self._lots)
        )
        return part

    def mark_swapped(self, team: str, indices: list[int]) -> None:
        """These of the team's players have been replaced, so their episodes in progress do not count as fair."""
        self._spoiled |= np.isin(self.drawn[team], indices)

    def state_dict(self) -> dict[str, Any]:
        state = {
            "arena": self.arena.state_dict(),
            "rng": self.rng.bit_generator.state,
            "drawn": self.drawn,
            "spoiled": self._spoiled,
            "length": self._length,
            "returns": self._returns,
            "memory": self.memory,
            "signals": self.signals,
        }
        if self._lots:
            state["lots"] = self._lots
        if self.openings.longest:
            state["openings"] = self.openings.state_dict()
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.arena.load_state_dict(state["arena"])
        self.rng.bit_generator.state = state["rng"]
        self._spoiled[:], self._length[:] = state["spoiled"], state["length"]
        for team in self.rosters:
            self.drawn[team][:], self._returns[team][:] = state["drawn"][team], state["returns"][team]
            self.memory[team][:] = state["memory"][team]
        for team, signal in state.get("signals", {}).items():
            self.signals[team][:] = signal
        for team, lots in self._lots.items():
            lots[:] = state["lots"][team]
        if "openings" in state:
            self.openings.load_state_dict(state["openings"])

    def _players_in_play(
        self, team: str, seats: np.ndarray, alive: np.ndarray
    ) -> Iterator[tuple[int, Player, np.ndarray | None]]:
        """Each one's seat, and its slots (bool [B, N]) unless it has them all."""
        everyone = self.rosters[team].everyone
        for seat, count in enumerate(np.bincount(seats.ravel() + 1).tolist()[1:]):
            if count == seats.size:
                yield seat, everyone[seat], None
            elif count and team not in self._lots:
                yield seat, everyone[seat], seats == seat
            elif count and (slots := (seats == seat) & alive).any():  # a pool's players in empty slots cost no pass
                yield seat, everyone[seat], slots

    def _move(self, team: str, seen: Observation, seats: np.ndarray, answers: list[_Answer]) -> Move:
        actions, memory = self.arena.spaces[team].actions, self.memory[team]
        if len(answers) == 1 and answers[0].part.slots is None:
            whole = answers[0].decision
            if whole.log_prob is not None and whole.values is not None and whole.memory.shape == memory.shape:
                return Move(seen, seats, whole.actions, whole.log_prob, whole.values, whole.memory)  # with no copy
        move = Move(
            seen=seen,
            seats=seats,
            actions=np.zeros((*seats.shape, *actions.shape), actions.dtype),
            log_prob=np.zeros(seats.shape, np.float32),
            values=np.zeros((*seats.shape, 2), np.float32),
            memory=memory.copy(),
        )
        for answer in answers:
            _fill(move, answer)
        return move


def _built_in_bot(policy: Policy) -> str:
    return policy.script if policy.built_in else ""


def _play(policy: Policy, parts: list[_Part], rng: np.random.Generator) -> list[_Answer]:
    """One forward pass over the games of all the parts."""
    games = [slice(None) if part.slots is None else team_sum(part.slots).nonzero()[0] for part in parts]
    given = [
        select_games(part.seen | {"memory": part.memory[..., : policy.memory_size]}, own)
        for part, own in zip(parts, games, strict=True)
    ]
    obs = (
        dict(given[0]) if len(given) == 1 else {key: np.concatenate([each[key] for each in given]) for key in given[0]}
    )
    memory = obs.pop("memory").copy()
    decision = policy.act(obs, memory, rng)
    edges = pairwise(accumulate((len(each["alive"]) for each in given), initial=0))
    return [_Answer(part, decision, slice(*rows), own) for part, rows, own in zip(parts, edges, games, strict=True)]


def _fill(move: Move, answer: _Answer) -> None:
    """Copy an answer into its team's move, but only in its part's slots."""
    part, decision = answer.part, answer.decision
    source: Any = answer.source
    target: Any = answer.target
    if part.slots is not None and not (slots := part.slots[target]).all():
        rows, columns = slots.nonzero()
        source, target = (source.start + rows, columns), (target[rows], columns)
    width = decision.memory.shape[-1]
    move.actions[target] = decision.actions[source]
    if width:
        move.memory[..., :width][target] = decision.memory[source]
    if decision.log_prob is not None and decision.values is not None:
        move.log_prob[target], move.values[target] = decision.log_prob[source], decision.values[source]


def _check_rosters(rosters: dict[str, Roster], team_sizes: dict[str, int]) -> None:
    if rosters.keys() != team_sizes.keys():
        raise InputError(f"the game's teams are {', '.join(team_sizes)}, but the rosters are for {', '.join(rosters)}")
    for team, roster in rosters.items():
        if not roster.players:
            raise InputError(f"the {team} have no player")
        for beside in map(roster.beside, range(len(roster.players))):
            for player in beside.values():
                if player.policy.built_in:
                    raise InputError(f"{player.name} is built into the game, so it plays a whole team and not a slot")
            for slot in numbered(beside):
                if not 0 <= slot < team_sizes[team]:
                    raise InputError(f"the {team} have no slot {slot}: theirs are 0 to {team_sizes[team] - 1}")
