"""Every guard checkpoint of a run against an ensemble of attackers, in the original's layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eval.lineup import Entrant, Lineup, Side, Slots, listed, resolve_device, team_sizes
from eval.outputs import check_outputs
from eval.play import Progress, play
from eval.plots import plot_sweep
from fortattack.errors import InputError
from fortattack.files import atomic_write
from fortattack.rules import ATTACKERS, GUARDS
from fortattack.settings import check_count
from master.checkpoint import Checkpoint, restore_policy, update_of
from master.cluster import Cluster
from master.players import ensemble_players, load_policy, stored_players
from master.roster import Player
from master.run import Run


@dataclass(frozen=True, eq=False)
class Sweep:
    checkpoints: list[int]
    attackers: list[str]
    data: np.ndarray  # float64 [checkpoints, attackers × episodes, 1 + agents]: the checkpoint, then each return
    guard_win: np.ndarray  # [checkpoints, attackers]
    array_file: Path
    plot_file: Path


def sweep(
    run: str | Path,
    attackers: Side = (),
    episodes: int = 10,
    *,
    checkpoints: Sequence[str | int] = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    num_guards: int | None = None,
    num_attackers: int | None = None,
    max_steps: int = 100,
    seed: int = 0,
    guard_slots: Slots = (),
    attacker_slots: Slots = (),
    device: Any = "cpu",
    progress: Progress | None = None,
) -> Sweep:
    """Play the guards of a run's `checkpoints`, by default all, against `attackers`, by default those it trained with.

    The array goes to `out`, by default the run's reward_data_ensemble.npy, and its plot beside it. Under torchrun
    every rank must make this call, and the first one writes.
    """
    folder, episodes, device = Run.find(run), check_count("episodes", episodes), resolve_device(device)
    files = _checkpoint_files(folder, checkpoints)
    array_file, plot_file = _output_files(Path(out or folder.path / "reward_data_ensemble.npy"), overwrite)
    opponents = listed(attackers) or _training_opponents(folder, device)
    sizes = team_sizes({GUARDS: files.values()}, num_guards, num_attackers)
    # One file is open at a time, and only its guards' weights are kept.
    guards = [Player(str(path), restore_policy(Checkpoint.load(path), GUARDS, path, device)) for path in files.values()]
    lineup = Lineup.of(guards, opponents, sizes[GUARDS], sizes[ATTACKERS], guard_slots, attacker_slots, device)

    data = np.zeros((len(guards), len(opponents) * episodes, 1 + sum(sizes.values())))
    data[..., 0] = np.array(list(files))[:, None]
    rows, wins = data.reshape(-1, data.shape[2]), np.zeros((len(guards), len(opponents), episodes))
    for batch in play(lineup.rosters, lineup.pairings, episodes, sizes, max_steps, seed, progress=progress):
        rows[batch.numbers, 1:], wins.flat[batch.numbers] = batch.returns, batch.episodes.scores[GUARDS]

    if Cluster.current().leads:
        with atomic_write(array_file) as draft:  # if the plot fails, an earlier array keeps its own
            np.save(draft, data, allow_pickle=False)
            plot_sweep(data, lineup.names(ATTACKERS), sizes[GUARDS], plot_file)
    return Sweep(list(files), lineup.names(ATTACKERS), data, wins.mean(axis=2), array_file, plot_file)


def _checkpoint_files(run: Run, chosen: Sequence[str | int]) -> dict[int, Path]:
    """By update, in order."""
    named = {update_of(run.checkpoint(which, GUARDS)) for which in chosen}
    return {update: path for update, path in run.checkpoints().items() if update in named or not named}


def _output_files(array: Path, overwrite: bool) -> tuple[Path, Path]:
    if array.suffix != ".npy":
        raise InputError(f"cannot save a sweep as {array}: name a file that ends in .npy")
    files = array, array.with_suffix(".png")
    check_outputs(*files)
    for file in files:
        if file.exists() and not overwrite:
            raise InputError(f"{file} exists: choose another --out, or replace it with --overwrite")
    return files


def _training_opponents(run: Run, device: Any) -> list[Entrant]:
    """The run's frozen ensemble, or else five of its own checkpoints."""
    params, stored = run.read("params.json"), stored_players(run, ATTACKERS)
    if not params.get("train_guards_only", bool(stored)):  # a league stores players too, but its attackers learned
        return [*ensemble_players(_as_typed(run.path), (), ATTACKERS)]
    if stored:
        return [Player(name, load_policy(kept, ATTACKERS, device=device)) for name, kept in stored.items()]
    # The original's checkpoints hold only the attacker drawn last. Its folder is looked for where it was, then nearby.
    recorded = Path(str(params.get("attacker_load_dir") or ""))
    for folder in (recorded, run.path.absolute().parent / recorded.name):
        if recorded.name and folder.is_dir():
            ckpts = params.get("attacker_ckpts")
            return [*ensemble_players(_as_typed(folder), ckpts if isinstance(ckpts, list) else (), ATTACKERS)]
    raise InputError(
        f"{run.path} trained against frozen attackers from {params.get('attacker_load_dir')}, which is not to be "
        "found: name them with --attacker-load-dir RUN or --attackers PLAYER..."
    )


def _as_typed(folder: Path) -> str:
    """A RUN that can only mean this folder: a bare name would be looked for under marlsave/ first."""
    return str(folder) if len(folder.parts) > 1 else f"./{folder}"
