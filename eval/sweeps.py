"""Every checkpoint of one team of a run against an ensemble of opponents, in the original's layout."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from eval.play.conditions import headline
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
from eval.plots.charts import plot_sweep
from eval.scoring.cells import differ
from eval.scoring.journal import Journal
from eval.scoring.records import figures_of, records_of
from fortattack.game.rules import GUARDS
from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from fortattack.utils.outputs import Outputs
from master.cluster import Cluster
from master.config.team_flags import TeamFlags, spelled
from master.rollout.waves import Progress, play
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
    folder = Run.find(run)
    arrays = {folder: expanded(out or folder.path / SWEEP_FILE)}
    return _sweep_all(arrays, attackers, episodes, team, checkpoints, overwrite, progress, options)[0]


def sweep_seeds(
    folder: str | Path,
    attackers: Side = (),
    episodes: int = 10,
    *,
    team: str | None = None,
    checkpoints: Sequence[str | int] = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> list[Sweep]:
    """`sweep` each run of a folder of seeds. An `out` of X.npy stands for X-seed0.npy, X-seed1.npy and so on."""
    if not (runs := Run.find(folder).seeds()):
        raise InputError(f"{folder} holds no seed<N> run: name a folder of seeds")
    named = expanded(out) if out else None
    arrays = {Run(run): named.with_stem(f"{named.stem}-{run.name}") if named else run / SWEEP_FILE for run in runs}
    return _sweep_all(arrays, attackers, episodes, team, checkpoints, overwrite, progress, options)


def _sweep_all(
    arrays: Mapping[Run, Path],
    attackers: Side,
    episodes: int,
    team: str | None,
    checkpoints: Sequence[str | int],
    overwrite: bool,
    progress: Progress | None,
    options: Options,
) -> list[Sweep]:
    """Check every run, play them all, and only then write. So a repeated command finds no file in its way."""
    outputs, cluster = Outputs(overwrite=overwrite), Cluster.current()
    for run, array in arrays.items():
        _swept_checkpoints(run, team, checkpoints)
        if array.suffix != ".npy":
            raise InputError(f"cannot save a sweep as {array}: name a file that ends in .npy")
    cluster.from_first(lambda: outputs.check(*arrays.values(), *map(_plot_of, arrays.values())))
    played = [
        _sweep_run(run, array, attackers, episodes, team, checkpoints, progress, options)
        for run, array in arrays.items()
    ]
    for result, _ in played if cluster.leads else ():
        _save(result, outputs)
    for _, journal in played:
        journal.discard()
    return [result for result, _ in played]


def _sweep_run(
    folder: Run,
    array_file: Path,
    attackers: Side,
    episodes: int,
    team: str | None,
    checkpoints: Sequence[str | int],
    progress: Progress | None,
    options: Options,
) -> tuple[Sweep, Journal]:
    named = named_sides((), attackers, options)
    team, files, learned = _swept_checkpoints(folder, team, checkpoints)
    if team in named:
        raise InputError(
            f"team {team} is swept, so it takes no other players: drop them, or give --sweep-team",
            python={"--sweep-team": "team="},
        )
    unnamed = for_every_team(others := options.get("others", ()))
    # The run's first checkpoint decides the game. Its last is asked too, since resuming may have changed the physics.
    # A run with stages is judged in the game that it came to.
    deciding = [files[max(files)]] if folder.has_stages else [files[min(files)], files[max(files)]]
    venue = chosen_venue({team: deciding, **named, "": unnamed}, options)
    options = with_venue(options, venue) | {"teams": {team: list(files.values()), **named}}
    if not others:
        options["others"] = lambda rival: _training_opponents(folder, rival, learned)
        if not is_alone(options):
            kept = _training_stand_ins(folder, but={*learned, *named, *named_slots(options)})
            options["slots"] = {**options.get("slots", {}), **kept}
    with open_matchup(episodes=episodes, **options) as matchup:
        journal = Journal(array_file, matchup, episodes, team)
        returns, records = _play(matchup, team, episodes, progress, journal)
        rivals = {rival: names for rival, names in matchup.players.items() if rival != team}
        first, size = _first_agent(matchup.sizes, team), matchup.sizes[team]

    opponents = [" + ".join(names) for names in itertools.product(*rivals.values())]
    data = np.insert(returns.reshape(len(files), -1, returns.shape[-1]), 0, np.array(list(files))[:, None], axis=2)
    own = returns[..., first : first + size].mean(axis=(2, 3))
    about = venue.name, dict(matchup.sizes), matchup.conditions
    result = Sweep(team, list(files), opponents, data, records, own, array_file, _plot_of(array_file), *about)
    return result, journal


def _save(result: Sweep, outputs: Outputs) -> None:
    """If the plot fails, an earlier array keeps its own."""
    team, sizes = result.team, result.sizes
    teams, heading = (
        [team, *(rival for rival in sizes if rival != team)],
        [headline(result.game, sizes), *result.conditions],
    )
    with outputs.write(result.array_file) as array, outputs.write(result.plot_file) as plot:
        np.save(array, result.data, allow_pickle=False)
        first = _first_agent(sizes, team)
        plot_sweep(result.data, result.opponents, sizes[team], plot, first=first, teams=teams, conditions=heading)


def _plot_of(array: Path) -> Path:
    return array.with_suffix(".png")


def _first_agent(sizes: Mapping[str, int], team: str) -> int:
    return sum(sizes[earlier] for earlier in itertools.takewhile(lambda each: each != team, sizes))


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
    files = {update: path for update, path in run.checkpoints().items() if update in named}
    return team, files or run.fitting_checkpoints(), learned


def _play(
    matchup: Matchup, team: str, episodes: int, progress: Progress | None, journal: Journal
) -> tuple[np.ndarray, np.ndarray]:
    """Each agent's returns [checkpoints, opponents, episodes, agents], and the team's `Record` in each pairing."""
    counts = [len(names) for names in matchup.players.values()]
    try:
        for batch in play(matchup, episodes, progress, journal.done):
            journal.add(batch)
    finally:
        journal.save()
    table = np.moveaxis(journal.rows.reshape(*counts, episodes, -1), list(matchup.rosters).index(team), 0)
    table = table.reshape(len(table), -1, *table.shape[-2:])
    records = records_of(table[..., -1])
    is_one_game = ~differ(table.min(axis=2), table.max(axis=2)).any(axis=-1)
    records[is_one_game] = [replace(record, independent=1) for record in records[is_one_game]]
    return table[..., :-3], records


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
