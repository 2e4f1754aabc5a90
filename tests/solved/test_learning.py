"""Short trainings move towards the known answers, and exploiters find the known gap."""

import pytest

from benchmarks import solved
from eval import match


def test_a_league_is_soon_far_harder_to_exploit_at_poker_than_random_play(tmp_path):
    strategies = solved.train("kuhn", str(tmp_path), seed=0, num_frames=150_000, kl_interval=15)
    assert solved.kuhn_exploitability(strategies) < 0.15  # random play gives 0.458


def test_the_pull_brings_rock_paper_scissors_near_its_equilibrium(tmp_path):
    strategies = solved.train("biased_rps", str(tmp_path), seed=0, num_frames=120_000, num_games=512, league=False)
    assert solved.rps_exploitability(strategies) < 0.12  # random play gives 0.333


@pytest.mark.parametrize(("signal", "low", "high"), [(0, 0.22, 0.25), (1, 0.45, 0.5)])
def test_a_shared_coin_doubles_what_attackers_can_guarantee(tmp_path, signal, low, high):
    steadier = {} if signal else {"entropy_coef": 0.5, "entropy_decay": 0}  # or they would settle on one door
    strategies = solved.train("doors", str(tmp_path), seed=0, signal=signal, num_frames=100_000, **steadier)
    guarantee = solved.doors_guarantee(strategies)
    assert low < guarantee <= high
    # A guard who could see their coin, or attackers with some other luck in common, would win at another rate.
    game = {"env_name": solved.settings_of("doors")["env_name"]}
    teams = {"attackers": str(tmp_path), "guards": [str(tmp_path), "bot:idle"]}
    assert match(teams=teams, episodes=5000, game=game).scores("attackers") == pytest.approx(guarantee, abs=0.04)


def test_exploiters_find_the_exact_gap_of_random_poker():
    found, *_ = solved.estimate("kuhn", "bot:random", seed=0, steps=50_000, episodes=20_000)
    assert found == pytest.approx(11 / 24, abs=0.04)
