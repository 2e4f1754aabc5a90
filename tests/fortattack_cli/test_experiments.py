"""Grids, comparisons and searches, in a game whose best settings are known."""

import csv
import json
import math
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from eval import compare, match
from eval.panels import MEASURES
from eval.tuning.ranges import distributions, ends_of
from eval.tuning.search import Plan, Search
from fortattack.utils.errors import InputError
from fortattack_cli import main
from fortattack_cli.train import check_not_varied
from master import Callback, Training
from master.runs.grids import variants_of
from tests.forks import in_turn

GAME = """
import gymnasium, numpy as np, fortattack

class Duel(fortattack.Arena):
    "The higher number wins, and a tie is a draw."
    action_space = gymnasium.spaces.Discrete(3)
    def __init__(self, num_games, rng, teams=2, broken=0):
        self.games, self.rng, self.broken = num_games, rng, broken
        self.team_sizes = dict.fromkeys(["red", "blue"][:teams], 1)
    def reset(self, mask, bots=None): ...
    def observe(self, team):
        return {"alive": np.ones((self.games, 1), bool), "own": self.rng.random((self.games, 1, 1), np.float32)}
    def scripts(self, team):
        return {name: lambda obs, rng, n=n: np.full(obs["alive"].shape, n) for name, n in (("low", 0), ("high", 2))}
    def step(self, actions):
        assert not self.broken, "this game is broken"
        over, total = np.ones((self.games, 1), bool), sum(actions.values())
        score = lambda own: np.sign(len(actions) * own - total)[:, 0] / 2 + 0.5
        steps = {t: fortattack.TeamStep(own.astype(np.float32), over, ~over, score(own)) for t, own in actions.items()}
        return fortattack.Transition(steps, over[:, 0])
"""
BASE = """
env_name = "duel.py:Duel"
num_frames = 1024
num_games = 128
num_steps = 1
save_interval = 2
width = 16
rounds = 0
kl_coef = 0
"""
GRID = "seeds = [0, 1]\n[grid]\nlr = [0.03, 1e-7]\n"
NASTY = "=1+1 <b>x|*y*_$a$ & 50% #{\\input} [l](u) `c`"


def command(line, *more):
    return main([*shlex.split(line), *more, "--threads", "1"])


def write(text, name="study.toml"):
    Path(name).write_text(BASE + text)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiments")
    (folder / "duel.py").write_text(GAME)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr("master.runs.seeds.run_side_by_side", in_turn)
        patch.setattr("eval.callbacks.experiment.draw_results", lambda *_: [])
        write(GRID, "grid.toml")
        assert command("train --config grid.toml --save-dir ./grid") == 0
        yield folder


def refusal(capsys, line):
    capsys.readouterr()
    assert command(line) == 2
    return capsys.readouterr().err


def printed(capsys, line, *more):
    capsys.readouterr()
    assert command(line, *more) == 0
    return capsys.readouterr().out


def test_a_grid_trains_every_variant_with_every_seed(home):
    found = {str(p.parent): json.loads(p.read_text()) for p in Path("grid").glob("*/*/params.json")}
    assert {run: (params["lr"], params["seed"]) for run, params in found.items()} == {
        f"grid/lr={lr}/seed{seed}": (lr, seed) for lr in (0.03, 1e-7) for seed in (0, 1)
    }


def test_a_grid_goes_on_where_it_was_and_ends_as_an_unbroken_one(home):
    shutil.copytree("grid", "broken")
    shutil.rmtree("broken/lr=1e-07/seed1")
    for late in (6, 8):
        Path(f"broken/lr=0.03/seed1/ep{late}.pt").unlink()
    untouched = Path("broken/lr=0.03/seed0/ep8.pt").stat().st_mtime_ns
    assert command("train --config grid.toml --save-dir ./broken") == 0
    assert Path("broken/lr=0.03/seed0/ep8.pt").stat().st_mtime_ns == untouched
    assert {p.relative_to("broken") for p in Path("broken").rglob("ep*.pt")} == {
        p.relative_to("grid") for p in Path("grid").rglob("ep*.pt")
    }


