import json

import matplotlib
import numpy as np
import pytest
from PIL import Image

from eval.plots.charts import plot_cross_play, plot_exploit, plot_learning_curve, plot_sweep
from eval.scoring.records import Record
from fortattack import InputError

TEAMS = ("guards", "attackers")
NOT_MATH = r"_$\oops^$"
ONE_WIN = np.array([[Record.of([1])]])


def curves(axes):
    """The points of each line, without the faint raw ones."""
    return [line.get_xydata().tolist() for line in axes.lines if line.get_alpha() is None]


def texts(artists):
    return [artist.get_text() for artist in artists]


def write_run(run, records):
    (run / "metrics.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def test_a_learning_curve_shows_any_team_and_bridges_gaps(tmp_path):
    write_run(
        tmp_path,
        [
            {"env_steps": 10, "red/win_rate": 0.25, "red/score": 0.25, "red/return": -1, f"{NOT_MATH}/return": 4},
            {"env_steps": 20, "episodes": 0, "red/win_rate": None, "red/held_out_win_rate": 0.5},
            {"env_steps": 30, "episodes": 8, "red/win_rate": 0.75, "red/score": 0.75, "red/return": 2},
        ],
    )
    figure = plot_learning_curve(tmp_path, tmp_path / "curve.png")
    wins, returns = figure.axes
    assert curves(wins) == [[[10, 0.25], [30, 0.75]], [[20, 0.5]], []]
    assert curves(returns) == [[[10, -1], [30, 2]], [[10, 4]]]
    assert texts(figure.legends[0].texts) == ["red", "red against held-out opponents", NOT_MATH]


OLD_ROW = {"env_steps": 10, "red/win_rate": 0.41, "red/return": 1}


@pytest.mark.parametrize(
    ("row", "panels"),
    [
        (OLD_ROW | {"red/win_rate": 0.08, "red/draw_rate": 0.66, "red/score": 0.41}, {"Win rate": 0.08, "Draws": 0.66}),
        (OLD_ROW | {"red/win_rate": 0, "red/draw_rate": 1, "red/score": 0.5}, {}),
        (OLD_ROW, {"Score (a draw is half)": 0.41}),
        (OLD_ROW | {"outcome/fort_reached": 0.59}, {"Win rate": 0.41}),
    ],
    ids=["draws", "only draws", "an older run", "an older run of a game with no draws"],
)
def test_a_learning_curve_never_calls_a_score_a_win_rate(tmp_path, row, panels):
    write_run(tmp_path, [row])
    *shown, _ = plot_learning_curve(tmp_path, tmp_path / "curve.svg").axes
    assert {axes.get_title("left"): curves(axes)[0][0][1] for axes in shown} == pytest.approx(panels)


def test_one_update_is_visible(tmp_path):
    write_run(tmp_path, [{"env_steps": 10, "guards/win_rate": 0.75}])
    figure = plot_learning_curve(tmp_path, tmp_path / "curve.png")
    x, _ = figure.axes[0].transAxes.inverted().transform(figure.axes[0].transData.transform((10, 0.75)))
    assert 0 < x < 1
    assert figure.axes[0].lines[-1].get_marker() == "o"


def test_a_sweep_averages_guards_and_episodes_for_each_attacker(tmp_path):
    # Columns: checkpoint, two guards, an attacker. Rows: two episodes against each of two attackers.
    data = np.array([[[40, 1, 3, 99], [40, 2, 6, 99], [40, -1, -1, 99], [40, 0, -2, 99]]], float)
    (axes,) = plot_sweep(data, ["first", NOT_MATH], 2, tmp_path / "sweep.pdf").axes
    assert curves(axes) == [[[40, 3]], [[40, -1]], [[40, 1]]]
    assert texts(axes.get_legend().texts) == ["first", NOT_MATH, "mean of all"]
    assert (tmp_path / "sweep.pdf").read_bytes().startswith(b"%PDF")


def test_the_published_sweep_shows_the_last_attacker_as_the_hardest(reference, tmp_path):
    data = np.load(reference / "marlsave" / "tmp_2" / "reward_data_ensemble.npy")
    (axes,) = plot_sweep(data, list("abcde"), 5, tmp_path / "sweep.png").axes
    assert np.array(curves(axes))[..., 1].mean(axis=1).argmin() == 4


def test_cross_play_puts_each_rate_in_its_cell(tmp_path):
    win = np.array([[Record(wins, 0, 100 - wins, 100) for wins in row] for row in ([0, 25, 100], [50, 7, 90])])
    axes = plot_cross_play(win, ["a", NOT_MATH], ["x", "y", "z"], TEAMS, 100, tmp_path / "map.png").axes[0]
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert [cells[2.5, 0.5], cells[0.5, 1.5], cells[1.5, 1.5]] == ["100%", "50%", "7%"]
    assert texts(axes.get_yticklabels()) == ["a", NOT_MATH]
    assert axes.yaxis_inverted()


def test_a_heat_map_shows_wins_and_draws_apart(tmp_path):
    axes = plot_cross_play(np.array([[Record(4, 33, 13, 50)]]), ["a"], ["x"], TEAMS, 50, tmp_path / "map.png").axes[0]
    assert texts(axes.texts)[:2] == ["8%", "(66%)"] and axes.get_title("left") == "Wins (and draws) of team guards"


def test_long_names_widen_the_picture_instead_of_squeezing_the_cells(tmp_path):
    widths = []
    for name in ("a", "long/" * 30):
        plot_cross_play(ONE_WIN, [name], [name], ("red", "blue"), 1, tmp_path / "map.png")
        with Image.open(tmp_path / "map.png") as image:
            widths.append(image.width)
    assert widths[1] > widths[0] + 200


def test_a_heat_maps_rows_and_columns_are_told_from_each_other(tmp_path):
    run = "/home/me/experiments/seed{}/self-play-with-the-default-league@100"
    axes = plot_cross_play(ONE_WIN, [run.format(1)], [run.format(2)], TEAMS, 1, tmp_path / "map.svg").axes[0]
    (row,), (column,) = texts(axes.get_yticklabels()), texts(axes.get_xticklabels())
    assert row.startswith("…/seed1…") and column == row.replace("seed1", "seed2") and row.endswith("league@100")


def test_exploit_draws_each_start_and_leaves_matplotlib_as_it_was(tmp_path):
    starts = {"fresh": (np.array([1, 2]), np.array([0.25, 0.5])), NOT_MATH: (np.array([3]), np.array([0.75]))}
    (axes,) = plot_exploit(starts, tmp_path / "exploit.svg").axes
    assert curves(axes) == [[[1, 0.25], [2, 0.5]], [[3, 0.75]]]
    assert texts(axes.get_legend().texts) == list(starts)
    assert matplotlib.rcParams["text.parse_math"]


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda out: plot_learning_curve(out.parent, out), "no update"),
        (lambda out: plot_sweep(np.zeros((2, 3, 5)), ["a", "b"], 2, out), "2 opponents"),
        (lambda out: plot_sweep(np.zeros((2, 2, 5)), ["a", "b"], 4, out), "size"),
        (lambda out: plot_cross_play(ONE_WIN.repeat(2, 1), ["a"], ["b"], TEAMS, 1, out), "a name for each"),
        (lambda out: plot_exploit({}, out), "one or more"),
        (lambda out: plot_exploit({"a": ([1], [1])}, out.with_suffix(".txt")), r"\.png"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(tmp_path, plot, message):
    write_run(tmp_path, [])
    with pytest.raises(InputError, match=message):
        plot(tmp_path / "plot.png")
    assert [path.name for path in tmp_path.iterdir()] == ["metrics.jsonl"]
