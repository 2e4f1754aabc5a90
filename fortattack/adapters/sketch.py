"""Pictures of discs and lines, for engines whose own need a display."""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

Colour = tuple[int, ...]
Disc = tuple[complex, float, Colour]  # a point is x + iy, with y upwards
Line = tuple[complex, complex, Colour]

_WIDTH, _ZOOM = 480, 2  # drawn large and then reduced, which smooths the edges


def sketch(low: complex, high: complex, discs: Iterable[Disc], lines: Iterable[Line]) -> np.ndarray:
    """uint8 [height, width, 3] of the field between two corners."""
    scale = _ZOOM * _WIDTH / (high - low).real
    image = Image.new("RGB", (_ZOOM * _WIDTH, round(scale * (high - low).imag)), "white")
    pen = ImageDraw.Draw(image)

    def pixel(point: complex) -> tuple[float, float]:
        return scale * (point - low).real, scale * (high - point).imag

    for start, end, colour in lines:
        pen.line([pixel(start), pixel(end)], colour, 2 * _ZOOM)
    for centre, radius, colour in discs:
        pen.ellipse([pixel(centre + radius * (-1 + 1j)), pixel(centre + radius * (1 - 1j))], colour)
    return np.asarray(image.reduce(_ZOOM))
