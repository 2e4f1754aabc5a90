import numpy as np
import pytest
from matplotlib.backend_bases import CloseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from fortattack.utils import window


@pytest.fixture
def figure(monkeypatch):
    """An off-screen figure, whose pixels stand for the window's."""
    figure = Figure(dpi=100)
    FigureCanvasAgg(figure)
    monkeypatch.setattr(figure, "show", lambda warn: None)
    return figure


def pixels(figure):
    return np.array(figure.canvas.buffer_rgba())[..., :3]


def test_no_display_gives_no_window(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("MPLBACKEND", "agg")
    assert window.open_window() is None


@pytest.mark.parametrize("probe", ["raise RuntimeError", "import time; time.sleep(60)"])
def test_a_toolkit_that_fails_or_hangs_gives_no_window(monkeypatch, probe):
    monkeypatch.setenv("DISPLAY", "unused")
    monkeypatch.setattr(window, "_PROBE", probe)
    monkeypatch.setattr(window, "_PROBE_SECONDS", 0.3)
    assert window.open_window() is None


def test_frames_are_shown_at_their_own_size(figure):
    live = window.Window(figure)
    for shape, shade in (((100, 200, 3), 10), ((100, 200, 3), 90), ((200, 100, 3), 170)):
        live.show(frame := np.full(shape, shade, np.uint8))
        assert np.array_equal(pixels(figure), frame)


def test_a_window_that_the_user_closed_ignores_frames(figure):
    live = window.Window(figure)
    live.show(np.zeros((100, 100, 3), np.uint8))
    figure.canvas.callbacks.process("close_event", CloseEvent("close_event", figure.canvas))
    live.show(np.full((100, 100, 3), 200, np.uint8))
    assert not live.is_open
    assert not pixels(figure).any()
