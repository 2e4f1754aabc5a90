"""Whom one agent attends to."""

from dataclasses import dataclass

import numpy as np

from fortattack.utils.errors import InputError


@dataclass(frozen=True)
class Focus:
    agent: int  # among all agents, guards first
    teammates: np.ndarray  # weights [N] over its own team, itself included
    opponents: np.ndarray  # weights [M] over the other team


def ranked(focus: Focus, num_guards: int, num_agents: int) -> tuple[dict[int, float], dict[int, float]]:
    """The weights on teammates and on opponents, each keyed by index among all agents, heaviest first."""
    if not 0 <= focus.agent < num_agents:
        raise InputError(f"there is no agent {focus.agent}: choose from 0 to {num_agents - 1}")
    guards, attackers = range(num_guards), range(num_guards, num_agents)
    own, other = (guards, attackers) if focus.agent < num_guards else (attackers, guards)
    return _heaviest_first("teammates", own, focus.teammates), _heaviest_first("opponents", other, focus.opponents)


def _heaviest_first(name: str, agents: range, weights: np.ndarray) -> dict[int, float]:
    weights = np.asarray(weights, float)
    if weights.shape != (len(agents),) or not np.isfinite(weights).all():
        raise InputError(f"the focus needs {len(agents)} finite weights for {name}, with shape ({len(agents)},)")
    return {agents[i]: float(np.clip(weights[i], 0, 1)) for i in np.argsort(-weights, kind="stable")}
