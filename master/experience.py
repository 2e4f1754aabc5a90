"""The learners' replay buffers, in one file that each save replaces: they are too large for every checkpoint."""

from master.checkpoint import Checkpoint, refused_as_damaged
from master.master import Master
from master.replay_buffer import ReplayBuffer
from master.run import Run

_FILE = "replay.pt"


def save_experience(master: Master, run: Run) -> None:
    if buffers := _buffers(master):
        states = {name: buffer.state_dict() for name, buffer in buffers.items()}
        Checkpoint({}, {}, {"update": master.clock.update, "buffers": states}).save(run.path / _FILE, replace=True)


def restore_experience(master: Master, run: Run) -> bool:
    """Whether the file was of the update that `master` is at. If not, the buffers fill anew."""
    buffers, path = _buffers(master), run.path / _FILE
    kept = Checkpoint.load(path).training if buffers and path.exists() else {}
    if kept.get("update") != master.clock.update:
        return False
    with refused_as_damaged(path, "replay"):
        if any(len(kept["buffers"][name]["priorities"]) != buffer.capacity for name, buffer in buffers.items()):
            return False
        for name, buffer in buffers.items():
            buffer.load_state_dict(kept["buffers"][name])
    return True


def _buffers(master: Master) -> dict[str, ReplayBuffer]:
    """Only where a run resumes exactly: in one process, on a game that can be kept."""
    if master.cluster.size > 1 or not master.arena.state_dict():
        return {}
    players = ((team, player) for team, roster in master.rosters.items() for player in roster.players)
    return {f"{team}/{p.name}": p.learner.replay for team, p in players if p.learner and p.learner.replay is not None}
