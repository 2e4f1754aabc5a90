"""Frames as a GIF, an MP4 or a folder of PNGs."""

import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import imageio.v2 as imageio
import numpy as np
from PIL import Image

from fortattack.utils.errors import InputError
from fortattack.utils.gifs import FPS, Palette, as_gif
from fortattack.utils.outputs import Outputs

_FRAME_NAME = re.compile(r"frame_\d{4,}\.png")


def check_media_path(path: Path, outputs: Outputs) -> None:
    """Refuse a path that `write_frames` could not write to. Call it before playing the episode."""
    if path.suffix.lower() not in (".gif", ".mp4", ""):
        raise InputError(f"cannot write {path}: end the name in .gif or .mp4, or in no suffix for a folder of PNGs")
    if path.suffix and path.is_dir():
        raise InputError(f"cannot write {path}, which is a folder: choose another name")
    for folder in path.parents if path.suffix else (path, *path.parents):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"cannot write into {folder}, which is a file: choose another name")
    outputs.check(*([path] if path.suffix else _frame_files(path) or [path / "frame_0000.png"]))


def write_frames(frames: Iterable[np.ndarray], path: Path, outputs: Outputs, palette: Palette = None) -> None:
    """Write uint8 [H, W, 3] frames of one size to `X.gif`, `X.mp4` or, with no suffix, `X/frame_0000.png` and on.

    An earlier file or earlier frames are replaced, but only once every new frame has been drawn. `palette` is as in
    `as_gif`.
    """
    check_media_path(path, outputs)
    rest = iter(frames)
    if (first := next(rest, None)) is None:
        raise InputError(f"there are no frames to write to {path}")
    checked = _like(first, itertools.chain([first], rest))
    if path.suffix.lower() == ".gif":
        outputs.write_bytes(path, as_gif(checked, palette))
    elif path.suffix:
        _write_mp4(checked, path, outputs)
    else:
        _write_pngs(checked, path, outputs)


def _like(first: np.ndarray, frames: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    expected = (*first.shape[:2], 3)
    for frame in frames:
        if frame.shape != expected or frame.dtype != np.uint8:
            raise InputError(f"every frame must be uint8 with shape {expected}, not {frame.dtype} {frame.shape}")
        yield np.ascontiguousarray(frame)


def _write_mp4(frames: Iterator[np.ndarray], path: Path, outputs: Outputs) -> None:
    # H.264 needs even sizes. The colour matrix is named because players guess it otherwise, and shift the colours.
    filters = "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709"
    options = ["-vf", filters, "-colorspace", "bt709", "-crf", "18", "-movflags", "+faststart"]
    with outputs.write(path) as draft:
        settings: dict[str, Any] = {"fps": FPS, "quality": None, "macro_block_size": 1, "output_params": options}
        with closing(imageio.get_writer(draft.absolute(), **settings)) as video:  # its own exit ignores an error
            for frame in frames:
                video.append_data(frame)
        if not draft.exists() or draft.stat().st_size == 0:  # imageio-ffmpeg ignores ffmpeg's exit status
            raise OSError(f"ffmpeg could not write {path}")


def _write_pngs(frames: Iterator[np.ndarray], folder: Path, outputs: Outputs) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as drafts:
        for index, frame in enumerate(frames):
            Image.fromarray(frame).save(Path(drafts, f"frame_{index:04}.png"), compress_level=3)
        for earlier in filter(outputs.may_write, _frame_files(folder)):
            earlier.unlink()
        for drawn in _frame_files(Path(drafts)):
            with outputs.write(folder / drawn.name) as draft:
                drawn.replace(draft)


def _frame_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("frame_*.png") if _FRAME_NAME.fullmatch(file.name))
