"""match, sweep, render and training's watchers on PettingZoo games."""

import csv
import io
import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageSequence
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from eval import match, render, sweep
from eval.play.matchup import chosen_venue
from eval.scoring.tables import cells_text
from fortattack.envs.pettingzoo import factory
from fortattack.outside import PettingZooVenue
from fortattack.utils.errors import InputError
from fortattack_cli import main
from master import Training
from master.runs.checkpoint import Checkpoint
from tests.inline import inline_workers

TINY = "--num-games 2 --num-steps 3 --num-frames 12 --width 8 --threads 1 --num-eval-episodes 4"
COLOURS = [[200, 31 + 50 * step, 123] for step in range(4)]
CONFIG = """
env_name = "race"
env_args = { names = "a_0 b_0 b_1 c_0", prize = 2 }
recurrent = true
rounds = 1
eval_interval = 0
[teams.first]
agents = ["a_*"]
players = ["bot:idle", "bot:random"]
held_out = ["other.pt"]
[teams.crew]
agents = ["b_*", "c_*"]
"""


def race(**arguments):
    return PettingZooVenue("race", arguments)


def colours_of(gif):
    with Image.open(gif) as film:
        return [np.array(frame.convert("RGB"))[0, 0].tolist() for frame in ImageSequence.Iterator(film)]


