import numpy as np
import pytest
from PIL import Image

from eval import match, render
from fortattack import Game, Outcome
from fortattack.utils.errors import InputError
from master.players.policy import NetworkPolicy
from master.players.roster import Player, Roster
from master.runs.folder import Run
from master.runs.loading import load_policy, store_players
from models import TeamNetwork


def recorded(guards, attackers, **options):
    return render(guards, attackers, None, **{"max_steps": 8} | options).replays[0]


def test_watching_does_not_change_play(make_run):
    run = make_run()
    replay, cell = recorded(run, run, seed=3), match(run, run, 1, max_steps=8, seed=3).cells[0]
    game = Game(1, 3, 2, max_steps=8)
    game.state = replay.states[0]
    returns = sum(game.step(actions[None]).reward[0] for actions in replay.actions)
    np.testing.assert_array_equal(game.state[0], replay.states[-1])
    assert (returns[:3].mean(), returns[3:].mean()) == pytest.approx((cell.guard_return, cell.attacker_return))


def test_attention_belongs_to_the_state_in_which_the_move_was_chosen(reference):
    run = reference / "marlsave" / "tmp_1"
    replay = recorded(run, run)
    own, opponents = replay.states[:-1, 5:].astype(np.float32), replay.states[:-1, :5].astype(np.float32)
    seen = {"alive": own[..., 0] > 0, "own": own, "opponents": opponents, "time_left": np.ones(len(own), np.float32)}
    insight = load_policy(run, "attackers").explain(seen, None)
    np.testing.assert_allclose(replay.attention["attackers"].opponents, insight.opponent_attention, atol=1e-4)
    np.testing.assert_allclose(replay.attention["attackers"].teammates, insight.team_attention, atol=1e-4)


@pytest.mark.parametrize(
    ("guards", "attackers", "outcome"),
    [("bot:idle", "bot:rush", Outcome.FORT_REACHED), ("bot:idle", "bot:idle", Outcome.TIME_UP)],
)
def test_the_outcome_is_recorded(guards, attackers, outcome):
    assert recorded(guards, attackers, max_steps=40).outcome == outcome


def test_a_slot_has_the_attention_of_whoever_plays_it(make_run):
    run = make_run()
    replay = recorded(run, "bot:idle", guard_slots=["0=bot:idle"], attacker_slots=[f"1={run}"])
    np.testing.assert_allclose(replay.attention["guards"].opponents[0, 0, 0].sum(-1), [0, 1, 1], atol=1e-5)
    np.testing.assert_allclose(replay.attention["attackers"].opponents[0, 0, 0].sum(-1), [0, 1], atol=1e-5)
    np.testing.assert_array_equal(next(replay.frames()), next(replay.frames(1)))
    with pytest.raises(InputError, match="agent 0 has no attention"):
        replay.frames(0)


def test_a_stand_in_may_have_other_rounds_and_heads(make_run):
    team = Player("team", NetworkPolicy(TeamNetwork(width=16, heads=2, rounds=2, seed=0)))
    weights = recorded(team, "bot:idle", guard_slots=[f"0={make_run()}"], max_steps=1).attention["guards"].teammates
    assert weights.shape == (1, 2, 2, 5, 5)
    np.testing.assert_allclose(weights.sum(-1), 1, atol=1e-5)


def test_several_episodes_share_a_film_and_number_their_arrays(make_run, tmp_path):
    files = {"states_file": tmp_path / "s.npy", "attention_file": tmp_path / "a"}
    result = render(make_run(), "bot:rush", tmp_path / "x.gif", episodes=2, max_steps=2, **files)
    assert [file.name for file in result.files] == ["x.gif", "s_0.npy", "s_1.npy", "a_0.npz", "a_1.npz"]
    assert not np.array_equal(np.load(tmp_path / "s_0.npy"), np.load(tmp_path / "s_1.npy"))
    with Image.open(tmp_path / "x.gif") as film:
        assert film.n_frames == 6


