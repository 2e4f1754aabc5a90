"""In a game of many draws, a report's "wins" are wins, and a pairing has one result wherever the page shows it."""

import csv
import html
import re
from contextlib import chdir
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.spaces import Discrete

import fortattack
from eval import write_report
from eval.report import blocks
from eval.report.estimates import Estimate, interval
from eval.scoring.records import Record
from master import Training

EPISODES = 50


class Dice(fortattack.Arena):
    """Whatever anyone does, red wins a tenth of the games and blue three tenths."""

    team_sizes, action_space = {"red": 2, "blue": 2}, Discrete(2)
    scripts = {"still": lambda obs, rng: np.zeros(obs["alive"].shape, int)}  # noqa: RUF012

    def __init__(self, num_games, rng):
        """It has no state."""

    def reset(self, mask):
        """Each game is one throw."""

    def observe(self, team):
        rows = self.rng.uniform(1, 2, (self.num_games, 2, 2, 3))
        return {"alive": np.ones((self.num_games, 2), bool), "own": rows[:, :, 0], "opponents": rows}

    def step(self, actions):
        score, done = self.rng.choice([1, 0.5, 0], self.num_games, p=[0.1, 0.6, 0.3]), np.ones(self.num_games, bool)
        scores = {"red": score, "blue": 1 - score}
        return fortattack.Transition({t: fortattack.TeamStep(s, done, False, s) for t, s in scores.items()}, done)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("dice")), pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_drawn", lambda plot: (b"%PDF", b'<svg id="a" width="100pt"/>'))
        sizes = {"width": 16, "num_games": 8, "num_steps": 4, "num_frames": 64, "num_mini_batch": 1}
        Training(env_name=Dice, **sizes, save_interval=1, threads=1, save_dir="./run").run()
        report = write_report("./run", "x.html", episodes=EPISODES, env_name=Dice)
        files = (file for file in report.files if file.suffix == ".csv")
        tables = {file.stem: list(csv.DictReader(file.read_text().splitlines())) for file in files}
        page = re.sub(r"(?s)<(script|style|template).*?</\1>", "", report.page.read_text(encoding="utf-8"))
    return SimpleNamespace(answers=report.answers, tables=tables, text=html.unescape(re.sub("<.*?>", " ", page)))


def counts(made, red, blue, table="cross-play"):
    (row,) = (row for row in made.tables[table] if (row["red"], row["blue"]) == (red, blue))
    return int(row["wins"]), int(row["draws"]), int(row["losses"])


def test_the_headline_is_the_wins_and_draws_of_cross_play(made):
    wins, draws, _ = counts(made, "run@2", "bot:still")
    assert wins < 15 < draws
    assert re.match(rf"Team red wins {2 * wins}% \(\d+ to \d+\) and draws {2 * draws}%", made.answers[0])
    assert made.answers[0].endswith("over 50 episodes against bot:still. Team blue trained too.")


def test_no_sentence_counts_a_draw_as_a_win(made):
    rates = [int(rate) for rate in re.findall(r"wins (\d+)%", " ".join(made.answers))]
    assert len(rates) == 4 and max(rates) < 30  # a score would be near 40
    assert all("score" in made.answers[i] and "win rate" not in made.answers[i] for i in (1, 2, 4))
    assert re.search(r"ensemble\s+wins\s+draws", made.text)
    assert all(float(row["win_rate"]) < 0.2 for row in made.tables["timeline"] if row["team"] == "red")


def test_the_hardest_opponent_is_in_cross_play_with_the_same_result(made):
    name = re.search(r"(?:Against )?((?:run@|bot:)\w+)", made.answers[3])[1]
    wins, draws, _ = counts(made, "run@2", name)
    assert re.search(rf"it wins {2 * wins}% \(.*\) and draws {2 * draws}%", made.answers[3])


def test_the_newest_players_have_one_result_in_every_section(made):
    wins, draws, losses = counts(made, "run@2", "run@2")
    assert counts(made, "2", "2", "cross-play-checkpoints") == (wins, draws, losses)
    intact = {(row["team"], round(EPISODES * float(row["intact_win"]))) for row in made.tables["knock-outs"]}
    assert intact == {("red", wins), ("blue", losses)}
    assert f"against run@2 from {2 * wins + draws}% to" in made.answers[4]
    assert f"Of 50 episodes, team red won {wins}, team blue won {losses} and {draws} ended in a draw." in made.text


def test_the_page_is_in_english_and_has_nothing_on_the_fort(made):
    assert not re.search(r"the (red|blue)\b|each of bot:still|\b1 points|Roles|\bfort\b", made.text)


def test_an_interval_is_rounded_outwards_and_is_of_what_its_sentence_says():
    assert interval((-0.001, 0.012), is_share=True, signed=True) == "−1 to +2"
    record = Record(4, 33, 13, 50)
    assert Estimate(record.score, record.score_ci, record).in_words() == "wins 8% (3 to 19) and draws 66%"
