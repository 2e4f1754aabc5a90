"""Training with all that goes with it: held-out matches, replays, a live view, and pictures at the end."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from eval.callbacks.held_out import HeldOut
from eval.callbacks.watchers import LiveView, Replays, episodes_as_gif, latest, open_to_draw
from eval.replays.window import open_window
from eval.retake import has_own_replay
from fortattack.envs.arena import random_actions
from fortattack.utils.files import atomic_write
from master.master import Callback
from master.runs.folder import Run
from master.training import Training


def watchers(training: Training) -> Sequence[Callback]:
    """The callbacks that `eval_interval` and `render` ask for. `Training` finds this by its name."""
    config, callbacks = training.config, list[Callback]()
    if config.run.eval_interval:
        callbacks += [HeldOut(training), Replays(training)]
    elif any(table.held_out for table in training.tables.values()):
        training.notes.append("Held-out players are played only with --eval-interval, and there is none.")
    if config.run.render and training.master.cluster.leads:
        callbacks += _live_view(training)
    return callbacks


def _live_view(training: Training) -> list[Callback]:
    if not (window := open_window()):
        training.notes.append("There is no display, so --render opens no window. Training goes on.")
        return []
    arena = training.master.arena
    if arena.preview(random_actions(arena, np.random.default_rng(0))) is not None:
        return [LiveView(window, training.master)]
    if envs := open_to_draw(training):
        return [LiveView(window, training.master, envs)]
    window.close()
    training.notes.append(f"{training.venue.name} cannot draw, so --render opens no window. Training goes on.")
    return []


def draw_results(training: Training, run: Run) -> list[Path]:
    """Write the learning curve into the run and, if the game can draw, a replay of the last players."""
    from eval.plots.charts import plot_learning_curve  # matplotlib would add a second before the first update

    curve, replay = run.path / "learning_curve.png", _replay_of(training, run)
    plot_learning_curve(run.path, curve)
    if not (envs := open_to_draw(training)):
        return [curve]
    with closing(envs), atomic_write(replay) as draft:
        draft.write_bytes(episodes_as_gif(latest(training.master, envs), 3))
    return [curve, replay]


def has_results(training: Training, run: Run) -> bool:
    """Whether `draw_results` has run to its end since the newest checkpoint. It draws the replay last."""
    replay = _replay_of(training, run)
    return replay.exists() and replay.stat().st_mtime >= run.checkpoint().stat().st_mtime


def _replay_of(training: Training, run: Run) -> Path:
    return run.path / ("attention.gif" if has_own_replay(training.master.arena) else "replay.gif")
