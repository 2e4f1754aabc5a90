"""The arguments of a Godot game, and the command that starts it."""

import ipaddress
import os
import shutil
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.files import expanded
from fortattack.utils.settings import Settings, check_count, declared

_LOOPBACK, _DEBIAN_ENGINE = "127.0.0.1", "godot3-server"


class GodotSettings(Settings, frozen=True, kw_only=True):
    """Only text can start a program or listen beyond loopback, because a checkpoint hands down its numbers."""

    game: Annotated[str, Meta(description="an exported game, or a project's folder")] = ""
    engine: Annotated[str, Meta(description="the program that runs a project's folder")] = _DEBIAN_ENGINE
    args: Annotated[tuple[str, ...], Meta(description="more words for the command line")] = ()
    copies: Annotated[int | None, Meta(description="independent games in the scene; the first is played")] = None
    cameras: Annotated[bool, Meta(description="pictures of [3 or 4, height, width] are from camera sensors")] = True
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


def checked_settings(arguments: dict[str, Any]) -> GodotSettings:
    known = [setting.name for setting in declared(GodotSettings)]
    if name := next((name for name in arguments if name not in known), None):
        raise InputError(f"a Godot game takes no argument {name}{did_you_mean(name, known) or ': remove it'}")
    settings = GodotSettings(**arguments)
    if bool(settings.game) == (settings.port is not None):
        raise InputError("give either game, the path of a Godot game to start, or port, to wait for one that you start")
    if settings.copies is not None:
        check_count("copies", settings.copies)
    check_count("port", settings.port or 0, least=0, most=65535)
    try:
        ipaddress.IPv4Address(settings.host)
    except ValueError:
        raise InputError(f"host cannot be {settings.host!r}: expected an IPv4 address, such as {_LOOPBACK}") from None
    if settings.game and settings.host != _LOOPBACK:
        raise InputError(f"a game that is started here connects to {_LOOPBACK}: remove host")
    if (settings.env_config or settings.agents_config) and not settings.b_ace:
        raise InputError("env_config and agents_config are for B-ACE: set b_ace to true, or remove them")
    return settings


def command_for(settings: GodotSettings, draws: bool = False) -> list[str]:
    """A game that `draws` opens a window, without which Godot renders no camera."""
    game = _program_in(expanded(settings.game).absolute())
    if (game / "project.godot").is_file():
        named = os.path.expanduser(settings.engine)  # noqa: PTH111  # a Path would drop ./
        if not (engine := shutil.which(named) or (Path(named).is_dir() and shutil.which(_program_in(Path(named))))):
            install = f"run `sudo apt-get install {_DEBIAN_ENGINE}`, or " if settings.engine == _DEBIAN_ENGINE else ""
            raise InputError(f"{settings.engine} is not installed: {install}set engine to the path of your Godot")
        command = [str(engine), "--path", str(game)]
    elif shutil.which(game):
        command = [str(game)]
    else:
        cure = "make it executable" if game.is_file() else "give an exported game, or a folder with a project.godot"
        raise InputError(f"{game} is no Godot game that can be started: {cure}")
    command += settings.args
    command += [] if settings.show_window or draws else ["--headless", "--disable-render-loop"]
    command += ["--fixed-fps", str(settings.fixed_fps)] if settings.fixed_fps else []
    return command + ([f"--action_repeat={settings.action_repeat}"] if settings.action_repeat else [])


def _program_in(path: Path) -> Path:
    """On macOS, an export is a folder X.app. Its program keeps the project's name if the folder is renamed."""
    programs = list(path.glob("Contents/MacOS/[!.]*"))
    return next((each for each in programs if each.name == path.stem), min(programs, default=path))
