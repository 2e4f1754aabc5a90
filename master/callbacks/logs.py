"""A run's logs: metrics.jsonl, TensorBoard, and Weights & Biases."""

import io
import json
import math
import os
import struct
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fortattack.utils.errors import InputError
from fortattack.utils.files import atomic_write, writing
from master.master import Callback, Master
from master.rollout.metrics import Metrics

# The original's tags, which follow the first team that learns.
_ORIGINAL_TAGS = {"all/value_loss": "value_loss", "all/action_loss": "action_loss", "all/dist_entropy": "entropy"}
_REPLAY_TAG = "evaluation/replay"


class MetricsFile(Callback):
    """Writes a line of JSON for each update. A resumed run first copies the lines of `history` up to its checkpoint."""

    def __init__(self, path: Path, history: Path) -> None:
        self._path, self._history = path, history

    def on_start(self, master: Master) -> None:
        lines = self._history.read_text(errors="replace").splitlines() if self._history.exists() else []
        with atomic_write(self._path) as draft:
            draft.write_text("".join(f"{line}\n" for line in lines if 0 < _update_in(line) <= master.clock.update))

    def on_update(self, master: Master, metrics: Metrics) -> None:
        record = {key: value if math.isfinite(value) else None for key, value in metrics.items()}  # JSON has no NaN
        with writing(self._path), self._path.open("a") as file:
            file.write(json.dumps(record) + "\n")


def _update_in(line: str) -> int:
    """The update that a line of metrics.jsonl is about, or 0 if it cannot be read."""
    try:
        return int(json.loads(line)["update"])
    except (KeyError, TypeError, ValueError):  # cut off by a crash
        return 0


class Board(Callback):
    """A log that people look at. It gets the metrics at each `interval`, and every held-out result and replay."""

    def __init__(self, interval: int) -> None:
        self._interval = interval

    def on_update(self, master: Master, metrics: Metrics) -> None:
        due = master.clock.update % self._interval == 0
        team = next(team for team, roster in master.rosters.items() if roster.players[0].learner)
        aliases = {tag: metrics[f"{team}/{key}"] for tag, key in _ORIGINAL_TAGS.items() if f"{team}/{key}" in metrics}
        if chosen := {tag: value for tag, value in (metrics | aliases).items() if due or "/held_out" in tag}:
            self.add_metrics(chosen, master.clock.update)

    def add_metrics(self, metrics: Metrics, update: int) -> None:
        raise NotImplementedError

    def add_replay(self, gif: bytes, update: int) -> None:
        raise NotImplementedError


class Camera(Callback):
    """A callback that puts replays in the logs. `Training.run` gives it the run's boards, if this process has any."""

    boards: Sequence[Board] = ()

    def show(self, gif: bytes, update: int) -> None:
        for board in self.boards:
            board.add_replay(gif, update)


class TensorBoard(Board):
    """Writes as it goes. tensorboardX's `SummaryWriter` has a thread, whose death on a full disk hangs the run."""

    def __init__(self, folder: Path, interval: int, update: int) -> None:
        from tensorboardX.proto.event_pb2 import Event  # slow to import, and only the rank that writes needs it
        from tensorboardX.record_writer import RecordWriter

        super().__init__(interval)
        folder.mkdir(parents=True, exist_ok=True)
        name = f"events.out.tfevents.{int(time.time())}.{update:09}.{os.getpid()}"  # readers go by the names' order
        self._folder, self._event, self._writer = folder, Event, RecordWriter(str(folder.absolute() / name))
        self._write(file_version="brain.Event:2")
        # TensorBoard takes every start but the first for a restart, and hides what was logged past the checkpoint.
        self._write(step=update + 1, session_log={"status": "START"})

    def add_metrics(self, metrics: Metrics, update: int) -> None:
        self._write(step=update, summary={"value": [{"tag": tag, "simple_value": x} for tag, x in metrics.items()]})

    def add_replay(self, gif: bytes, update: int) -> None:
        """Log the GIF as an image, which TensorBoard plays. tensorboardX's `add_video` would need moviepy."""
        width, height = struct.unpack_from("<HH", gif, 6)
        image = {"height": height, "width": width, "colorspace": 3, "encoded_image_string": gif}
        self._write(step=update, summary={"value": [{"tag": _REPLAY_TAG, "image": image}]})

    def close(self) -> None:
        with writing(self._folder):
            self._writer.close()

    def _write(self, **fields: Any) -> None:
        with writing(self._folder):
            self._writer.write(self._event(wall_time=time.time(), **fields).SerializeToString())
            self._writer.flush()


class WeightsAndBiases(Board):
    """Logs one launch of a run, under the name of its `folder`. WANDB_MODE and wandb's other variables apply."""

    def __init__(self, project: str, folder: Path, settings: dict[str, Any], interval: int) -> None:
        super().__init__(interval)
        self._project, self._folder, self._settings = project, folder.absolute(), settings
        self._run: Any = None

    @staticmethod
    def check(project: str) -> None:
        """Refuse what would fail at the start, while nothing is written yet."""
        with _using_wandb() as wandb:
            wandb.Settings(project=project)
            if wandb.setup().settings.mode in ("online", "shared"):
                wandb.login()

    def on_start(self, master: Master) -> None:
        with _using_wandb() as wandb:
            # Left to itself, it would take over standard output and error, and the progress bar with them.
            options = {"name": self._folder.name, "dir": self._folder, "settings": wandb.Settings(console="off")}
            self._run = wandb.init(project=self._project, config=self._settings, **options)

    def add_metrics(self, metrics: Metrics, update: int) -> None:
        self._run.log(metrics, step=update, commit=True)

    def add_replay(self, gif: bytes, update: int) -> None:
        with _using_wandb() as wandb:
            self._run.log({_REPLAY_TAG: wandb.Video(io.BytesIO(gif), format="gif")}, step=update)

    def close(self) -> None:
        if self._run:
            self._run.finish(exit_code=int(sys.exception() is not None))


@contextmanager
def _using_wandb() -> Iterator[Any]:
    """Import wandb, and turn its errors into one line for the user."""
    try:
        import wandb
        from wandb.errors import Error  # a bare folder named wandb/ passes the line above
    except ImportError:
        raise InputError("--wandb needs Weights & Biases: pip install wandb") from None
    try:
        yield wandb
    except Error as error:
        raise InputError(f"Weights & Biases: {str(error).rstrip('.')}; mend that, or drop --wandb") from None
