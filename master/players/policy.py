"""The seam between the players and whatever has them play."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from fortattack.envs.arena import Observation, select_games
from fortattack.envs.signals import Mirror
from fortattack.envs.spaces import Actions, TeamSpace
from fortattack.game.arena import observation
from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from fortattack.utils.threads import parallel_map, split
from master.players.files import ANY_TEAM, save_checkpoint
from master.players.fitting import match_parts
from master.players.value_scale import ValueScale
from models.build import architecture_of, build_network, read_architecture
from models.kernels import Kernels
from models.layers.actions import Categorical, Product
from models.mirrored import mirror_actions, mirror_arrays
from models.network import Inputs, Network, Output
from models.reordering import Reordering
from models.route import Route, choose_route

# On a CPU, a forward pass needs this many agents of cost 1 to pay for its Python. Past this many, it leaves the cache.
_FEWEST_AGENTS, _MOST_AGENTS = 1_000, 12_000
MOST_TEMPERATURE = 10**6


@dataclass(frozen=True)
class Decision:
    """A policy's move for B games of N agents. Only a network has the last two, which a learner needs."""

    actions: np.ndarray  # [B, N, *the shape of an action]
    memory: np.ndarray  # [B, N, memory_size]
    log_prob: np.ndarray | None = None  # [B, N]
    values: np.ndarray | None = None  # [B, N, 2]: the agent's own return, and its team's score


@dataclass(frozen=True)
class Insight:
    """What lies behind a move. Only a network has more than `probs`."""

    probs: np.ndarray  # [B, N, options]: each choice's probabilities, then the mean of each continuous number
    values: np.ndarray | None = None  # [B, N, 2]
    team_attention: np.ndarray | None = None  # [B, rounds, heads, N, K], over the game's rows of teammates, or slots
    opponent_attention: np.ndarray | None = None  # [B, 1, heads, N, M]


class Policy(ABC):
    """Plays every agent of a team. Whoever gives it fewer slots ignores the other agents' actions."""

    memory_size = 0
    takes_signal = False  # whether it wants its team's coins in what it sees
    script = ""  # the NAME of bot:NAME
    built_in = False  # whether the game itself runs that script
    trained_values = False, False  # which of its values mean anything: the agent's own return, and its team's score

    @abstractmethod
    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        """Action probabilities, and attention where there is any. It draws nothing, so watching cannot change play."""

    @abstractmethod
    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        """Actions for B games, with all chance taken from `rng`. Several threads may call this at once."""

    def known_values(self, seen: Observation) -> tuple[bool, bool]:
        """Which of its values mean anything, given what it is shown."""
        return self.trained_values

    def count_in(self, probs: np.ndarray, taken: np.ndarray) -> np.ndarray:
        """The `probs` that `explain` gave, now that its move is known. Only those that it estimates can change."""
        return probs

    def adapt(self, space: TeamSpace) -> None:  # noqa: B027
        """Get ready to play a team that has this space. A network then reads its parts by name, in any order."""

    def blank_memory(self, games: int, agents: int) -> np.ndarray:
        return np.zeros((games, agents, self.memory_size), np.float32)

    def action_probs(self, own: ArrayLike, opponents: ArrayLike, steps: ArrayLike, max_steps: int = 100) -> np.ndarray:
        """FortAttack's rows [B, N, 6] and [B, M, 6], and the steps played so far [B] -> probabilities [B, N, 8]."""
        own, opponents, steps = np.asarray(own), np.asarray(opponents), np.asarray(steps)
        if any(rows.ndim != 3 or rows.shape[2] != 6 or steps.shape != rows.shape[:1] for rows in (own, opponents)):
            shapes = f"{own.shape}, {opponents.shape} and {steps.shape}"
            raise InputError(f"own, opponents and steps must have shapes [B, N, 6], [B, M, 6] and [B], not {shapes}")
        if self.memory_size:
            raise InputError("this player has memory, so its probabilities depend on the episode so far: use explain")
        return self.explain(observation(own, opponents, steps, max_steps), self.blank_memory(*own.shape[:2])).probs


