"""A game that speaks the Godot RL protocol, or B-ACE's dialect of it, as a PettingZoo game. See docs/godot.md."""

import ipaddress
import shutil
from pathlib import Path
from typing import Annotated, Any

from gymnasium import spaces
from msgspec import Meta
from pettingzoo import ParallelEnv

from fortattack.adapters.godot_client import Client
from fortattack.adapters.godot_messages import Call, Cast, parse
from fortattack.errors import InputError, did_you_mean
from fortattack.settings import Settings, check_count, declared

__all__ = ["parallel_env"]

_LOOPBACK, _DEBIAN_ENGINE = "127.0.0.1", "godot3-server"
_HANDSHAKE = {"type": "handshake", "major_version": "0", "minor_version": "7"}


class GodotSettings(Settings, frozen=True, kw_only=True):
    """Only text can start a program or listen beyond loopback, because a checkpoint hands down its numbers."""

    game: Annotated[str, Meta(description="an exported game, or a project's folder")] = ""
    engine: Annotated[str, Meta(description="the program that runs a project's folder")] = _DEBIAN_ENGINE
    args: Annotated[tuple[str, ...], Meta(description="more words for the command line")] = ()
    show_window: Annotated[bool, Meta(description="draw the game")] = False
    fixed_fps: Annotated[int, Meta(ge=0, description="frames in a simulated second (0: real time)")] = 60
    action_repeat: Annotated[int, Meta(ge=0, description="frames in a step (0: the game's own)")] = 0
    host: Annotated[str, Meta(description="the IPv4 address to listen on")] = _LOOPBACK
    port: Annotated[int | None, Meta(description="where to wait for a game that the user starts")] = None
    timeout: Annotated[float, Meta(gt=0, le=1e6, description="seconds for a request and its whole reply")] = 30.0
    start_timeout: Annotated[float, Meta(gt=0, le=1e6, description="seconds to connect, then for env_info")] = 60.0
    max_message_bytes: Annotated[int, Meta(ge=1, le=2**30, description="the longest reply")] = 2**24
    b_ace: Annotated[bool, Meta(description="send B-ACE's config message")] = False
    env_config: Annotated[dict[str, Any], Meta(description="for that message")] = {}  # noqa: RUF012
    agents_config: Annotated[dict[str, Any], Meta(description="for that message")] = {}  # noqa: RUF012


def parallel_env(**arguments: Any) -> "GodotEnv":
    """One game in a process of its own, which starts when first needed. The keywords are those of `GodotSettings`."""
    known = [setting.name for setting in declared(GodotSettings)]
    if name := next((name for name in arguments if name not in known), None):
        raise InputError(f"a Godot game takes no argument {name}{did_you_mean(name, known) or ': remove it'}")
    settings = GodotSettings(**arguments)
    if bool(settings.game) == (settings.port is not None):
        raise InputError("give either game, the path of a Godot game to start, or port, to wait for one that you start")
    check_count("port", settings.port or 0, least=0, most=65535)
    try:
        ipaddress.IPv4Address(settings.host)
    except ValueError:
        raise InputError(f"host cannot be {settings.host!r}: expected an IPv4 address, such as {_LOOPBACK}") from None
    if settings.game and settings.host != _LOOPBACK:
        raise InputError(f"a game that is started here connects to {_LOOPBACK}: remove host")
    if (settings.env_config or settings.agents_config) and not settings.b_ace:
        raise InputError("env_config and agents_config are for B-ACE: set b_ace to true, or remove them")
    return GodotEnv(settings)


def command_for(settings: GodotSettings) -> list[str]:
    game = Path(settings.game).expanduser().absolute()
    if (game / "project.godot").is_file():
        if not (engine := shutil.which(settings.engine)):
            install = f"run `sudo apt-get install {_DEBIAN_ENGINE}`, or " * (settings.engine == _DEBIAN_ENGINE)
            raise InputError(f"{settings.engine} is not installed: {install}set engine to the path of your Godot")
        command = [engine, "--path", str(game)]
    elif shutil.which(game):
        command = [str(game)]
    else:
        cure = "make it executable" if game.is_file() else "give an exported game, or a folder with a project.godot"
        raise InputError(f"{game} is no Godot game that can be started: {cure}")
    command += settings.args
    command += [] if settings.show_window else ["--headless", "--disable-render-loop"]
    command += ["--fixed-fps", str(settings.fixed_fps)] if settings.fixed_fps else []
    return command + ([f"--action_repeat={settings.action_repeat}"] if settings.action_repeat else [])


class GodotEnv(ParallelEnv):
    """An agent that is done stays out until all are. The game gets zeros for it."""

    metadata = {"name": "godot", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(self, settings: GodotSettings) -> None:
        self._settings, self._command = settings, command_for(settings) if settings.game else []
        self._client = Client(settings.game, settings.timeout, settings.max_message_bytes)
        self._cast: Cast | None = None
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
        if seeded and self._command and self._cast and self._client.is_open and not self._has_played:
            self._client.close()
            self._client = Client(self._settings.game, self._settings.timeout, self._settings.max_message_bytes)
            self._cast = None
        cast = self._started(seeded.get("seed", 0))
        with self._client.asking({"type": "reset", **seeded}) as reply:
            self.agents, self._has_played = list(cast.agents), True
            return cast.read_reset(reply)

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not (self._cast and self.agents):
            raise InputError("no episode is under way: call reset")
        with self._client.asking({"type": "action", "action": self._cast.rows(actions, self.agents)}) as reply:
            observations, rewards, done, infos = self._cast.read_step(reply, self.agents)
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

    def _started(self, seed: int = 0) -> Cast:
        if not self._cast:
            given, command = self._settings, self._command and [*self._command, f"--env_seed={seed}"]
            self._client.connect(command, given.host, given.port or 0, given.start_timeout)
            config = {"type": "config", "env_config": given.env_config, "agents_config": given.agents_config}
            greeting: list[dict] = [_HANDSHAKE, *([config] if given.b_ace else []), {"type": "env_info"}]
            with self._client.asking(*greeting, timeout=given.start_timeout) as reply:
                self._cast = Cast(reply, most_numbers=given.max_message_bytes // 2)  # a digit and a comma each
        return self._cast
