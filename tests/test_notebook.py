from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "examples" / "idea_to_replay.ipynb"


def test_the_notebook_goes_from_an_idea_to_guards_that_beat_random_ones_and_a_replay(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("print(*table.guard_win[:, 0], len(table.rows()))"))
    NotebookClient(notebook, timeout=None, resources={"metadata": {"path": tmp_path}}).execute()
    *_, replay, figures = notebook.cells
    trained, random, rows = map(float, figures.outputs[0].text.split())
    assert trained > random + 0.2 and rows >= 4
    assert replay.outputs[-1].data["text/html"].startswith("<iframe")
