"""A player makes the same moves in `match`, in `load_team` and in ONNX, in every kind of game."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from pettingzoo.classic import tictactoe_v3

from eval import match, record
from examples.capture_the_flag import CaptureTheFlag
from fortattack import InputError
from master import Training, load_policy, load_team
from master.runs.exporting import export_onnx

pytestmark = pytest.mark.usefixtures("no_workers")
TINY = {"width": 16, "num_games": 4, "num_steps": 8, "num_frames": 64, "threads": 1}


def onnx_moves(run, team, seen, out):
    """The likeliest moves in one episode, whose steps are `seen`."""
    export_onnx(run, out, team)
    session, memory, moves = onnxruntime.InferenceSession(out), np.zeros((1, seen["alive"].shape[1], 16), "f"), []
    for step in range(len(seen["alive"])):
        inputs = {key: array[step : step + 1] for key, array in seen.items()} | {"memory": memory}
        inputs.setdefault("action_mask", np.ones((*inputs["alive"].shape, session.get_outputs()[0].shape[-1]), bool))
        probs, memory = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})
        moves.append(probs[0].argmax(-1))
    return np.array(moves)


def test_a_turn_based_game(tmp_path):
    game = {"env_name": "pettingzoo.classic.tictactoe_v3"}
    run = Training(**game, **TINY, recurrent=True, save_dir=tmp_path / "run").run()
    recorded = record(others=run, game=game, episodes=1, deterministic=True).teams

    env, moves = tictactoe_v3.env(), {"player_1": [], "player_2": []}
    teams = {team: load_team(run, team, **game, deterministic=True) for team in moves}
    env.reset()
    for agent in env.agent_iter():
        seen, _, terminated, truncated, info = env.last()
        if terminated or truncated:
            env.step(None)
        else:
            moves[agent].append(teams[agent].act({agent: seen}, {agent: info}, env.agents)[agent])
            env.step(moves[agent][-1])

    for team, own in recorded.items():
        turns = ~own.seen["waiting"][:, 0]
        assert moves[team] == own.actions[turns, 0].tolist()
        in_turn = {key: array[turns] for key, array in own.seen.items()}
        assert moves[team] == onnx_moves(run, team, in_turn, tmp_path / f"{team}.onnx")[:, 0].tolist()


def test_a_batched_game(tmp_path):
    game = {"env_name": CaptureTheFlag}
    run = Training(**game, **TINY, recurrent=True, save_dir=tmp_path / "run").run()
    episodes = record(teams={"red": run, "blue": "bot:raid"}, game=game, episodes=1, deterministic=True)
    red, team = episodes.teams["red"], load_team(run, "red", CaptureTheFlag, deterministic=True)
    alive = red.seen["alive"]
    for _ in range(2):  # three copies of the episode at once, and then again after a reset
        team.reset(np.ones(3, bool))
        steps = ({key: array[[step] * 3] for key, array in red.seen.items()} for step in range(len(alive)))
        moves = np.array([team.act(obs) for obs in steps])
        np.testing.assert_array_equal(moves[:, 2][alive], red.actions[alive])
    np.testing.assert_array_equal(onnx_moves(run, "red", red.seen, tmp_path / "red.onnx")[alive], red.actions[alive])
    with pytest.raises(InputError, match="the team is playing 3 games"):
        team.reset([True, False])
    with pytest.raises(InputError, match='"own" from the observation of team "red"'):
        team.act({key: array[:3] for key, array in red.seen.items()} | {"own": np.zeros((3, 1, 1))})


def test_a_mirrored_team_with_rows_of_teammates_exports(tmp_path):
    run = Training(env_name=CaptureTheFlag, **TINY, mirror=True, symmetric=True, save_dir=tmp_path / "run").run()
    assert any("teammates" in line for line in export_onnx(run, tmp_path / "red.onnx", "red"))


def test_a_run_stands_for_all_the_players_that_were_frozen_in_it(tmp_path):
    frozen = ["bot:rush", "bot:idle"]
    run = Training(**TINY, teams={"attackers": {"players": frozen}}, save_dir=tmp_path / "run").run()
    assert [cell.players["attackers"] for cell in match("bot:idle", run, episodes=2).cells] == frozen
    named = match("bot:idle", {"old": run}, episodes=2)
    assert [cell.players["attackers"] for cell in named.cells] == ["old: bot:rush", "old: bot:idle"]
    again = Training(**TINY, teams={"attackers": {"players": [str(Path(run))]}}, test=True)
    assert [player.name for player in again.master.rosters["attackers"].players] == frozen
    assert len(load_team(run, "attackers")._roster.players) == 2
    with pytest.raises(InputError, match=r"2 frozen players \(bot:rush, bot:idle\): name one"):
        load_policy(run, "attackers")
