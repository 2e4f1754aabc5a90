"""Frames as a GIF, an MP4 or a folder of PNGs."""

import io
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import imageio.v2 as imageio
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from fortattack.utils.errors import InputError
from fortattack.utils.files import atomic_write

Palette = Sequence[Sequence[int]] | None  # red, green and blue for up to 256 colours

FPS = 10  # steps a second, which is FortAttack's own pace
_HOLD_SECONDS = 2  # on the last frame, to read the outcome
_FRAME_NAME = re.compile(r"frame_\d{4,}\.png")
_SIGNATURE = "fortattack"  # in each PNG, to tell earlier frames from a user's files of the same name


def check_media_path(path: Path) -> None:
    """Refuse a path that `write_frames` could not write to. Call it before playing the episode."""
    if path.suffix.lower() not in (".gif", ".mp4", ""):
        raise InputError(f"cannot write {path}: end the name in .gif or .mp4, or in no suffix for a folder of PNGs")
    if path.suffix and path.is_dir():
        raise InputError(f"cannot write {path}, which is a folder: choose another name")
    for folder in path.parents if path.suffix else (path, *path.parents):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"cannot write into {folder}, which is a file: choose another name")
    if not path.suffix:
        for file in _frame_files(path):
            if not _is_ours(file):
                raise InputError(f"{file} is not a frame that fortattack drew: move it, or choose another folder")


def write_frames(frames: Iterable[np.ndarray], path: Path, palette: Palette = None) -> None:
    """Write uint8 [H, W, 3] frames of one size to `X.gif`, `X.mp4` or, with no suffix, `X/frame_0000.png` and on.

    An earlier file or earlier frames are replaced, but only once every new frame has been drawn. `palette` is as in
    `as_gif`.
    """
    check_media_path(path)
    rest = iter(frames)
    if (first := next(rest, None)) is None:
        raise InputError(f"there are no frames to write to {path}")
    checked = _like(first, itertools.chain([first], rest))
    if path.suffix.lower() == ".gif":
        gif = as_gif(checked, palette)
        with atomic_write(path) as draft:
            draft.write_bytes(gif)
    else:
        (_write_mp4 if path.suffix else _write_pngs)(checked, path)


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


def _like(first: np.ndarray, frames: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    expected = (*first.shape[:2], 3)
    for frame in frames:
        if frame.shape != expected or frame.dtype != np.uint8:
            raise InputError(f"every frame must be uint8 with shape {expected}, not {frame.dtype} {frame.shape}")
        yield np.ascontiguousarray(frame)


def _write_mp4(frames: Iterator[np.ndarray], path: Path) -> None:
    # H.264 needs even sizes. The colour matrix is named because players guess it otherwise, and shift the colours.
    filters = "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709"
    options = ["-vf", filters, "-colorspace", "bt709", "-crf", "18", "-movflags", "+faststart"]
    with atomic_write(path) as draft:
        settings: dict[str, Any] = {"fps": FPS, "quality": None, "macro_block_size": 1, "output_params": options}
        with closing(imageio.get_writer(draft.absolute(), **settings)) as video:  # its own exit ignores an error
            for frame in frames:
                video.append_data(frame)
        if not draft.exists() or draft.stat().st_size == 0:  # imageio-ffmpeg ignores ffmpeg's exit status
            raise OSError(f"ffmpeg could not write {path}")


def _write_pngs(frames: Iterator[np.ndarray], folder: Path) -> None:
    signature = PngInfo()
    signature.add_text("Software", _SIGNATURE)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as drafts:
        for index, frame in enumerate(frames):
            Image.fromarray(frame).save(Path(drafts, f"frame_{index:04}.png"), pnginfo=signature, compress_level=3)
        for earlier in _frame_files(folder):
            earlier.unlink()
        for draft in _frame_files(Path(drafts)):
            draft.replace(folder / draft.name)


def _frame_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("frame_*.png") if _FRAME_NAME.fullmatch(file.name))


def _is_ours(file: Path) -> bool:
    try:
        with Image.open(file) as image:
            return image.info.get("Software") == _SIGNATURE
    except OSError:
        return False
