"""The errors that reach the user as one line."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

# Text in which no flag is rewritten: quotations, and the rest of a clause from a path or a command on.
_VERBATIM = r"""(?<!\w)'[^']*'|(?<!\w)"[^"]*"|(?:[/\\]|\bpip install |\bfortattack \w+ ).*?(?=[:;,] |$)"""
_FLAG = (
    r"(?<![^ (])--(?P<flag>[a-z]+(?:-[a-z]+)*)(?: (?P<value>\d+|[A-Z][\w.]*|cpu|cuda|paper|state|team))?(?![^ :;,)])"
)
_in_command = False


class _FlagError(Exception):
    """An error whose message names flags, such as --save-dir. Raised from Python, it names keywords, such as save_dir=.

    `python` maps any other words of the message to what a Python user should read in their place.
    """

    def __init__(self, *args: object, python: Mapping[str, str] | None = None) -> None:
        super().__init__(*args)
        self._python = python or {}

    def __str__(self) -> str:
        message = super().__str__()
        if _in_command:
            return message
        for words, others in self._python.items():
            message = others.join(message.rsplit(words, 1))  # the cure comes last
        return re.sub(f"{_VERBATIM}|{_FLAG}", _as_keyword, message)


class InputError(_FlagError, ValueError):
    """Bad input. The message is one line that names the cause and, where there is one, the cure."""


class GameError(RuntimeError):
    """An outside game crashed, hung or broke its API. The message may end in the game's own traceback."""


class DivergedError(_FlagError, RuntimeError):
    """An update gave a loss or a gradient that is not finite."""


@contextmanager
def flags_in_errors() -> Iterator[None]:
    """Inside this, errors name flags and not keywords, in every thread."""
    global _in_command
    before, _in_command = _in_command, True
    try:
        yield
    finally:
        _in_command = before


def _as_keyword(found: re.Match[str]) -> str:
    """--save-dir -> save_dir=, and --device cpu -> device='cpu'"""
    if not found["flag"]:
        return found[0]
    value = found["value"] or ""
    return f"{found['flag'].replace('-', '_')}={repr(value) if value.islower() else value}"


def is_gpu_full(error: BaseException) -> bool:
    """Torch has a class for that. The driver, cuBLAS and cuDNN have only a message."""
    signs = "CUDA out of memory", "CUDA error: out of memory", "_ALLOC_FAILED"
    return type(error).__name__ == "OutOfMemoryError" or any(sign in str(error) for sign in signs)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suggestion to end a message with, or nothing if no known word is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""
