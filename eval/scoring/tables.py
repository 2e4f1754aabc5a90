"""A match's results as text and as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence

from eval.play.conditions import headline, mixed_versions_column
from eval.scoring.cells import Cell, FortCell
from eval.scoring.crossplay import CrossPlay
from eval.scoring.markup import aligned, as_text
from eval.scoring.records import SCORE_NOTE, Record
from eval.scoring.seeds import SeedScores, Summary
from eval.scoring.statistics import Interval

# The columns of the original's stats_ensemble_strategies.csv.
_ORIGINAL_COLUMNS = (
    *("attackers_dead", "time_up", "guard_win", "fort_reached"),
    *("guards_alive", "attackers_alive", "guard_return", "attacker_return"),
)


def cells_text(table: CrossPlay) -> str:
    if isinstance(table.cells[0], FortCell):
        sides, body = f"{table.game}: {' against '.join(map(str, table.sizes.values()))}", _fort_rows(table.cells)
    else:
        sides, body = headline(table.game, table.sizes), _team_rows(table)
    title = f"{sides}, {counted(table.episodes, 'episode')} a cell, seed {table.seed}"
    repeats = [
        f"{' against '.join(cell.players.values())}: every episode was the same game, so they count as one."
        for cell in table.cells
        if cell.independent < cell.episodes
    ]
    return "\n".join([title, *table.conditions, body, *repeats])


def _fort_rows(cells: Sequence[FortCell]) -> str:
    header = [*cells[0].players, "guards win", "95% interval", "attackers dead", "time up", "fort reached", "steps"]
    if is_ad_hoc := "first_guard_dead" in cells[0].facts:
        header += ["first guard dead", "its return"]
    rows = [header]
    for cell in cells:
        row = [cell.guards, cell.attackers, f"{cell.guard_win:.1%}", _range(cell.guard_win_ci)]
        row += [f"{share:.1%}" for share in (cell.attackers_dead, cell.time_up, cell.fort_reached)]
        row.append(f"{cell.length:.1f}")
        if is_ad_hoc:
            row += [f"{cell.facts['first_guard_dead']:.1%}", f"{cell.facts['first_guard_return']:.3g}"]
        rows.append(row)
    return aligned(rows, names=2)


def _team_rows(table: CrossPlay) -> str:
    """A row for each team of each pairing. Where every episode is a draw, only the returns are worth showing."""
    teams = list(table.players)
    overall = Record.pooled(map(table.record, teams))
    header = [*teams, "team"]
    shows_wins, shows_score = not overall.is_all_draws, 0 < overall.draws < overall.episodes
    if shows_wins:
        header += ["win rate", "95% interval", "won-drawn-lost"]
    if shows_score:
        header += ["score", "95% interval"]
    rows = [[*header, "return", "95% interval", "steps"]]
    for cell in table.cells:
        names, length = list(cell.players.values()), f"{cell.length:.1f}"
        for team in teams:
            record, row = cell.records[team], [*names, team]
            if shows_wins:
                row += [f"{record.win_rate:.1%}", _range(record.win_rate_ci), record.counts]
            if shows_score:
                row += [f"{record.score:.1%}", _range(record.score_ci)]
            rows.append([*row, f"{cell.returns[team]:.4g}", _range(cell.returns_ci[team], ".4g"), length])
            names, length = [""] * len(teams), ""  # only a pairing's first row has them
    lines = [aligned(rows, names=len(teams) + 1)]
    if overall.is_all_draws and len(teams) > 1:
        lines.append("Every episode was a draw.")
    elif shows_score:
        lines.append(SCORE_NOTE)
    return "\n".join(lines)


def ratings_text(table: CrossPlay) -> str:
    rows = [
        [team, rating.player, str(round(rating.elo)), "{} to {}".format(*map(round, rating.elo_ci)), f"{weight:.1%}"]
        for team, mixture in zip(table.players, table.nash[:2], strict=True)
        for rating, weight in zip(table.ratings[team], mixture, strict=True)
    ]
    text = aligned([["team", "player", "rating", "95% interval", "Nash mixture"], *rows], names=2)
    if table.is_symmetric:
        text += "\nEach player has one rating, from its games for both teams."
    first = next(iter(table.players))
    verb = "scores" if table.record(first).draws else "wins"
    return f"{text}\nWhen both teams play their Nash mixtures, team {first} {verb} {table.nash.value:.1%}."


def summary_text(summaries: Sequence[Summary]) -> str:
    overall = summaries[-1].record
    title = f"{overall.score_name.capitalize()} of team {summaries[0].team} over {counted(summaries[0].seeds, 'seed')}"
    rows = [["against", "interquartile mean", "95% interval", "won-drawn-lost"]]
    rows += [[row.opponent, f"{row.iqm:.1%}", _range(row.iqm_ci), row.record.counts] for row in summaries]
    return f"{title}\n{aligned(rows, names=1)}"


def hardest_text(scores: SeedScores) -> str:
    """What an average over the opponents would hide."""
    style = ".4g" if scores.games is None else ".1%"
    mean, worst = (
        f"{value:{style}}" + (f" ({_range(interval, style)})" if interval else "")
        for value, interval in ((scores.mean, scores.ci), (scores.worst, scores.worst_ci))
    )
    hardest = f" Against each seed's hardest opponent it is {worst}. On average the hardest is {scores.hardest}."
    return f"The mean is {mean}.{hardest if len(scores.opponents) > 1 else ''}"


def cells_csv(table: CrossPlay) -> str:
    """A row for each cell. FortAttack's are the original's, with no header and two decimals."""
    if isinstance(table.cells[0], FortCell):
        return _as_csv([f"{getattr(cell, name):.2f}" for name in _ORIGINAL_COLUMNS] for cell in table.cells)
    rows = [_named_figures(cell) | mixed_versions_column(table.conditions) for cell in table.cells]
    return _as_csv([list(map(as_text, rows[0])), *(list(row.values()) for row in rows)])


def _named_figures(cell: Cell) -> dict[str, object]:
    row: dict[str, object] = {f"{team}_player": as_text(name) for team, name in cell.players.items()}
    row |= {"episodes": cell.episodes, "independent": cell.independent, "length": cell.length}
    names = "wins", "draws", "losses", "score", "score_low", "score_high", "return", "return_low", "return_high"
    for team, record in cell.records.items():
        figures = [record.wins, record.draws, record.losses, record.score, *record.score_ci]
        returns = [cell.returns[team], *(cell.returns_ci[team] or ("", ""))]
        row |= {f"{team}_{name}": value for name, value in zip(names, [*figures, *returns], strict=True)}
    return row


def summary_csv(summaries: Sequence[Summary], conditions: Sequence[str] = ()) -> str:
    """With the wins, draws and losses in three more columns, if there are draws."""
    counts = ["wins", "draws", "losses"] if summaries[-1].record.draws else []
    mixed = mixed_versions_column(conditions)
    rows: list[Sequence[object]] = [["team", "opponent", "seeds", "episodes", "iqm", "low", "high", *counts, *mixed]]
    for row in summaries:
        ends = [f"{end:.4f}" for end in row.iqm_ci] if row.iqm_ci else ["", ""]
        figures = [row.seeds, row.episodes, f"{row.iqm:.4f}", *ends, *(getattr(row.record, name) for name in counts)]
        rows.append([as_text(row.team), as_text(row.opponent), *figures, *mixed.values()])
    return _as_csv(rows)


def _as_csv(rows: Iterable[Sequence[object]]) -> str:
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(rows)
    return file.getvalue()


def _range(interval: Interval | None, style: str = ".1%") -> str:
    return f"{interval[0]:{style}} to {interval[1]:{style}}" if interval else "none"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
