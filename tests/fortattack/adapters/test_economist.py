import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo.test import parallel_api_test

from eval import match
from eval.economy import GAME, coin, equality, log_economy
from eval.play.matchup import chosen_venue
from fortattack.adapters.economist import INSTALL, SMALL_WORLD, parallel_env
from fortattack.outside import PettingZooVenue
from fortattack.utils.errors import InputError
from fortattack_cli import main
from master import Callback, Training
from master.config.files import read_settings

ROOT = Path(__file__).resolve().parents[3]
EXAMPLE = read_settings(ROOT / "examples" / "economist.toml")
*WORK, _ = SMALL_WORLD["components"]
SHORT = {"episode_length": 20, "components": [*WORK, {"PeriodicBracketTax": {"period": 10}}]}
RANDOM = {"worker": "bot:random", "planner": "bot:random"}
world = pytest.mark.world


def test_players_are_judged_at_the_full_cost_of_labour_and_with_every_tax_rate():
    taxes = {"period": 10, "tax_annealing_schedule": [5, 0.1]}
    trained = {"n_agents": 3, "energy_warmup_constant": 45, "components": [{"PeriodicBracketTax": taxes}]}
    judged = chosen_venue({}, {"game": {"env_name": GAME, "env_args": trained}})
    assert judged.arguments == {"n_agents": 3, "components": [{"PeriodicBracketTax": {"period": 10}}]}


def moves(env, seed):
    """Masked random play, a step at a time: the actions, and what they led to."""
    seen, _ = env.reset(seed=seed)
    for index, agent in enumerate(env.agents):
        env.action_space(agent).seed(index)
    while env.agents:
        actions = {agent: env.action_space(agent).sample(seen[agent]["action_mask"]) for agent in env.agents}
        seen, *rest = env.step(actions)
        yield actions, seen, *rest


