"""Ending a run cleanly when it is told to."""

import signal
import threading
from typing import Any

from master.master import Callback, Master


class StopOnSignal(Callback):
    """Ctrl-C or SIGTERM lets the update finish, so that a last checkpoint is saved. A second Ctrl-C does not wait."""

    def __init__(self) -> None:
        self.exit_status = 0  # as a shell reports the signal, if one came
        self._handlers: dict[int, Any] = {}

    def on_start(self, master: Master) -> None:
        def stop(number: int, frame: object) -> None:
            if self.exit_status and number == signal.SIGINT:
                raise KeyboardInterrupt
            self.exit_status = 128 + number
            master.stop()

        if threading.current_thread() is threading.main_thread():
            self._handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}

    def close(self) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
