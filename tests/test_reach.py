"""Which edits change an experiment's code, and which do not."""

import shutil
import sys
from types import ModuleType

import pytest

from shelflab.study import reach, shelf
from shelflab.study.reach import Reach

FILES = {
    "experiment.py": '''
import math
from shelflab import rules
from shelflab.data.readers import read
from shelflab.models import Reply, ask
from shelflab.profiles import Settings

def experiment(settings: Settings) -> dict:
    """Count."""
    unused = rules.Counter(read()).total()
    return ask(rules.LIMIT + math.pi + unused, Reply, Settings().seed)

def other(settings):
    return settings.page_size
''',
    "rules.py": """
from dataclasses import dataclass

LIMIT = 3
WEIGHTS = {"a": 1}
WEIGHTS["b"] = 2

def half(n):
    return n / 2

@dataclass
class Counter:
    rows: list
    start: int = 0

    def __post_init__(self):
        self.start += 10

    def total(self):
        return half(self._weighted())

    def _weighted(self):
        return WEIGHTS["a"] * LIMIT

    def shown(self):
        return "<table>"

def unused():
    return "never"
""",
    "models/__init__.py": "from .chat import *",
    "models/chat.py": '''
from pydantic import BaseModel

PROMPT = "Rank these."
LIMIT = 4

class Base(BaseModel): ...

class Reply(Base):
    """The ranking."""
    ids: list[int]

def ask(*data):
    from shelflab.models.runtime import run
    from shelflab.models.service import send
    return send(run(PROMPT, LIMIT))
''',
    "models/runtime.py": "def run(*text): return 'int8'",
    "models/service.py": "def send(text): return 'retry'",
    "data/readers.py": "def read(): return 'utf-8'",
    "profiles.py": "class Settings:\n    seed: int = 0\n    page_size: int = 20",
}
HALF = "def half(n):\n    return n / 2"
HARMLESS = {
    "comment": [("rules.py", "LIMIT = 3", "LIMIT = (\n    3  # rows\n)")],
    "docstring": [("experiment.py", "Count.", "Add up."), ("rules.py", "Counter:", 'Counter:\n    """Counts."""')],
    "annotation": [("rules.py", "(n):", "(n: int) -> float:"), ("rules.py", "LIMIT =", "LIMIT: int =")],
    "dataclass annotation": [("rules.py", "rows: list", "rows: list[str]")],
    "move": [("rules.py", HALF, "from shelflab.sums import half"), ("sums.py", "", HALF)],
    "move behind a module": [
        ("rules.py", HALF, "import shelflab.sums as s"),
        ("rules.py", "half(", "s.half("),
        ("sums.py", "", HALF),
    ],
    "import style": [("experiment.py", "import math", "from math import pi as p"), ("experiment.py", "math.pi", "p")],
    "reader": [("data/readers.py", "utf-8", "latin-1")],
    "transport": [("models/service.py", "retry", "wait")],
    "unnamed method": [("rules.py", "<table>", "<div>")],
    "function that shares a local's name": [
        ("rules.py", "never", "ever"),
        ("experiment.py", "def other", "def unused"),
    ],
    "other experiment": [("experiment.py", "settings.page_size", "0")],
    "other setting": [("profiles.py", "20", "30\n    added: int = 1")],
}
NOTICED = {
    "rule": [("rules.py", "n / 2", "n // 2")],
    "prompt": [("models/chat.py", "Rank these.", "Sort these.")],
    "constant": [("rules.py", "LIMIT = 3", "LIMIT = 5")],
    "constants with one name": [("rules.py", "LIMIT = 3", "LIMIT = 4"), ("models/chat.py", "LIMIT = 4", "LIMIT = 3")],
    "added entry": [("rules.py", '["b"] = 2', '["b"] = 3')],
    "method of a method": [("rules.py", "* LIMIT", "+ LIMIT")],
    "special method": [("rules.py", "+= 10", "+= 11")],
    "default": [("rules.py", "int = 0", "int = 1")],
    "field order": [("rules.py", "    rows: list\n", "    first: list\n    rows: list\n")],
    "runtime": [("models/runtime.py", "int8", "fp32")],
    "reply's type": [("models/chat.py", "list[int]", "list[str]")],
    "reply's docstring": [("models/chat.py", "The ranking.", "Best first.")],
    "other package": [("experiment.py", "import math", "import cmath as math")],
}


def changes_checksum(library, edits, start=("shelflab.experiment", ["experiment"])):
    before = Reach(start).checksum
    for name, old, new in edits:
        text = (library / name).read_text(encoding="utf-8") if old else ""
        assert old in text
        (library / name).write_text(text.replace(old, new), encoding="utf-8")
    return Reach(start).checksum != before


@pytest.mark.parametrize("edit", HARMLESS | NOTICED)
def test_only_an_edit_to_behaviour_is_noticed(tmp_path, monkeypatch, edit):
    monkeypatch.setattr(reach, "LIBRARY", tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert changes_checksum(tmp_path, (HARMLESS | NOTICED)[edit]) == (edit in NOTICED)


@pytest.mark.parametrize(
    ("file", "old", "new", "noticed"),
    [
        ("models/pretrained.py", 'E5: "', 'E5: "0', True),
        ("models/runtime.py", '"int8"', '"float32"', True),
        ("globe/rankers.py", 'RANK = """', 'RANK = """Hello. ', True),
        ("globe/loop.py", "b.score < 0", "b.score <= 0", True),
        ("globe/loop.py", "def retired(", "# A comment.\ndef retired(", False),
        ("models/service.py", "def ", "def _", False),
        ("data/sheets.py", "def ", "def _", False),
        ("optagent/loop.py", "def ", "def _", False),
    ],
)
def test_the_real_experiment_reaches_its_pins_runtime_prompts_and_rules(tmp_path, monkeypatch, file, old, new, noticed):
    monkeypatch.setattr(reach, "LIBRARY", shutil.copytree(reach.LIBRARY, tmp_path / "library"))
    main = shelf.function("globe_main")
    assert changes_checksum(reach.LIBRARY, [(file, old, new)], (main.__module__, ["globe_main"])) == noticed


def test_a_notebook_counts_by_its_latest_cells_and_its_variables(monkeypatch):
    notebook = ModuleType("a_notebook")
    notebook.In = []
    monkeypatch.setitem(sys.modules, "a_notebook", notebook)

    def after(cell):
        notebook.In.append(cell)
        exec(cell, vars(notebook))
        return Reach(("a_notebook", ["experiment"])).checksum

    first = after("n, rule = 1, abs\ndef experiment(settings):\n    rows = rule(n)\n    return rows")
    notebook.In.append("a cell with a syntax error")
    assert after("rows = [1]") == first
    assert after("n += 1") != first and after("n -= 1") == first
    rounding = after("rule = round")
    assert first != rounding != after("rule = int")
    assert after("rule = round") == rounding
