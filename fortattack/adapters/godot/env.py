"""The PettingZoo face: which message is sent when."""

from typing import Any

from gymnasium import spaces
from pettingzoo import ParallelEnv

from fortattack.adapters.godot.agents import AgentTable
from fortattack.adapters.godot.client import Client
from fortattack.adapters.godot.messages import Call, parse
from fortattack.adapters.godot.settings import GodotSettings, checked_settings, command_for
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count

_HANDSHAKE = {"type": "handshake", "major_version": "0", "minor_version": "7"}


def parallel_env(**arguments: Any) -> "GodotEnv":
    """One game in a process of its own, which starts when first needed. The keywords are those of `GodotSettings`."""
    return GodotEnv(checked_settings(arguments))


class GodotEnv(ParallelEnv):
    """An agent that is done stays out until all are. The game gets zeros for it."""

    metadata = {"name": "godot", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(self, settings: GodotSettings) -> None:
        self._settings, self._command = settings, command_for(settings) if settings.game else []
        self._client = Client(settings.game, settings.timeout, settings.max_message_bytes)
        self._table: AgentTable | None = None
        self._has_played = False
        self.agents: list[str] = []

    @property
    def possible_agents(self) -> list[str]:
        return list(self._started().agents)

    def observation_space(self, agent: str) -> spaces.Dict:
        return self._started().agents[agent].observations

    def action_space(self, agent: str) -> spaces.Dict:
        return self._started().agents[agent].actions

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        """The protocol seeds a game only at its start, so a first seed starts it anew. A game may ignore later ones."""
        seeded = {} if seed is None else {"seed": check_count("seed", seed, least=0, most=2**63 - 1)}
        if seeded and self._command and self._table and self._client.is_open and not self._has_played:
            self._client.close()
            self._client = Client(self._settings.game, self._settings.timeout, self._settings.max_message_bytes)
            self._table = None
        table = self._started(seeded.get("seed", 0))
        with self._client.asking({"type": "reset", **seeded}) as reply:
            self.agents, self._has_played = list(table.agents), True
            return table.read_reset(reply)

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not (self._table and self.agents):
            raise InputError("no episode is under way: call reset")
        with self._client.asking({"type": "action", "action": self._table.rows(actions, self.agents)}) as reply:
            observations, rewards, done, infos = self._table.read_step(reply, self.agents)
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

    def _started(self, seed: int = 0) -> AgentTable:
        if not self._table:
            given, command = self._settings, self._command and [*self._command, f"--env_seed={seed}"]
            self._client.connect(command, given.host, given.port or 0, given.start_timeout)
            config = {"type": "config", "env_config": given.env_config, "agents_config": given.agents_config}
            greeting: list[dict] = [_HANDSHAKE, *([config] if given.b_ace else []), {"type": "env_info"}]
            with self._client.asking(*greeting, timeout=given.start_timeout) as reply:
                self._table = AgentTable(reply, most_numbers=given.max_message_bytes // 2)  # a digit and a comma each
        return self._table
