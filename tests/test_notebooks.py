"""Runs each notebook, with its first line of code set to a few steps."""

import nbclient
import nbformat
import pytest
from support import TESTS

NOTEBOOKS = sorted((TESTS.parent / "examples").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebook_runs_and_draws(path, tmp_path):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert code[0].source.startswith("STEPS = ")
    code[0].source = "STEPS = 8"
    nbclient.execute(notebook, cwd=tmp_path)
    drawing = [cell for cell in code if "kerasgroup.plots." in cell.source]
    assert drawing
    for cell in drawing:
        assert "image/png" in cell.outputs[-1].data, cell.source
