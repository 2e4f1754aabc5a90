"""Each kind of plug-in in examples/plugins/, through training, a league, a resume and the judging commands."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from eval import exploit, knock_out, match
from eval.plots.curves import read_metrics
from fortattack import FortArena, Game
from fortattack.envs.entities import standard_obs
from fortattack.utils.plugins import load
from master import Training, load_policy
from models.architecture import Architecture
from models.plugins.interface import standard_obs as standard_tensors
from models.views import make_views
from tests.forks import status_of, two_ranks

SMALL = "--num-agents 5 --num-games 8 --num-steps 4 --num-env-steps 6 --width 16 --lr-schedule constant --handicap 0"
LEAGUE = "--league --snapshot-interval 1 --exploiter-interval 2 --pool-size 2 --entropy-decay 0"
FILES = "--plugin top_k.py two_towers.py rewards.py scripts.py learners.py matchmakers.py callbacks.py"
IDEAS = [
    "--network top_k.py:TopK --network-args k=2 --recurrent --reward rewards.py:shared --algo learners.py:DualClip"
    " --matchmaker matchmakers.py:hardest --guards bot:scripts.py:turret --callback callbacks.py:CountEpisodes",
    "--network two_towers.py:TwoTowers --algo learners.py:Myopic --matchmaker matchmakers.py:InTurn"
    " --guard-slots 0=bot:scripts.py:turret --critic state --callback callbacks.py:stop_when_beaten",
]


def weights(run, team="guards"):
    return torch.cat([tensor.flatten() for tensor in load_policy(run, team).network.state_dict().values()])


@pytest.mark.parametrize("idea", IDEAS, ids=["body", "network"])
def test_a_league_of_plug_ins_resumes_exactly_and_is_judged(cli, idea):
    assert cli(f"train {SMALL} {LEAGUE} {idea} --num-frames 192 --save-dir whole").returncode == 0
    assert cli(f"train {SMALL} {LEAGUE} {idea} --num-frames 96 --save-dir halves").returncode == 0
    assert cli(f"train --continue-training --load-dir halves --num-frames 96 {FILES}").returncode == 0
    assert torch.equal(weights("whole"), weights("halves")) and not torch.equal(weights("whole"), weights("whole@0"))
    whole, halves = (read_metrics(Path("marlsave", run)) for run in ("whole", "halves"))
    np.testing.assert_equal(
        *({k: v for k, v in m.items() if k not in ("seconds", "progress")} for m in (whole, halves))
    )

    players = f"--guards whole bot:scripts.py:turret --attackers whole --num-eval-episodes 2 {FILES}"
    assert len(json.loads(cli(f"match {players} --json").stdout)["cells"]) == 2
    assert cli(f"record {players}").returncode == cli(f"render {players} --out a.html").returncode == 0


def test_a_body_and_a_script_play_another_game_and_each_team_has_its_own_from_a_config(cli):
    Path("mine.py").write_text("def shoot(obs, rng):\n    return 5 * obs['opponents'].any(axis=(2, 3))\n")
    Path("run.toml").write_text(
        'env_name = "skirmish.py"\nnum_games = 2\nnum_frames = 64\nwidth = 16\n'
        '[teams.red]\nnetwork = "top_k.py:TopK"\nnetwork_args = {k = 1}\nreward = "rewards.py:shared"\n'
        '[teams.blue]\nplayers = ["bot:mine.py:shoot"]\n'
    )
    assert cli("train --config run.toml --save-dir run").returncode == 0
    result = cli("render --config run.toml --team red run --save-attention seen")
    attention = np.load("seen.npz")["red_opponents"]
    assert result.returncode == 0 and attention.shape[1:] == (1, 1, 3, 2)
    assert set(np.unique(attention)) == {0, 1}


def test_objects_from_python_train_as_their_names_do():
    small = {"num_agents": 4, "num_games": 4, "num_frames": 64, "width": 16, "threads": 1, "train_attackers_only": True}
    names = {"network": "top_k.py:TopK", "reward": "rewards.py:shared", "algo": "learners.py:DualClip"}
    seen = []
    Training(**small | names, guards=["bot:scripts.py:turret"], save_dir="named").run()
    objects = {key: load(name) for key, name in names.items()}
    Training(**small | objects, guards=[load("scripts.py:turret")], save_dir="passed").run([seen.append])
    Training(**small | objects | {"reward": ""}, guards=["bot:scripts.py:turret"], save_dir="plain").run()
    assert torch.equal(weights("named", "attackers"), weights("passed", "attackers"))
    assert not torch.equal(weights("named", "attackers"), weights("plain", "attackers"))
    assert [metrics["update"] for metrics in seen] == [1, 2]


def test_two_closures_of_one_name_pay_their_own_teams():
    def paying(amount):
        return lambda team, obs, reward, next_obs: np.full(reward.shape, amount)

    seen, teams = [], {"guards": {"reward": paying(1)}, "attackers": {"reward": paying(-2)}}
    Training(num_agents=2, num_games=2, num_steps=3, num_frames=1, teams=teams, test=True).run([seen.append])
    assert (seen[0]["agent0/training_reward"], seen[0]["agent1/training_reward"]) == (3, -6)


def test_the_turret_beats_rushers_that_idle_guards_lose_to():
    turret, idle = match([load("scripts.py:turret"), "bot:idle"], "bot:rush", 200).guard_win.ravel()
    assert turret > 0.3 and idle == 0


def test_knock_outs_reach_a_body():
    Training(network="top_k.py:TopK", num_agents=6, num_games=2, num_frames=1, width=16, save_dir="run").run()
    effects = knock_out("run", "bot:rush", 4, team="guards").effects
    assert {effect.side for effect in effects} == {"opponents"}
    assert all(effect.variation > 0 for effect in effects)


def test_numpy_and_torch_plug_ins_see_the_same_rows():
    arena = FortArena(Game(4, 3, 2, seed=0))
    arena.game.state[:, [0, 4], 0] = 0
    obs = arena.observe("guards") | {"sees_team": np.random.default_rng(0).random((4, 3, 3)) < 0.7}
    (view,) = make_views(Architecture(features="fortattack", agents=3, opponents=2))
    arrays = standard_obs(arena.spaces["guards"], obs)
    tensors = standard_tensors(view, {key: torch.from_numpy(array) for key, array in obs.items()})
    torch.testing.assert_close({key: torch.from_numpy(array) for key, array in arrays.items()}, tensors)
    assert arrays["opponents"].any(axis=-1)[0].tolist() == [[False, False], [True, False], [True, False]]


def test_two_ranks_of_a_plain_torch_learner_end_alike():
    Path("same.py").write_text(
        "import torch\n\ndef check(master, metrics):\n"
        "    policy = master.rosters['guards'].players[0].policy\n"
        "    first, second = master.cluster.gather(policy.network.members[0].head.weight.detach())\n"
        "    assert torch.equal(first, second)\n"
        "    open(f'steps{master.cluster.rank}', 'w').write(str(metrics['env_steps']))\n"
    )
    ideas = "--algo learners.py:Myopic --network top_k.py:TopK --callback same.py:check --num-frames 128"
    with two_ranks(f"train --test {SMALL} {ideas}") as ranks:
        assert list(map(status_of, ranks)) == [0, 0]
    assert [Path(f"steps{rank}").read_text() for rank in (0, 1)] == ["128", "128"]


def test_an_exploiter_calls_its_callback():
    seen, small = [], {"num_agents": 2, "num_games": 2, "num_env_steps": 3, "width": 16, "threads": 1}
    exploit("bot:idle", num_frames=64, episodes=2, starts=["bot:rush"], callback=[seen.append], **small)
    assert seen and all("attackers/lr" in metrics for metrics in seen)
