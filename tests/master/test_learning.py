"""Training makes players stronger. Each case has a control: the same side before it trained."""

from eval import match
from master import Training
from master.cluster import using_threads


def guard_win(guards, attackers):
    with using_threads():
        return match(guards, attackers, 300, seed=99).guard_win.item()


def train(folder, **settings):
    run = Training(num_agents=6, num_games=256, device="cpu", save_dir=folder, **settings).run()
    return run.checkpoint(0), run.checkpoint()


def test_guards_learn_to_stop_a_rush(tmp_path):
    untrained, trained = train(tmp_path, train_guards_only=True, attackers=["bot:rush"], num_frames=120_000)
    assert guard_win(untrained, "bot:rush") < 0.2
    assert guard_win(trained, "bot:rush") > 0.6


def test_attackers_learn_to_reach_the_fort(tmp_path):
    untrained, trained = train(tmp_path, train_attackers_only=True, guards=["bot:random"], num_frames=80_000)
    assert guard_win("bot:random", untrained) > 0.9
    assert guard_win("bot:random", trained) < 0.2


def test_both_teams_learn_from_each_other(tmp_path):
    untrained, trained = train(tmp_path, num_frames=400_000)
    assert guard_win(trained, trained) > guard_win(untrained, trained) + 0.3
    assert guard_win(untrained, trained) < guard_win(untrained, untrained) - 0.5
