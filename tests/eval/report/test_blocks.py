import base64

import matplotlib
import numpy as np

from eval.plots.figures import saved_figure
from eval.report.blocks import chart


def test_a_chart_is_plotted_once_and_is_whole_whatever_the_users_matplotlibrc(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    plotted = []

    def plot(out):
        with saved_figure(out, 2, 1) as figure:
            figure.figimage(np.eye(8))
            figure.suptitle("title")
        plotted.append(figure)
        return figure

    with matplotlib.rc_context({"svg.image_inline": False, "svg.fonttype": "none"}):
        made = chart("name", "caption", plot)
    svg = base64.b64decode(made.image.partition(",")[2])
    assert len(plotted) == 1 and made.files["name.pdf"].startswith(b"%PDF")
    assert b"data:image/png" in svg and b"<text" not in svg
