"""A match's results as text and as CSV."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from eval.play.conditions import headline
from eval.scoring.cells import Cell, FortCell
from eval.scoring.crossplay import CrossPlay
from eval.scoring.markup import aligned, as_text
from eval.scoring.seeds import SeedScores, Summary
from eval.scoring.statistics import Interval
from fortattack.utils.files import atomic_write

# The columns of the original's stats_ensemble_strategies.csv.
_ORIGINAL_COLUMNS = (
    *("attackers_dead", "time_up", "guard_win", "fort_reached"),
    *("guards_alive", "attackers_alive", "guard_return", "attacker_return"),
)


def cells_text(table: CrossPlay) -> str:
    if isinstance(table.cells[0], FortCell):
        sides, body = f"{table.game}: {' against '.join(map(str, table.sizes.values()))}", _fort_rows(table.cells)
    else:
        sides, body = headline(table.game, table.sizes), _team_rows(table.cells)
    title = f"{sides}, {counted(table.episodes, 'episode')} a cell, seed {table.seed}"
    repeats = [
        f"{' against '.join(cell.players.values())}: every episode was the same game, so they count as one."
        for cell in table.cells
        if cell.independent < cell.episodes
    ]
    return "\n".join([title, *table.conditions, body, *repeats])


def _fort_rows(cells: Sequence[FortCell]) -> str:
    header = [*cells[0].players, "guards win", "95% interval", "attackers dead", "time up", "fort reached", "steps"]
    is_ad_hoc = "first_guard_dead" in cells[0].facts
    header += ["first guard dead", "its return"] * is_ad_hoc
    rows = [
        [
            *(cell.guards, cell.attackers, f"{cell.guard_win:.1%}", _range(cell.guard_win_ci)),
            *(f"{share:.1%}" for share in (cell.attackers_dead, cell.time_up, cell.fort_reached)),
            f"{cell.length:.1f}",
            *(
                [f"{cell.facts['first_guard_dead']:.1%}", f"{cell.facts['first_guard_return']:.3g}"]
                if is_ad_hoc
                else []
            ),
        ]
        for cell in cells
    ]
    return aligned([header, *rows], names=2)


def _team_rows(cells: Sequence[Cell]) -> str:
    """A row for each team of each pairing. Where every episode is a draw, only the returns are worth showing."""
    teams = list(cells[0].players)
    decided = any(cell.draws[team] < cell.episodes for cell in cells for team in teams)
    outcomes = ["win rate", "95% interval", "won-drawn-lost"] * decided
    rows = [[*teams, "team", *outcomes, "return", "95% interval", "steps"]]
    for cell in cells:
        for team in teams:
            first, counts = team == teams[0], f"{cell.wins[team]}-{cell.draws[team]}-{cell.losses[team]}"
            outcomes = [f"{cell.scores[team]:.1%}", _range(cell.scores_ci[team]), counts] * decided
            returns = f"{cell.returns[team]:.4g}", _range(cell.returns_ci[team], ".4g")
            names = (name * first for name in cell.players.values())
            rows.append([*names, team, *outcomes, *returns, f"{cell.length:.1f}" * first])
    return aligned(rows, names=len(teams) + 1)


def ratings_text(table: CrossPlay) -> str:
    rows = [
        [team, rating.player, str(round(rating.elo)), "{} to {}".format(*map(round, rating.elo_ci)), f"{weight:.1%}"]
        for team, mixture in zip(table.players, table.nash[:2], strict=True)
        for rating, weight in zip(table.ratings[team], mixture, strict=True)
    ]
    text = aligned([["team", "player", "rating", "95% interval", "Nash mixture"], *rows], names=2)
    value = f"team {next(iter(table.players))} wins {table.nash.value:.1%}"
    text += "\nEach player has one rating, from its games for both teams." * table.is_symmetric
    return f"{text}\nWhen both teams play their Nash mixtures, {value}."


def summary_text(summaries: Sequence[Summary]) -> str:
    title = f"Win rate of the {summaries[0].team} over {counted(summaries[0].seeds, 'seed')}"
    rows = [[row.opponent, f"{row.iqm:.1%}", _range(row.iqm_ci)] for row in summaries]
    return f"{title}\n{aligned([['against', 'interquartile mean', '95% interval'], *rows], names=1)}"


def hardest_text(scores: SeedScores) -> str:
    """What an average over the opponents would hide."""
    style = ".4g" if scores.games is None else ".1%"
    mean, worst = (
        f"{value:{style}}" + (f" ({_range(interval, style)})" if interval else "")
        for value, interval in ((scores.mean, scores.ci), (scores.worst, scores.worst_ci))
    )
    hardest = f" Against each seed's hardest opponent it is {worst}. On average the hardest is {scores.hardest}."
    return f"The mean is {mean}." + hardest * (len(scores.opponents) > 1)


def write_cells_csv(table: CrossPlay, path: Path) -> None:
    """A row for each cell. FortAttack's are the original's, with no header and two decimals."""
    if isinstance(table.cells[0], FortCell):
        _write_csv(path, ([f"{getattr(cell, name):.2f}" for name in _ORIGINAL_COLUMNS] for cell in table.cells))
    else:
        rows = [_named_figures(cell) for cell in table.cells]
        _write_csv(path, [list(map(as_text, rows[0])), *(list(row.values()) for row in rows)])


def _named_figures(cell: Cell) -> dict[str, object]:
    row: dict[str, object] = {f"{team}_player": as_text(name) for team, name in cell.players.items()}
    row |= {"episodes": cell.episodes, "independent": cell.independent, "length": cell.length}
    names = "wins", "draws", "losses", "score", "score_low", "score_high", "return", "return_low", "return_high"
    for team in cell.players:
        figures = [cell.wins[team], cell.draws[team], cell.losses[team], cell.scores[team], *cell.scores_ci[team]]
        returns = [cell.returns[team], *(cell.returns_ci[team] or ("", ""))]
        row |= {f"{team}_{name}": value for name, value in zip(names, [*figures, *returns], strict=True)}
    return row


def write_summary_csv(summaries: Sequence[Summary], path: Path) -> None:
    rows: list[Sequence[object]] = [["team", "opponent", "seeds", "episodes", "iqm", "low", "high"]]
    for row in summaries:
        ends = [f"{end:.4f}" for end in row.iqm_ci] if row.iqm_ci else ["", ""]
        rows.append([as_text(row.team), as_text(row.opponent), row.seeds, row.episodes, f"{row.iqm:.4f}", *ends])
    _write_csv(path, rows)


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with atomic_write(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def _range(interval: Interval | None, style: str = ".1%") -> str:
    return f"{interval[0]:{style}} to {interval[1]:{style}}" if interval else "none"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
