"""Run each notebook and save its outputs, without the timings that `jupyter execute` would add."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

for path in sorted(Path(__file__).parent.glob("*.ipynb")):
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        cell.metadata.clear()
    folder = {"metadata": {"path": path.parent}}
    nbformat.write(NotebookClient(notebook, record_timing=False, resources=folder).execute(), path)