def test_named_variants_cross_with_the_grid_and_reach_into_tables(home):
    write("[variants.plain]\n[variants.keen]\nteams.red.lr = 0.5\n[grid]\nenv_args.teams = [2]\n")
    assert command("train --config study.toml --save-dir ./named --num-frames 128") == 0
    params = json.loads(Path("named/keen,env_args.teams=2/seed0/params.json").read_text())
    assert (params["teams"]["red"]["lr"], params["env_args"]) == (0.5, {"teams": 2})
    assert Path("named/plain,env_args.teams=2/seed0/ep1.pt").exists()


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("[grid]\nlr = 0.1", "", "expected a list"),
        ("[grid]\nlr = [0.1, -1]", "", "variant lr=-1: lr cannot be -1"),
        ("[grid]\nlrr = [0.1]", "", "did you mean lr"),
        ("[grid]\nlr = [0.1, 0.1]", "", "would share the folder"),
        ("[grid]\nseed = [0, 1]", "", "give seeds ="),
        ("[grid]\nlr = [0.1, 0.2]", "--lr 0.3", "--lr would override"),
        ("[grid]\nlr = [0.1]\n[variants.a]\nlr = 1", "", "in both"),
        ("[grid]\nteams.green.lr = [0.1]", "", "no team green"),
        (f"[grid]\nwidth = {[*range(16, 60)]}\nppo_epoch = {[*range(1, 50)]}", "", "at most 1,000 variants"),
        ("seeds = [1, 1]\n[grid]\nlr = [0.1]", "", "a seed twice"),
        ("seeds = 3", "", "expected a list"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_written(home, capsys, text, flags, cause):
    write(text)
    assert cause in refusal(capsys, f"train --config study.toml --save-dir ./bad {flags}")
    assert not Path("bad").exists()


def test_a_grid_does_not_mix_in_runs_of_other_settings(home, capsys):
    assert "began with another gamma" in refusal(capsys, "train --config grid.toml --save-dir ./grid --gamma 0.5")


def test_compare_tells_the_groups_apart_and_names_the_hardest_opponent(home, capsys):
    result = json.loads(printed(capsys, "compare grid --config grid.toml --team blue --json"))
    good, bad = result["groups"]
    assert (good["name"], good["seeds"], bad["settings"]) == ("lr=0.03", 2, {"lr": 1e-7})
    # Always 2 beats bot:low and draws with bot:high. Uniform play scores 5/6 and 1/6.
    assert [good["mean"], good["worst"], bad["mean"], bad["worst"]] == pytest.approx(
        [3 / 4, 1 / 2, 1 / 2, 1 / 6], abs=0.04
    )
    assert good["ci"][0] < good["mean"] < good["ci"][1]
    assert good["hardest"] == "bot:high"
    assert [each["chance"] for each in result["chances"]] == [1, 0]
    assert result["chances"][0]["ci"][0] < 0.5
    assert "Too few seeds" in result["notes"][0]


def test_compare_counts_wins_as_wins_and_takes_a_measure(home, capsys):
    line = "compare grid/lr=0.03 --config grid.toml --against bot:high --num-eval-episodes 100"  # nobody beats it
    groups = {m: json.loads(printed(capsys, f"{line} --json --measure {m}"))["groups"][0] for m in MEASURES}
    assert [group["mean"] for group in groups.values()] == pytest.approx([0, 0.5, 2], abs=0.05)
    assert (groups["score"]["wins"], groups["score"]["draws"] + groups["score"]["losses"]) == (0, 200)
    text = printed(capsys, line)
    assert "The score of team red" in text and "win rate" not in text
    assert re.search(r"wins +draws\n.* 0\.0% +(9\d|100)\.\d%", text)


def test_the_default_measure_does_not_depend_on_who_is_listed(home):
    game = {"game": {"env_name": "duel.py:Duel"}, "episodes": 50}
    only_draws = compare("grid/lr=0.03/seed0", "bot:high", deterministic=True, **game)
    assert only_draws.record.is_all_draws
    assert only_draws.measure == compare("grid", "bot:low", **game).measure == "score"


def test_one_seed_has_no_interval_and_a_run_is_not_its_own_rival(home, capsys):
    result = compare(["grid/lr=0.03/seed0", "grid/lr=1e-07"], "bot:low", 20, game={"env_name": "duel.py:Duel"})
    assert result.groups[0].scores.ci is None
    assert result.groups[0].name == "lr=0.03/seed0 (lr=0.03)"
    assert "One seed is too few" in result.notes[0]
    assert len(result.rows()) == 3
    assert "named twice" in refusal(capsys, "compare grid grid/lr=0.03/seed0 --config grid.toml")
    assert "trained no team green" in refusal(capsys, "compare grid --team green --config grid.toml")


def test_a_lone_team_is_compared_by_its_return(home):
    settings = tomllib.loads(BASE) | {"env_args": {"teams": 1}, "threads": 1}
    runs = Training(**settings, lr=0.03, seeds=[0, 1], save_dir="./lone").run()
    result = compare(runs[0].path.parent, episodes=200, game={"env_name": "duel.py:Duel"})
    assert result.measure == "return"
    assert result.groups[0].scores.mean == pytest.approx(2, abs=0.1)


def test_every_format_keeps_a_name_as_text(home):
    shutil.copytree("grid/lr=0.03", NASTY)
    line = "compare --config grid.toml --num-eval-episodes 200 --out paper -- grid/lr=1e-07"
    assert main([*line.split(), NASTY]) == 0
    name = f"{NASTY} (lr=0.03)"
    assert json.loads(Path("paper/comparison.json").read_text())["groups"][1]["name"] == name
    with Path("paper/comparison.csv").open(newline="") as file:
        assert [*csv.DictReader(file)][1]["name"] == f"'{name}"
    parsed = MarkdownIt().enable("table").parse(Path("paper/comparison.md").read_text())
    pieces = [piece for token in parsed for piece in token.children or ()]
    assert {piece.type for piece in pieces} == {"text"}
    assert name in [piece.content for piece in pieces]
    latex = Path("paper/comparison.tex").read_text()
    assert r"\_\$a\$ \& 50\% \#\{\textbackslash{}input\}" in latex
    assert r"\input" not in latex
    assert Path("paper/comparison.pdf").read_bytes().startswith(b"%PDF")
    with Path("paper/comparison.pdf.csv").open(newline="") as file:
        points = [row for row in csv.DictReader(file) if row["group"] == f"'{name}" and row["axis"] == "env_steps"]
    assert float(points[0]["mean"]) < float(points[-1]["mean"]) - 0.05
    assert float(points[-1]["x"]) == 1024


def test_compare_plays_a_configs_opponents_unless_others_are_named(home, capsys):
    write('[teams.blue]\nplayers = ["bot:high"]', "frozen.toml")
    line = "compare grid --config frozen.toml --num-eval-episodes 5 --json"
    assert json.loads(printed(capsys, line))["opponents"] == ["bot:high"]
    assert json.loads(printed(capsys, f"{line} --against bot:low"))["opponents"] == ["bot:low"]


def test_compare_takes_any_logged_metric(home, capsys):
    line = "compare grid --config grid.toml --num-eval-episodes 5 --json --measure"
    result = json.loads(printed(capsys, f"{line} entropy --out entropy.svg"))
    learnt, uniform = (group["mean"] for group in result["groups"])
    assert result["measure"] == "red/entropy" and learnt < 0.5 and uniform == pytest.approx(math.log(3), abs=0.01)
    with Path("entropy.svg.csv").open() as file:
        assert {row["measure"] for row in csv.DictReader(file)} == {"red/entropy"}
    assert "did you mean red/entropy" in refusal(capsys, f"{line} red/entropi")


def test_the_baselines_and_a_new_mixer_go_into_one_column_of_a_paper(home, capsys):
    root = Path(__file__).parents[2] / "examples"
    mine = f'[variants.Ours]\nalgo = "{root}/plugins/mixers.py:Weighted"\nalgo_args.width = 8\n'
    Path("paper.toml").write_text((root / "baselines.toml").read_text() + mine)
    game = "--env-name duel.py:Duel --num-frames 16 --num-games 8 --num-steps 1 --width 8 --team blue bot:low"
    assert command(f"train --config paper.toml {game} --seed 0 --save-dir ./all") == 0
    text = printed(capsys, "compare all --env-name duel.py:Duel --num-eval-episodes 5 --out all.tex all.svg")
    table, figure = Path("all.tex").read_text(), Path("all.svg").read_text()
    names = [row.split(" & ")[0] for row in table.splitlines() if " & " in row]
    assert names == ["group", "IPPO", "MAPPO", "IPPO-GRU", "MAPPO-GRU", "VDN", "QMIX", "Ours"]
    assert "One seed is too few" in text and "too few" not in table + figure
    assert float(re.search(r'width="([\d.]+)pt"', figure)[1]) <= 3.25 * 72


def test_match_and_sweep_take_a_folder_of_seeds(home, capsys):
    flags = "--config grid.toml --num-eval-episodes 50 --team blue bot:low bot:high"
    text = printed(capsys, f"match --team red grid/lr=0.03 {flags}")
    assert "Score of team red over 2 seeds" in text
    assert "the hardest is bot:high" in text
    table = match(teams={"red": "grid/lr=0.03@2", "blue": "bot:low"}, episodes=2, game={"env_name": "duel.py:Duel"})
    assert table.players["red"] == ["grid/lr=0.03/seed0@2", "grid/lr=0.03/seed1@2"]
    assert "the hardest is bot:high" in printed(capsys, f"sweep grid/lr=0.03 --out s.npy {flags}")
    assert sorted(path.name for path in Path().glob("s*.npy")) == ["s-seed0.npy", "s-seed1.npy"]


TUNE = "[tune]\nlr = {low = 1e-6, high = 0.1, log = true}\n"


def search(folder, trials=3, **ranges):
    return Search(Plan(Path(folder), tomllib.loads(BASE), ranges or {"lr": [0.01, 0.02]}, trials, None, ()))


def test_tune_finds_a_rate_that_learns_prunes_resumes_and_checks_it(home, capsys):
    write("lr = 1e-7\n" + TUNE)
    printed(capsys, "tune --config study.toml --save-dir ./tuned --trials 3 --check-seeds 0")
    text = printed(capsys, "tune --config study.toml --save-dir ./tuned --trials 9 --check-seeds 2 --seed 0")
    trials = [json.loads(path.read_text())["lr"] for path in Path("tuned/trials").glob("*/params.json")]
    assert len(set(trials)) == len(trials) == 9
    assert "pruned" in text.splitlines()[0]
    assert tomllib.loads(Path("tuned/best.toml").read_text())["lr"] > 1e-3
    assert sorted(path.name for path in Path("tuned/check/untuned").iterdir()) == ["seed1", "seed2"]
    assert "against each of bot:low, bot:high" in text.partition("On fresh seeds")[2]
    assert command("train --config tuned/best.toml --test") == 0
    assert "another against.red" in refusal(capsys, "tune --config study.toml --save-dir ./tuned --against bot:low")


def test_a_winner_that_loses_its_check_leaves_the_untuned_settings_as_the_best(home, capsys):
    write("lr = 0.03\n[tune]\nlr = [1e-8, 1e-7]\n")
    line = "tune --config study.toml --save-dir ./worse --trials 1 --team red --check-seeds"
    for seeds in (1, 0):  # the verdict stands when the command is repeated with no check
        assert "with the untuned settings" in printed(capsys, line, str(seeds))
        text = Path("worse/best.toml").read_text()
        assert tomllib.loads(text)["lr"] == 0.03 and text.startswith("# The untuned settings")
    Path("worse/best.toml").write_text(f"{text}gamma = 0.5\n")
    assert "best.toml exists" in refusal(capsys, f"{line} 0")
    printed(capsys, f"{line} 0 --overwrite")
    assert Path("worse/best.toml").read_text() == text


@pytest.mark.parametrize("tail", [b'{"op_code":4,"wor', b'{"op_code":4,"wor{"op_code":0}\n{"op'])
def test_a_study_resumes_after_a_torn_journal_and_a_lock_that_was_left(home, tail):
    folder = f"torn{len(tail)}"
    assert search(folder, 1).work(print, 1) == 0
    with Path(folder, "study.log").open("ab") as journal:
        journal.write(tail)
    Path(folder, "study.log.lock").symlink_to(f"{folder}/study.log")
    live = search(folder, 2)
    with Path(folder, "study.log").open("ab") as journal:  # as another process of the study dies
        journal.write(b'{"op_code"')
    assert live.work(print, 1) == 0
    assert [trial.state.name for trial in search(folder, 2).trials.counted] == ["COMPLETE"] * 2


def test_a_failed_trial_loses_nothing_else(home, capsys):
    write("[tune]\nenv_args.broken = {choices = [0, 1]}\n")
    text = printed(capsys, "tune --config study.toml --save-dir ./failing --trials 5 --check-seeds 0 --num-frames 128")
    assert "failed" in text
    assert tomllib.loads(Path("failing/best.toml").read_text())["env_args"] == {"broken": 0}


def test_processes_share_a_study_and_a_lost_trial_is_tried_again(home):
    first, second = search("shared"), search("shared")
    with first.trials.next(first._ranges, 3) as held:
        assert second.work(print, 1) == 0
        assert [trial.state.name for trial in second.trials.counted] == ["RUNNING", "COMPLETE", "COMPLETE"]
    assert second.work(print, 1) == 0  # as if the first had died
    assert [trial.state.name for trial in second.trials.counted] == ["COMPLETE"] * 3
    assert second.trials.counted[-1].params == held.params


def test_an_interrupted_trial_does_not_count(home, monkeypatch):
    class Interrupt(Callback):
        exit_status = 130

    with monkeypatch.context() as patch:
        patch.setattr("eval.tuning.search.StopOnSignal", Interrupt)
        assert [search("stopped", 1).work(print, 1) for _ in range(3)] == [130] * 3
    again = search("stopped", 1)
    assert again.work(print, 1) == 0
    assert [trial.state.name for trial in again.trials.counted] == ["COMPLETE"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("lr = [0.1, 0.01]", "the lower first"),
        ("lr = [0.1, 0.2, 0.3]", "two ends"),
        ("lr = 0.1", "expected [low, high]"),
        ("gamma = [0.9, 1.5]", "gamma cannot be 1.5"),
        ("width = [16, 32.5]", "whole number"),
        ("entropy_coef = {low = 0, high = 1, log = true}", "above 0"),
        ("lr = {low = 0.1, high = 1, scale = 'log'}", "unknown field scale"),
        ("optimiser = ['adam', 'sgd']", "choose from"),
        ("seed = [1, 5]", "seed cannot vary"),
        ("learning_rate = [1, 5]", "unknown setting"),
        ("teams.rde.lr = [0.1, 0.2]", "no team rde"),
        ("env_args.tems = [1, 2]", "tems"),
        ("", "something in it"),
    ],
)
def test_a_bad_range_is_refused_before_anything_runs(home, capsys, entry, cause):
    write(f"[tune]\n{entry}")
    assert cause in refusal(capsys, "tune --config study.toml --save-dir ./bad")
    assert not Path("bad").exists()


