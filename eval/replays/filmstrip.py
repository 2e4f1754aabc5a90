"""A few frames of each episode side by side, as a figure for a paper."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count

SUFFIXES = ".pdf", ".svg"
MOST_EPISODES, _MOST_FRAMES = 20, 12
_FRAMES, _INCHES = 4, 3.0  # by default, and across each


def checked_steps(steps: Sequence[int]) -> list[int]:
    if len(steps) > _MOST_FRAMES:
        raise InputError(
            f"a filmstrip has at most {_MOST_FRAMES} frames in a row, not {len(steps)}: give fewer --steps"
        )
    return [check_count("a step", step, least=0) for step in steps]


def write_filmstrip(replays: Sequence[Any], agent: int | None, steps: Sequence[int], out: Path) -> None:
    """A row for each replay, with its frames at `steps`, or else evenly spread. A step past its end shows the end."""
    from eval.plots.figures import saved_figure  # matplotlib is slow to import

    rows = []
    for replay in replays:
        last = replay.length
        shown = np.minimum(steps, last) if steps else np.linspace(0, last, _FRAMES).round().astype(int)
        frames = {step: frame for step, frame in enumerate(replay.frames(agent)) if step in shown}
        rows.append([(step, frames[step]) for step in shown])
    height, width = rows[0][0][1].shape[:2]
    with saved_figure(out, _INCHES * len(rows[0]), (_INCHES * height / width + 0.3) * len(rows)) as figure:
        for panels, row in zip(figure.subplots(len(rows), len(rows[0]), squeeze=False), rows, strict=True):
            for axes, (step, frame) in zip(panels, row, strict=True):
                axes.imshow(frame, interpolation="none")  # which keeps every pixel in the file
                axes.set_title(f"step {step}", size=10, weight="normal", pad=3)
                axes.set_axis_off()
