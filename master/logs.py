"""A run's logs: metrics.jsonl and TensorBoard."""

import json
import math
from pathlib import Path

from fortattack.files import atomic_write
from master.master import Callback, Master
from master.metrics import Metrics

# The original's tags, which follow the first team that learns.
_ORIGINAL_TAGS = {"all/value_loss": "value_loss", "all/action_loss": "action_loss", "all/dist_entropy": "entropy"}


class MetricsFile(Callback):
    """A line of JSON for each update. It starts with the lines of `history` up to the update that training is at."""

    def __init__(self, path: Path, history: Path) -> None:
        self._path, self._history = path, history

    def on_start(self, master: Master) -> None:
        lines = self._history.read_text(errors="replace").splitlines() if self._history.exists() else []
        with atomic_write(self._path) as draft:
            draft.write_text("".join(f"{line}\n" for line in lines if 0 < _update_in(line) <= master.clock.update))

    def on_update(self, master: Master, metrics: Metrics) -> None:
        record = {key: value if math.isfinite(value) else None for key, value in metrics.items()}  # JSON has no NaN
        with self._path.open("a") as file:
            file.write(json.dumps(record) + "\n")


def _update_in(line: str) -> int:
    try:
        return int(json.loads(line)["update"])
    except (KeyError, TypeError, ValueError):  # cut off by a crash
        return 0


class TensorBoard(Callback):
    def __init__(self, folder: Path, interval: int, update: int) -> None:
        from tensorboardX import SummaryWriter  # slow to import, and only the rank that writes needs it

        # Purging hides whatever a run logged between its last checkpoint and a crash.
        suffix, purge = (f".{update}", update + 1) if update else ("", None)
        self._writer = SummaryWriter(str(folder.absolute()), purge_step=purge, flush_secs=10, filename_suffix=suffix)
        self._interval = interval

    def on_update(self, master: Master, metrics: Metrics) -> None:
        due = master.clock.update % self._interval == 0
        team = next(team for team, roster in master.rosters.items() if roster.players[0].learner)
        aliases = {tag: metrics[f"{team}/{key}"] for tag, key in _ORIGINAL_TAGS.items() if f"{team}/{key}" in metrics}
        for tag, value in (metrics | aliases).items():
            if due or tag.endswith("/held_out"):
                self._writer.add_scalar(tag, value, master.clock.update)

    def close(self) -> None:
        self._writer.close()
