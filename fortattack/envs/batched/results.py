"""From what a batched game's `step` gives to a `Transition` of full shapes, in arrays of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fortattack.envs.arena import TeamStep, Transition
from fortattack.utils.arrays import checked, described
from fortattack.utils.plugins import PluginError

DRAW = 0.5


def read_transition(given: Any, acted: Mapping[str, np.ndarray], late: np.ndarray, what: str) -> Transition:
    """`acted` is who was alive before the step: bool [B, N] by team. `late` (bool [B]) games are cut short, and draw.

    An agent that the game's end leaves neither terminated nor truncated is terminated.
    """
    if not isinstance(given, Transition):
        raise PluginError(f"{what} gave {described(given)}: expected a fortattack.Transition")
    if not (isinstance(given.teams, Mapping) and given.teams.keys() == acted.keys()):
        found = ", ".join(map(str, given.teams)) if isinstance(given.teams, Mapping) else described(given.teams)
        raise PluginError(f"{what} gave results for {found}: expected a dict of the teams {', '.join(acted)}")
    if not isinstance(given.facts, Mapping):
        raise PluginError(f"facts from {what} is {described(given.facts)}: expected a dict of arrays [B]")
    ended = _flags(given.done, late.shape, f"done from {what}")
    done, cut, teams = ended | late, late & ~ended, {}
    for team, alive in acted.items():
        result, source = given.teams[team], f"for {team} from {what}"
        if not isinstance(result, TeamStep):
            raise PluginError(f"the result {source} is {described(result)}: expected a fortattack.TeamStep")
        reward = _spread(result.reward, alive.shape, f"reward {source}").astype(np.float64)
        terminated = _flags(result.terminated, alive.shape, f"terminated {source}")
        truncated = (_flags(result.truncated, alive.shape, f"truncated {source}") | cut[:, None]) & alive & ~terminated
        score = _at_the_end(result.score, ended, f"score {source}") + DRAW * cut
        if len(wrong := score[(score != 0) & (score != DRAW) & (score != 1)]):
            raise PluginError(f"score {source} is {wrong[0]:g}: expected 1 for a win, 0.5 for a draw or 0 for a loss")
        teams[team] = TeamStep(reward, terminated | done[:, None] & ~truncated, truncated, score)
    facts = {str(name): _at_the_end(fact, done, f'"{name}" in facts from {what}') for name, fact in given.facts.items()}
    return Transition(teams, done, _flags(given.fair, late.shape, f"fair from {what}"), facts)


def _spread(value: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
    """One number may stand for all, and one for each game, as [B] or [B, 1], for its whole team."""
    if isinstance(value, int | float | np.generic) or getattr(value, "shape", None) in ((), shape[:1], (shape[0], 1)):
        value = np.broadcast_to(np.reshape(value, (-1, 1)[: len(shape)]), shape)
    return checked(value, shape, "f", what)


def _flags(value: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
    array = _spread(value, shape, what)
    if array.dtype != bool and ((array != 0) & (array != 1)).any():
        raise PluginError(f"{what} holds other numbers than 0 and 1: expected an array of bool")
    return array.astype(bool, order="C")


def _at_the_end(value: Any, done: np.ndarray, what: str) -> np.ndarray:
    """[B], with zeros for the games that go on, whatever was given for those."""
    if isinstance(value, np.ndarray) and value.shape == done.shape and value.dtype.kind == "f":
        value = np.where(done, value, 0)
    return np.where(done, _spread(value, done.shape, what), 0.0)
