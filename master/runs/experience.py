"""The learners' replay buffers. They are too large for every checkpoint, so only the newest has a file of them."""

import re
from pathlib import Path

from master.learner.replay_buffer import ReplayBuffer
from master.master import Master
from master.runs.checkpoint import Checkpoint, refused_as_damaged
from master.runs.folder import Run
from master.runs.migrate import migrate_observations


def save_experience(master: Master, run: Run) -> None:
    if buffers := _buffers(master):
        states = {name: buffer.state_dict() for name, buffer in buffers.items()}
        Checkpoint({}, {}, states).save(_file(master, run), replace=True)


def drop_other_experience(master: Master, run: Run) -> None:
    """Remove earlier replay buffers' files. Call it once the checkpoint is saved: until then, a resume needs one."""
    for path in run.path.glob("replay*.pt") if _buffers(master) else ():
        if re.fullmatch(r"replay[0-9]+\.pt", path.name) and path != _file(master, run):
            path.unlink()


def restore_experience(master: Master, run: Run) -> bool:
    """Whether the run had buffers of these sizes, for the update that `master` is at. If not, they fill anew."""
    buffers, path = _buffers(master), _file(master, run)
    if not (buffers and path.exists()):
        return False
    states = Checkpoint.load(path).training
    with refused_as_damaged(path, "replay"):
        if any(len(states[name]["priorities"]) != buffer.capacity for name, buffer in buffers.items()):
            return False
        for name, buffer in buffers.items():
            kinds, rows = master.arena.spaces[_team_of(name, master)].kinds, states[name]["rows"]
            rows = migrate_observations(migrate_observations(rows, kinds), kinds, prefix="next:")
            buffer.load_state_dict(states[name] | {"rows": rows})
    return True


def _team_of(buffer: str, master: Master) -> str:
    return next(team for team in master.rosters if buffer.startswith(f"{team}/"))


def _file(master: Master, run: Run) -> Path:
    return run.path / f"replay{master.clock.update}.pt"


def _buffers(master: Master) -> dict[str, ReplayBuffer]:
    """None on several ranks, as each has its own and only one writes."""
    if master.cluster.size > 1:
        return {}
    everyone = ((team, player) for team, roster in master.rosters.items() for player in roster.players)
    players = {id(player.learner): (team, player) for team, player in everyone}.values()  # teams may share one
    return {
        f"{team}/{p.name}": p.learner.replay for team, p in players if getattr(p.learner, "replay", None) is not None
    }
