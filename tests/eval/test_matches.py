import csv

import numpy as np
import pytest

from eval import match
from eval.play.matchup import open_matchup
from eval.scoring.cells import Cell
from eval.scoring.crossplay import CrossPlay
from eval.scoring.records import Record
from eval.scoring.seeds import over_seeds
from eval.scoring.tables import cells_text, summary_csv
from fortattack.game.arena import FortVenue
from fortattack.game.sight import Sight
from fortattack.utils.errors import InputError
from fortattack_cli.players import match_options
from master.players.policy import NetworkPolicy
from master.players.roster import Player
from master.runs.checkpoint import Checkpoint
from master.runs.loading import load_policy
from models.architecture import Architecture
from models.build import build_network


def test_published_checkpoints_score_as_in_the_original(reference):
    runs, episodes = reference / "marlsave", 250
    table = match(runs / "tmp_2", [f"{runs}/tmp_1@220", f"{runs}/tmp_1@2520"], episodes)
    with (reference / "crossplay.csv").open() as file:
        rows = {(row["guards"], row["attackers"]): row for row in csv.DictReader(file)}
    # Four standard errors, from the most that each column's episodes can plausibly spread.
    spreads = {"guards_alive": 2, "attackers_alive": 1.5, "guard_return": 11, "attacker_return": 5, "length": 20}
    for cell, row in zip(table.cells, (rows["5050", "220"], rows["5050", "2520"]), strict=True):
        assert set(row) <= set(cell.as_dict())
        for name in list(row)[3:]:
            expected = float(row[name])
            spread = spreads.get(name) or np.sqrt(max(expected * (1 - expected), 0.01))
            assert getattr(cell, name) == pytest.approx(expected, abs=4 * spread * np.sqrt(1 / episodes + 1 / 1000))


def test_cells_run_guards_outermost():
    ready = Player("mine", load_policy("bot:hold", "guards"))
    table = match(["bot:idle", ready], ["bot:rush", "bot:idle", "bot:random"], 10, max_steps=40)
    assert [cell.guards for cell in table.cells] == ["bot:idle"] * 3 + ["mine"] * 3
    assert table.guard_win.shape == (2, 3)
    assert table.guard_win[0, :2].tolist() == [0, 1]
    assert table.cells[1].time_up == 1 and table.cells[1].length == 40
    assert table.cells[0].scores == {"guards": 0, "attackers": 1}


def test_sizes_are_those_of_the_first_checkpoint_unless_given(make_run):
    def sizes(attackers, **options):
        return [*match("bot:idle", attackers, 1, max_steps=1, **options).sizes.values()]

    run = make_run()
    assert sizes("bot:idle") == [5, 5]
    assert sizes(["bot:idle", run]) == [3, 2]
    assert sizes(run, num_attackers=7) == [3, 7]


@pytest.mark.parametrize("slots", [["4=bot:rush"], {4: "bot:rush"}])
def test_a_stand_in_plays_its_slot(slots):
    assert match("bot:idle", "bot:idle", 10, attacker_slots=slots).cells[0].fort_reached > 0.5


def test_intervals_between_two_scripts_cover_the_true_rate():
    """Neither script draws a random number, so only the random starts can make their episodes independent."""
    options = {"num_guards": 1, "num_attackers": 1, "max_steps": 20}
    truth = match("bot:idle", "bot:rush", 4000, seed=1, **options).cells[0].guard_win
    repeats = match("bot:idle", ["bot:rush"] * 100, 30, **options).cells
    assert 0.1 < truth < 0.9
    assert sum(cell.guard_win_ci[0] <= truth <= cell.guard_win_ci[1] for cell in repeats) >= 88


def table_of(guard_win, episodes=100):
    rates = np.array(guard_win, float)
    players = {"guards": [f"g{i}" for i in range(len(rates))], "attackers": [f"a{i}" for i in range(rates.shape[1])]}
    cells = []
    for (g, a), won in np.ndenumerate((rates * episodes).round()):
        names, none = {"guards": f"g{g}", "attackers": f"a{a}"}, dict.fromkeys(players, 0)
        won, lost = int(won), episodes - int(won)
        records = {"guards": Record(won, 0, lost, episodes), "attackers": Record(lost, 0, won, episodes)}
        cells.append(Cell(names, records, none, dict.fromkeys(players), 1))
    return CrossPlay(players, {"guards": 5, "attackers": 5}, episodes, 0, cells)


