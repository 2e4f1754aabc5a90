"""One Godot RL game's process and socket. A message is a 4-byte little-endian length and then JSON."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import msgspec

from fortattack.adapters.godot.messages import Nonsense
from fortattack.envs.pettingzoo import reaper
from fortattack.utils.errors import GameError, InputError

_TIME_TO_QUIT = 2.0  # seconds, before a game is killed
_MOST_OUTPUT = 2**20  # bytes kept of what a game prints


class Client:
    """Any failure ends the game and all that it started. So does dropping the client, or the death of this process."""

    def __init__(self, game: str, timeout: float, max_bytes: int) -> None:
        self._name, self._timeout, self._max_bytes = f"the Godot game {game}".strip(), timeout, max_bytes
        self._socket: socket.socket | None = None
        self._process: subprocess.Popen | None = None
        self._held = ExitStack()
        self._release = weakref.finalize(self, _release, self._held, os.getpid())
        self._output = self._held.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115

    @property
    def is_open(self) -> bool:
        return self._release.alive

    def connect(self, command: Sequence[str], host: str, port: int, timeout: float) -> None:
        """Start `command` and wait for it to connect. With no command, wait for a game that the user starts."""
        with (
            self._watching(f"connect in {timeout:g} s: raise start_timeout if it is slow"),
            _listen(host, port) as door,
        ):
            port, deadline = door.getsockname()[1], time.monotonic() + timeout
            if command:
                self._launch([*command, f"--port={port}"])
            else:
                print(f"Waiting for a Godot game on {host}:{port}", file=sys.stderr, flush=True)
            while not self._socket:
                if self._process and self._process.poll() is not None:
                    raise ConnectionError
                door.settimeout(min(_left(deadline), 0.05))
                with suppress(TimeoutError):
                    self._socket = self._held.enter_context(door.accept()[0])
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    @contextmanager
    def asking(self, *messages: dict[str, Any], timeout: float = 0) -> Iterator[bytes]:
        """Send `messages` and give the one reply. `Nonsense` found in it becomes a `GameError`."""
        cure, timeout = "start_timeout" if timeout else "timeout", timeout or self._timeout
        with self._watching(f"answer {messages[-1]['type']} in {timeout:g} s: raise {cure} if it is slow"):
            assert self._socket
            deadline = time.monotonic() + timeout
            for message in messages:
                write_message(self._socket, message, deadline)
            yield read_message(self._socket, self._max_bytes, deadline)
        if self._output.tell() > _MOST_OUTPUT:
            self._output.truncate(self._output.seek(0))  # the game shares this position

    def close(self) -> None:
        try:
            if self.is_open and self._socket:
                with suppress(OSError, subprocess.TimeoutExpired):
                    write_message(self._socket, {"type": "close"}, time.monotonic() + _TIME_TO_QUIT)
                    if self._process:
                        self._process.wait(_TIME_TO_QUIT)
        finally:
            self._release()

    @contextmanager
    def _watching(self, duty: str) -> Iterator[None]:
        """`duty` completes "the game did not ..."."""
        if not self.is_open:
            raise GameError(f"{self._name} has ended: make a new game")
        try:
            yield
        except Nonsense as error:
            raise self._failure(f"sent {error}") from None
        except TimeoutError:
            has_died = self._process and self._process.poll() is not None  # and a child of it holds the socket open
            raise self._failure(self._fate() if has_died else f"did not {duty}") from None
        except ConnectionError:
            raise self._failure(self._fate()) from None
        except BaseException:  # Ctrl-C too: a reply left unread would be taken for the next one
            self._release()
            raise

    def _launch(self, command: list[str]) -> None:
        """The game leads a process group, which a reaper ends if this process is killed."""
        apart: dict[str, Any] = {"stdout": self._output, "stderr": self._output, "start_new_session": True}
        try:
            game = self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, **apart)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot start {command[0]} ({error}): give a program for this system") from None
        self._held.callback(game.wait)
        self._held.callback(reaper.end, [game.pid])
        watch = [sys.executable, "-I", "-S", reaper.__file__, str(game.pid)]
        self._held.callback(self._held.enter_context(subprocess.Popen(watch, stdin=subprocess.PIPE, **apart)).kill)

    def _fate(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            if self._process and (status := self._process.wait(1)) < 0:
                return f"died of signal {-status} ({signal.strsignal(-status)})"
            if self._process:
                return f"exited with status {status}"
        return "closed the connection"

    def _failure(self, cause: str) -> GameError:
        self._output.seek(max(self._output.tell() - 2000, 0))
        printed = self._output.read(2000).decode(errors="replace").strip()
        self._release()
        return GameError(f"{self._name} {cause}" + (f"\nIts last output:\n{printed}" if printed else ""))


def write_message(stream: socket.socket, message: dict[str, Any], deadline: float) -> None:
    body = msgspec.json.encode(message)
    stream.settimeout(_left(deadline))
    stream.sendall(len(body).to_bytes(4, "little") + body)


def read_message(stream: socket.socket, max_bytes: int, deadline: float) -> bytes:
    """The deadline is for the whole message, so a game that drips bytes cannot stretch it."""
    data, end = bytearray(), 4
    while len(data) < end:
        stream.settimeout(_left(deadline))
        if not (chunk := stream.recv(2**16)):
            raise ConnectionError
        data += chunk
        if len(data) >= 4 and (end := 4 + int.from_bytes(data[:4], "little")) > 4 + max_bytes:
            raise Nonsense(f"a message of {end - 4:,} bytes, over max_message_bytes ({max_bytes:,})")
    if len(data) > end:
        raise Nonsense("more than the one reply that was due, or a length that is too short")
    return bytes(data[4:])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on {host}:{port} ({cause}): give each game a free port, or 0") from None


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


def _release(held: ExitStack, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork that drops its copy
        held.close()