def test_closing_the_window_ends_the_show_but_not_the_file(tmp_path):
    class Glance:
        is_open, shown = True, 0

        def show(self, frame):
            self.is_open, self.shown = False, self.shown + 1

    window = Glance()
    render("bot:idle", "bot:rush", None, window=window, max_steps=2)
    assert window.shown == 1
    render("bot:idle", "bot:rush", tmp_path, window=Glance(), max_steps=2)
    assert len(list(tmp_path.iterdir())) == 3


def test_a_recurrent_player_is_explained_with_the_memory_that_it_acts_on():
    class Spy(NetworkPolicy):
        def act(self, seen, memory, rng):
            acted.append(memory.copy())
            return super().act(seen, memory, rng)

        def explain(self, seen, memory):
            explained.append(memory.copy())
            return super().explain(seen, memory)

    acted, explained = [], []
    replay = recorded(Player("spy", Spy(TeamNetwork(width=16, recurrent=True, seed=0))), "bot:idle", max_steps=3)
    np.testing.assert_array_equal(explained, acted)
    assert not acted[0].any() and acted[1].any() and len(replay.attention["guards"].teammates) == 3


def test_deterministic_play_takes_the_likeliest_action_and_leaves_the_player_as_it_was():
    player = Player("mine", NetworkPolicy(TeamNetwork(width=16, seed=0)))
    replay = recorded(player, "bot:idle", deterministic=True)
    probs = player.policy.action_probs(replay.states[:-1, :5], replay.states[:-1, 5:], np.arange(8), max_steps=8)
    np.testing.assert_array_equal(replay.actions[:, :5], probs.argmax(-1))
    assert not player.policy.greedy


@pytest.mark.parametrize("frozen", ["bot:rush", "zoo:attackers"])
def test_a_team_that_was_frozen_in_a_run_goes_by_the_name_of_whoever_plays(make_run, frozen):
    run = make_run(teams=["guards"])
    store_players(
        Run(run), {"attackers": Roster([Player(n, load_policy(n, "attackers")) for n in ("bot:idle", frozen)])}
    )
    names = [{"guards": str(run), "attackers": name} for name in ("bot:idle", frozen)]
    assert [replay.players for replay in render(others=run, max_steps=1).replays] == names
    assert [cell.players for cell in match(run, run, 1, max_steps=1).cells] == names


def test_a_learner_keeps_its_name_beside_a_pool_or_a_damaged_list_of_one(make_run):
    run = make_run()
    store_players(Run(run), {"attackers": Roster([Player("bot:rush", load_policy("bot:rush", "attackers"))])})
    assert recorded(run, run, max_steps=1).players["attackers"] == str(run)
    (run / "opponents.json").write_text("[")
    assert recorded(run, run, max_steps=1).players["attackers"] == str(run)


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    files = render("bot:idle", "bot:idle", "~/x.html", states_file="~/s", max_steps=1).files
    assert sorted(files) == sorted((tmp_path / "home").iterdir()) and len(files) == 2


def test_a_filmstrip_has_a_row_for_each_episode_and_a_frame_for_each_step(tmp_path):
    render("bot:hold", "bot:rush", tmp_path / "strip.svg", episodes=2, steps=[0, 2, 99], max_steps=4)
    svg = (tmp_path / "strip.svg").read_text()
    assert (svg.count("<image"), svg.count("step 2"), svg.count("step 4")) == (6, 2, 2)
    render("bot:hold", "bot:rush", tmp_path / "frame.pdf", steps=[1], max_steps=4)
    assert (tmp_path / "frame.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(InputError, match="frames of a filmstrip"):
        render("bot:hold", "bot:rush", tmp_path / "film.gif", steps=[1])
    with pytest.raises(InputError, match="a filmstrip keeps at most 20"):
        render("bot:hold", "bot:rush", tmp_path / "strip.pdf", episodes=21)
