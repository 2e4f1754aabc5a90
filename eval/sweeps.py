"""Every checkpoint of one team of a run against an ensemble of opponents, in the original's layout."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from eval.play.matchup import (
    Matchup,
    Options,
    chosen_venue,
    is_alone,
    named_sides,
    named_slots,
    open_matchup,
    with_venue,
)
from eval.play.sides import Side, Slots, for_every_team
from eval.play.waves import Progress, play
from eval.plots.charts import plot_sweep
from eval.scoring.journal import Journal
from eval.scoring.records import figures_of, records_of
from fortattack.game.rules import GUARDS
from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from fortattack.utils.outputs import Outputs
from master.cluster import Cluster
from master.config.team_flags import TeamFlags, spelled
from master.runs.checkpoint import Checkpoint, update_of
from master.runs.folder import SWEEP_FILE, Run, as_typed
from master.runs.loading import ensemble_players, stored_players


@dataclass(frozen=True, eq=False)
class Sweep:
    """How each of a team's checkpoints did against each opponent."""

    team: str
    checkpoints: list[int]
    opponents: list[str]  # each has a player of every other team. A lone team has one, with an empty name
    data: np.ndarray  # float64 [checkpoints, opponents × episodes, 1 + agents]: the checkpoint, then each return
    records: np.ndarray  # [checkpoints, opponents]: the team's `Record`s
    returns: np.ndarray  # [checkpoints, opponents]: of one of its agents, on average
    array_file: Path
    plot_file: Path
    game: str
    sizes: dict[str, int]  # by team
    conditions: list[str]  # sentences on whatever was not the default

    @property
    def win_rates(self) -> np.ndarray:
        """[checkpoints, opponents]"""
        return figures_of(self.records, "win_rate")

    @property
    def scores(self) -> np.ndarray:
        """[checkpoints, opponents]. A draw counts half."""
        return figures_of(self.records, "score")

    # The original's names, for a sweep of the guards.
    attackers = property(lambda self: self.opponents)
    guard_win = property(lambda self: self.win_rates)

    def rows(self) -> list[dict[str, Any]]:
        """One for each checkpoint against each opponent."""
        return [
            {"team": self.team, "checkpoint": self.checkpoints[row], "opponent": self.opponents[column]}
            | record.row()
            | {"return": float(self.returns[row, column])}
            for (row, column), record in np.ndenumerate(self.records)
        ]


