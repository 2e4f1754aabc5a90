import numpy as np
import pytest
from pettingzoo.utils import BaseParallelWrapper

import fortattack
from fortattack.envs.spaces import Actions


def first_seed(factory):
    """Wraps a factory so that a test can replay the game's first episode."""

    def make(**arguments):
        env = factory(**arguments)
        reset = env.reset
        env.reset = lambda seed: reset(seed=vars(env).setdefault("first_seed", seed))
        return env

    return make


def replay(arena, env, play, translate=lambda action: action):
    """Plays an episode in the arena and in `env`, which must agree at every step. Returns the steps."""
    rng, results = np.random.default_rng(0), []
    names = {team: [agent for kind in space.kinds for agent in kind.agents] for team, space in arena.spaces.items()}
    slots = {agent: (team, slot) for team, agents in names.items() for slot, agent in enumerate(agents)}
    env.reset(seed=arena.envs[0].first_seed)
    while env.agents:
        results.append(result := play(arena, rng))
        actions = {agent: translate(result.actions[team][0, slot]) for agent, (team, slot) in slots.items()}
        observations, rewards, terminations, truncations, _ = env.step({agent: actions[agent] for agent in env.agents})
        for agent, (team, slot) in slots.items():
            seen, step = arena.observe(team), result.teams[team]
            row, given = seen.get("map0", seen["own"])[0, slot], observations.get(agent, 0)
            np.testing.assert_allclose(row[: np.size(given)] if np.ndim(given) == 1 else row, given, atol=1e-5)
            assert step.reward[0, slot] == pytest.approx(rewards.get(agent, 0), abs=1e-5)
            assert step.terminated[0, slot] == terminations.get(agent, True)
            assert step.truncated[0, slot] == (truncations.get(agent, False) and not terminations[agent])
            assert seen["alive"][0, slot] == (agent in env.agents)
        assert result.done[0] == (not env.agents)
    return results


def test_fortattack_gives_the_same_returns_as_stepping_it_directly(inline, play):
    arena = inline(first_seed(fortattack.parallel_env), seed=1)
    assert arena.team_sizes == {"guard": 5, "attacker": 5}
    *before, _ = replay(arena, fortattack.parallel_env(), play)
    assert any(team.terminated.any() for team in before[-2].teams.values()), "choose a seed at which someone dies"


def test_simple_tag(inline, play):
    factory = pytest.importorskip("mpe2.simple_tag_v4").parallel_env
    arena, env = inline(first_seed(factory), state=True), factory()
    assert arena.team_sizes == {"adversary": 3, "agent": 1}
    results = replay(arena, env, play)
    assert len(results) == 25 and results[-1].teams["adversary"].truncated.all()
    np.testing.assert_array_equal(arena.observe("agent")["state"][0], env.state())


@pytest.mark.parametrize("name", ["simple_spread_v4", "simple_push_v3", "simple_world_comm_v3"])
def test_mpe_gives_its_state_without_being_asked_in_mid_episode(inline, play, monkeypatch, name):
    arena = inline(pytest.importorskip(f"mpe2.{name}").parallel_env, state=True)
    game, rng = arena.envs[0].unwrapped, np.random.default_rng(0)
    state = game.state
    monkeypatch.setattr(type(game), "state", None)
    for _ in range(5):
        play(arena, rng)
        np.testing.assert_array_equal(arena.observe("agent")["state"][0], state())


@pytest.mark.parametrize("change", ["wrapper", "outer state", "inner state"])
def test_a_changed_mpe_is_asked_for_its_state_though_it_starts_as_the_observations(inline, play, change):
    factory = pytest.importorskip("mpe2.simple_spread_v4").parallel_env

    class Blinded(BaseParallelWrapper):
        def step(self, actions):
            observations, *rest = self.env.step(actions)
            return {agent: 0 * seen for agent, seen in observations.items()}, *rest

    def make():
        env = factory()
        if change == "wrapper":
            return Blinded(env)
        game, state = env.unwrapped, env.unwrapped.state
        (env if change == "outer state" else game).state = lambda: state() + game.steps
        return env

    arena = inline(make, state=True)
    play(arena)
    np.testing.assert_array_equal(arena.observe("agent")["state"][0], arena.envs[0].state())


