"""A trained player, as the start of a game that has changed."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete

from fortattack import Arena, InputError, TeamStep, Transition
from master import NetworkPolicy, Training, load_policy, load_team
from master.growing.calibration import NEW_SHARE
from tests.master.test_fitting import Car

pytestmark = pytest.mark.usefixtures("one_thread", "no_workers", "no_pictures")

SMALL = {"num_games": 8, "num_steps": 4, "num_frames": 64, "eval_interval": 0}


class Yard(Arena):
    """Noise, in which every column keeps its numbers whatever others there are. Later columns are far larger."""

    def __init__(self, num_games, rng, agents=2, own=3, rows=2, columns=2, channels=0, actions=3, points_at=None):
        self.team_sizes, self.action_space, self.points_at = {"crew": agents}, Discrete(actions), points_at
        self.shapes = {"own": (own,), "opponents": (rows, columns), "teammates": (agents - 1, columns)}
        self.shapes["floor"] = (3, 3, channels)
        self.mirror = {"actions": [1, 0, *range(2, actions)], "own": [0]} if not channels else None
        self.time = 0

    def reset(self, mask):
        pass

    def observe(self, team):
        grid = self.num_games, self.team_sizes["crew"]
        obs = {"alive": np.ones(grid, bool)}
        for key, (*rest, size) in self.shapes.items():
            draws = [np.random.default_rng([self.time, at, len(key)]).normal(size=(*grid, *rest)) for at in range(size)]
            if size and all(rest):
                obs[key] = np.stack([draw if at < 3 else 500 + 100 * draw for at, draw in enumerate(draws)], axis=-1)
        return obs

    def state(self):
        return self.observe("crew")["own"][:, 0]

    def step(self, actions):
        self.time += 1
        done, never = np.full(self.num_games, self.time % 5 == 0), np.zeros(actions["crew"].shape, bool)
        return Transition({"crew": TeamStep(1.0 * (actions["crew"] == 0), done, never, 0.5 * done)}, done)


def opinionated(training, team, file):
    """The team's fresh player, with a trained one's strong likings, and moments that are not 0 and 1."""
    policy = training.master.rosters[team].players[0].policy.snapshot()
    generator = torch.Generator().manual_seed(0)
    for name, tensor in policy.network.state_dict().items():
        if name.endswith("head.weight"):
            tensor *= 300
        elif name.endswith(("bias", "mean", "variance")):
            tensor += 0.3 * torch.rand(tensor.shape, generator=generator)
        elif name.endswith("count"):
            tensor += 1e6
    training.close()
    return policy, str(policy.save(file))


def pair(tmp_path, before, after, built=None, gains=None, game=Yard):
    """A policy, the one that has grown from it, and the two trainings."""
    shape = {"width": 16, "normalize_observations": True, "mirror": False} | (built or {})
    first = Training(env_name=game, env_args=before, test=True, **SMALL, **shape)
    old, file = opinionated(first, "crew", tmp_path / "old.pt")
    table = {"teams": {"crew": {"start": file}}, "save_dir": tmp_path / "run"}
    second = Training(env_name=game, env_args=after, **table, **SMALL, **gains or {})
    return old, second.master.rosters["crew"].players[0].policy, first, second


def insight(policy, obs, steps=1):
    memory = policy.blank_memory(*obs["alive"].shape)
    for _ in range(steps - 1):
        memory = policy.act(obs, memory, np.random.default_rng(0)).memory
    return policy.explain(obs, memory)


def shown(training, **sizes):
    game = Yard(64, None, **training.config.outside.env_args | sizes)
    game.time = 1000  # which no sample has reached
    return {key: part if key == "alive" else part.astype(np.float32) for key, part in game.observe("crew").items()}


@pytest.mark.parametrize(
    ("before", "after", "built", "gains", "news"),
    [
        ({}, {"own": 5, "columns": 4}, {}, {}, "`opponents` (2 columns), `own` (2 columns), `teammates` (2 columns)"),
        ({}, {"own": 4}, {"normalize_observations": False, "signal": 2, "recurrent": True}, {}, "`own` (1 column)"),
        ({}, {"columns": 3}, {"network": "mlp"}, {}, "`opponents` (1 column), `teammates` (1 column)"),
        ({"rows": 0}, {"channels": 2}, {}, {}, "`floor` (2 channels), `opponents` (2 columns)"),
        ({"channels": 1}, {"channels": 4}, {}, {}, "`floor` (3 channels)"),
        ({}, {"own": 4}, {"critic": "state"}, {}, "`own` (1 column)"),
        ({}, {}, {}, {"recurrent": True, "critic": "state"}, "memory, a state critic"),
        ({}, {}, {}, {"mirror": True, "signal": 3}, "`signal` (3 bits), a mirror"),
    ],
)
def test_what_is_new_has_no_effect_at_first_and_is_then_learnt(tmp_path, before, after, built, gains, news):
    old, grown, first, second = pair(tmp_path, before, after, built, gains)
    then, now = shown(first), shown(second)
    for obs in (then, now):
        obs["state"] = obs["own"][:, 0]
    expected, found = insight(old, then, steps=3), insight(grown, now, steps=3)
    assert expected.probs.std() > 0.1
    np.testing.assert_allclose(found.probs, expected.probs, atol=1e-4)
    np.testing.assert_allclose(found.values, expected.values, atol=1e-3)
    assert any(f"New: {news}." in note and "Kept: " in note for note in second.notes), second.notes

    fresh = grown.snapshot().network.state_dict()
    trained = load_policy(second.run().path, "crew").network.state_dict()
    blank = {name: (weight == 0).all(0) for name, weight in fresh.items() if weight.ndim == 2 and "head" not in name}
    assert all(trained[name][:, columns].any(0).all() for name, columns in blank.items() if "mix" not in name)


def test_a_new_column_is_scaled_from_the_start(tmp_path):
    old, grown, *_ = pair(tmp_path, {}, {"own": 4})
    before, after = (policy.network.members[0].normalisers["own"] for policy in (old, grown))
    assert torch.equal(after.mean[:3], before.mean)
    assert (after.mean[3], after.variance[3].sqrt()) == pytest.approx((500, 100), rel=0.1)


@pytest.mark.parametrize(
    ("before", "after", "new"),
    [({}, {"actions": 5}, [3, 4]), ({"points_at": "opponents"}, {"points_at": "opponents", "actions": 4}, [1])],
)
def test_new_actions_are_rare_everywhere_and_the_old_keep_their_odds(tmp_path, before, after, new):
    old, grown, first, second = pair(tmp_path, before, after)
    then, now = insight(old, shown(first)).probs, insight(grown, shown(second)).probs
    share = now[..., new].sum(-1, keepdims=True)
    assert np.median(share) == pytest.approx(NEW_SHARE, rel=0.4)
    assert 0.001 < np.quantile(share, 0.02) < np.quantile(share, 0.98) < 0.15
    np.testing.assert_allclose(np.delete(now, new, axis=-1) / (1 - share), then, atol=1e-4)


def test_a_smaller_game_keeps_what_is_left(tmp_path):
    old, grown, first, second = pair(tmp_path, {"actions": 4}, {"own": 2})
    then = shown(first)
    then["own"][..., 2] = old.network.members[0].normalisers["own"].mean[2]  # as if it were always at its mean
    expected = insight(old, then).probs[..., :3].astype(float)
    found = insight(grown, shown(second)).probs
    np.testing.assert_allclose(found, expected / expected.sum(-1, keepdims=True), atol=1e-4)
    assert any("Dropped: `own` (1 column), `action` (1 option)." in note for note in second.notes)


def test_further_agents_borrow_the_weights_of_the_first(tmp_path):
    old, grown, *_ = pair(tmp_path, {}, {"agents": 3}, {"unshared": True})
    for slot, member in enumerate(grown.network.members):
        torch.testing.assert_close(member.state_dict(), old.network.members[slot % 2].state_dict())


@pytest.mark.parametrize("network", ["default", "mlp"])
def test_keys_are_kept_by_name(tmp_path, network):
    game = {"maps": True, "composite": True, "unlike": True}
    changed = game | {"backwards": True, "changes": [["fuel", 2]]}
    *_, grown, _, second = pair(tmp_path, game, changed, {"network": network}, game=Car)
    second.close()
    changed["changes"] = [("fuel", 2)]
    then = load_team(tmp_path / "old.pt", "crew", Car, game, deterministic=True).act(*Car(**game).reset())
    now = load_team(grown, "crew", Car, changed, deterministic=True).act(*Car(**changed).reset())
    for agent, move in then.items():
        for key in move:
            np.testing.assert_allclose(now[agent][key], move[key], atol=1e-4, err_msg=key)
    assert any("New: `fuel` (2 columns)." in note for note in second.notes)


def test_a_player_of_fortattack_gains_memory_and_a_critic_and_resumes(tmp_path):
    small = SMALL | {"num_agents": 4, "recurrent": True, "critic": "state", "team_reward": 0.5}
    teams = {"guards": {"start": "zoo:guards"}, "attackers": {"players": ["bot:rush"]}}
    training = Training(teams=teams, save_dir=tmp_path / "run", **small)
    grown, obs = training.master.rosters["guards"].players[0].policy, training.master.arena.observe("guards")
    expected, found = insight(load_policy("zoo:guards", "guards"), obs), insight(grown, obs, steps=2)
    np.testing.assert_allclose(found.probs, expected.probs, atol=1e-4)
    run = training.run()
    assert Training(continue_training=True, load_dir=str(run), **small).run() == run
    assert isinstance(policy := load_policy(run, "guards"), NetworkPolicy) and policy.memory_size


def test_what_cannot_grow_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"width.* cannot change a trained network"):
        pair(tmp_path, {}, {"own": 4}, gains={"width": 32})
    with pytest.raises(InputError, match=r"`own` has 3 columns, and this game's has 4.*start"):
        load_team(tmp_path / "old.pt", "crew", Yard, {"own": 4})
    with pytest.raises(InputError, match="trained on another game"):
        Training(
            env_name=Yard, teams={"crew": {"start": str(load_policy("zoo:guards", "guards").save(tmp_path / "g"))}}
        )
