"""The seam between the players and everything that seats them."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from fortattack.arena import Observation, select_games
from fortattack.errors import InputError
from fortattack.fort_arena import observation
from fortattack.threads import parallel_map, split
from master.moments import ValueScale
from models.actions import Categorical
from models.build import build_network
from models.network import Inputs, Network

# On a CPU, a forward pass needs this many agents to pay for its Python, and past this many it falls out of cache.
_FEWEST_AGENTS, _MOST_AGENTS = 1_000, 12_000


@dataclass(frozen=True)
class Decision:
    """A policy's move for B games of N agents. Only a network has the last two, which a learner needs."""

    actions: np.ndarray  # int [B, N]
    memory: np.ndarray  # [B, N, memory_size]
    log_prob: np.ndarray | None = None  # [B, N]
    values: np.ndarray | None = None  # [B, N, 2]: the agent's own return, and its team's score


@dataclass(frozen=True)
class Insight:
    """What lies behind a move. Only a network has the last three."""

    probs: np.ndarray  # [B, N, actions]
    values: np.ndarray | None = None  # [B, N, 2]
    team_attention: np.ndarray | None = None  # [B, rounds, heads, N, N]
    opponent_attention: np.ndarray | None = None  # [B, 1, heads, N, M]


class Policy(ABC):
    """Plays every agent of a team. Whoever seats it in fewer slots ignores the other agents' actions."""

    memory_size = 0

    @abstractmethod
    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        """Action probabilities, and attention where there is any. It draws nothing, so watching cannot change play."""

    @abstractmethod
    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        """Actions for B games, with all chance taken from `rng`. Several threads may call this at once."""

    def blank_memory(self, games: int, agents: int) -> np.ndarray:
        return np.zeros((games, agents, self.memory_size), np.float32)

    def action_probs(self, own: ArrayLike, opponents: ArrayLike, steps: ArrayLike, max_steps: int = 100) -> np.ndarray:
        """FortAttack's rows [B, N, 6] and [B, M, 6], and the steps played so far [B] -> probabilities [B, N, 8]."""
        own, opponents, steps = np.asarray(own), np.asarray(opponents), np.asarray(steps)
        if any(rows.ndim != 3 or rows.shape[2] != 6 or steps.shape != rows.shape[:1] for rows in (own, opponents)):
            shapes = f"{own.shape}, {opponents.shape} and {steps.shape}"
            raise InputError(f"own, opponents and steps must have shapes [B, N, 6], [B, M, 6] and [B], not {shapes}")
        return self.explain(observation(own, opponents, steps, max_steps), self.blank_memory(*own.shape[:2])).probs


class NetworkPolicy(Policy):
    """A network that samples its actions. It is frozen unless a learner holds it."""

    def __init__(self, network: Network, device: torch.device | str = "cpu") -> None:
        self.device = torch.device(device)
        self.network = network.to(self.device)
        self.scale = ValueScale().to(self.device)

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        seen = seen | {"noise": rng.random(seen["alive"].shape, np.float32)}
        parts = parallel_map(lambda games: self._sample(select_games(seen, games)), self.jobs(*seen["alive"].shape))
        moves = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return Decision(moves[..., 0].astype(np.int64), memory, moves[..., 1], moves[..., 2:])

    @torch.inference_mode()
    def _sample(self, seen: Observation) -> np.ndarray:
        """[B, N, 4]: the action, its log-probability and both values, together so that they cross in one transfer."""
        inputs = self.to_device(seen)
        output = self.network(inputs)
        choice = Categorical(output.logits, inputs.get("action_mask"))
        actions = choice.sample(inputs["noise"])
        columns = [actions.float(), choice.log_prob(actions), *self.scale.restore(output.values).unbind(-1)]
        return torch.stack(columns).cpu().numpy().transpose(1, 2, 0)

    @torch.inference_mode()
    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        inputs = self.to_device(seen)
        logits, values, *attention = self.network(inputs, attention=True)
        fields = Categorical(logits, inputs.get("action_mask")).probs(), self.scale.restore(values), *attention
        return Insight(*(field.contiguous().cpu().numpy() for field in fields if field is not None))

    def jobs(self, games: int, agents: int) -> list[slice]:
        """How to cut a batch into forward passes."""
        if self.device.type != "cpu":
            return [slice(games)]
        return split(games, least=_FEWEST_AGENTS // agents, most=_MOST_AGENTS // agents)

    def to_device(self, arrays: dict[str, np.ndarray]) -> Inputs:
        tensors: dict[str, Tensor] = {key: torch.from_numpy(array) for key, array in arrays.items()}
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):  # a new thread starts on GPU 0, and pinning would claim memory there
                return {key: tensor.pin_memory().to(self.device, non_blocking=True) for key, tensor in tensors.items()}
        return tensors

    def snapshot(self) -> "NetworkPolicy":
        """A copy that shares nothing with this policy."""
        return copy.deepcopy(self)

    def state_dict(self) -> dict[str, Any]:
        def copied(module: torch.nn.Module) -> dict[str, Tensor]:
            return {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}

        architecture = dict(self.network.architecture)
        return {"architecture": architecture, "weights": copied(self.network), "value_scale": copied(self.scale)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["weights"])
        self.scale.load_state_dict(state.get("value_scale") or ValueScale().state_dict())

    @classmethod
    def from_state_dict(cls, state: dict[str, Any], device: torch.device | str = "cpu") -> "NetworkPolicy":
        policy = cls(build_network(state["architecture"]), device)
        policy.load_state_dict(state)
        return policy
