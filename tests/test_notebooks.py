"""The real notebooks: the whole quick profile, and a redraw of the committed reference records."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from shelflab.globe import Handbook
from shelflab.study import globe_metrics

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
COLUMNS = {
    "globe_main": "method ranker held_out mrg low high sr dsr cv behaviors n",
    "globe_as_published": "method ranker held_out mrg low high sr dsr cv behaviors n unfaithful false_claim",
    "optagent_confirmation": "method gain low high fell n",
    "globe_learning_curve": "",
    "globe_behaviors": "",
    "globe_backbones": "",
    "globe_category_transfer": "",
    "globe_sign_test": "group n improved p adjusted_gain_pp",
    "globe_efficiency": "method budget ranker_calls mrg low high",
    "optagent_main": "method segment fitness low high held_out_fitness ndcg10 products_judged judge_calls "
    "published_calls n",
    "optagent_generations": "",
    "optagent_ablations": "",
    "optagent_agreement": "",
    "claims": "paper claim published ours low high evidence verdict",
}
METHODS = {
    "globe_main": "prompt_opt best_single_edit static expert no_moderator globe globe_plus",
    "optagent_main": "original single_rewrite best_of_n best_of_n_matched rule rerank optagent_one_shopper "
    "optagent optagent_plus",
}


def run(out, *words, **variables):
    """`shelflab run` with no key and no data set."""
    kept = {k: v for k, v in os.environ.items() if k != "SHELFLAB_DATA" and not k.endswith("_API_KEY")}
    command = [sys.executable, "-m", "shelflab", "run", "--out", out, *words]
    result = subprocess.run(command, cwd=out, env=kept | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return result


def contents(folder, pattern):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


def shown(cells):
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return "".join(out.get("text") or out.get("data", {}).get("text/markdown", "") for out in outputs)


def defined(cell):
    return set(re.findall(r"(?m)^(?:def |class )?(\w+)(?: =|\(|:)", cell.source))


def tagged(cells, tag):
    return [n for n, cell in enumerate(cells) if cell.cell_type == "code" and tag in cell.metadata.tags]


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    """The results folder of a whole quick run, which must leave the notebooks as they were."""
    out, before = tmp_path_factory.mktemp("quick"), contents(ROOT / "notebooks", "*.ipynb")
    index = Path(run(out).stdout.splitlines()[-1])
    assert index == out / "results/quick/index.html"
    assert contents(ROOT / "notebooks", "*.ipynb") == before
    return index.parent


def test_the_index_holds_every_notebook_table_and_figure(quick):
    index = (quick / "index.html").read_text(encoding="utf-8")
    figures = list((quick.parents[1] / "figures/quick").glob("*.png"))
    assert [path.name[:2] for path in NOTEBOOKS] == [f"{n:02}" for n in range(10)] and figures
    pages = [quick / "notebooks" / f"{path.stem}.html" for path in NOTEBOOKS]
    for path in [*pages, *quick.glob("*.csv"), *figures]:
        assert path.exists() and path.name in index
    assert "Left from earlier runs" not in index


@pytest.mark.parametrize("name", COLUMNS)
def test_the_tables_have_their_columns(quick, name):
    table = pd.read_csv(quick / f"{name}.csv")
    assert {*COLUMNS[name].split(), "source"} <= set(table)
    assert "low" not in table or not (table.low > table.high).any()
    assert name not in METHODS or set(METHODS[name].split()) <= set(table.method)


def test_the_quick_profile_measures_but_gives_no_verdicts(quick):
    assert set(pd.read_csv(quick / "claims.csv").verdict) == {"not tested"}
    assert pd.read_csv(quick / "globe_main.csv").mrg.notna().all()
    assert pd.read_csv(quick / "optagent_main.csv").query("segment == 'all'").fitness.notna().any()


@pytest.mark.parametrize("pattern", ["0[234]_*.ipynb", "0[56]_*.ipynb"], ids=["globe", "optagent"])
def test_starters_are_not_yet_solved_and_solutions_pass(quick, pattern):
    paths = sorted((quick / "notebooks").glob(pattern))
    cells = [cell for path in paths for cell in nbformat.read(path, as_version=4).cells]
    starters, solutions = tagged(cells, "starter"), tagged(cells, "solution")
    assert len(starters) >= 2
    for start, end in zip(starters, solutions, strict=True):
        assert "Not yet" in shown(cells[start:end]) and "Solved" not in shown(cells[start:end])
        assert "assert " in cells[end].source and cells[end].execution_count
        assert cells[end].metadata.jupyter.source_hidden and not defined(cells[start]) & defined(cells[end])


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_opens_with_its_answer_and_leaves_no_widget(quick, path):
    for copy in (path, quick / "notebooks" / path.name):
        assert "**Answer.**" in shown(nbformat.read(copy, as_version=4).cells[:4])
        assert "jupyter.widget" not in copy.read_text(encoding="utf-8")


def test_a_new_reflector_gets_a_row_paired_with_the_baseline(tmp_path):
    """The page on trying your own idea, run as it is written. It reuses the quick run's cached calls."""
    page = (ROOT / "docs/own-role.md").read_text(encoding="utf-8")
    code, command = (re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("python", "sh"))
    (tmp_path / "my_reflector.py").write_text(code)
    program, *arguments = shlex.split(command)
    subprocess.run([Path(sys.executable).with_name(program), *arguments], cwd=tmp_path, check=True)
    results = tmp_path / "trial/results/quick"
    behaviors, paired = (pd.read_csv(results / f"globe_{name}.csv") for name in ("behaviors", "pairs"))
    assert "Highlights" in set(behaviors.query("method == 'impatient'").name)
    assert set(paired.query("method == 'impatient'").against) == set(globe_metrics.METHODS)
    rows = pd.read_csv(results / "globe_main.csv").query("not held_out").set_index("method")
    assert rows.over_globe["impatient"] == pytest.approx(rows.mrg["impatient"] - rows.mrg["globe"], abs=1e-3)
    names = {
        m: [b.name for b in Handbook.load(results / f"handbooks/{m}.json").behaviors[9:]]
        for m in ("impatient", "globe")
    }
    assert names["impatient"] == ["Highlights"] != names["globe"]


def test_the_committed_records_redraw_to_the_committed_tables(tmp_path):
    committed, redrawn = ROOT / "results/reference", tmp_path / "results/reference"
    shutil.copytree(committed / "records", redrawn / "records")
    other = ["-p", "seed", "7", "-p", "ranker", "e5", "-p", "shopper", "cross-encoder"]  # the records overrule these
    result = run(tmp_path, "--profile", "reference", "--redraw", *other, HF_HUB_OFFLINE="1")
    assert "Today's settings differ from the records" in result.stderr
    assert contents(redrawn, "*.csv") == contents(committed, "*.csv")
    figures = contents(ROOT / "figures/reference", "*.png")
    assert contents(redrawn, "*.tex") == contents(committed, "*.tex")
    assert figures and contents(tmp_path / "figures/reference", "*.png").keys() == figures.keys()
