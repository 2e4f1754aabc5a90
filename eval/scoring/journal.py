"""A sweep's results so far, kept beside its output, so that the same command goes on where it was."""

import hashlib
import time
import zipfile
from pathlib import Path

import numpy as np

from eval.play.matchup import Matchup
from fortattack.utils.files import atomic_write
from master.players.policy import NetworkPolicy
from master.rollout.waves import Batch
from master.runs.edits import plugins_in_use

_SECONDS_BETWEEN_SAVES = 2
_MOST_EPISODES = 10**8


class Journal:
    """Each episode has one of `rows`: every agent's return, its two `Batch.traces`, then the score of `team`.

    The first `done` are filled. Only the first rank uses the disk.
    """

    def __init__(self, out: Path, matchup: Matchup, episodes: int, team: str) -> None:
        matchup.check_room(episodes, _MOST_EPISODES, "a sweep")
        self.rows = np.zeros((len(matchup.pairings) * episodes, sum(matchup.sizes.values()) + 3))
        self.done, self._team = 0, team
        self._path, self._key = out.with_name(f".{out.stem}.partial.npz"), _fingerprint(matchup, episodes, team)
        self._leads, self._saved_at = matchup.envs.cluster.leads, time.monotonic()
        kept = matchup.envs.cluster.gather(self._read() if self._leads else None)[0]
        if kept is not None:
            self.rows[: len(kept)], self.done = kept, len(kept)

    def add(self, batch: Batch) -> None:
        rows = np.column_stack([batch.returns, batch.traces, batch.episodes.scores[self._team]])
        self.rows[self.done : self.done + len(rows)] = rows
        self.done += len(rows)
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        if self._leads and self.done:
            with atomic_write(self._path) as draft:
                np.savez(draft, key=self._key, rows=self.rows[: self.done])
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        if self._leads:
            self._path.unlink(missing_ok=True)

    def _read(self) -> np.ndarray | None:
        """A journal that is missing, damaged or of another sweep only means starting from the beginning."""
        try:
            with np.load(self._path, allow_pickle=False) as kept:
                rows = kept["rows"].astype(float) if str(kept["key"]) == self._key else None
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile):
            return None
        return rows if rows is not None and rows.shape == self.rows[: len(rows)].shape else None


def _fingerprint(matchup: Matchup, episodes: int, team: str) -> str:
    """Of all that decides the results. Players count by their weights, so a run may have moved."""
    envs = matchup.envs
    digest = hashlib.sha256(repr((envs.venue, envs.seed, envs.games, episodes, team, matchup.deterministic)).encode())
    digest.update(repr([*plugins_in_use(envs.venue.settings(), matchup.rosters.values()).values()]).encode())
    for roster in matchup.rosters.values():
        digest.update(repr(([*roster.stand_ins], [[*player.teammates] for player in roster.players])).encode())
        for player in roster.everyone:
            if isinstance(player.policy, NetworkPolicy):
                for tensor in player.policy.network.state_dict().values():
                    digest.update(tensor.cpu().numpy().tobytes())
            else:
                digest.update((player.policy.script or player.name).encode())
    return digest.hexdigest()