def metrics_of(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with the game, and the run `run`, in which a crew with memory met a frozen ensemble."""
    folder = tmp_path_factory.mktemp("trained")
    shutil.copy(Path(__file__).with_name("race.py"), folder)
    (folder / "race.toml").write_text(CONFIG)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr("eval.callbacks.experiment.draw_results", lambda *_: [])
        assert main(shlex.split(f"train --config race.toml {TINY} --save-dir ./run")) == 0
    (folder / "imports.txt").unlink()
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(trained, tmp_path, monkeypatch):
    """Afterwards, every process that imported the game must be gone."""
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    yield
    for pid in Path("imports.txt").read_text().split() if Path("imports.txt").exists() and os.name == "posix" else ():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


@pytest.fixture
def inline(in_a_copy):
    """For a test that is not about the game's processes. Every game that it opens must still be closed."""
    with inline_workers() as pools:
        factory.prefer_folder(Path.cwd())
        yield
    del sys.modules["race"]
    assert not any(pool.batches for pool in pools)
    others = set(Path("imports.txt").read_text().split()) - {str(os.getpid())}
    Path("imports.txt").write_text(" ".join(others))


@pytest.fixture
def fortattack(capsys):
    return lambda line: (main([*shlex.split(line), "--threads", "1"]), *capsys.readouterr())


def test_a_match_counts_draws_seats_the_games_bots_and_opens_it_once():
    bots = ["bot:idle", "bot:best"]
    table = match(teams={"blue": bots, "red": bots}, episodes=25, venue=race(varies=True))  # four waves
    assert table.scores("red").tolist() == [[0.5, 0], [1, 0.5]]
    assert table.returns("blue").tolist() == [[3, 9], [3, 9]]
    tied, lost = table.cells[:2]
    assert (tied.draws, lost.losses, lost.wins["blue"]) == ({"red": 25, "blue": 25}, {"red": 25, "blue": 0}, 25)
    assert 0.4 < tied.scores_ci["red"][0] < 0.5 < tied.scores_ci["red"][1] < 0.6
    assert lost.scores_ci["red"][1] < 0.15 and lost.returns_ci["red"] is None
    assert table.as_dict()["nash"] == {"red": [0, 1], "blue": [0, 1], "value": 0.5}
    assert len(Path("imports.txt").read_text().split()) == 1


def test_episodes_that_are_all_the_same_game_count_as_one(inline):
    table = match(teams={"red": "bot:best", "blue": ["bot:idle", "bot:random"]}, episodes=49, venue=race())
    same, varied = table.cells
    assert (same.episodes, same.independent, varied.independent) == (49, 1, 49)
    assert same.scores_ci["red"][0] < 0.25 and varied.scores_ci["red"][0] > 0.8
    assert same.returns_ci["blue"] is None and varied.returns_ci["blue"][0] < 6 < varied.returns_ci["blue"][1]
    assert table.ratings["blue"][0].elo_ci[1] > table.ratings["red"][0].elo_ci[0]  # one loss proves nothing
    assert cells_text(table).endswith(
        "bot:best against bot:idle: every episode was the same game, so they count as one."
    )


def test_three_teams_slots_and_a_csv_whose_names_stay_text(fortattack, inline):
    status, out, _ = fortattack(
        "match --env-name race --env-args 'names==a_0 =a_1 b_0 c_0' prize=-1 --team =a bot:idle --slots =a 1=bot:random"
        " --team b bot:best bot:idle --team c bot:best --num-eval-episodes 20 --json --csv c.csv"
    )
    result = json.loads(out)
    assert status == 0 and "ratings" not in result and result["sizes"] == {"=a": 2, "b": 1, "c": 1}
    first, second = result["cells"]
    assert first["scores"] == {"=a": 1, "b": 0, "c": 0} and -6 < first["returns"]["=a"] < -3
    assert second["players"]["b"] == "bot:idle" and second["scores"]["b"] > 0.8
    row, _ = csv.DictReader(io.StringIO(Path("c.csv").read_text()))
    assert (row["'=a_wins"], row["b_return"]) == ("20", "-9.0")


def test_the_game_comes_from_the_checkpoint_but_its_text_must_be_repeated(fortattack):
    line = "match --load-dir run --num-eval-episodes 4"
    assert "if you trust that game, name it with --env-name" in fortattack(line)[2]
    assert "repeat it in --env-args" in fortattack(f"{line} --env-name race")[2]
    assert "repeat it in --env-args" in fortattack(f"{line} --env-name race --env-args prize=3")[2]
    assert "was trained on race" in fortattack(f"{line} --env-name other")[2]
    assert not Path("imports.txt").exists()

    named = "--env-name race --env-args 'names=a_0 b_0 c_0'"
    status, out, _ = fortattack(f"{line} {named} --team first bot:idle --deterministic --heat-map h.png")
    assert status == 0 and "race: first (1) against crew (2)" in out and "prize=2" in out
    assert "likeliest" in out and "count as one" in out and Path("h.png").exists()


def test_no_text_from_any_checkpoint_reaches_the_game():
    for name, arguments in {"first": {"prize": 2, "log": "theirs"}, "second": {"launch": ["theirs"]}}.items():
        Checkpoint({}, {"env_name": "elsewhere/race.py", "env_args": arguments}).save(Path(f"{name}.pt"))
    venue = chosen_venue(
        {"red": ["first.pt", "second.pt"]}, {"game": {"env_name": "race", "env_args": {"log": "mine"}}}
    )
    assert venue == race(prize=2, log="mine")


def test_a_training_file_gives_the_game_and_its_frozen_players(fortattack, inline):
    status, out, _ = fortattack(
        "match --config race.toml --load-dir run --num-eval-episodes 4 --json --over-seeds first"
    )
    result = json.loads(out)
    assert [cell["players"] for cell in result["cells"]] == [
        {"first": bot, "crew": "run"} for bot in ("bot:idle", "bot:random")
    ]
    assert (status, result["cells"][0]["returns"]["first"], result["over_seeds"][0]["seeds"]) == (0, 6, 2)


def test_a_sweep_takes_the_first_learning_team_and_its_frozen_ensemble(inline):
    teams = {"first": ["a_*"], "crew": ["b_*", "c_*"]}
    result = sweep("run", episodes=3, venue=PettingZooVenue("race", {"names": "a_0 b_0 b_1 c_0"}, teams=teams))
    assert (result.team, result.checkpoints, result.opponents) == ("crew", [0, 2], ["bot:idle", "bot:random"])
    assert result.data.shape == (2, 6, 5) and (result.data[..., 0] == [[0], [2]]).all()
    assert (result.data[:, :3, 1] == 3).all() and (result.data[:, 3:, 1] > 3).any()
    np.testing.assert_allclose(result.returns, result.data[..., 2:].reshape(2, 2, -1).mean(-1))


def test_a_sweep_of_three_teams_keeps_everyones_teammates(inline):
    game = {"env_name": "race", "env_args": {"names": "a_0 a_1 b_0 b_1 c_0"}}
    teams = {"a": {"players": ["bot:idle"], "slots": ["1=bot:random"]}, "b": {"slots": ["0=bot:idle"]}}
    Training(**game, teams=teams, num_games=1, num_steps=3, num_frames=3, width=8, threads=1, save_dir="./three").run()
    result = sweep("three", episodes=10, game=game | {"threads": 1})
    assert (result.team, result.opponents) == ("b", ["bot:idle + ./three@0", "bot:idle + ./three@1"])
    assert (result.data[..., 1:] == 3).all(axis=(0, 1)).tolist() == [
        True,
        False,
        True,
        False,
        False,
    ]  # as bot:idle earns


def test_render_keeps_the_games_colours_and_saves_a_recurrent_teams_attention(fortattack):
    status, out, _ = fortattack(
        "render --config race.toml --load-dir run --team first bot:idle --out x.gif --save-attention w"
    )
    assert status == 0 and "bot:idle against run: crew won; returns after 3 steps: first 6," in out
    assert colours_of("x.gif") == COLOURS
    saved = np.load("w.npz")
    assert saved["crew_teammates"].shape == (3, 1, 2, 3, 3) and saved["first_actions"].tolist() == [[1]] * 3
    np.testing.assert_allclose(saved["crew_teammates"].sum(-1), 1, atol=1e-5)
    assert "crew_opponents" not in saved and "first_teammates" not in saved


def test_attention_alone_is_saved_from_a_game_that_cannot_draw(fortattack):
    status, out, _ = fortattack("render --config race.toml --load-dir run --env-args draws=false --save-attention only")
    assert status == 0 and "Wrote only_0.npz" in out and ".gif" not in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("match --env-name race --team red bot:idle", "team blue has no player"),
        ("match --env-name race --team green bot:idle", "no team green: choose from red, blue"),
        ("match --env-name race --env-args names=a_0 --team a bot:idle --heat-map h.png", "needs two teams"),
        ("match --config race.toml --team crew run --load-dir run", "--load-dir would not be used"),
        ("match --config race.toml --team crew zoo:guards", "was trained on fortattack-v1"),
        ("match --env-name race --sight-range 1", "a setting of FortAttack"),
        ("match --winner return", "a setting of an outside game"),
        ("match --env-name race --slots red", "names no slot"),
        ("sweep run --config race.toml --sweep-team first", "holds no first"),
        ("render --config race.toml --load-dir run --agent 4", "from 0 to 3"),
        ("render --config race.toml --load-dir run --env-args draws=false", "a page instead, with --out X.html"),
        ("render --config race.toml --load-dir run --out-file s", "holds FortAttack's states"),
        ("exploit --guards run", "name it with --env-name"),
        ("exploit --env-name race --env-args names=a_0 --team a bot:idle", "exploit needs two teams"),
        (
            "exploit --env-name race --env-args prize=0 --team red bot:idle",
            "were all draws: say who wins with --winner",
        ),
        ("exploit --env-name race --team green bot:idle", "no team green"),
        ("match --env-name race --paper-game", "--paper-game restores"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(fortattack, line, message):
    def files():
        return {path for path in Path().rglob("*") if path.name != "imports.txt" and "__pycache__" not in path.parts}

    before = files()
    status, out, err = fortattack(line)
    assert (status, out, err.count("\n"), files()) == (2, "", 1, before) and message in err


def test_a_network_of_another_game_is_refused_by_name(make_run):
    with pytest.raises(InputError, match=r"fort/ep0\.pt was trained on another game"):
        render(teams={"guards": make_run("fort") / "ep0.pt"}, venue=race(names="guards_0"))


def test_training_is_judged_and_filmed_and_its_suggestions_work(fortattack, no_charts, request):
    game = "--env-name race --env-args 'names=red_0 blue_0' --team blue bot:random"
    status, out, err = fortattack(f"train {game} {TINY} --eval-interval 1 --save-dir ./new")
    assert status == 0 and "wins: red" in err and "returns: red" in err and "failed" not in err
    for line in metrics_of("new"):  # against bot:best, as bot:random is trained against
        assert line["red/held_out"] < 0.3 and 3 < line["red/held_out_return"] < 9 and "blue/held_out" not in line
    assert colours_of("new/replay.gif") == 3 * COLOURS
    images = EventAccumulator("new/logs").Reload().Images("evaluation/replay")
    assert [(image.step, image.width, image.height) for image in images] == [(1, 12, 8), (2, 12, 8)]
    assert colours_of(io.BytesIO(images[0].encoded_image_string)) == COLOURS

    commands = [shlex.join(shlex.split(line)[1:]) for line in out.splitlines() if "fortattack " in line]
    assert [line.split()[0] for line in commands] == ["render", "match", "sweep", "report"]
    request.getfixturevalue("inline")  # as they open the game a dozen times
    assert [fortattack(f"{line} --num-eval-episodes 2")[0] for line in commands] == [0, 0, 0, 0]


def test_a_lone_team_goes_by_return_and_a_game_need_not_draw(fortattack, recwarn, inline):
    game = "--env-name race --env-args names=crew_0 prize=-1 draws=false"
    status, out, err = fortattack(f"train {game} {TINY} --eval-interval 1 --save-dir ./new")
    assert status == 0 and "returns: crew -" in err and "wins" not in err and "fail" not in err
    assert "learning_curve.png" in out and not list(Path("new").glob("*.gif"))
    assert not [warning for warning in recwarn if "replays" in str(warning.message)]
    earned = {line["update"]: line["crew/held_out"] for line in metrics_of("new")}
    best = json.loads(Path("new/best.json").read_text())["crew"]
    assert earned[best["update"]] == best["held_out"] == max(earned.values()) < -3


def test_held_out_players_must_be_new(inline):
    for table, message in [
        ({"players": ["bot:best", "bot:random", "bot:idle"]}, "no player left to hold out"),
        ({"players": ["bot:idle"], "held_out": ["bot:idle"]}, r"not held out: drop it from held_out in \[teams.blue\]"),
    ]:
        training = Training(env_name="race", teams={"blue": table}, eval_interval=1, num_games=1, test=True)
        with pytest.raises(InputError, match=message):
            training.watchers()
        training.close()


def test_render_in_training_shows_the_games_own_frames(fortattack, monkeypatch):
    frames = []
    window = SimpleNamespace(is_open=True, show=lambda frame: frames.append(frame[0, 0].tolist()), close=lambda: None)
    monkeypatch.setattr("master.callbacks.watchers.open_window", lambda: window)
    assert fortattack(f"train --env-name race {TINY} --test --render")[0] == 0
    assert frames == 2 * COLOURS[1:]