def sweep(
    run: str | Path,
    attackers: Side = (),
    episodes: int = 10,
    *,
    team: str | None = None,
    checkpoints: Sequence[str | int] = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Sweep:
    """Play `team` from a run's `checkpoints`, by default all, against `attackers` or `teams`.

    By default that is the guards, or else the first team that learned, against those that it trained with. The array
    goes to `out`, by default the run's reward_data_ensemble.npy, and its plot beside it. Under torchrun every rank
    must make this call, and the first one writes. If it is interrupted, the same call goes on where it was.
    """
    folder, named = Run.find(run), named_sides((), attackers, options)
    team, files, learned = _swept_checkpoints(folder, team, checkpoints)
    if team in named:
        raise InputError(
            f"team {team} is swept, so it takes no other players: drop them, or give --sweep-team",
            python={"--sweep-team": "team="},
        )
    outputs = Outputs(overwrite=overwrite)
    array_file, plot_file = _output_files(expanded(out or folder.path / SWEEP_FILE), outputs)
    unnamed = for_every_team(others := options.get("others", ()))
    # The run's first checkpoint decides the game. Its last is asked too, since resuming may have changed the physics.
    venue = chosen_venue({team: [files[min(files)], files[max(files)]], **named, "": unnamed}, options)
    options = with_venue(options, venue) | {"teams": {team: list(files.values()), **named}}
    if not others:
        options["others"] = lambda rival: _training_opponents(folder, rival, learned)
        if not is_alone(options):
            kept = _training_stand_ins(folder, but={*learned, *named, *named_slots(options)})
            options["slots"] = {**options.get("slots", {}), **kept}
    with open_matchup(episodes=episodes, **options) as matchup:
        journal = Journal(array_file, matchup, episodes, team)
        returns, scores = _play(matchup, team, episodes, progress, journal)
        rivals = {rival: names for rival, names in matchup.players.items() if rival != team}
        first = sum(matchup.sizes[earlier] for earlier in itertools.takewhile(lambda each: each != team, matchup.sizes))
        size = matchup.sizes[team]

    opponents = [" + ".join(names) for names in itertools.product(*rivals.values())]
    data = np.insert(returns.reshape(len(files), -1, returns.shape[-1]), 0, np.array(list(files))[:, None], axis=2)
    if Cluster.current().leads:
        heading = [matchup.headline, *matchup.conditions]
        # If the plot fails, an earlier array keeps its own.
        with outputs.write(array_file) as array, outputs.write(plot_file) as plot:
            np.save(array, data, allow_pickle=False)
            plot_sweep(data, opponents, size, plot, first=first, teams=[team, *rivals], conditions=heading)
    journal.discard()
    own = returns[..., first : first + size].mean(axis=(2, 3))
    about = venue.name, dict(matchup.sizes), matchup.conditions
    return Sweep(team, list(files), opponents, data, records_of(scores), own, array_file, plot_file, *about)


def sweep_seeds(
    folder: str | Path, *arguments: Any, out: str | Path | None = None, overwrite: bool = False, **keywords: Any
) -> list[Sweep]:
    """`sweep` each run of a folder of seeds. An `out` of X.npy stands for X-seed0.npy, X-seed1.npy and so on."""
    if not (runs := Run.find(folder).seeds()):
        raise InputError(f"{folder} holds no seed<N> run: name a folder of seeds")
    named = expanded(out) if out else None
    arrays = [named.with_stem(f"{named.stem}-{run.name}") if named else run / SWEEP_FILE for run in runs]
    for run, array in zip(runs, arrays, strict=True):  # so that none is refused after others have played
        _swept_checkpoints(Run(run), keywords.get("team"), keywords.get("checkpoints", ()))
        _output_files(array, Outputs(overwrite=overwrite))
    return [
        sweep(run, *arguments, out=array, overwrite=overwrite, **keywords)
        for run, array in zip(runs, arrays, strict=True)
    ]


def _swept_checkpoints(
    run: Run, team: str | None, chosen: Sequence[str | int]
) -> tuple[str, dict[int, Path], list[str]]:
    """The team to sweep, its files by update and in order, and all the teams that learned in the run."""
    one = run.checkpoint(chosen[0], team or "") if chosen else run.checkpoint()
    learned = list(Checkpoint.load(one).policies)
    team = team or (GUARDS if GUARDS in learned else next(iter(learned), GUARDS))
    if team not in learned:
        raise InputError(f"{one} holds no {team} to sweep, only {', '.join(map(str, learned)) or 'nothing'}")
    named = {update_of(run.checkpoint(which, team)) for which in chosen}
    return team, {update: path for update, path in run.checkpoints().items() if update in named or not named}, learned


def _play(
    matchup: Matchup, team: str, episodes: int, progress: Progress | None, journal: Journal
) -> tuple[np.ndarray, np.ndarray]:
    """Each agent's returns [checkpoints, opponents, episodes, agents], and the team's scores without the last axis."""
    counts = [len(names) for names in matchup.players.values()]
    try:
        for batch in play(matchup, episodes, progress, journal.done):
            journal.add(batch)
    except (KeyboardInterrupt, SystemError):  # Numba turns the first into the second
        journal.save()
        raise
    table = np.moveaxis(journal.rows.reshape(*counts, episodes, -1), list(matchup.rosters).index(team), 0)
    table = table.reshape(len(table), -1, *table.shape[-2:])
    return table[..., :-1], table[..., -1]


def _output_files(array: Path, outputs: Outputs) -> tuple[Path, Path]:
    if array.suffix != ".npy":
        raise InputError(f"cannot save a sweep as {array}: name a file that ends in .npy")
    files = array, array.with_suffix(".png")
    Cluster.current().from_first(lambda: outputs.check(*files))
    return files


def _training_opponents(run: Run, team: str, learned: list[str]) -> Side:
    """The run's frozen ensemble for `team`, or else five of its own checkpoints."""
    if team not in learned and (stored := stored_players(run, team)):
        return stored
    flags = TeamFlags.of(run.read("params.json"), team)
    if not flags.frozen:
        return ensemble_players(as_typed(run.path), (), team)
    # The original's checkpoints hold only the attacker drawn last. Its folder is looked for where it was, then nearby.
    recorded = Path(str(flags.run))
    for folder in (recorded, run.path.absolute().parent / recorded.name):
        if recorded.name and folder.is_dir():
            return ensemble_players(as_typed(folder), flags.ckpts if isinstance(flags.ckpts, list) else (), team)
    raise InputError(
        f"{run.path} trained against frozen {team} from {flags.run}, which is not to be found: "
        f"name them with {spelled(team, 'run')} RUN or --{team} PLAYER..."
    )


def _training_stand_ins(run: Run, but: Collection[str]) -> dict[str, Slots]:
    """By team, the run's copies of those who had slots of their own beside its frozen players."""
    teams = [key for key in run.read("opponents.json") if not key.endswith("/slots") and key not in but]
    return {team: [*map("=".join, stored_players(run, f"{team}/slots").items())] for team in teams}