def test_simple_push_with_continuous_actions(inline, play):
    factory = pytest.importorskip("mpe2.simple_push_v3").parallel_env
    arena = inline(first_seed(factory), {"continuous_actions": True})
    assert arena.spaces["agent"].actions == Actions((), 5)
    replay(arena, factory(continuous_actions=True), play, lambda action: np.interp(action, [-1, 1], [0, 1]).astype("f"))


def test_simple_world_comm_with_the_leader_among_its_adversaries(inline, play):
    factory = pytest.importorskip("mpe2.simple_world_comm_v3").parallel_env
    arena = inline(first_seed(factory), {"max_cycles": 5}, teams={"hunters": ["*adversary_*"], "prey": ["agent_*"]})
    assert arena.observe("hunters")["action_mask"].sum(-1).tolist() == [[20, 5, 5, 5]]
    replay(arena, factory(max_cycles=5), play)


def test_battle_to_a_wipe_out(inline, play):
    factory = pytest.importorskip("magent2.environments.battle_v4").parallel_env
    arena = inline(factory, {"map_size": 12}, state=True)
    assert arena.spaces["red"].kinds[0].shapes == {"own": (0,), "map0": (13, 13, 5)}
    rng, alive = np.random.default_rng(0), []
    for _ in range(1000):  # blue stands still; red attacks at random when a blue is next to it, and else roams
        near = arena.observe("red")["map0"][:, :, 5:8, 5:8, 3].any(axis=(2, 3))
        red = np.where(near, rng.integers(13, 21, near.shape), rng.integers(13, size=near.shape))
        result = arena.step({"red": red, "blue": np.full_like(red, 6)})
        alive.append(arena.observe("blue")["alive"].sum())
        if result.done[0]:
            break
    assert sorted(set(alive)) == list(range(arena.team_sizes["blue"] + 1))
    assert result.teams["red"].terminated.all() and not result.teams["red"].truncated.any()


def test_tictactoe_has_rivals_masks_and_a_winner(inline):
    tictactoe = pytest.importorskip("pettingzoo.classic.tictactoe_v3")
    from pettingzoo.utils.conversions import turn_based_aec_to_parallel

    arena = inline(lambda: turn_based_aec_to_parallel(tictactoe.env()))
    for turn, square in enumerate([0, 3, 1, 4, 2]):
        options = [arena.observe(team)["action_mask"].sum() for team in ("player_1", "player_2")]
        assert (options[turn % 2], options[1 - turn % 2]) == (9 - turn, 0)
        result = arena.step(dict.fromkeys(arena.spaces, np.array([[square]])))
    assert result.done[0] and [team.score[0] for team in result.teams.values()] == [1, 0]


def test_real_workers_draw_headless_and_play_alike_however_many(arenas, inline, play, monkeypatch):
    pytest.importorskip("mpe2")
    alone = inline("mpe2.simple_tag_v4", games=3, max_steps=2)
    monkeypatch.undo()
    monkeypatch.delenv("DISPLAY", raising=False)
    shared = arenas("mpe2.simple_tag_v4", games=3, max_steps=2, workers=2, frames=True)
    frames = []
    for step in range(4):
        for arena in (alone, shared):
            arena.reset(play(arena, np.random.default_rng(step)).done)
        frames.append(shared.frame(2))
        np.testing.assert_equal(shared.observe("adversary"), alone.observe("adversary"))
    assert frames[0].dtype == np.uint8 and frames[0].std() > 0 and (frames[0] != frames[-1]).any()
