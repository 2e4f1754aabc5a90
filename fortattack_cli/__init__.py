"""The `fortattack` command: parsing and printing. Commands import torch and Numba only once they run."""

import os
import sys
import time
from collections.abc import Sequence

from fortattack_cli.packages import prefer_own_packages

__all__ = ["main"]

_SECONDS_FOR_THE_FIRST_RANK = 5


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. It returns 0, or 2 for a user's mistake, 1 for a failure, and 130 after Ctrl-C."""
    try:
        return _run(argv)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader has left, as `head` does. Python flushes again at exit, so give it a sink.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error, 1)
    except MemoryError:
        return _fail("out of memory: ask for fewer games, episodes or agents", 1)


def _run(argv: Sequence[str] | None) -> int:
    if clash := prefer_own_packages():
        return _fail(clash, 2)
    from fortattack.errors import DivergedError, InputError
    from fortattack_cli.parser import build_parser

    try:
        arguments = build_parser().parse_args(argv)
        status = arguments.run(arguments) or 0
    except SystemExit as stop:  # after --help
        status = int(stop.code or 0)
    except InputError as error:
        return _fail(error, 2)
    except DivergedError as error:
        return _fail(error, 1)
    sys.stdout.flush()
    return status


def _fail(cause: object, status: int) -> int:
    # Ranks mostly fail alike, and torchrun ends them all when one exits. So the others speak only if they are alone.
    if os.environ.get("LOCAL_RANK", "0") != "0":
        time.sleep(_SECONDS_FOR_THE_FIRST_RANK)
    print("fortattack:", " ".join(str(cause).splitlines()), file=sys.stderr)
    return status
