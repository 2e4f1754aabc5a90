"""A player is judged in the game that it trained in, and every result says which that was."""

import json
import re
import shlex

import pytest

from eval import exploit, match, record, render, sweep
from eval.play.matchup import open_matchup
from eval.scoring.journal import Journal
from fortattack.game.arena import FortVenue
from fortattack.game.rules import Rules
from fortattack.utils.errors import InputError
from fortattack_cli import main
from master import Player, Training, load_policy
from master.callbacks.held_out import HeldOut

TINY = {"num_agents": 4, "num_env_steps": 40, "width": 8, "num_games": 2, "num_steps": 2, "num_frames": 4, "threads": 1}
RUNS = {
    "short": {"laser_length": 0.3},
    "plain": {},
    "beside": {"guard_slots": ["0=bot:hold"], "train_guards_only": True, "attackers": ["bot:rush"]},
    "foes": {"attacker_slots": ["1=bot:rush"], "train_guards_only": True, "attackers": ["bot:idle"]},
}
PLAIN, SHORT = FortVenue(2, 2, 40), FortVenue(2, 2, 40, Rules(laser_length=0.3))
SHORT_IN_WORDS = "Not the paper's game: laser_length 0.3, 40 steps at most."


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, settings in RUNS.items():
        Training(**TINY | settings, save_dir=folder / name).run()
    return folder


@pytest.fixture(autouse=True)
def among_the_runs(runs, monkeypatch):
    monkeypatch.chdir(runs)


@pytest.fixture
def fortattack(capsys):
    return lambda line: (main([*shlex.split(line), "--threads", "1"]), *capsys.readouterr())


def bare(run, team="guards"):
    """The run's network, with nothing that says how it trained."""
    return Player(run, load_policy(run, team))


def venue_of(*sides, **options):
    with open_matchup(*sides, **options) as matchup:
        return matchup.envs.venue


def test_a_run_is_matched_swept_drawn_and_recorded_under_its_physics_with_the_papers_rewards(tmp_path):
    right, wrong = (match(bare("short"), "bot:snipe", 20, venue=venue) for venue in (SHORT, PLAIN))
    table = match("short", "bot:snipe", 20)
    assert table.cells == right.cells != wrong.cells
    swept = sweep("short", "bot:snipe", 20, checkpoints=[1], out=tmp_path / "s.npy")
    assert swept.returns == pytest.approx(right.returns("guards"))
    drawn, recorded = render("short", "bot:snipe"), record("short", "bot:snipe", 1)
    assert drawn.replays[0].rules == SHORT.rules and recorded.settings["laser_length"] == 0.3
    assert table.conditions == swept.conditions == drawn.notes == recorded.conditions == [SHORT_IN_WORDS]


def test_the_default_held_out_players_are_those_of_the_first_release():
    training = Training(**TINY, test=True)
    names = HeldOut(training.config, training.venue, training.master)._names["guards"]
    assert {name for name in names if name.startswith("zoo:")} == {
        "zoo:guards",
        "zoo:guards-early",
        "zoo:guards-middle",
    }


def test_held_out_matches_and_their_scripts_have_the_runs_physics_and_teammates():
    settings = {"laser_length": 0.3, "guard_slots": ["0=bot:hold"], "eval_attackers": ["bot:snipe", "foes"]}
    training = Training(**TINY | settings, eval_interval=1, num_eval_episodes=40, test=True)
    held_out, metrics = HeldOut(training.config, training.venue, training.master), {"progress": 1}
    held_out.on_start(training.master)
    held_out.on_update(training.master, metrics)
    learner = training.master.rosters["guards"].players[0]
    right, wrong, lonely = (
        match(learner, ["bot:snipe", "foes"], 40, guard_slots=["0=bot:hold"], venue=venue, alone=alone).guard_win.mean()
        for venue, alone in ((SHORT, False), (PLAIN, False), (SHORT, True))
    )
    assert metrics["guards/held_out"] == pytest.approx(right) and right not in (wrong, lonely)


def test_a_config_file_keeps_its_rules_and_flags_go_on_top(fortattack, tmp_path):
    (tmp_path / "c.toml").write_text("num_agents = 4\nnum_env_steps = 40\n[rules]\nlaser_length = 0.3\nkill_reward = 9")

    def played(flags):
        line = f"match --guards bot:hold --attackers bot:rush --num-eval-episodes 20 --json --config {tmp_path}/c.toml"
        result = json.loads(fortattack(f"{line} {flags}")[1])
        return result["cells"][0]["guard_return"], result["conditions"]

    def earned(venue):
        return match("bot:hold", "bot:rush", 20, venue=venue).cells[0].guard_return

    assert played("") == (earned(SHORT), [SHORT_IN_WORDS])
    assert played("--laser-length 0.8")[0] == earned(PLAIN) != earned(SHORT)
    assert played("--paper-game") == (earned(FortVenue()), [])


