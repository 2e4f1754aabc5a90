"""Serves a session to one tab on this machine: the page, and a WebSocket on which it sends moves."""

import asyncio
import json
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from aiohttp import WSMsgType, web

from eval.live.session import Session
from fortattack.utils.errors import InputError

_LOOPBACK = "127.0.0.1"
_SECONDS_TO_RETURN = 3.0  # after the tab has gone, as a reload looks the same at first
_MOST_BYTES = 16_384  # of a move
_TAKEN_OVER = 4000  # the code with which a tab is told that another has the game


def listen(port: int) -> socket.socket:
    """Port 0 is any that is free."""
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"cannot listen on port {port} ({reason}): choose another --port, or leave it out") from None


def serve(session: Session, page: str, listener: socket.socket, on_ready: Callable[[str], None]) -> None:
    """Until the session is finished or its tab is closed. `on_ready` is given the address.

    Ctrl-C lets a step end before it raises KeyboardInterrupt, so that what was played can be saved.
    """
    asyncio.run(_Server(session, page, listener).run(on_ready))


class _Server:
    def __init__(self, session: Session, page: str, listener: socket.socket) -> None:
        self._session, self._page, self._listener = session, page, listener
        self._port = listener.getsockname()[1]
        self._tab: web.WebSocketResponse | None = None
        self._ended = asyncio.Event()
        self._error: BaseException | None = None
        self._farewell: asyncio.TimerHandle | None = None

    async def run(self, on_ready: Callable[[str], None]) -> None:
        app = web.Application()
        app.add_routes([web.get("/", self._send_page), web.get("/moves", self._take_moves)])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        loop = asyncio.get_running_loop()
        try:
            with _on_interrupt(lambda: loop.call_soon_threadsafe(self._end, KeyboardInterrupt())):
                await web.SockSite(runner, self._listener).start()
                on_ready(f"http://{_LOOPBACK}:{self._port}/")
                await self._ended.wait()
        finally:
            if self._tab is not None:
                await self._tab.close()
            await runner.cleanup()
        if self._error:
            raise self._error

    def _end(self, error: BaseException | None = None) -> None:
        self._error = self._error or error
        self._ended.set()

    def _check_caller(self, request: web.Request, needs_origin: bool) -> str:
        """Returns the host. Any site can make a browser call this port, by its address or by the site's own name."""
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        suffix = "" if self._port == 80 else f":{self._port}"
        if host not in (_LOOPBACK + suffix, "localhost" + suffix):
            raise web.HTTPForbidden(text=f"This game is only at http://{_LOOPBACK}:{self._port}/")
        if origin != f"http://{host}" and (needs_origin or origin is not None):
            raise web.HTTPForbidden(text="This game takes moves only from its own page.")
        return host

    async def _send_page(self, request: web.Request) -> web.Response:
        host = self._check_caller(request, needs_origin=False)
        policy = (
            "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
            f"connect-src ws://{host}; frame-ancestors 'none'"
        )
        headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
        return web.Response(text=self._page, content_type="text/html", headers=headers)

    async def _take_moves(self, request: web.Request) -> web.WebSocketResponse:
        """The newest tab has the game."""
        self._check_caller(request, needs_origin=True)
        tab = web.WebSocketResponse(max_msg_size=_MOST_BYTES, compress=False, timeout=1)
        await tab.prepare(request)
        earlier, self._tab = self._tab, tab
        if self._farewell:
            self._farewell.cancel()
        if earlier is not None:
            await earlier.close(code=_TAKEN_OVER)
        try:
            await self._answer(tab)
            async for message in tab:
                if message.type == WSMsgType.TEXT and tab is self._tab:
                    self._session.play(_parsed(message.data))
                    await self._answer(tab)
        except Exception as error:  # the game's, which the command reports
            self._end(error)
        finally:
            if tab is self._tab:
                self._tab = None
                self._farewell = asyncio.get_running_loop().call_later(_SECONDS_TO_RETURN, self._end)
        return tab

    async def _answer(self, tab: web.WebSocketResponse) -> None:
        text = json.dumps(self._session.view(), allow_nan=False)
        with suppress(ConnectionError):  # the tab has just gone
            await tab.send_str(text)
        if self._session.is_finished:
            self._end()


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


@contextmanager
def _on_interrupt(stop: Callable[[], object]) -> Iterator[None]:
    """Calls `stop` at the first Ctrl-C or SIGTERM. A second acts as usual, in case the game hangs."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    before = {number: handler for number, handler in before.items() if handler not in (signal.SIG_IGN, None)}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def interrupt(*_: object) -> None:
        restore()
        stop()

    for number in before:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        restore()