class NetworkPolicy(Policy):
    """A network, frozen unless a learner holds it.

    It samples its actions, at its `temperature`. If it is `greedy`, it takes the likeliest or, with chance `epsilon`,
    any.
    """

    def __init__(self, network: Network, device: torch.device | str = "cpu") -> None:
        self.device = torch.device(device)
        self.network = network.to(self.device)
        self.scale = ValueScale().to(self.device)
        self.memory_size, self.greedy, self.epsilon = network.memory_size, False, 0.0
        self.temperature = 1.0
        self.trained_values = True, not network.architecture.published  # until a learner says otherwise
        self.takes_signal = network.takes_signal
        self.actions = Actions(network.choices, network.continuous)  # as the game lists them, once it has adapted
        self.agents = self.state_size = 0  # of its team and of the global state, which a training tells its learner
        self._matches: list[tuple[TeamSpace, Reordering | None]] = []  # the last few, with the one in use at the end

    def adapt(self, space: TeamSpace) -> None:
        if not self.network.architecture.groups or (self._matches and self._matches[-1][0] is space):
            return
        known = [match for match in self._matches if match[0] is space]
        match = known[0] if known else (space, match_parts(self.network.architecture, space))
        self.network.set_reordering(match[1])
        self._matches, self.actions = [*self._matches[-3:], match], space.actions

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        grid, shape = seen["alive"].shape, self.actions.shape
        # An observation that brings "noise" of its own decides the draw, so that two policies can have the same luck.
        seen = {"noise": rng.random((*grid, *shape), np.float32)} | self._with_memory(seen, memory)
        if not (mirror := self.network.mirror):
            return self._act(seen)
        decision = self._act(mirror_arrays(mirror, seen))
        return replace(decision, actions=mirror_actions(mirror, seen, decision.actions))

    def _act(self, seen: Observation) -> Decision:
        kernels = self.route().kernels
        move = partial(self._on_kernels, kernels) if kernels else self._in_torch
        if len(jobs := self.jobs(*seen["alive"].shape)) == 1:
            return Decision(*move(seen))
        parts = parallel_map(lambda games: move(select_games(seen, games)), jobs)
        return Decision(*map(np.concatenate, zip(*parts, strict=True)))

    def known_values(self, seen: Observation) -> tuple[bool, bool]:
        lacks_state = self.network.architecture.state_size and "state" not in seen
        return (False, False) if lacks_state else self.trained_values

    def route(self, ppo_loss: bool = True) -> Route:
        """How it acts, or learns, as its network now stands."""
        sampled = not self.greedy and self.temperature == 1 and type(self).choice is NetworkPolicy.choice
        return choose_route(self.network, sampled=sampled, ppo_loss=ppo_loss)

    def _on_kernels(self, kernels: Kernels, seen: Observation) -> tuple[np.ndarray, ...]:
        return kernels.act(seen, self.scale.mean.numpy(), self.scale.variance.numpy())

    @torch.inference_mode()
    def _in_torch(self, seen: Observation) -> tuple[np.ndarray, ...]:
        inputs = self.to_device(seen)
        output = self.network.as_given(inputs)
        choice = self.choice(output, inputs)
        drawn = choice.sample(inputs["noise"])
        fields = choice.log_prob(drawn), self.scale.restore(output.values), output.memory, drawn.float()
        columns = [torch.atleast_3d(field).permute(2, 0, 1) for field in fields if field is not None]
        moves = torch.cat(columns).cpu().numpy().transpose(1, 2, 0)  # side by side, to leave a GPU in one transfer
        actions = moves[..., 3 + self.memory_size :].reshape(drawn.shape).astype(self.actions.dtype)
        return actions, moves[..., 3 : 3 + self.memory_size], moves[..., 0], moves[..., 1:3]

    @torch.inference_mode()
    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        inputs = self.to_device(self._with_memory(seen, memory))
        output = self.network(inputs, attention=True)
        fields = self.scale.restore(output.values), output.team_attention, output.opponent_attention
        arrays = (None if field is None else field.contiguous().cpu().numpy() for field in fields)
        return Insight(self.choice(output, inputs).probs().contiguous().cpu().numpy(), *arrays)

    def choice(self, output: Output, inputs: Inputs) -> Categorical | Product:
        """The distribution from which it draws its actions."""
        choice = self.network.choice(output, inputs)
        if self.greedy:
            return choice.greedy(self.epsilon)
        return choice if self.temperature == 1 else choice.tempered(self.temperature)

    def _with_memory(self, seen: Observation, memory: np.ndarray) -> Observation:
        return seen | {"memory": memory} if self.memory_size else seen

    def jobs(self, games: int, agents: int) -> list[slice]:
        """How to cut a batch into forward passes."""
        if self.device.type != "cpu":
            return [slice(games)]
        cost = agents * self.network.cost
        return split(games, least=_FEWEST_AGENTS // cost, most=max(_MOST_AGENTS // cost, 1))

    def to_device(self, arrays: dict[str, np.ndarray]) -> Inputs:
        tensors: dict[str, Tensor] = {key: torch.from_numpy(array) for key, array in arrays.items()}
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):  # a new thread starts on GPU 0, and pinning would claim memory there
                return {key: tensor.pin_memory().to(self.device, non_blocking=True) for key, tensor in tensors.items()}
        return tensors

    def snapshot(self) -> "NetworkPolicy":
        """A copy that shares nothing with this policy."""
        snapshot = copy.deepcopy(self)
        snapshot.epsilon = 0.0
        return snapshot

    def with_temperature(self, temperature: float) -> "NetworkPolicy":
        """A copy that samples at this temperature, in place of its own. At 0 it takes its likeliest actions."""
        snapshot = self.snapshot()
        snapshot.greedy, snapshot.temperature = not temperature, float(temperature) or 1.0
        return snapshot

    def with_mirror(self, mirror: Mirror | None) -> "NetworkPolicy":
        """A copy that plays in this mirror, or in none, in place of its own."""
        snapshot = self.snapshot()
        snapshot.network.mirror = mirror
        snapshot.takes_signal = snapshot.network.takes_signal
        return snapshot

    def save(self, path: str | Path, team: str | None = None, *, overwrite: bool = False) -> Path:
        """Write a file that is a PLAYER for `team`, or else for any team that the network fits."""
        if (path := expanded(path)).exists() and not overwrite:
            raise InputError(f"{path} exists: choose another path, or give overwrite=True")
        save_checkpoint(path, {team or ANY_TEAM: self.state_dict()}, settings={}, training={})
        return path

    def state_dict(self) -> dict[str, Any]:
        def copied(module: torch.nn.Module) -> dict[str, Tensor]:
            return {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}

        return {
            "architecture": msgspec.to_builtins(architecture_of(self.network)),
            "weights": copied(self.network),
            "value_scale": copied(self.scale),
            "greedy": self.greedy,
            "trained_values": list(self.trained_values),
        } | ({"temperature": self.temperature} if self.temperature != 1 else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["weights"])
        self.scale.load_state_dict(state["value_scale"])
        self.greedy, self.temperature = bool(state["greedy"]), float(state.get("temperature", 1))
        if not 0 < self.temperature <= MOST_TEMPERATURE:
            raise InputError(f"its temperature is {self.temperature}")
        own, team = state["trained_values"]
        self.trained_values = bool(own), bool(team)

    @classmethod
    def from_state_dict(cls, state: dict[str, Any], device: torch.device | str = "cpu") -> "NetworkPolicy":
        policy = cls(build_network(read_architecture(state["architecture"])), device)
        policy.load_state_dict(state)
        return policy
