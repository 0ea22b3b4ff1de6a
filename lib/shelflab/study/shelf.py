"""The numbered notebooks: where they are, and the functions that their cells define."""

import ast
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from shelflab.errors import ShelflabError
from shelflab.study.reach import LIBRARY

CHECKOUT = None if (LIBRARY / "notebooks").is_dir() else LIBRARY.parents[1]
HOME = Path(os.environ.get("SHELFLAB_NOTEBOOKS") or (CHECKOUT or LIBRARY) / "notebooks").resolve()


def find(only: Sequence[str] = ()) -> list[Path]:
    """The notebooks whose names start with any of `only`, or all of them, in reading order."""
    paths = sorted(HOME.glob("[0-9][0-9]_*.ipynb"))
    if not paths:
        raise ShelflabError(f"There are no notebooks in {HOME}.")
    starts = [Path(name).name.zfill(2) for names in only for name in names.split(",") if name]
    for start in starts:
        if not any(path.name.startswith(start) for path in paths):
            names = ", ".join(path.stem for path in paths)
            raise ShelflabError(f"No notebook starts with {start!r}. There are: {names}.")
    return [path for path in paths if not starts or path.name.startswith(tuple(starts))]


def code(path: Path) -> list[str]:
    """A notebook's code cells, without its worked examples."""
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    return ["".join(cell["source"]) for cell in cells if "example" not in cell["metadata"].get("tags", [])]


def _defines(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0]).isupper()
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


def definitions(path: Path) -> ModuleType:
    """A notebook as a module: its imports, functions, classes and CONSTANTS. Nothing else in it is run."""
    from IPython.core.inputtransformer2 import TransformerManager

    cells = map(TransformerManager().transform_cell, code(path))  # a cell may hold %magics
    source = "\n".join(ast.unparse(part) for cell in cells for part in ast.parse(cell).body if _defines(part))
    module = sys.modules[f"notebook_{path.stem}"] = ModuleType(f"notebook_{path.stem}")
    vars(module)["In"] = [source]  # where IPython keeps the cells that have run
    exec(compile(source, str(path), "exec"), vars(module))
    return module


def function(name: str) -> Any:
    """A function, such as an experiment, from the notebook that defines it."""
    for path in find():
        if any(f"def {name}(" in cell for cell in code(path)):
            return getattr(definitions(path), name)
    raise ShelflabError(f"No notebook in {HOME} defines {name}.")