@pytest.mark.parametrize(
    ("entry", "ends"),
    [
        ("num_agents = [4, 10]", [4, 10]),
        ("entropy-coef = [0, 1]", [0.0, 1.0]),
        ("tau = ['0.5', 1]", [0.5, 1.0]),
        ("num_frames = [1e3, 1e4]", [1000, 10000]),
        ("no_clipped_value_loss = [true, false]", [True, False]),
        ("network_args = {choices = [{k = 1}, {k = 2}]}", [{"k": 1}, {"k": 2}]),
    ],
)
def test_a_range_holds_what_was_written_in_the_settings_own_type(entry, ends):
    (found,) = distributions(tomllib.loads(entry), {}).values()
    assert repr(ends_of(found)) == repr(ends)


def test_a_variants_league_table_turns_the_league_on_and_a_flag_may_not_fix_what_varies():
    assert variants_of({}, {}, {"pool": {"league": {"pool_share": 0.3}}})["pool"] == {"league": True, "pool_share": 0.3}
    check_not_varied({"league": True}, {"league": {"pool_share": [0.1]}}, "grid")
    with pytest.raises(InputError, match="would override num_agents"):
        check_not_varied({"num_guards": 5}, {"num_agents": [4, 6]}, "grid")


def test_help_leads_with_a_few_flags_and_has_the_rest_one_step_away(capsys):
    assert main(["train", "--help"]) == 0
    short = capsys.readouterr().out
    assert main(["train", "--help-all"]) == 0
    assert short.count("\n  --") <= 15 < 100 < capsys.readouterr().out.count("\n  --")
    assert "--help-all" in short
