"""What an agent did in an episode of FortAttack, as a few numbers: where it went, how fast, and how much it shot."""

import numpy as np

from eval.analysis.fort.tracks import Tracks
from fortattack.game.rules import ALIVE, GUARDS, VX, VY, Action, X, Y

# Each lies from about 0 to 1 (`x` from -1), so distances between them need no scaling. The first five are means over
# the steps that the agent played.
FEATURES = {
    "x": "left (−1) to right (1)",
    "width": "centre line (0) to a side wall (1)",
    "advance": "own wall (0) to the far wall (1)",
    "speed": "field lengths in 20 steps",
    "shooting": "share of its steps",
    "furthest": "its greatest advance",
    "lifetime": "share of the episode",
    "survived": "1 if alive at the end",
}
_SPEED_STEPS = 20  # pushing all the way, an agent covers 1.5 fields in these


def features_of(tracks: Tracks, team: str) -> np.ndarray:
    """Each agent's features in each episode, float32 [E, N, FEATURES]. Empty slots of an open team have NaN."""
    values, playing = stepwise(tracks, team)
    lived = np.where(playing[:, 0], playing.sum(axis=1), np.nan)
    means = np.einsum("etnf,etn->enf", values, playing) / lived[..., None]
    furthest = _advance(tracks.states[:, :, tracks.agents(team)], tracks, team).max(axis=1)
    survived = tracks.states[:, -1, tracks.agents(team), ALIVE]
    features = np.dstack([means, furthest, lived / tracks.episodes.length[:, None], survived])
    return np.where(playing[:, 0, :, None], features, np.nan).astype(np.float32)


def stepwise(tracks: Tracks, team: str) -> tuple[np.ndarray, np.ndarray]:
    """The first five FEATURES at each step, [E, T, N, 5], and whether the agent played that step, bool [E, T, N]."""
    rules, rows = tracks.rules, tracks.states[:, :-1, tracks.agents(team)]
    x = rows[..., X] / rules.half_width
    speed = np.hypot(rows[..., VX], rows[..., VY]) * (_SPEED_STEPS * rules.time_step / (2 * rules.half_height))
    shooting = tracks.actions[..., tracks.agents(team)] == Action.SHOOT
    running = np.arange(rows.shape[1]) < tracks.episodes.length[:, None]
    values = np.stack([x, np.abs(x), _advance(rows, tracks, team), speed, shooting], axis=-1)
    return values, (rows[..., ALIVE] != 0) & running[..., None]


def _advance(rows: np.ndarray, tracks: Tracks, team: str) -> np.ndarray:
    """How far each row is from its team's own wall (0) towards the far one (1)."""
    return 0.5 + rows[..., Y] / (2 * tracks.rules.half_height) * (-1 if team == GUARDS else 1)
