import importlib.util
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from fortattack.adapters.microrts import board as rts
from fortattack.adapters.microrts import java, parallel_env
from fortattack.adapters.microrts.board import ACTIONS, Action
from fortattack.adapters.microrts.engine import BOTS
from fortattack.utils.errors import InputError

UP, RIGHT, DOWN, LEFT = rts.DIRECTIONS
world = pytest.mark.world


def start(seed=0, bots=None, **arguments):
    env = parallel_env(**arguments)
    return env, env.reset(seed=seed, options={"bots": bots or {}})[0]


def allowed(observation):
    return {ACTIONS[index] for index in np.flatnonzero(observation["action_mask"])}


def order(env, **orders):
    """Everyone else waits."""
    return env.step({agent: ACTIONS.index(orders.get(agent, Action(rts.WAIT))) for agent in env.agents})


def random_steps(env, seen, seed=0):
    rng = np.random.default_rng(seed)
    while env.agents:
        result = env.step({a: rng.choice(np.flatnonzero(seen[a]["action_mask"])) for a in env.agents})
        seen = result[0]
        yield result


@pytest.mark.parametrize("package", ["gym_microrts", "jpype"])
def test_a_missing_package_gives_the_install_line(monkeypatch, package):
    found = SimpleNamespace(origin="gym_microrts/__init__.py")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == package else found)
    with pytest.raises(InputError) as error:
        parallel_env()
    assert str(error.value) == (
        "microRTS is not installed: run pip install jpype1 && "
        "pip install --no-deps --ignore-requires-python gym-microrts==0.6.0"
    )


def test_missing_java_gives_the_install_line(monkeypatch, tmp_path):
    def no_java(*flags, **options):
        raise LookupError

    errors = {"JVMNotFoundException": LookupError, "JVMNotSupportedException": LookupError}
    monkeypatch.setitem(sys.modules, "jpype", SimpleNamespace(isJVMStarted=bool, startJVM=no_java, **errors))
    monkeypatch.setattr(java, "_home", lambda: tmp_path)
    with pytest.raises(InputError, match="apt install default-jre"):
        parallel_env()


@pytest.mark.parametrize(
    "bad", [{"max_units": 0}, {"max_opponents": 1.5}, {"max_ticks": True}, {"shaping": -1}, {"render_mode": "human"}]
)
def test_bad_arguments_are_refused_before_the_engine_starts(bad):
    with pytest.raises(InputError, match=f"{next(iter(bad))} cannot be"):
        parallel_env(**bad)


@world
def test_bad_maps_bots_and_actions_are_refused():
    with pytest.raises(InputError, match="did you mean 8x8/basesWorkers8x8"):
        parallel_env("basesWorkers8x8")
    with pytest.raises(InputError, match="only one team"):
        parallel_env("base4x5")
    with pytest.raises(InputError, match="cannot read"):
        parallel_env("melee4x4Mixed2")
    with pytest.raises(InputError, match="starts a team with 2 units"):
        parallel_env(max_units=1)
    with pytest.raises(InputError, match="did you mean workerRushAI"):
        start(bots={"red": "workerRush"})
    with pytest.raises(InputError, match="the action of blue_0 cannot be -1"):
        start()[0].step({"blue_0": -1})
    with pytest.raises(InputError, match="the action of blue_1 cannot be None"):
        start()[0].step({"blue_0": 0})


@world
def test_the_opening_masks():
    """The base is at (2, 1), the worker left of it, and the stock of 5 buys a worker or barracks but no base."""
    _, seen = start()
    assert list(seen) == ["blue_0", "blue_1", "red_0", "red_1"]
    assert allowed(seen["blue_0"]) == {
        Action(rts.WAIT),
        *(Action(rts.PRODUCE, *d, rts.WORKER) for d in (UP, RIGHT, DOWN)),
    }
    assert allowed(seen["blue_1"]) == {
        Action(rts.WAIT),
        *(Action(rts.MOVE, *d) for d in (UP, DOWN, LEFT)),
        *(Action(rts.PRODUCE, *d, rts.BARRACKS) for d in (UP, DOWN, LEFT)),
    }
    assert (seen["blue_1"]["opponents"][:, :2] * 8).tolist() == [[4, 5], [5, 5], *[[0, 0]] * 6]
    assert not seen["blue_1"]["opponents"][2:].any()


