"""One recorded episode of FortAttack, with the attention behind each move, as pictures, a page or files."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from eval.outputs import save_arrays
from eval.replays.attention import Attention, attention_arrays
from fortattack.game.drawing import Focus, draw_frame
from fortattack.game.rules import ALIVE, ATTACKERS, GUARDS, Outcome, Rules
from fortattack.game.sight import Sight
from fortattack.utils.errors import InputError
from fortattack.utils.files import atomic_write
from fortattack.utils.settings import check_count


@dataclass(frozen=True, eq=False)
class Replay:
    """Agents are numbered as in the game, guards first. Whatever has a row for each step belongs to `states[t]`."""

    states: np.ndarray  # float64 [steps + 1, agents, 6]
    actions: np.ndarray  # int [steps, agents]
    outcome: int
    num_guards: int
    rules: Rules = field(default_factory=Rules)
    players: dict[str, str] = field(default_factory=dict)  # a name for each team
    attention: dict[str, Attention] = field(default_factory=dict)  # by team; a script or an MLP has none
    probs: np.ndarray | None = None  # [steps, agents, 8]
    values: np.ndarray | None = None  # [steps, agents, 2]: own return, team's score; NaN where a player estimates none
    stand_ins: dict[int, str] = field(default_factory=dict)  # names, by agent
    sight: Sight = field(default_factory=Sight)
    visible: np.ndarray | None = None  # bool [steps, agents, agents], under limited sight: row i is whom agent i sees

    def frames(self, agent: int | None = None) -> Iterator[np.ndarray]:
        """A picture (uint8 [H, W, 3]) of each state, with `agent`'s attention: the last round's, averaged over heads.

        By default that is the longest-lived agent with attention. If there is none, the pictures show the game alone.
        """
        if agent is None:
            agent = self._longest_lived()
        else:
            agent = check_count("agent", agent, least=0, most=self.states.shape[1] - 1)
            if not self.attends(agent):
                raise InputError(
                    f"agent {agent} has no attention to show, as with a script or an MLP: name another, or none"
                )
        return (self._frame(step, agent) for step in range(len(self.states)))

    def save_states(self, path: Path) -> Path:
        """Write `states` as the original's `--out-file` did. Returns the file: `path`, with .npy added if need be."""
        path = _with_suffix(path, ".npy")
        with atomic_write(path) as draft:
            np.save(draft, np.asarray(self.states, np.float64), allow_pickle=False)
        return path

    def save_attention(self, path: Path) -> Path:
        """Write `<team>_teammates` and `<team>_opponents`, and the episode that they belong to, to a .npz file."""
        if not self.attention:
            raise InputError("neither team has attention to save: let a trained network play one of them")
        arrays: dict[str, Any] = {name: getattr(self, name) for name in ("states", "actions", "outcome", "num_guards")}
        return save_arrays(_with_suffix(path, ".npz"), arrays | attention_arrays(self.attention))

    def attends(self, agent: int) -> bool:
        """A script that stands in for one of a network's agents leaves that agent's rows zero."""
        attention, slot = self.attention.get(self._team(agent)), self._slot(agent)
        return attention is not None and any(weights[..., slot, :].any() for weights in vars(attention).values())

    def _longest_lived(self) -> int | None:
        lifetimes = np.count_nonzero(self.states[..., ALIVE], axis=0)
        attending = [agent for agent in range(len(lifetimes)) if self.attends(agent)]
        return max(attending, key=lambda agent: lifetimes[agent], default=None)

    def _repr_html_(self) -> str:
        from eval.page import inline  # which imports this module

        return inline([self])

    def _team(self, agent: int) -> str:
        return GUARDS if agent < self.num_guards else ATTACKERS

    def _slot(self, agent: int) -> int:
        return agent if agent < self.num_guards else agent - self.num_guards

    def _frame(self, step: int, agent: int | None) -> np.ndarray:
        last = step == len(self.actions)
        return draw_frame(
            self.states[step],
            self.num_guards,
            rules=self.rules,
            actions=None if last else self.actions[step],
            step=step,
            outcome=self.outcome if last else Outcome.PLAYING,
            focus=None if agent is None else self._focus(step, agent),
            players=self.players,
        )

    def _focus(self, step: int, agent: int) -> Focus:
        attention, slot = self.attention[self._team(agent)], self._slot(agent)
        return Focus(agent, _shown(attention.teammates, step, slot), _shown(attention.opponents, step, slot))


def _shown(weights: np.ndarray, step: int, slot: int) -> np.ndarray:
    steps, rounds, *_, others = weights.shape
    if step == steps or rounds == 0:  # nothing is chosen in the final state
        return np.zeros(others)
    return weights[step, -1, :, slot].mean(axis=0)


def _with_suffix(path: Path, suffix: str) -> Path:
    return Path(path if str(path).endswith(suffix) else f"{path}{suffix}")