def test_a_missing_engine_gives_the_install_line_of_the_docs(monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_economist", None)
    with pytest.raises(InputError) as error:
        parallel_env()
    assert str(error.value).endswith(INSTALL) and "\n" not in str(error.value)
    assert INSTALL in (ROOT / "docs" / "economist.md").read_text(encoding="utf-8")


def test_the_example_spells_out_the_default_world():
    assert EXAMPLE["env_args"] == SMALL_WORLD


def late_pay(**learner):
    """What a planner ends up earning, when one of its four options pays 1, 99 noisy steps after it is chosen."""

    class LatePay:
        possible_agents = ("planner",)

        def observation_space(self, agent):
            return spaces.Box(0, 1, (1,))

        def action_space(self, agent):
            return spaces.Discrete(4)

        def reset(self, seed):
            self.agents, self.time, self.noise = ["planner"], 0, np.random.default_rng(seed).normal(0, 0.02, 101)
            return {"planner": [0]}, {}

        def step(self, actions):
            self.time += 1
            self.right = actions["planner"] == 2 if self.time == 1 else self.right
            over = self.time == 100
            step = [self.time / 100], self.noise[self.time] + (over and self.right), over, False
            return *({"planner": part} for part in step), {"planner": {"action_mask": [1, 0, 0, 0]}}

    class Returns(Callback, list):
        def on_update(self, master, metrics):
            self.append(metrics["planner/return"])

    small = {"num_games": 8, "num_steps": 100, "num_frames": 12_000, "width": 16, "lr": 0.02, "network": "mlp"}
    Training(env_name=LatePay, **small | learner, threads=1, test=True).run([returns := Returns()])
    return np.mean(returns[-4:])


def test_the_planners_settings_carry_credit_across_a_tax_period(no_workers):
    planner = EXAMPLE["teams"]["planner"]
    assert late_pay(**planner) > 0.8
    assert late_pay(**planner | {"gamma": 0.99, "gae_lambda": 0.95}) < 0.6


def test_equality_runs_from_one_owner_to_equal_shares():
    assert equality(np.array([[0, 9, 0], [4, 4, 4], [0, 0, 0], [3, 0, 3]])) == pytest.approx([0, 1, 1, 0.5])


@pytest.mark.parametrize(
    ("game", "out", "plot", "message"),
    [
        ("other", "a.json", "a.png", "only the AI"),
        (GAME, "a.txt", "a.png", r"\.json"),
        (GAME, "a.json", "a.gif", "plot"),
    ],
)
def test_a_log_that_cannot_be_made_is_refused_before_play(tmp_path, game, out, plot, message):
    with pytest.raises(InputError, match=message):
        log_economy(tmp_path / out, tmp_path / plot, venue=PettingZooVenue(game), teams=RANDOM)
    assert not any(tmp_path.iterdir())


@world
def test_starting_fetches_nothing_asks_nothing_and_prints_nothing():
    code = """if True:
        import os, sys
        sys.addaudithook(lambda event, _: event.startswith(("socket.", "urllib.", "builtins.input")) and os._exit(3))
        from fortattack.adapters.economist import parallel_env
        parallel_env().reset()"""
    result = subprocess.run([sys.executable, "-c", code], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


@world
@pytest.mark.parametrize(
    "config",
    [
        {},
        {"components": WORK},
        {"multi_action_mode_agents": True, "multi_action_mode_planner": False},
        {"flatten_observations": False, "flatten_masks": False, "collate_agent_step_and_reset_data": True},
        {"planner_gets_spatial_info": False, "full_observability": True, "n_agents": 2},
        {"scenario_name": "layout_from_file/simple_wood_and_stone", "n_agents": 4, "world_size": [25, 25]}
        | {"fixed_four_skill_and_loc": True},
        {"scenario_name": "one-step-economy", "n_agents": 3, "world_size": [1, 1], "episode_length": 2}
        | {"components": [{"SimpleLabor": {}}, {"PeriodicBracketTax": {"period": 2}}]},
    ],
)
def test_configs_give_a_pettingzoo_game_with_a_plain_log(config, tmp_path):
    env = parallel_env(**SHORT | config, dense_log=tmp_path / "log.json")
    parallel_api_test(env, 25)
    for _, seen, *_ in moves(env, 0):
        assert all(env.observation_space(agent).contains(seen[agent]) for agent in seen)
    log = json.loads((tmp_path / "log.json").read_text(), parse_constant=pytest.fail)
    assert len(log["rewards"]) == env.engine.episode_length
    assert not hasattr(np, "int")


@world
def test_it_plays_as_the_bare_engine_does():
    env = parallel_env(**SHORT)
    played = list(moves(env, 5))
    from ai_economist import foundation

    bare, keys = (
        foundation.make_env_instance(**SMALL_WORLD | SHORT),
        dict(zip(env.possible_agents, "0123p", strict=True)),
    )
    bare.reset(**env.engine.previous_episode_replay_log["reset"])
    for actions, seen, rewards, terminated, truncated, infos in played:
        expected, paid, done, _ = bare.step({keys[agent]: action for agent, action in actions.items()})
        for agent, key in keys.items():
            assert (rewards[agent], terminated[agent], truncated[agent]) == (paid[key], done["__all__"], False)
            assert infos[agent] == ({"score": 0.5} if done["__all__"] else {})
            assert np.array_equal(seen[agent]["flat"], expected[key]["flat"])
            assert np.array_equal(seen[agent]["world-map"][:-2], expected[key]["world-map"])
            assert np.array_equal(seen[agent]["world-map"][-2:], expected[key]["world-idx_map"])
            assert np.array_equal(np.hstack(seen[agent]["action_mask"]), expected[key]["action_mask"])


@world
def test_copies_sway_neither_each_other_nor_the_global_generator():
    def maps(played):
        return [seen["planner"]["world-map"] for _, seen, *_ in played]

    alone, before = maps(moves(parallel_env(**SHORT), 0)), np.random.get_state()  # noqa: NPY002
    same, other = zip(*zip(moves(parallel_env(**SHORT), 0), moves(parallel_env(**SHORT), 1), strict=True), strict=True)
    assert np.array_equal(maps(same), alone) and not np.array_equal(maps(other), alone)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@world
@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"scenario_name": "CovidAndEconomySimulation"}, "activation code"),
        ({"scenario_name": "uniform/wood_and_stone"}, "did you mean uniform/simple_wood_and_stone"),
        ({"n_agents": 1}, "n_agents >= 2"),
        ({"n_agent": 3}, "n_agent"),
        ({"components": [{"Bild": {}}]}, "Bild"),
        ({"dense_log": True}, "name of a file"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_bad_config_is_refused_in_one_line(config, message):
    with pytest.raises(InputError, match=message) as error:
        parallel_env(**config)
    assert "\n" not in str(error.value)


@world
def test_a_run_learns_from_each_tax_decision_and_can_be_judged_and_logged(tmp_path):
    small = {"env_args": SHORT, "num_games": 2, "num_steps": 10, "num_frames": 80, "width": 8, "save_interval": 2}
    first = read_settings(ROOT / "examples" / "economist_workers.toml")
    workers = Training(**first | small | {"save_dir": str(tmp_path / "workers")}, threads=1).run().path
    teams = EXAMPLE["teams"] | {"worker": EXAMPLE["teams"]["worker"] | {"start": str(workers)}}
    training = Training(**EXAMPLE | small | {"teams": teams}, threads=1, save_dir=str(tmp_path / "run"))
    run = str(training.run().path)
    updates = [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]
    assert [(line["worker/decisions"], line["planner/decisions"]) for line in updates] == [(80, 2)] * 4
    assert all(line["planner/kl"] > 0 for line in updates)

    _, idle = match(episodes=2, venue=training.venue, teams={"worker": [run, "bot:idle"], "planner": run}).cells
    assert idle.returns["planner"] == 0 and idle.draws["worker"] == 2

    out, plot = tmp_path / "log.json", tmp_path / "log.png"
    log = log_economy(out, plot, venue=training.venue, teams={"worker": "bot:random", "planner": run})
    assert json.loads(out.read_text()) == log and plot.read_bytes().startswith(b"\x89PNG")
    assert log["players"] == {"worker": "bot:random", "planner": run}
    assert coin(log).shape == (21, 4)
    assert coin(log)[-1].sum() == pytest.approx(log["metrics"]["social/productivity"])
    assert 1 > equality(coin(log))[-1] == pytest.approx(log["metrics"]["social/equality"])


@world
def test_the_command_needs_no_name_for_the_game_or_the_log(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    line = "economy --team worker bot:random --team planner bot:random --env-args episode_length=5 --threads 1"
    assert main(line.split()) == 0 and capsys.readouterr().out.endswith("=5.\nWrote economy.json\n")
    assert coin(json.loads(Path("economy.json").read_text())).shape == (6, 4)


@world
def test_an_episode_that_is_cut_short_leaves_no_log(tmp_path):
    with pytest.raises(InputError, match="cut at step 3"):
        log_economy(tmp_path / "log.json", venue=PettingZooVenue(GAME, max_steps=3), teams=RANDOM)
    assert not any(tmp_path.iterdir())
