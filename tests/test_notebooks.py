"""The notebooks run cleanly, and are stored as a reader should see them."""

import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"), key=lambda path: int(path.name.split("_")[0]))
LOCAL_PATH = re.compile(r"(?<![\w./+<:])/(?:[\w.-]+/)+[\w.-]+|\b[A-Z]:\\|site-packages")
EMBEDDED = re.compile(r"data:[\w/+]+;base64,[\w+/=]+")

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def complaints(notebook):
    return [
        output
        for output in outputs(notebook)
        if output.output_type == "error" or output.get("name") == "stderr"
    ]


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def text_of(output):
    shown = [value for kind, value in output.get("data", {}).items() if kind.startswith("text/")]
    return EMBEDDED.sub("", "\n".join([output.get("text", ""), *shown]))


def test_notebooks_are_numbered_in_order():
    assert [int(path.name.split("_")[0]) for path in NOTEBOOKS] == list(range(1, 11))


@each_notebook
def test_stored_outputs_are_complete_and_clean(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in code_cells(notebook)]

    assert notebook.metadata.kernelspec.name == "python3"
    assert counts == list(range(1, len(counts) + 1))
    assert not any("execution" in cell.metadata for cell in notebook.cells)
    assert pictures(notebook)
    assert not complaints(notebook)
    for text in map(text_of, outputs(notebook)):
        assert "Warning" not in text
        assert not LOCAL_PATH.search(text)


@each_notebook
def test_notebook_runs_without_complaint(path, monkeypatch, tmp_path):
    monkeypatch.setenv("TQDM_DISABLE", "1")  # on a slow machine, any loop would show its bar
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    stored_pictures = pictures(notebook)

    # With no folders to search, "python3" can only mean the running interpreter.
    kernel = AsyncKernelManager(
        kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[])
    )
    client = NotebookClient(
        notebook, km=kernel, timeout=600, resources={"metadata": {"path": str(path.parent)}}
    )
    client.execute(cleanup_kc=True)

    assert not complaints(notebook)
    assert pictures(notebook) == stored_pictures
