import numpy as np

from fortattack import Action, FortArena, Game
from fortattack.game.rules import ALIVE, X, Y


def waiting(arena):
    return {team: np.zeros((arena.num_games, size), int) for team, size in arena.team_sizes.items()}


def everywhere(arena):
    return np.ones(arena.num_games, bool)


def test_each_team_sees_itself_as_own_in_arrays_that_it_may_keep():
    arena = FortArena(Game(2, 3, 2, max_steps=10, seed=0))
    arena.game.steps[1], arena.game.state[0, 4, ALIVE] = 4, 0
    state = arena.game.state.astype(np.float32)
    guards, attackers = arena.observe("guards"), arena.observe("attackers")
    arena.step(waiting(arena))
    np.testing.assert_equal([guards["own"], guards["opponents"]], [state[:, :3], state[:, 3:]])
    np.testing.assert_equal([attackers["own"], attackers["opponents"]], [state[:, 3:], state[:, :3]])
    assert attackers["alive"].tolist() == [[True, False], [True, True]]
    np.testing.assert_allclose(guards["time_left"], [1, 0.6])


def test_endings_scores_and_facts():
    arena = FortArena(Game(4, 1, 1, seed=0))
    game = arena.game
    game.state[0, 0, ALIVE] = 0  # goes on with no guard
    game.state[1, 1, [X, Y]] = 0, 0.3  # is shot
    game.steps[2] = 99
    game.state[3, :, X], game.state[3, 1, Y] = [0.9, 0], 0.72
    actions = waiting(arena)
    actions["guards"][1] = Action.SHOOT
    step = arena.step(actions)
    guards, attackers = step.teams["guards"], step.teams["attackers"]
    assert step.done.tolist() == attackers.terminated[:, 0].tolist() == [False, True, True, True]
    assert guards.terminated.all()
    assert not (guards.truncated | attackers.truncated).any()
    assert (guards.score[1:].tolist(), attackers.score[1:].tolist()) == ([1, 1, 0], [0, 0, 1])
    assert [step.facts[name].argmax() for name in ("attackers_dead", "time_up", "fort_reached")] == [1, 2, 3]
    assert step.facts["attackers_alive"].tolist() == [1, 0, 1, 1]


def test_a_handicap_benches_some_but_never_all_of_one_team_in_its_share_of_games():
    arena = FortArena(Game(2000, 4, 3, seed=0))
    arena.handicaps["guards"] = 0.3
    arena.reset(everywhere(arena))
    alive = arena.observe("guards")["alive"]
    assert set(alive.sum(axis=1)) == {1, 2, 3, 4}
    assert 0.26 < (~alive.all(axis=1)).mean() < 0.34
    assert np.ptp(alive.mean(axis=0)) < 0.05  # no slot is benched more than another
    assert arena.observe("attackers")["alive"].all()
    assert np.array_equal(arena.step(waiting(arena)).fair, alive.all(axis=1))


def test_handicaps_spare_games_in_progress_and_teams_of_one_and_can_be_lifted():
    arena = FortArena(Game(4, 3, 1, seed=0))
    arena.handicaps.update(guards=1, attackers=1)
    arena.reset(np.array([True, False, True, False]))
    assert arena.observe("guards")["alive"].all(axis=1).tolist() == [False, True, False, True]
    assert arena.observe("attackers")["alive"].all()
    arena.handicaps["guards"] = 0
    arena.reset(everywhere(arena))
    assert arena.step(waiting(arena)).fair.all()


def test_a_restored_arena_plays_on_identically():
    arena, restored = FortArena(Game(20, max_steps=3, seed=0)), FortArena(Game(20, max_steps=3, seed=1))
    arena.handicaps["attackers"] = 0.5
    arena.reset(everywhere(arena))
    arena.step(waiting(arena))
    saved = arena.state_dict()

    def play_on(arena):
        seen = []
        for _ in range(4):
            step = arena.step(waiting(arena))
            arena.reset(step.done)
            seen.append([step.fair, arena.observe("guards")])
        return seen

    expected = play_on(arena)
    restored.load_state_dict(saved)
    np.testing.assert_equal(play_on(restored), expected)
