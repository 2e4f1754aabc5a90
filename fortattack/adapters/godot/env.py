"""The PettingZoo face: which message is sent when."""

from typing import Any

from gymnasium import spaces
from pettingzoo import ParallelEnv

from fortattack.adapters.godot import b_ace
from fortattack.adapters.godot.agents import AgentTable
from fortattack.adapters.godot.client import Client
from fortattack.adapters.godot.messages import Call, parse
from fortattack.adapters.godot.settings import GodotSettings, checked_settings, command_for
from fortattack.utils.errors import GameError, InputError
from fortattack.utils.settings import check_count

_HANDSHAKE = {"type": "handshake", "major_version": "0", "minor_version": "7"}


def parallel_env(**arguments: Any) -> "GodotEnv":
    """One game in a process of its own, which starts when first needed. The keywords are those of `GodotSettings`."""
    return GodotEnv(checked_settings(arguments))


class GodotEnv(ParallelEnv):
    """The game gets zeros for an agent that is done, until all are.

    Such an agent leaves `agents`, except in B-ACE: that pays the dead at the mission's end, which they must learn from.
    """

    metadata = {"name": "godot", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(self, settings: GodotSettings) -> None:
        self._settings, self._command = settings, command_for(settings) if settings.game else []
        self._client = Client(settings.game, settings.timeout, settings.max_message_bytes)
        self._table: AgentTable | None = None
        self._episodes = self._steps = 0
        self._reset_may_set_done = True
        self._acting: list[str] = []
        self.agents: list[str] = []

    @property
    def possible_agents(self) -> list[str]:
        return list(self._started().played)

    def observation_space(self, agent: str) -> spaces.Dict:
        return self._started().agents[agent].observations

    def action_space(self, agent: str) -> spaces.Dict:
        return self._started().agents[agent].actions

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        """The protocol seeds a game only at its start, so a first seed starts it anew. A game may ignore later ones."""
        seeded = {} if seed is None else {"seed": check_count("seed", seed, least=0, most=2**63 - 1)}
        if seeded and self._command and self._table and self._client.is_open and not self._episodes:
            self._end_process()
        table = self._started(seeded.get("seed", 0))
        with self._client.asking({"type": "reset", **seeded}) as reply:
            self.agents, self._acting = list(table.played), table.played
            self._episodes, self._steps = self._episodes + 1, 0
            return table.read_reset(reply)

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not (self._table and self.agents):
            raise InputError("no episode is under way: call reset")
        self._steps += 1
        observations, rewards, done, infos = self._first_step(actions) if self._steps == 1 else self._act(actions)
        self._acting = [name for name in self._acting if not done[name]]
        if self._settings.b_ace:
            done = dict.fromkeys(done, not self._acting)
        self.agents = [name for name in done if not done[name]]
        truncations = {name: done[name] and infos[name].get("truncated") is True for name in done}
        return observations, rewards, {name: done[name] and not truncations[name] for name in done}, truncations, infos

    def call(self, method: str) -> Any:
        """What the game returns from calling `method` on its agents."""
        self._started()
        with self._client.asking({"type": "call", "method": method}) as reply:
            return parse(reply, Call).returns

    def close(self) -> None:
        self._client.close()

    def _act(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict]:
        table = self._started()
        with self._client.asking({"type": "action", "action": table.rows(actions, self._acting)}) as reply:
            return table.read_step(reply, self.agents)

    def _first_step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict]:
        """Some games set `done` whenever they reset, and the plugin clears it only by sending it with a step.

        So if all are done at once, the actions are held for another step, which tells. That stops once the game has
        begun a later episode without `done`.
        """
        _, rewards, done, _ = first = self._act(actions)
        if not all(done.values()):
            self._reset_may_set_done = self._episodes == 1
        elif self._reset_may_set_done:
            observations, more, done, infos = self._act(actions)
            if not all(done.values()):
                return observations, {name: rewards[name] + more[name] for name in rewards}, done, infos
        return first

    def _started(self, seed: int = 0) -> AgentTable:
        """Only a running game tells that it has cameras. It is then started again, with a window."""
        if self._table:
            return self._table
        table = self._connect(seed)
        if table.has_cameras and self._command and self._command != command_for(self._settings, draws=True):
            self._end_process()
            self._command = command_for(self._settings, draws=True)
            try:
                table = self._connect(seed)
            except GameError as error:
                cure = "Its cameras need a display: on a server, run under xvfb-run."
                raise GameError(f"{error}\n{cure}") from None
        self._table = table
        return table

    def _connect(self, seed: int) -> AgentTable:
        given = self._settings
        config = [b_ace.config_message(given, seed)] if given.b_ace else []
        command = self._command and [*self._command, *b_ace.seed_words(given, seed), f"--env_seed={seed}"]
        self._client.connect(command, given.host, given.port or 0, given.start_timeout)
        most_numbers = given.max_message_bytes // 2  # a digit and a comma each
        with self._client.asking(_HANDSHAKE, *config, {"type": "env_info"}, timeout=given.start_timeout) as reply:
            table = AgentTable(reply, most_numbers, given.copies, given.cameras)
        if given.b_ace:
            for agent in table.agents.values():
                b_ace.mend_actions(agent.actions)
        return table

    def _end_process(self) -> None:
        self._client.close()
        self._client = Client(self._settings.game, self._settings.timeout, self._settings.max_message_bytes)
        self._table = None
