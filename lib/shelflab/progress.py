"""Progress bars. In Jupyter, all the bars of a cell take turns on one line, which is left empty."""

import os
import sys
from functools import lru_cache
from typing import Any

from tqdm import tqdm

TO_TERMINAL = "SHELFLAB_BARS_TO_TERMINAL"  # set in a kernel whose standard error the command line shows


class _Line:
    """A cell's output, as a file that tqdm can write to. It is no widget, so a saved notebook reopens cleanly."""

    encoding = "utf-8"

    def __init__(self) -> None:
        from IPython.display import display

        self.output = display({}, raw=True, display_id=True)

    def write(self, text: str) -> None:
        self.output.update({"text/plain": text.strip()} if text.strip() else {}, raw=True)


@lru_cache(maxsize=1)
def _line(cell: int) -> _Line:
    return _Line()


def bar(name: str, total: int, **options: Any) -> tqdm:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    in_jupyter = hasattr(shell, "kernel") and not os.environ.get(TO_TERMINAL)
    file = _line(shell.execution_count) if shell and in_jupyter else sys.stderr
    return tqdm(desc=name, total=total, file=file, leave=False, smoothing=0, mininterval=0.5, **options)
