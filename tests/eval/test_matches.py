import csv

import numpy as np
import pytest

from eval import match
from eval.cells import Cell
from eval.matches import CrossPlay
from eval.seeds import over_seeds
from fortattack.errors import InputError
from master.players import load_policy
from master.roster import Player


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
        wins, losses = (dict(zip(players, (n, episodes - n), strict=True)) for n in (won, episodes - won))
        cells.append(Cell(names, episodes, episodes, wins, none, losses, none, dict.fromkeys(players), 1))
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
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        match(**{"guards": "bot:idle", "attackers": "bot:idle", "episodes": 1} | change)
