"""Execute a notebook, and publish its outputs."""

import os
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from papermill.engines import NBClientEngine
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from shelflab.errors import ShelflabError
from shelflab.files import write_text
from shelflab.progress import TO_TERMINAL

BAR = re.compile(r"\r[^\r\n]*|\x1b\[A")
WIDGET = "application/vnd.jupyter.widget-view+json"


class OwnKernel(AsyncKernelManager):
    """A kernel on this very interpreter, whatever kernels the user has installed."""

    def __init__(self, **options: Any) -> None:
        specs = KernelSpecManager(kernel_dirs=[])
        super().__init__(kernel_spec_manager=specs, transport_encryption="auto", **options)

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        await super().start_kernel(**options, env=os.environ | {TO_TERMINAL: "1"})


class Failure(NamedTuple):
    kind: str  # the name of the exception's class
    message: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


def load(path: Path, parameters: dict[str, Any], examples: bool = True) -> NotebookNode:
    """A notebook with `parameters` injected, ready to execute."""
    notebook = load_notebook_node(str(path))
    notebook.cells = [cell for cell in notebook.cells if examples or "example" not in cell.metadata.tags]
    return parameterize_notebook(notebook, parameters, kernel_name="python3", language="python")


def outputs(notebook: NotebookNode) -> list[NotebookNode]:
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def _drop_bars(notebook: NotebookNode) -> None:
    for output in outputs(notebook):
        if output.get("name") == "stderr":
            output.text = BAR.sub("", output.text)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [out for out in cell.outputs if out.get("name") != "stderr" or out.text.strip()]


def execute(notebook: NotebookNode, folder: Path | None = None, echo: bool = True) -> Failure | None:
    """Execute a notebook in place, working in `folder`. Returns why it failed, if it did.

    With `echo`, its progress bars and warnings go to the terminal as they come.
    """
    try:
        NBClientEngine.execute_notebook(
            notebook,
            "python3",
            progress_bar=False,
            stderr_file=sys.stderr if echo else None,
            kernel_manager_class=OwnKernel,
            shutdown_kernel="immediate",
            resources={"metadata": {"path": str(folder or "")}},
        )
    except DeadKernelError:
        return Failure("DeadKernelError", "The kernel died. It may have run out of memory.")
    finally:
        _drop_bars(notebook)
    return next((Failure(out.ename, out.evalue) for out in outputs(notebook) if out.output_type == "error"), None)


def _without_local_paths(text: str, checkout: Path) -> str:
    data = os.environ.get("SHELFLAB_DATA", "").rstrip(os.sep)
    places = {data: "$SHELFLAB_DATA", sys.prefix: ".venv", str(checkout): ".", str(Path.home()): "~"}
    for place in sorted(filter(os.path.isabs, places), key=len, reverse=True):
        text = text.replace(place + os.sep, places[place] + os.sep)
    return text


def _readable(outputs: list[NotebookNode], count: int, checkout: Path) -> list[NotebookNode]:
    kept = [out for out in outputs if out.get("name") != "stderr" and WIDGET not in out.get("data", {})]
    for output in kept:
        output.pop("transient", None)
        if "execution_count" in output:
            output.execution_count = count
        if "text" in output:
            output.text = _without_local_paths(output.text, checkout)
        for kind, content in output.get("data", {}).items():
            if kind.startswith("text/"):
                output.data[kind] = _without_local_paths(content, checkout)
    return kept


def publish(executed: NotebookNode, path: Path) -> None:
    """Give the notebook at `path` the outputs of `executed`. It keeps its own cells and metadata."""
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    ran = [c for c in executed.cells if c.cell_type == "code" and "injected-parameters" not in c.metadata.tags]
    if [cell.source for cell in cells] != [cell.source for cell in ran]:
        raise ShelflabError(f"{path.name} was edited during the run, so it was left as it is. Run it again.")
    for count, (cell, done) in enumerate(zip(cells, ran, strict=True), start=1):
        cell.execution_count, cell.outputs = count, _readable(done.outputs, count, path.parents[1])
        cell.metadata.pop("execution", None)
    write_text(path, nbformat.writes(notebook) + "\n")
