"""Whether a network uses its attention: what changes when that is tampered with. See docs/knockouts.md."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from eval.analysis import MOST_EPISODES
from eval.analysis.knockouts.effects import Effect, change_interval, ratio_interval, return_interval
from eval.analysis.knockouts.hiding import KINDS, UNIFORM, knock_outs_of
from eval.analysis.knockouts.luck import with_dealt_luck
from eval.analysis.knockouts.trials import results, shifts
from eval.analysis.pairings import pairings_of, players_of
from eval.play.matchup import Matchup, Options, open_matchup
from eval.play.sides import Side
from eval.scoring.records import Record
from eval.wording import team_phrase
from fortattack.utils.errors import InputError
from fortattack.utils.outputs import Outputs
from fortattack.utils.settings import check_count
from master.rollout.waves import Progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COMPARED_EPISODES = 100  # each has hundreds of moves, so probabilities need fewer episodes than win rates do


class NoAttentionError(InputError):
    """None of the players has any attention to test."""


@dataclass(frozen=True)
class KnockOuts:
    effects: list[Effect]
    skipped: list[str]  # a sentence on each player, side or knock-out that could not be tested
    headline: str  # the game and its teams
    conditions: list[str]  # sentences on whatever was not the default

    def rows(self) -> list[dict[str, Any]]:
        """One for each effect."""
        return [effect.row() for effect in self.effects]

    def plot(self, out: str | Path, overwrite: bool = False) -> "Figure":
        """Both changes with their intervals, for each player, as PNG, PDF or SVG."""
        from eval.analysis.knockouts.plot import plot_knock_outs  # matplotlib is slow to import
        from eval.plots.figures import plot_file

        with plot_file(out, Outputs("knock_out", overwrite)) as draft:
            return plot_knock_outs(self.effects, [self.headline, *self.conditions], draft)


def knock_out(
    guards: Side = (),
    attackers: Side = (),
    episodes: int = 400,
    *,
    team: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> KnockOuts:
    """Test each player of `team`, or of every team, in `episodes` against each opponent for each knock-out.

    The game, players and options are those of `match`; frozen teammates are left intact. `progress` counts players.
    It plays on this process alone, even under torchrun.
    """
    found: list[Effect | str] = []
    check_count("episodes", episodes, most=MOST_EPISODES)
    with open_matchup(guards, attackers, episodes, shard=False, **options) as matchup:
        players, paired = players_of(matchup, team), with_dealt_luck(matchup)
        for done, (own, index) in enumerate(players, 1):
            found += _tested(paired, own, index, episodes)
            if progress:
                progress(done, len(players))
    effects, skipped = [each for each in found if isinstance(each, Effect)], [s for s in found if isinstance(s, str)]
    if not effects:
        raise NoAttentionError(f"{skipped[0]}: name a network that attends to rows of teammates or opponents")
    return KnockOuts(effects, skipped, matchup.headline, matchup.conditions)


def _tested(matchup: Matchup, team: str, index: int, episodes: int) -> Iterator[Effect | str]:
    """Each knock-out of one player, or a sentence on why there is none."""
    roster, arena, pairings = matchup.rosters[team], matchup.envs.arena, pairings_of(matchup, team, index, episodes)
    player = roster.players[index]
    who = f"{player.name}, of {team_phrase(team)},"
    others, lacks = knock_outs_of(player.policy, arena.spaces[team], arena.observe(team))
    yield from (f"{who} {lack}" for lack in lacks)
    if not others:
        return
    intact_scores, intact_returns = results(matchup, pairings, team)
    compared = pairings[: _COMPARED_EPISODES * len(pairings) // episodes]
    for other, shift in zip(others, shifts(matchup, compared, team, index, others), strict=True):
        if shift.ignored.any():
            yield f'{who} has a network that ignores "{KINDS[other.kind]}" among {other.side}'
            continue
        players = [replace(each, policy=other) if each is player else each for each in roster.players]
        changed = replace(matchup, rosters=matchup.rosters | {team: replace(roster, players=players)})
        (scores, returns), count = results(changed, pairings, team), shift.moves.sum()
        yield Effect(
            team,
            player.name,
            other.side,
            other.kind,
            len(pairings),
            applies=float(count / max(shift.all_moves.sum(), 1)),
            weight=float(shift.weight.sum() / count) if count and other.kind != UNIFORM else None,
            variation=float(shift.variation.sum() / count) if count else None,
            variation_ci=ratio_interval(shift.variation, shift.moves) if count else None,
            intact=Record.of(intact_scores),
            knocked_out=Record.of(scores),
            win_change_ci=change_interval((scores > 0.5).astype(float) - (intact_scores > 0.5)),
            score_change_ci=change_interval(scores - intact_scores),
            intact_return=float(intact_returns.mean()),
            return_change=float((returns - intact_returns).mean()),
            return_change_ci=return_interval(returns - intact_returns),
        )
