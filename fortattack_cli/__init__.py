"""The `fortattack` command: parsing and printing. Commands import torch and Numba only once they run."""

import io
import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Sequence

from fortattack_cli.interrupts import plain_interrupts
from fortattack_cli.packages import imported_namesake, prefer_own_packages

__all__ = ["main"]

_SECONDS_FOR_THE_FIRST_RANK = 5

prefer_own_packages()  # on import, so that it also holds in the processes that --seeds starts


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. It returns 0, or 2 for a user's mistake, 1 for a failure, and 130 after Ctrl-C."""
    for stream in ("stdin", "stdout", "stderr"):  # one that is closed gets a sink, so that no file takes its number
        if getattr(sys, stream) is None:
            setattr(sys, stream, open(os.devnull, "r+"))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":  # Windows pipes lack most scripts
        sys.stdout.reconfigure(errors="backslashreplace")
    if clash := imported_namesake():
        return _fail(clash, 2)
    return guarded(lambda: _run(argv))


def guarded(work: Callable[[], int | None]) -> int:
    """Do `work` and return an exit status. Errors that are no bug of ours become one line, or none."""
    try:
        with plain_interrupts():
            from fortattack.utils.errors import flags_in_errors

            with flags_in_errors():
                status = work() or 0
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader has left, as `head` does. Python flushes again at exit, so give it a sink.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MemoryError:
        return _fail("out of memory: ask for fewer games, episodes or agents", 1)
    except Exception as error:
        # Imported above, Ctrl-C would give a traceback.
        from fortattack.utils.errors import DivergedError, GameError, InputError, flags_in_errors, is_gpu_full
        from fortattack.utils.plugins import raised_inside

        if isinstance(error, GameError):  # with the game's own traceback
            print(f"fortattack: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
            return 1
        if isinstance(error, InputError | DivergedError):
            with flags_in_errors():
                return _fail(error, 2 if isinstance(error, InputError) else 1)
        if is_gpu_full(error):
            return _fail("out of GPU memory: free some, lower --num-games or the episodes, or use --device cpu", 1)
        if raised_inside(error):
            traceback.print_exc()
            return 1
        if not isinstance(error, OSError):
            raise
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error, 1)
    return status


def _run(argv: Sequence[str] | None) -> int | None:
    from fortattack_cli.parser import build_parser, import_plugins

    try:
        arguments = build_parser().parse_args(argv)
    except SystemExit:  # after --help
        return 0
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"fortattack: {message}", file=sys.stderr)
        import_plugins(arguments)
        return arguments.run(arguments)


def _fail(cause: object, status: int) -> int:
    # Ranks mostly fail alike, and torchrun ends them all when one exits. So the others speak only if they are alone.
    if os.environ.get("LOCAL_RANK", "0") != "0":
        time.sleep(_SECONDS_FOR_THE_FIRST_RANK)
    print("fortattack:", " ".join(str(cause).splitlines()), file=sys.stderr)
    return status
