"""Frames as a GIF."""

import io
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

Palette = Sequence[Sequence[int]] | None  # red, green and blue for up to 256 colours

FPS = 10  # steps a second, which is FortAttack's own pace
_HOLD_SECONDS = 2  # on the last frame, to read the outcome


def palette_like(frame: np.ndarray, others: Iterable[Sequence[int]]) -> Palette:
    """For frames that are much like this one, and may also have the `others`. Choosing colours for each is slow."""
    others = list(dict.fromkeys(map(tuple, others)))[:128]
    commonest = Image.fromarray(frame).quantize(256 - len(others)).getpalette() or []
    return [*others, *np.reshape(commonest, (-1, 3)).tolist()]


def as_gif(frames: Iterable[np.ndarray], palette: Palette = None) -> bytes:
    """All frames share the `palette`. Without one, each gets its own."""
    # With no dithering nothing flickers, and Pillow stores only the pixels that change.
    colours = Image.new("P", (1, 1)) if palette else None
    if palette and colours:
        colours.putpalette(list(itertools.chain(*palette)))
    images = [Image.fromarray(frame).quantize(palette=colours, dither=Image.Dither.NONE) for frame in frames]
    durations, gif = [1000 // FPS] * (len(images) - 1) + [1000 * _HOLD_SECONDS], io.BytesIO()
    images[0].save(gif, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0)
    return gif.getvalue()
