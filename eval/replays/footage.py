"""One recorded episode of an outside game, in the game's own pictures."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from eval.outputs import save_arrays
from eval.replays.attention import Attention, attention_arrays


@dataclass(frozen=True, eq=False)
class Footage:
    """Everything but the pictures is by team. `actions[t]` and attention `[t]` were chosen in picture `t`."""

    players: dict[str, str]
    scores: dict[str, float]
    returns: dict[str, float]  # an agent's, on average
    actions: dict[str, np.ndarray]  # [steps, agents, *the shape of an action]
    alive: dict[str, np.ndarray]  # bool [steps, agents]
    attention: dict[str, Attention]  # a team that a script or an MLP plays has none
    pictures: list[bytes]  # steps + 1 of them from `packed`, or none if they were not asked for

    @property
    def length(self) -> int:
        return len(next(iter(self.actions.values())))

    def frames(self) -> Iterator[np.ndarray]:
        """uint8 [H, W, 3] each"""
        return (np.asarray(Image.open(io.BytesIO(picture))) for picture in self.pictures)

    def save_attention(self, path: Path) -> Path:
        """Write the weights, and each team's `<team>_actions` and `<team>_alive`, to a .npz file."""
        moves = {f"{team}_{name}": getattr(self, name)[team] for team in self.players for name in ("actions", "alive")}
        return save_arrays(path, moves | attention_arrays(self.attention))


def packed(frame: np.ndarray) -> bytes:
    """As a PNG, since the raw frames of a long episode would fill the memory."""
    buffer = io.BytesIO()
    Image.fromarray(frame).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
