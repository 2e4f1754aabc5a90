"""The exact figures, on strategies that were worked out on paper."""

import numpy as np
import pytest

from benchmarks import solved
from examples.solved import biased_rps, kuhn


def poker(bets):
    """From the chance of a bet with each card, low to high, after each history."""
    chance = np.array([bets[kuhn.HISTORIES[history]][card] for card, history in solved.KUHN_CASES])
    return dict.fromkeys(kuhn.TEAMS, np.stack([1 - chance, chance], axis=-1)[:, None])


@pytest.mark.parametrize("bluff", [0, 0.2, 1 / 3])
def test_kuhns_equilibria_cannot_be_exploited(bluff):
    bets = {"": (bluff, 0, 3 * bluff), "p": (1 / 3, 0, 1), "b": (0, 1 / 3, 1), "pb": (0, bluff + 1 / 3, 1)}
    assert solved.kuhn_exploitability(poker(bets)) == pytest.approx(0, abs=1e-12)


# One who never bets folds every ante to a bet. Against one who always does, the three cards win -1, 0 and 2.
@pytest.mark.parametrize(("chance", "chips"), [(0, 1), (1, 1 / 3)])
def test_poker_players_who_ignore_their_cards_lose_chips(chance, chips):
    bets = dict.fromkeys(kuhn.HISTORIES, (chance,) * 3)
    assert solved.kuhn_exploitability(poker(bets)) == pytest.approx(chips)


@pytest.mark.parametrize(("mixture", "chips"), [((1 / 4, 1 / 2, 1 / 4), 0), ((1, 0, 0), 1), ((0, 0, 1), 2)])
def test_the_best_response_in_rock_paper_scissors(mixture, chips):
    assert solved.rps_exploitability(dict.fromkeys(biased_rps.TEAMS, np.array([[mixture]]))) == pytest.approx(chips)


@pytest.mark.parametrize(
    ("left", "guarantee"), [((0.5, 0.5), 0.25), ((0.8, 0.8), 0.04), ((1, 1), 0), ((1, 0), 0.5), ((0.9, 0.1), 0.41)]
)
def test_what_attackers_guarantee_by_their_chance_of_going_left_on_each_side_of_a_coin(left, guarantee):
    attackers = np.array([[(chance, 1 - chance)] * 2 for chance in left])
    strategies = {"attackers": attackers, "guards": np.array([[(0.3, 0.7)]])}
    assert solved.doors_guarantee(strategies) == pytest.approx(guarantee)
    assert solved.doors_gap(strategies) == pytest.approx(0.7 - guarantee)


@pytest.mark.parametrize(("name", "figure"), [("kuhn", 11 / 24), ("biased_rps", 1 / 3), ("doors", 1 / 4)])
def test_a_random_player_is_read_as_uniform(name, figure):
    assert solved.GAMES[name].figure(solved.strategies_of(name, "bot:random")) == pytest.approx(figure)
