"""Whether a network uses its attention: what changes when that is tampered with. See docs/knockouts.md."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from eval.analysis.hiding import UNIFORM, knock_outs_of, lack_of_attention
from eval.analysis.tracks import check_fortattack, chosen_teams, pairings_of
from eval.analysis.trials import shifts, wins
from eval.play.matchup import Matchup, Options, open_matchup
from eval.play.sides import Side
from eval.play.waves import Progress
from eval.scoring.statistics import Interval, mean_interval, score_interval, wilson_interval
from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from master.players.roster import Player, Roster

_COMPARED_EPISODES = 100  # each has hundreds of moves, so probabilities need fewer episodes than win rates do
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Effect:
    """One knock-out of one player, over all its opponents. Intervals are 95%."""

    team: str
    player: str
    side: str  # "opponents" or "teammates"
    kind: str  # "most", "least", "random" or "uniform"
    episodes: int
    applies: float  # the share of moves with two or more candidates in sight; the next are means over them
    weight: float | None  # the hidden agent's share of the attention
    variation: float | None  # the total variation between action probabilities, from 0 to 1
    variation_ci: Interval | None
    intact_win: float
    win_change: float
    win_change_ci: Interval

    def row(self) -> dict[str, Any]:
        """With each interval as two columns."""
        row = {}
        for name, value in vars(self).items():
            if (stem := name.removesuffix("_ci")) == name:
                row[name] = value
            else:
                row[f"{stem}_low"], row[f"{stem}_high"] = value or (None, None)
        return row


@dataclass(frozen=True)
class KnockOuts:
    effects: list[Effect]
    skipped: list[str]  # a sentence on each player that has no attention

    def rows(self) -> list[dict[str, Any]]:
        """One for each effect."""
        return [effect.row() for effect in self.effects]

    def plot(self, out: str | Path) -> None:
        """Both changes with their intervals, for each player, as PNG, PDF or SVG."""
        from eval.analysis.knockouts_plot import plot_knock_outs  # matplotlib is slow to import

        plot_knock_outs(self, expanded(out))


def knock_out(
    guards: Side = (),
    attackers: Side = (),
    episodes: int = 400,
    *,
    team: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> KnockOuts:
    """Test each player of `team`, or of both teams, in `episodes` against each opponent for each knock-out.

    Players and options are those of `match`; stand-ins are left intact. `progress` counts players. It plays on this
    process alone, even under torchrun.
    """
    check_fortattack(options, "knock-outs")
    teams, tested, skipped = chosen_teams(team), [], []
    with open_matchup(guards, attackers, episodes, shard=False, **options) as matchup:
        for own in teams:
            for index, player in enumerate(matchup.rosters[own].players):
                if lack := lack_of_attention(player.policy, matchup.envs.arena.observe(own)):
                    skipped.append(f"{player.name}, of the {own}, {lack} and has no attention to knock out")
                else:
                    tested.append((own, index))
        if not tested:
            raise InputError(f"{skipped[0]}: name a network that has some")
        effects: list[Effect] = []
        for done, (own, index) in enumerate(tested, 1):
            effects += _effects(matchup, own, index, episodes)
            if progress:
                progress(done, len(tested))
    return KnockOuts(effects, skipped)


def _effects(matchup: Matchup, team: str, index: int, episodes: int) -> Iterator[Effect]:
    roster, pairings = matchup.rosters[team], pairings_of(matchup, team, index, episodes)
    player = roster.players[index]
    others, intact = knock_outs_of(player.policy), wins(matchup, pairings, team)
    compared = shifts(matchup, pairings[: _COMPARED_EPISODES * len(pairings) // episodes], team, player.policy, others)
    sums = zip(others, compared.moves, compared.variation, compared.weight, strict=True)
    for other, moves, variation, weight in sums:
        changed = Roster([Player(player.name, other)] * len(roster.players), roster.stand_ins)
        changes = wins(replace(matchup, rosters=matchup.rosters | {team: changed}), pairings, team) - intact
        count = moves.sum()
        yield Effect(
            team,
            player.name,
            other.side,
            other.kind,
            len(pairings),
            applies=float(count / max(compared.all_moves.sum(), 1)),
            weight=float(weight.sum() / count) if count and other.kind != UNIFORM else None,
            variation=float(variation.sum() / count) if count else None,
            variation_ci=ratio_interval(variation, moves) if count else None,
            intact_win=float(intact.mean()),
            win_change=float(changes.mean()),
            win_change_ci=change_interval(changes),
        )


def change_interval(changes: np.ndarray) -> Interval:
    """Tango's interval for the mean of paired changes, each -1, 0 or 1. It keeps a width when all are 0."""
    low, high = score_interval(*(int(np.count_nonzero(changes == change)) for change in (1, 0, -1)))
    return 2 * low - 1, 2 * high - 1


def ratio_interval(sums: np.ndarray, counts: np.ndarray) -> Interval:
    """For the share `sums.sum() / counts.sum()`, over episodes [E]: they are independent, and their moves are not.

    Episodes that all agree do not show that none could differ: then it is Wilson's, for how many might.
    """
    sums, counts = sums[counts > 0], counts[counts > 0]
    ratio = min(float(sums.sum() / counts.sum()), 1)
    errors = (sums - ratio * counts) / counts.mean()
    if np.abs(errors).max() < _ROUNDING:
        return wilson_interval(ratio * len(sums), len(sums))
    low, high = mean_interval(0, float(errors @ errors), len(errors))
    return max(ratio + low, 0), min(ratio + high, 1)
