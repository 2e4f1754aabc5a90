"""The pictures that `fortattack train` leaves in a run's folder."""

import itertools
from contextlib import closing
from pathlib import Path

from eval.play.matchup import Matchup
from eval.rendering import watch
from eval.retake import has_own_replay
from fortattack.utils.files import atomic_write
from fortattack.utils.gifs import as_gif
from master.callbacks.watchers import MOST_FRAMES, latest_players, open_to_draw
from master.runs.folder import Run
from master.training import Training

_EPISODES = 3  # in the replay


def draw_results(training: Training, run: Run) -> list[Path]:
    """Write the learning curve into the run and, if the game can draw, a replay of the last players."""
    from eval.plots.charts import plot_learning_curve  # matplotlib would add a second before the first update

    curve, replay = run.path / "learning_curve.png", _replay_of(training, run)
    plot_learning_curve(run.path, curve)
    if not (envs := open_to_draw(training.venue, training.config.run.seed)):
        return [curve]
    with closing(envs), atomic_write(replay) as draft:
        matchup = Matchup(envs, latest_players(training.master))
        episodes = [watch(matchup, matchup.pairings[0], index) for index in range(_EPISODES)]
        frames = (frame for episode in episodes for frame in itertools.islice(episode.frames(), MOST_FRAMES))
        draft.write_bytes(as_gif(frames, episodes[0].palette))
    return [curve, replay]


def has_results(training: Training, run: Run) -> bool:
    """Whether `draw_results` has run to its end since the newest checkpoint. It draws the replay last."""
    replay = _replay_of(training, run)
    return replay.exists() and replay.stat().st_mtime >= run.checkpoint().stat().st_mtime


def _replay_of(training: Training, run: Run) -> Path:
    return run.path / ("attention.gif" if has_own_replay(training.master.arena) else "replay.gif")