def test_ratings_and_the_nash_mixture_favour_each_roles_winner():
    table = table_of([[0.9, 0.6], [0.5, 0.1]])
    guards, attackers = table.ratings.values()
    assert guards[0].elo_ci[0] > guards[1].elo_ci[1] and attackers[1].elo_ci[0] > attackers[0].elo_ci[1]
    assert table.as_dict()["nash"] == {"guards": [1, 0], "attackers": [0, 1], "value": pytest.approx(0.6)}


def test_seeds_are_summarised_for_either_team():
    table = table_of([[0.0, 0.9], [0.4, 0.9], [0.6, 1.0], [0.7, 1.0]])
    first, second, overall = over_seeds(table, "guards")
    assert (first.iqm, second.iqm, overall.iqm) == pytest.approx((0.5, 0.95, 0.775))
    assert second.iqm_ci[1] == 1 and overall.opponent == "all"
    assert [row.iqm for row in over_seeds(table, "attackers")[:2]] == pytest.approx([0.55, 0.35])


def test_one_seed_has_no_interval_and_seeds_that_tie_are_not_certain():
    assert over_seeds(table_of([[0.5]]), "guards")[0].iqm_ci is None
    low, high = over_seeds(table_of([[1], [1], [1]], episodes=10), "guards")[0].iqm_ci
    assert low < 0.9 and high == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"guards": []}, "team guards has no player"),
        ({"guards": "bot:rush"}, "no player for the guards"),
        ({"episodes": 0}, "episodes"),
        ({"seed": -1}, "seed"),
        ({"num_guards": 0}, "num_guards"),
        ({"guard_slots": ["5=bot:hold"]}, "no slot 5"),
        ({"teams": {"guards": "bot:hold"}}, "named twice"),
        ({"slots": {"red": ["0=bot:idle"]}}, "no team red"),
        ({"venue": FortVenue(), "max_steps": 3}, "cannot change a venue"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        match(**{"guards": "bot:idle", "attackers": "bot:idle", "episodes": 1} | change)


def saved(path, architecture, **settings):
    policy = NetworkPolicy(build_network(architecture, seed=0)).state_dict()
    Checkpoint({"guards": policy}, {"num_guards": 2, "num_attackers": 1, **settings}).save(path)
    return path


def test_sight_is_the_first_checkpoints_unless_given(tmp_path):
    player = saved(tmp_path / "a.pt", Architecture(features="fortattack"), sight_range=0.5, masking=True)
    table = match(player, "bot:idle", 1, max_steps=1)
    assert "opponents seen within 0.5, teammates heard within 1." in cells_text(table)
    with open_matchup(**match_options({"guards": [player], "attackers": ["bot:idle"], "sight_range": 0})) as matchup:
        assert matchup.envs.venue == FortVenue(2, 1, sight=Sight(masking=True))
    assert match(player, "bot:idle", 1, venue=FortVenue(2, 1)).conditions == [
        f"{player} trained in another game, with sight_range 0.5, masking True."
    ]


def test_an_mlp_plays_only_its_own_sizes(tmp_path):
    player = saved(tmp_path / "mlp.pt", Architecture(features="fortattack", pooling="none", agents=2, opponents=1))
    assert match(player, "bot:idle", 1, max_steps=1).cells[0].time_up == 1
    for given in (player, Player("mlp.pt", load_policy(player, "guards"))):
        with pytest.raises(InputError, match=r"mlp\.pt is an MLP, which plays only 2 guards against 1"):
            match(given, "bot:idle", 1, num_guards=3)


def test_names_in_a_summary_stay_text(tmp_path):
    table = table_of([[0.5] * 5])
    table.players["attackers"][:] = ["=1+1", "+a", "-a", "@a", "a@1"]
    (tmp_path / "s.csv").write_text(summary_csv(over_seeds(table, "guards")))
    with (tmp_path / "s.csv").open() as file:
        assert [row["opponent"] for row in csv.DictReader(file)] == ["'=1+1", "'+a", "'-a", "'@a", "a@1", "all"]