@world
def test_masks_leave_out_claimed_cells_and_resources():
    env, _ = start()
    seen, *_ = order(env, blue_0=Action(rts.PRODUCE, *UP, rts.WORKER), blue_1=Action(rts.MOVE, *UP))
    assert allowed(seen["blue_0"]) == allowed(seen["blue_1"]) == {Action(rts.WAIT)}  # busy, while red may choose
    seen, *_ = order(env)
    assert allowed(seen["blue_1"]) == {Action(rts.WAIT), Action(rts.MOVE, *DOWN), Action(rts.HARVEST, *LEFT)}


@world
def test_work_is_paid_to_the_worker_and_idle_ticks_are_skipped():
    env, _ = start(bots={"red": "passiveAI"}, shaping=2)
    plan = Action(rts.MOVE, *UP), Action(rts.HARVEST, *LEFT), Action(rts.MOVE, *DOWN), Action(rts.RETURN, *RIGHT)
    steps = [order(env, blue_0=Action(rts.PRODUCE, *DOWN, rts.WORKER), blue_1=action) for action in plan]
    assert [rewards["blue_1"] for _, rewards, *_ in steps] == [0, 0.08, 0, 0.08]
    assert [rewards["blue_0"] for _, rewards, *_ in steps] == [0, 0, 0, 0.08]
    assert ["blue_2" in seen for seen, *_ in steps] == [False, False, False, True]
    assert (env._board.tick, env._board.stocks) == (50, [5, 5])


@world
def test_both_teams_see_the_same_in_a_mirrored_game():
    env, seen = start(max_ticks=100)
    rng = np.random.default_rng(1)
    while env.agents:
        actions = {}
        for agent in (agent for agent in env.agents if agent.startswith("blue")):
            twin = agent.replace("blue", "red")
            np.testing.assert_equal(seen[agent], seen[twin])
            actions[agent] = actions[twin] = rng.choice(np.flatnonzero(seen[agent]["action_mask"]))
        seen, *_ = env.step(actions)
    assert len(seen) > 4


@world
def test_slots_are_reused_but_never_in_the_step_of_a_death():
    env, seen = start(max_units=3, map_name="4x4/basesWorkers4x4", max_ticks=600)
    reborn = 0
    for seed in range(4):
        seen, dead = env.reset(seed=seed)[0], set()
        for observations, _, terminated, *_ in random_steps(env, seen, seed):
            assert all(env.observation_space(agent).contains(value) for agent, value in observations.items())
            assert not any(terminated[agent] for agent in env.agents)
            assert not env.agents or len(env.agents) == sum(unit.player >= 0 for unit in env._board.units.values())
            reborn += len(dead.intersection(env.agents))
            dead = dead.difference(env.agents) | {agent for agent, died in terminated.items() if died}
    assert reborn


@world
def test_a_time_out_is_a_truncation_and_a_draw():
    *_, (seen, rewards, terminated, truncated, infos) = random_steps(*start(max_ticks=23))
    assert all(truncated.values()) and not any(terminated.values()) and not any(rewards.values())
    assert {info["score"] for info in infos.values()} == {0.5}
    assert seen["blue_0"]["vector"][-1] == 1  # the clock, in the true final observation


@world
@pytest.mark.parametrize(("winner", "loser"), [("blue", "red"), ("red", "blue")])
def test_a_wipe_out_terminates_everyone_and_pays_the_winners(winner, loser):
    """The bot outgrows its two slots, and plays on."""
    steps = list(random_steps(*start(bots={winner: "workerRushAI", loser: "passiveAI"}, max_units=2, shaping=0)))
    _, rewards, terminated, truncated, infos = steps[-1]
    assert all(terminated.values()) and not any(truncated.values())
    assert rewards == {agent: info["score"] for agent, info in infos.items()}
    assert rewards == {agent: agent.startswith(winner) for agent in rewards}
    assert not any(any(step[1].values()) for step in steps[:-1])


