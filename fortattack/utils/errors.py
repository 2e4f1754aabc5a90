"""The errors that reach the user as one line."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and, where there is one, the cure."""


class GameError(RuntimeError):
    """An outside game crashed, hung or broke its API. The message may end in the game's own traceback."""


class DivergedError(RuntimeError):
    """An update gave a loss or a gradient that is not finite."""


def is_gpu_full(error: BaseException) -> bool:
    """Only torch's allocator has a class for that. The driver, cuBLAS and cuDNN say it in their own words."""
    signs = "CUDA out of memory", "CUDA error: out of memory", "_ALLOC_FAILED"
    return type(error).__name__ == "OutOfMemoryError" or any(sign in str(error) for sign in signs)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suggestion to end a message with, or nothing if no known word is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""
