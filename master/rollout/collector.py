"""Plays an arena's games with a roster for each team. Training and evaluation both run on it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fortattack.envs.arena import Arena, Observation, Transition, select_games
from fortattack.utils.errors import InputError
from fortattack.utils.threads import parallel_map
from master.players.policy import Decision, NetworkPolicy, Policy
from master.players.roster import Roster
from master.rollout.episodes import Episodes

# With fewer agents than this in play, a forward pass is all Python, and threads would only queue for the GIL.
_AGENTS_WORTH_THREADS = 800


@dataclass(frozen=True)
class Move:
    """One team's move in B games. Slots that no network plays have zeros in `log_prob` and `values`."""

    seen: Observation
    seats: np.ndarray  # [B, N]: indices into the roster's `everyone`, or -1
    actions: np.ndarray  # [B, N, *the shape of an action]
    log_prob: np.ndarray  # [B, N]
    values: np.ndarray  # [B, N, 2]
    memory: np.ndarray  # [B, N, width], after the move


class _Part(NamedTuple):
    """The slots that one player fills for one team, in a forward pass."""

    move: Move
    memory: np.ndarray  # [B, N, width], before the move
    seat: int


class Collector:
    def __init__(self, arena: Arena, rosters: dict[str, Roster], rng: np.random.Generator) -> None:
        _check_rosters(rosters, arena.team_sizes)
        self.arena, self.rosters, self.rng = arena, rosters, rng
        games = arena.num_games
        # Who plays each game, as an index into the team's players. A game with -1 is left alone.
        self.drawn = {team: np.zeros(games, np.int64) for team in rosters}
        self.spoiled = np.zeros(games, bool)  # a player was swapped during the episode
        self._length = np.zeros(games, np.int64)
        self._returns = {team: np.zeros(games) for team in rosters}
        self.memory = {
            team: np.zeros((games, size, max(p.policy.memory_size for p in rosters[team].everyone)), np.float32)
            for team, size in arena.team_sizes.items()
        }

    def decide(
        self, learners_only: bool = False, after: tuple[dict[str, Move], Transition] | None = None
    ) -> dict[str, Move]:
        """Each team's move, from one forward pass for each player in play. Nothing changes until `advance`.

        With `after`, agents remember those moves, even where `advance` has since cleared their memory, and those
        that the transition truncated count as alive: so their final states can be valued.
        """
        memory = {team: move.memory for team, move in after[0].items()} if after else self.memory
        moves = {team: self._blank_move(team) for team in self.rosters}
        for team, result in after[1].teams.items() if after else ():
            moves[team].seen["alive"] = moves[team].seen["alive"] | result.truncated
        threaded = sum(np.count_nonzero(move.seats >= 0) for move in moves.values()) >= _AGENTS_WORTH_THREADS
        passes: dict[Any, tuple[Policy, list[_Part]]] = {}
        for team, move in moves.items():
            shapes, everyone = tuple(array.shape for array in move.seen.values()), self.rosters[team].everyone
            for seat in np.flatnonzero(np.bincount(move.seats.ravel() + 1)[1:]):
                if (player := everyone[seat]).learner or not learners_only:
                    # A network takes all the teams that it plays for at once. A script may need to know its team.
                    key = (id(player), shapes) if isinstance(player.policy, NetworkPolicy) else (team, seat)
                    passes.setdefault(key, (player.policy, []))[1].append(_Part(move, memory[team], int(seat)))
        jobs = [(policy, parts, self._forked_rng() if threaded else self.rng) for policy, parts in passes.values()]
        parallel_map(_play, jobs) if threaded else list(map(_play, jobs))
        return moves

    def advance(self, moves: dict[str, Move], transition: Transition) -> Episodes:
        """Take in the step that `moves` led to, and return the episodes that it ended."""
        self._length += 1
        for team, result in transition.teams.items():
            self._returns[team] += result.reward.mean(axis=1)
            self.memory[team] = np.where((result.terminated | result.truncated)[..., None], 0, moves[team].memory)
        in_play = np.logical_and.reduce([drawn >= 0 for drawn in self.drawn.values()])
        ended = np.flatnonzero(transition.done & in_play)
        return Episodes(
            game=ended,
            length=self._length[ended],
            fair=transition.fair[ended] & ~self.spoiled[ended],
            players={team: drawn[ended] for team, drawn in self.drawn.items()},
            scores={team: result.score[ended] for team, result in transition.teams.items()},
            returns={team: returns[ended] for team, returns in self._returns.items()},
            facts={name: fact[ended] for name, fact in transition.facts.items()},
        )

    def restart(self, mask: np.ndarray, drawn: dict[str, np.ndarray]) -> None:
        """Start new episodes where `mask` [B] is true, with the players in `drawn`, one for each such game."""
        bots = {
            team: [policy.script * policy.built_in for policy in (roster.players[i].policy for i in drawn[team])]
            for team, roster in self.rosters.items()
            if any(player.policy.built_in for player in roster.players)
        }
        self.arena.reset(mask, bots)
        self._length[mask], self.spoiled[mask] = 0, False
        for team in self.rosters:
            self.drawn[team][mask], self._returns[team][mask], self.memory[team][mask] = drawn[team], 0, 0

    def state_dict(self) -> dict[str, Any]:
        return {
            "arena": self.arena.state_dict(),
            "rng": self.rng.bit_generator.state,
            "drawn": self.drawn,
            "spoiled": self.spoiled,
            "length": self._length,
            "returns": self._returns,
            "memory": self.memory,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.arena.load_state_dict(state["arena"])
        self.rng.bit_generator.state = state["rng"]
        self.spoiled[:], self._length[:] = state["spoiled"], state["length"]
        for team in self.rosters:
            self.drawn[team][:], self._returns[team][:] = state["drawn"][team], state["returns"][team]
            self.memory[team][:] = state["memory"][team]

    def _forked_rng(self) -> np.random.Generator:
        """For a job on a thread, which must not race the others for numbers."""
        return np.random.default_rng(self.rng.integers(2**63))

    def _blank_move(self, team: str) -> Move:
        seats = self.rosters[team].seats(self.drawn[team], self.arena.team_sizes[team])
        actions = self.arena.spaces[team].actions
        return Move(
            seen=self.arena.observe(team),
            seats=seats,
            actions=np.zeros((*seats.shape, *actions.shape), actions.dtype),
            log_prob=np.zeros(seats.shape, np.float32),
            values=np.zeros((*seats.shape, 2), np.float32),
            memory=self.memory[team].copy(),
        )


def _play(job: tuple[Policy, list[_Part], np.random.Generator]) -> None:
    """One forward pass over the games of all the parts, whose moves it fills in."""
    policy, parts, rng = job
    slots = [part.move.seats == part.seat for part in parts]
    games = [slice(None) if own.all() else np.flatnonzero(own.any(axis=1)) for own in slots]
    seen = [select_games(part.move.seen, own) for part, own in zip(parts, games, strict=True)]
    obs = seen[0] if len(seen) == 1 else {key: np.concatenate([each[key] for each in seen]) for key in seen[0]}
    memory = np.concatenate([part.memory[own, :, : policy.memory_size] for part, own in zip(parts, games, strict=True)])
    decision, first = policy.act(obs, memory, rng), 0
    for part, own_games, own_slots in zip(parts, games, slots, strict=True):
        _fill(part.move, decision, first, own_games, played := own_slots[own_games])
        first += len(played)


def _fill(move: Move, decision: Decision, first: int, games: np.ndarray | slice, slots: np.ndarray) -> None:
    """Copy a decision, from its game `first` on, into the move's `games`, but only in `slots` (bool [games, N])."""
    target: Any = games
    source: Any = slice(first, first + len(slots))
    if not slots.all():
        rows, columns = slots.nonzero()
        source, target = (first + rows, columns), (np.arange(len(move.seats))[games][rows], columns)
    move.actions[target] = decision.actions[source]
    move.memory[..., : decision.memory.shape[-1]][target] = decision.memory[source]
    if decision.log_prob is not None and decision.values is not None:
        move.log_prob[target], move.values[target] = decision.log_prob[source], decision.values[source]


def _check_rosters(rosters: dict[str, Roster], team_sizes: dict[str, int]) -> None:
    if rosters.keys() != team_sizes.keys():
        raise InputError(f"the game's teams are {', '.join(team_sizes)}, but the rosters are for {', '.join(rosters)}")
    for team, roster in rosters.items():
        if not roster.players:
            raise InputError(f"the {team} have no player")
        for slot, player in (entry for index in range(len(roster.players)) for entry in roster.beside(index).items()):
            if player.policy.built_in:
                raise InputError(f"{player.name} is built into the game, so it plays a whole team and not a slot")
            if not 0 <= slot < team_sizes[team]:
                raise InputError(f"the {team} have no slot {slot}: theirs are 0 to {team_sizes[team] - 1}")
