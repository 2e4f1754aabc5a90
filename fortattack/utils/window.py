"""A live window for frames, where there is a display."""

import os
import subprocess
import sys
import time
from typing import TYPE_CHECKING

import numpy as np

from fortattack.utils.gifs import FPS

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

# Faced with a broken display, a GUI toolkit may hang or abort instead of raising, so another process goes first.
_PROBE = "import matplotlib.pyplot as plt; raise SystemExit(plt.figure().canvas.required_interactive_framework is None)"
_PROBE_SECONDS = 20


class Window:
    """Made by `open_window`. Use it from the main thread."""

    def __init__(self, figure: "Figure") -> None:
        self.is_open = True
        self._figure = figure
        self._image: AxesImage | None = None
        self._next_due = 0.0
        figure.canvas.mpl_connect("close_event", lambda _: setattr(self, "is_open", False))

    def show(self, frame: np.ndarray) -> None:
        """Show a uint8 [H, W, 3] frame, no faster than the game's own pace. Once closed, return at once."""
        canvas = self._figure.canvas
        while self.is_open and (wait := self._next_due - time.monotonic()) > 0:
            time.sleep(min(wait, 0.01))
            canvas.flush_events()
        if not self.is_open:
            return
        self._next_due = time.monotonic() + 1 / FPS
        if self._image is None or self._image.get_size() != frame.shape[:2]:
            self._image = self._fit(frame)
        self._image.set_data(frame)
        canvas.draw_idle()
        canvas.flush_events()

    def close(self) -> None:
        from matplotlib import pyplot

        self.is_open = False
        pyplot.close(self._figure)

    def _fit(self, frame: np.ndarray) -> "AxesImage":
        self._figure.clear()
        self._figure.set_size_inches(frame.shape[1] / 100, frame.shape[0] / 100)
        axes = self._figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        self._figure.show(warn=False)
        return axes.imshow(frame)


def open_window() -> Window | None:
    """A window, which appears with its first frame, or None where there is no display or no GUI toolkit."""
    if not _has_display():
        return None
    import matplotlib
    from matplotlib import pyplot

    try:
        with matplotlib.rc_context({"toolbar": "none"}):
            return Window(pyplot.figure("FortAttack", dpi=100, clear=True))
    except Exception:  # each toolkit has errors of its own
        return None


def _has_display() -> bool:
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return False
    try:
        command = [sys.executable, "-P", "-c", _PROBE]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROBE_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return True
