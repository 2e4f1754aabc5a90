"""Wins are wins in every table, sentence and file, and draws are shown wherever there are any."""

import pytest

from eval.scoring.records import Record


def test_a_draw_is_no_win_and_half_a_score():
    record = Record.of([1] * 4 + [0.5] * 33 + [0] * 13)
    assert (record.win_rate, record.draw_rate, record.score, record.counts) == (0.08, 0.66, 0.41, "4-33-13")
    assert record.win_rate_ci == pytest.approx((0.0315, 0.1884), abs=1e-4)
    assert record.in_words() == "wins 8% and draws 66%"
    assert Record.of([1, 0]).in_words(".1%", plural=True) == "win 50.0%"


def test_pooling_adds_the_counts_and_makes_no_evidence_of_repeats():
    assert Record.pooled([Record(1, 2, 7, 10), Record(10, 0, 20, 30)]) == Record(11, 2, 27, 40)
    one_game_repeated = Record(1000, 0, 0, independent=1)
    low, high = Record.pooled([one_game_repeated, Record(0, 0, 1000, 1000)]).win_rate_ci
    assert low < 0.2 and high > 0.8
