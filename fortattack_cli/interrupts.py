"""Ctrl-C as a plain KeyboardInterrupt, wherever it lands."""

import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

# Compiled code calls these back, and either loses their exceptions or turns them into a SystemError.
_CALLED_FROM_C = "numba.core.serialize", "llvmlite.binding", "weakref"
_SECONDS_TO_WAIT = 0.005


@contextmanager
def plain_interrupts() -> Iterator[None]:
    """Where the signal is ignored or taken, as in a background job or another program's thread, it stays so."""
    is_ours = threading.current_thread() is threading.main_thread()
    is_ours &= signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_ours:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        yield
    except Exception as error:
        if _follows_an_interrupt(error):
            raise KeyboardInterrupt from None
        raise
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _interrupt(number: int, frame: FrameType | None) -> None:
    modules = (str(each.f_globals.get("__name__")) for each, _ in traceback.walk_stack(frame))
    if not any(module.startswith(_CALLED_FROM_C) for module in modules):
        raise KeyboardInterrupt
    threading.Timer(_SECONDS_TO_WAIT, signal.raise_signal, [number]).start()


def _follows_an_interrupt(error: BaseException | None) -> bool:
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
