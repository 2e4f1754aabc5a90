"""Smooth shapes and text on a Pillow image.

Pillow draws jagged edges, so each shape is drawn large on a mask of its own, which is then shrunk and pasted.
Points are complex numbers, x + iy in pixels with y downwards, so that moving is a sum and turning a product.
"""

import cmath
import functools
import importlib.util
import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

Points = Sequence[complex]


class Canvas:
    def __init__(self, image: Image.Image) -> None:
        self.image = image

    def shapes(
        self,
        colour: str,
        fills: Sequence[Points],
        lines: Sequence[Points] = (),
        *,
        width: float = 1.0,
        fill_opacity: float = 1.0,
        line_opacity: float = 1.0,
    ) -> None:
        """Polygons, and lines over them, as one coat of paint: where they overlap it gets no darker."""
        points = [point for shape in (*fills, *lines) for point in shape]
        if not points:
            return
        xs, ys, pad = [point.real for point in points], [point.imag for point in points], width / 2 + 1
        left, right = max(math.floor(min(xs) - pad), 0), min(math.ceil(max(xs) + pad), self.image.width)
        top, bottom = max(math.floor(min(ys) - pad), 0), min(math.ceil(max(ys) + pad), self.image.height)
        if left >= right or top >= bottom:
            return
        zoom = 4 if (right - left) * (bottom - top) < 20_000 else 3
        mask = Image.new("L", ((right - left) * zoom, (bottom - top) * zoom))
        pen = ImageDraw.Draw(mask)

        def on_mask(shape: Points) -> list[tuple[float, float]]:
            return [((point.real - left) * zoom, (point.imag - top) * zoom) for point in shape]

        for shape in fills:
            pen.polygon(on_mask(shape), round(255 * fill_opacity))
        for shape in lines:
            pen.line(on_mask(shape), round(255 * line_opacity), round(width * zoom))
        self.image.paste(colour, (left, top), mask.reduce(zoom))

    def polygon(self, colour: str, points: Points) -> None:
        self.shapes(colour, [points])

    def lines(self, colour: str, lines: Sequence[Points], width: float, opacity: float = 1.0) -> None:
        self.shapes(colour, [], lines, width=width, line_opacity=opacity)

    def ring(self, colour: str, centre: complex, radius: float, width: float) -> None:
        """A circle's outline, from `radius` outwards."""
        self.polygon(colour, arc(centre, radius + width) + arc(centre, radius)[::-1])

    def box(self, colour: str, corner: complex, size: complex, rounding: float = 0) -> None:
        x, y = round(corner.real), round(corner.imag)
        width, height = round(size.real), round(size.imag)
        if width > 0 and height > 0:
            self.image.paste(colour, (x, y), _box_mask(width, height, rounding))

    def text(self, colour: str, at: complex, text: str, size: int, *, bold: bool = False, align: float = 0) -> None:
        """One line, centred on `at` in height. `align` is 0 to start there, 0.5 to centre and 1 to end there."""
        mask = _text_mask(text, size, bold)
        self.image.paste(colour, (round(at.real - align * mask.width), round(at.imag - mask.height / 2)), mask)


def arc(centre: complex, radius: float, start: float = 0, end: float = math.tau) -> list[complex]:
    """Points along a circle, clockwise on the screen from angle `start` to `end`."""
    pieces = min(12 + int(radius), 90)
    return [centre + cmath.rect(radius, start + (end - start) * i / pieces) for i in range(pieces + 1)]


def dashes(start: complex, end: complex, dash: float = 9, gap: float = 6) -> list[Points]:
    length, along = abs(end - start), cmath.rect(1, cmath.phase(end - start))
    offsets = (i * (dash + gap) for i in range(math.ceil(length / (dash + gap))))
    return [(start + along * offset, start + along * min(offset + dash, length)) for offset in offsets]


def text_width(text: str, size: int, bold: bool = False) -> int:
    return _text_mask(text, size, bold).width


@functools.lru_cache(maxsize=64)
def shortened(text: str, size: int, width: int) -> str:
    """`text` on one line within `width` pixels. Its start is what goes, since paths differ most at their ends."""
    text = " ".join(text.split())
    tails = (text if cut == 0 else "…" + text[cut:] for cut in range(max(len(text) - width // 3, 0), len(text)))
    return next((tail for tail in tails if _font(size, False).getlength(tail) <= width), "")


@functools.lru_cache(maxsize=256)
def _box_mask(width: int, height: int, rounding: float) -> Image.Image:
    mask = Image.new("L", (4 * width, 4 * height))
    ImageDraw.Draw(mask).rounded_rectangle((0, 0, 4 * width - 1, 4 * height - 1), 4 * rounding, 255)
    return mask.reduce(4)


@functools.lru_cache(maxsize=2048)
def _text_mask(text: str, size: int, bold: bool) -> Image.Image:
    font = _font(2 * size, bold)  # drawn large and shrunk, since hinting at small sizes spaces letters unevenly
    mask = Image.new("L", (math.ceil(font.getlength(text)) + 2, 4 * size))
    ImageDraw.Draw(mask).text((1, round(2.73 * size)), text, 255, font, anchor="ls")  # centres digits and capitals
    return mask.reduce(2)


@functools.cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """The plots' typeface, found without the cost of importing matplotlib, or else Pillow's own."""
    spec = importlib.util.find_spec("matplotlib")
    folder = Path(spec.origin or "").parent if spec else Path()
    file = folder / "mpl-data/fonts/ttf" / ("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf")
    return ImageFont.truetype(file, size) if file.is_file() else ImageFont.load_default(size)