@world
def test_each_hit_on_a_base_is_paid():
    env, seen = start(bots={"red": "passiveAI"})
    hits = 0
    for move in [DOWN] * 5 + [RIGHT] * 3:
        while Action(rts.MOVE, *move) not in allowed(seen["blue_1"]):
            seen, *_ = order(env)
        seen, *_ = order(env, blue_1=Action(rts.MOVE, *move))
    while "red_0" in env.agents:
        _, rewards, *_ = order(env, blue_1=Action(rts.ATTACK, *RIGHT))
        hits += rewards["blue_1"]
    assert (hits, rewards["red_0"], rewards["blue_0"]) == (pytest.approx(1.0), -0.1, 0)


@world
def test_skipping_ticks_leaves_a_game_between_bots_as_the_engine_plays_it():
    from jpype import JClass

    env, seen = start(bots={"blue": "lightRushAI", "red": "workerRushAI"})
    table, state = env._engine._table, env._engine._state.clone()
    bots = [JClass(f"ai.abstraction.{name}Rush")(table) for name in ("Light", "Worker")]
    while not state.gameover():
        for action in [bot.getAction(player, state) for player, bot in enumerate(bots)]:
            state.issueSafe(action)
        state.cycle()
    list(random_steps(env, seen))
    assert env._board.tick == state.getTime()
    assert [(u.x, u.y, u.health) for u in env._board.units.values()] == [
        (u.getX(), u.getY(), u.getHitPoints()) for u in state.getUnits()
    ]


@world
@pytest.mark.parametrize("bot", ["randomAI", "randomBiasedAI"])
def test_a_seed_repeats_whatever_the_neighbouring_games_do(bot):
    def course(seed):
        return (
            step[0]["blue_0"]["opponents"].tolist() for step in random_steps(*start(seed, {"red": bot}, max_ticks=80))
        )

    alone = list(course(1))
    together, others = zip(*zip(course(1), course(2), strict=False), strict=True)
    assert list(together) == alone[: len(together)] != list(others)


@world
@pytest.mark.parametrize("bot", BOTS)
def test_every_bot_gives_orders(bot):
    env, _ = start(bots={"red": bot}, max_ticks=50)
    while env.agents and not any(unit.order > rts.WAIT for unit in env._board.units.values()):
        order(env)
    assert bool(env.agents) == (bot != "passiveAI")


@world
def test_it_draws_without_a_display():
    env, _ = start(render_mode="rgb_array")
    before = env.render()
    order(env, blue_1=Action(rts.MOVE, *DOWN))
    assert (before.shape, before.dtype) == ((480, 480, 3), np.uint8)
    assert (before[:440] != env.render()[:440]).any()  # the board, without the clock below it


@world
def test_a_league_trains_and_its_checkpoint_plays_a_match(tmp_path):
    from eval import match
    from fortattack.outside import PettingZooVenue
    from master import Training

    name, arguments = "fortattack.adapters.microrts", {"max_units": 4, "max_ticks": 60}
    Training(
        **{"env_name": name, "env_args": arguments, "save_dir": str(tmp_path / "run"), "threads": 1, "device": "cpu"},
        **{"num_games": 4, "num_steps": 8, "num_frames": 96, "algo": "a2c", "recurrent": True, "league": True},
        teams={"red": {"pool": ["bot:workerRushAI"]}},
    ).run()
    venue = PettingZooVenue(name, arguments | {"max_ticks": 2000}, workers=1)
    (cell,) = match(episodes=2, venue=venue, teams={"blue": [str(tmp_path / "run")], "red": ["bot:workerRushAI"]}).cells
    assert (cell.wins["red"], cell.draws["red"], cell.losses["red"]) == (2, 0, 0)