def test_each_player_brings_its_own_teammates():
    def first_slot(**options):
        """Whether it stood as bot:hold does, for each of the two players, and what the recording calls it."""
        guards = record(["beside", "plain"], "bot:idle", 1, **options).teams["guards"]
        held = record("bot:hold", "bot:idle", 2, venue=PLAIN).teams["guards"]
        same = (guards.actions[:, 0] == held.actions[:, 0]).reshape(2, -1)[:, :5].all(axis=1)
        return same.tolist(), guards.header.stand_ins

    assert first_slot() == ([True, False], {0: "bot:hold beside beside"})
    assert first_slot(alone=True) == ([False, False], {})
    assert first_slot(guard_slots=["1=bot:idle"]) == ([False, False], {1: "bot:idle"})

    table, lonely = (match("beside", "bot:rush", 40, alone=alone, deterministic=True) for alone in (False, True))
    assert (
        table.cells
        == match(bare("beside"), "bot:rush", 40, venue=PLAIN, guard_slots=["0=bot:hold"], deterministic=True).cells
    )
    assert table.guard_win > lonely.guard_win + 0.1
    assert table.conditions[1:-1] == ["Team guards has bot:hold in slot 0 beside beside, as in training."]
    assert lonely.conditions[1:-1] == ["beside trained in another game, with bot:hold in slot 0."]
    with pytest.raises(InputError, match="fill every slot"):
        match("beside", "bot:rush", num_guards=1)


def test_a_sweep_meets_frozen_opponents_beside_their_stand_ins(tmp_path):
    met, lonely = (sweep("foes", episodes=10, out=tmp_path / f"{alone}.npy", alone=alone) for alone in (False, True))
    assert met.conditions[1:] == ["Team attackers has bot:rush in slot 1."]
    assert met.scores.max() < 1 == lonely.scores.min()


def test_a_sweeps_journal_counts_teammates(tmp_path):
    def done(**options):
        with open_matchup("beside", "bot:rush", **options) as matchup:
            journal = Journal(tmp_path / "s.npy", matchup, 1, "guards")
            found, journal.done = journal.done, 1
            journal.save()
        return found

    assert [done(), done(), done(alone=True)] == [0, 1, 0]


def test_a_slot_that_a_flag_and_a_table_both_named_is_the_tables(tmp_path):
    slots = {"guard_slots": ["0=bot:hold"], "teams": {"guards": {"slots": ["0=bot:hunt"]}}}
    run = Training(**TINY | slots, save_dir=tmp_path / "both").run()
    assert "bot:hunt in slot 0 beside" in match(run.path, "bot:idle", 1).conditions[1]


def test_the_users_own_runs_decide_before_the_zoo_which_is_told_of(fortattack):
    status, out, _ = fortattack("match --attackers short --num-eval-episodes 1")
    assert status == 0 and out.splitlines()[:3] == [
        "fortattack-v1: 2 against 2, 1 episode a cell, seed 0",
        SHORT_IN_WORDS,
        "zoo:guards trained in another game, with num_guards 5, num_attackers 5, num_env_steps 100, laser_length 0.8.",
    ]
    assert match("zoo:guards", "zoo:attackers", 1).conditions == []


def test_the_originals_files_do_not_decide_or_disagree(reference):
    assert venue_of(reference / "marlsave" / "tmp_2", "short") == SHORT


def test_options_go_on_top_of_the_players_or_of_the_paper():
    assert venue_of("short", "plain", rules={"laser_length": 0.3}) == SHORT
    assert venue_of("short", "plain", rules=Rules(kill_reward=9)) == PLAIN
    assert venue_of("short", "plain", paper_game=True) == FortVenue()
    assert venue_of("short", "plain", paper_game=True, num_guards=3, rules={"damping": 0.5}) == FortVenue(
        3, rules=Rules(damping=0.5)
    )
    assert venue_of("bot:hold", "bot:rush", guard_slots=["4=short"]) == FortVenue(rules=SHORT.rules)
    with open_matchup("beside", "bot:rush", paper_game=True) as matchup:
        assert matchup.rosters["guards"].beside(0) == {}


@pytest.mark.parametrize(
    "line",
    [
        "match --guards short --attackers plain",
        "render --guards short plain",
        "record --guards short --guard-slots 0=plain",
        "sweep short --attackers plain",
    ],
)
def test_runs_with_different_physics_are_refused(fortattack, line):
    said = "short.* trained with laser_length 0.3, but plain with 0.8: choose with --laser-length, or give --paper-game"
    status, out, err = fortattack(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert re.search(said, err)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": {"kill_reward": 1}}, "rules cannot set kill_reward"),
        ({"game": {"laser_lenght": 1}}, "did you mean laser_length"),
        ({"paper_game": True, "venue": PLAIN}, "cannot change a venue"),
        ({"paper_game": True, "game": {"env_name": "tag"}}, "paper_game= restores FortAttack's rules"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        match("bot:idle", "bot:idle", **options)


def test_an_exploiter_trains_in_the_targets_game_against_its_teammates(monkeypatch):
    monkeypatch.setattr("eval.exploits.search.SELECTION_EPISODES", 4)
    found = exploit("beside", num_frames=8, episodes=4, starts="plain", num_games=2, rules={"damping": 0.3}, threads=1)
    assert [(row["candidate"], row["win"]) for row in found.rows() if row["win"] is not None] == [
        (found.best.name, found.win)
    ]
    for attempt in found.attempts:
        assert attempt.training.venue.for_judging() == FortVenue(2, 2, 40, Rules(damping=0.3))
        assert attempt.training.venue.rules.wipeout_reward == 0  # it is paid as any training is
        assert attempt.training.master.rosters["guards"].beside(0)[0].policy.script == "hold"
    starts = ["fresh", "fresh, with handicaps", "fresh, for the win", "from plain"]
    assert [attempt.start.removesuffix(", mirrored") for attempt in found.attempts] == starts
    assert "bot:hold in slot 0" in found.as_dict()["conditions"][1]
