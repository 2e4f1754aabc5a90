"""Cross-play: every player of each team against every player of the others, with intervals and ratings."""

from typing import Unpack

from eval.play.matchup import Matchup, Options, open_matchup
from eval.play.sides import Side
from eval.scoring.cells import Tally
from eval.scoring.crossplay import CrossPlay
from master.players.policy import NetworkPolicy
from master.players.symmetry import asymmetry, have_same_weights
from master.rollout.waves import Progress, play


def match(
    guards: Side = (),
    attackers: Side = (),
    episodes: int = 1000,
    *,
    shard: bool = True,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> CrossPlay:
    """Play `episodes` games of each of `guards` against each of `attackers`, or of every pairing of `teams`.

    What the `options` leave open of the game is as the players trained. Under torchrun every rank must make this call,
    unless `shard` is off.
    """
    with open_matchup(guards, attackers, episodes, shard=shard, **options) as matchup:
        return cross_play(matchup, episodes, progress)


def cross_play(matchup: Matchup, episodes: int, progress: Progress | None = None) -> CrossPlay:
    envs, pairings, episodes = matchup.envs, matchup.pairings, int(episodes)
    tally = Tally(len(pairings), episodes)
    for batch in play(matchup, episodes, progress):
        tally.add(batch)
    cells = [tally.cell(index, matchup.names(pairing)) for index, pairing in enumerate(pairings)]
    sizes, alike = dict(matchup.sizes), not asymmetry(envs.arena) and _names_mean_the_same(matchup)
    return CrossPlay(matchup.players, sizes, episodes, envs.seed, cells, envs.venue.name, matchup.conditions, alike)


def _names_mean_the_same(matchup: Matchup) -> bool:
    """A run in which each team trained a network of its own is a different player on each side."""
    networks: dict[str, NetworkPolicy] = {}
    for player in (player for roster in matchup.rosters.values() for player in roster.players):
        if isinstance(policy := player.policy, NetworkPolicy):
            first = networks.setdefault(player.name, policy)
            if first is not policy and not have_same_weights(first, policy):
                return False
    return True
