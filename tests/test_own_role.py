"""The page on trying your own idea, run as it is written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from shelflab.globe import Handbook
from shelflab.study.globe_metrics import METHODS

PAGE = (Path(__file__).parents[1] / "docs" / "own-role.md").read_text(encoding="utf-8")


def test_a_new_reflector_gets_a_row_paired_with_the_baseline(tmp_path):
    code, command = (re.search(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("python", "sh"))
    (tmp_path / "my_reflector.py").write_text(code)
    program, *arguments = shlex.split(command)
    subprocess.run([Path(sys.executable).with_name(program), *arguments], cwd=tmp_path, check=True)
    results = tmp_path / "trial/results/quick"
    behaviors, paired = (pd.read_csv(results / f"globe_{name}.csv") for name in ("behaviors", "pairs"))
    assert "Highlights" in set(behaviors.query("method == 'impatient'").name)
    assert set(paired.query("method == 'impatient'").against) == set(METHODS)
    rows = pd.read_csv(results / "globe_main.csv").query("not held_out").set_index("method")
    assert rows.over_globe["impatient"] == pytest.approx(rows.mrg["impatient"] - rows.mrg["globe"], abs=1e-3)
    names = {
        m: [b.name for b in Handbook.load(results / f"handbooks/{m}.json").behaviors[9:]]
        for m in ("impatient", "globe")
    }
    assert names["impatient"] == ["Highlights"] != names["globe"]
