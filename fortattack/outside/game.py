"""One PettingZoo game in a worker: who is alive, and what each step writes to the shared arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fortattack.errors import InputError
from fortattack.outside.memory import Arrays
from fortattack.outside.seat import Seat
from fortattack.outside.views import write_state
from fortattack.outside.winner import told_score

Table = Mapping[Any, Any]  # by agent


def check_tables(result: Any, method: str, *names: str) -> None:
    """Older versions of the API returned fewer."""
    tables = result if isinstance(result, tuple | list) else ()
    if len(tables) != len(names) or not all(isinstance(table, Mapping) for table in tables):
        raise InputError(f"the game's {method} must return {len(names)} dicts by agent: {', '.join(names)}")


class Game:
    """Before each step the arena zeroes "reward" and "truncated". From those and "alive" it works out the rest."""

    def __init__(self, env: Any, seats: list[Seat], arrays: Arrays, index: int, max_steps: int, scores: bool) -> None:
        self.env, self.seats = env, {seat.key: seat for seat in seats}
        self._max_steps, self._scores, self._steps = max_steps, scores, 0
        self._alive, self._truncated, self._told = (arrays[name][index] for name in ("alive", "truncated", "told"))
        self._reward = arrays["reward"][index].data  # a memoryview takes single numbers faster than an array does
        self._told.fill(np.nan)
        self._state = arrays["state"][index] if "state" in arrays else None
        self.living: list[Seat] = []
        self._ended: list[Seat] = []  # by the last step, so they still show their final observations
        self._agents: list[Any] = []  # as `env.agents` last was
        self._listed: list[Seat] = []  # their seats: the living, and any that the game ended but still lists

    def begin(self, observations: Table, infos: Table) -> None:
        """Take in what `env.reset` gave."""
        self._list_agents()
        if not self._listed:
            raise InputError("the game has no agents after reset: env.agents must list those that act first")
        for seat in {*self.living, *self._ended}.difference(self._listed):
            seat.clear()
        self._steps, self._ended = 0, []
        self._set_living(self._listed)
        self._show(observations, infos)
        if self._state is not None:
            write_state(self.env, self._state)

    def step(self, actions: list[Any]) -> None:
        result = self.env.step({seat.key: actions[seat.place] for seat in self._listed})
        if not self._steps:
            check_tables(result, "step", "observations", "rewards", "terminations", "truncations", "infos")
        observations, rewards, terminations, truncations, infos = result
        self._steps += 1
        self._pay(rewards)
        for seat in self._ended:
            seat.clear()
        self._ended = []
        if (
            any(terminations.values())
            or any(truncations.values())
            or list(self.env.agents) != self._agents
            or len(self.living) < len(self._listed)
            or self._steps >= self._max_steps
        ):
            self._settle(observations, terminations, truncations)
        self._show(observations, infos)
        if self._state is not None:
            write_state(self.env, self._state, needed=bool(self.living) or self._truncated.any())
        if self._scores and not self.living:
            self._tell_scores(infos)

    def _settle(self, observations: Table, terminations: Table, truncations: Table) -> None:
        """Work out who has ended and who has been born."""
        acted, lingering = self.living, set(self._listed).difference(self.living)
        self._list_agents()
        staying = [
            seat
            for seat in self._listed
            if not (terminations.get(seat.key) or truncations.get(seat.key))
            and (seat not in lingering or observations.get(seat.key) is not None)
        ]
        stays, time_up = set(staying), self._steps >= self._max_steps
        self._ended = [seat for seat in acted if time_up or seat not in stays]
        for seat in self._ended:
            self._truncated[seat.slot] = seat in stays or (truncations.get(seat.key) and not terminations.get(seat.key))
        self._set_living([] if time_up else staying)

    def _show(self, observations: Table, infos: Table) -> None:
        for seat in self.living:
            if (observation := observations.get(seat.key)) is None:
                raise InputError(f"{seat.name} is in env.agents, but the game gave it no observation")
            seat.show(observation, infos.get(seat.key))
        for seat in self._ended:
            if (observation := observations.get(seat.key)) is not None:  # or else its last one stands in
                seat.show(observation, infos.get(seat.key))

    def _pay(self, rewards: Table) -> None:
        for agent, reward in rewards.items():
            try:
                self._reward[self.seats[agent].slot] = reward
            except (KeyError, TypeError):
                seat, array = self._seat(agent), np.asarray(reward)
                if array.size != 1 or array.dtype.kind not in "biuf":
                    raise InputError(f"the reward of {agent} cannot be {reward!r}: expected one number") from None
                self._reward[seat.slot] = array.item()

    def _tell_scores(self, infos: Table) -> None:
        teams: dict[str, dict[str, Any]] = {}
        for seat in self.seats.values():
            teams.setdefault(seat.team, {})[seat.name] = infos.get(seat.key)
        self._told[:] = [np.nan if (score := told_score(*entry)) is None else score for entry in teams.items()]

    def _list_agents(self) -> None:
        self._agents = list(self.env.agents)
        self._listed = [self._seat(agent) for agent in self._agents]

    def _set_living(self, seats: list[Seat]) -> None:
        self.living = seats
        self._alive.fill(False)
        self._alive[[seat.slot for seat in seats]] = True

    def _seat(self, agent: Any) -> Seat:
        if agent not in self.seats:
            raise InputError(f"{agent} is not in the game's possible_agents: list there every agent that can appear")
        return self.seats[agent]
