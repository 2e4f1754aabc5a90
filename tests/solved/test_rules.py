"""The three games play by their rules, and their scores are linear in what is won."""

import itertools

import numpy as np
import pyspiel
import pytest

from examples.solved import biased_rps, doors, kuhn


def started(game, num_games):
    made = game(num_games, np.random.default_rng(0))
    made.reset(np.ones(num_games, bool))
    return made


@pytest.mark.parametrize("cards", list(itertools.permutations(range(3), 2)))
def test_every_hand_of_kuhn_goes_as_in_open_spiel(cards):
    for moves in itertools.product(range(2), repeat=3):
        ours, theirs = started(kuhn.Kuhn, 1), pyspiel.load_game("kuhn_poker").new_initial_state()
        ours.cards[0] = cards
        for card in cards:
            theirs.apply_action(card)
        for move in moves:
            mover, actions = theirs.current_player(), {}
            assert theirs.information_state_string() == f"{cards[mover]}{kuhn.HISTORIES[ours.history[0]]}"
            for seat, team in enumerate(kuhn.TEAMS):
                assert ours.observe(team)["action_mask"].ravel().tolist() == [True, seat == mover]
                actions[team] = np.array([[move if seat == mover else 1 - move]])
            result = ours.step(actions)
            theirs.apply_action(move)
            assert [result.teams[team].reward.item() for team in kuhn.TEAMS] == theirs.returns()
            assert result.done.item() == theirs.is_terminal()
            if theirs.is_terminal():
                break


def test_a_poker_player_sees_its_own_card_and_the_moves_and_nothing_else():
    cases = np.array([(*cards, moves) for cards in itertools.permutations(range(3), 2) for moves in range(4)])
    game = started(kuhn.Kuhn, len(cases))
    game.load_state_dict({"cards": cases[:, :2], "history": cases[:, 2]})
    for seat, team in enumerate(kuhn.TEAMS):
        own, known = game.observe(team)["own"][:, 0], cases[:, [seat, 2]]
        assert ((own[:, None] == own).all(axis=-1) == (known[:, None] == known).all(axis=-1)).all()


def test_the_six_deals_are_equally_likely():
    deals, counts = np.unique(started(kuhn.Kuhn, 30_000).cards, axis=0, return_counts=True)
    assert [*map(tuple, deals)] == list(itertools.permutations(range(3), 2))
    assert counts / 30_000 == pytest.approx(1 / 6, abs=0.01)


@pytest.mark.parametrize(("moves", "stake"), [((0, 0), 1), ((1, 1), 2)])
def test_a_mean_score_in_poker_is_linear_in_chips(moves, stake):
    game = started(kuhn.Kuhn, 40_000)
    for move in moves:
        first, second = game.step(dict.fromkeys(kuhn.TEAMS, np.full((40_000, 1), move))).teams.values()
    assert (first.score + second.score == 1).all()
    for chips in (stake, -stake):
        assert first.score[first.reward == chips].mean() == pytest.approx(0.5 + chips / 4, abs=0.01)


@pytest.mark.parametrize(("winner", "loser", "chips"), [(0, 2, 2), (1, 0, 1), (2, 1, 1), (0, 0, 0)])
def test_rock_takes_two_chips_and_the_other_wins_take_one(winner, loser, chips):
    game = started(biased_rps.BiasedRps, 20_000)
    for ahead, behind in itertools.permutations(biased_rps.TEAMS):
        teams = game.step({ahead: np.full((20_000, 1), winner), behind: np.full((20_000, 1), loser)}).teams
        assert (teams[ahead].reward == chips).all() and (teams[behind].reward == -chips).all()
        assert (teams[ahead].score + teams[behind].score == 1).all()
        assert teams[ahead].score.mean() == pytest.approx(0.5 + chips / 4, abs=0.01)


def test_attackers_win_only_together_at_the_open_door():
    moves = np.array(list(itertools.product(range(2), repeat=3)))
    teams = started(doors.Doors, 8).step({"guards": moves[:, :1], "attackers": moves[:, 1:]}).teams
    assert moves[teams["attackers"].score].tolist() == [[0, 1, 1], [1, 0, 0]]
    assert (teams["guards"].score != teams["attackers"].score).all()


def test_the_doors_give_attackers_nothing_to_agree_on():
    game = started(doors.Doors, 8)
    game.step({"guards": np.arange(8)[:, None] % 2, "attackers": np.arange(16).reshape(8, 2) // 3 % 2})
    game.reset(np.arange(8) < 4)
    assert all((part == 1).all() for part in game.observe("attackers").values())
