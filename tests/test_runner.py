import json
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_study import EXAMPLE, FIGURE, TABLE, computed, shelflab, write_notebook

from shelflab.cli import settings_from
from shelflab.errors import ShelflabError
from shelflab.profiles import nested
from shelflab.runner import notebooks
from shelflab.runner.notebooks import publish
from shelflab.study import notebook, shelf


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A checkout with two tiny notebooks, as the working directory."""
    root = tmp_path / "my {checkout}"
    root.mkdir()
    write_notebook(root / "notebooks/01_first.ipynb", EXAMPLE, TABLE, FIGURE)
    write_notebook(root / "notebooks/02_second.ipynb", 'study.table("again", study.run(globe_scores)["rows"])')
    monkeypatch.setattr(shelf, "CHECKOUT", root)
    monkeypatch.setattr(shelf, "HOME", root / "notebooks")
    monkeypatch.setenv("SHELFLAB_NOTEBOOKS", str(root / "notebooks"))
    monkeypatch.setenv("EXPECTED_PREFIX", sys.prefix)
    monkeypatch.chdir(root)
    return root


def test_a_run_then_a_fresh_one_then_a_redraw_with_other_settings(checkout, tmp_path, monkeypatch):
    other = tmp_path / "jupyter/kernels/python3/kernel.json"
    other.parent.mkdir(parents=True)
    other.write_text(json.dumps({"argv": ["no-such-python"], "display_name": "Other", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    source = Path("notebooks/01_first.ipynb").read_bytes()
    changes = ["-p", "seed", "2", "-p", "guard", "false", "--out", "out"]
    home = checkout / "out/results/quick"

    result = shelflab("run", "--only", "1", *changes)
    assert result.exit_code == 0, result.output
    assert result.stdout == f"{home / 'index.html'}\n"
    assert "counting:" in result.stderr and "unknown parameter" not in result.stderr
    table = pd.read_csv(home / "tiny_main.csv")
    assert (list(table.mrg), list(table.guard)) == ([0, 2.4], [False, False])
    assert set(table.source) == {"made up"}
    index = (home / "index.html").read_text()
    assert '<img src="data:image/png;base64,iVBOR' in index and 'href="../../figures/quick/tiny.pdf"' in index
    assert (checkout / "out/figures/quick/tiny.pdf").read_bytes().startswith(b"%PDF")
    assert "&lt;b&gt;globe" in index and "<b>" not in index
    page = (home / "notebooks/01_first.html").read_text()
    assert "example in /" in page and "it/s" not in page
    assert Path("notebooks/01_first.ipynb").read_bytes() == source

    usual = os.environ["SHELFLAB_CACHE"]
    assert shelflab("run", "--fresh", *changes).exit_code == 0
    _, (_, _, scratch) = computed()  # once more, though both notebooks use the experiment
    assert scratch != usual == os.environ["SHELFLAB_CACHE"] and not Path(scratch).exists()

    result = shelflab("run", "--redraw", "--only", "01", "--out", "out")
    assert "computed with seed = 2; guard = False" in result.stderr and len(computed()) == 2
    assert pd.read_csv(home / "tiny_main.csv").equals(table)
    assert '"alt": "seed 2"' in (home / "notebooks/01_first.ipynb").read_text()  # the figure's caption
    assert "example in" not in (home / "notebooks/01_first.html").read_text()
    current, older = (home / "index.html").read_text().split("Left from earlier runs")
    assert "computed with seed = 2" in current and re.search("Records computed (at commit|by shelflab)", current)
    assert "tiny_main.csv" in current and "again.csv" not in current
    assert "again.csv" in older and "02_second.html" in older


def test_an_experiment_in_a_cell_is_recomputed_when_its_code_changes_and_only_then(checkout):
    cell = """def double(n):
    return 2 * n

def globe_mine(settings):
    return {"rows": globe_scores(settings)["rows"].assign(mrg=double(settings.batches))}

study.table("mine", study.run(globe_mine)["rows"])"""
    seen = []
    for cells in ([cell], ["unused = 1", cell.replace("(n):", "(n: int):  # twice")], [cell.replace("2 *", "3 *")]):
        write_notebook(checkout / "notebooks/01_first.ipynb", *cells)
        assert shelflab("run", "--only", "01", "-p", "batches", "5").exit_code == 0
        seen.append((len(computed()), pd.read_csv("results/quick/mine.csv").mrg[0]))
    assert seen == [(1, 10), (1, 10), (2, 15)]


@pytest.mark.parametrize(
    ("last_cell", "cause"),
    [("raise ValueError('no <luck>')", "ValueError: no <luck>"), ("import os; os._exit(1)", "kernel died")],
)
def test_a_failed_notebook_names_the_cause_and_keeps_its_work(checkout, last_cell, cause):
    write_notebook(checkout / "notebooks/01_first.ipynb", TABLE, last_cell)
    result = shelflab("run")
    assert result.exit_code == 1
    assert "01_first failed" in result.stderr and cause in result.stderr
    assert Path("results/quick/records/globe_scores/rows.parquet").exists()
    assert Path("results/quick/notebooks/01_first.html").exists()
    index = Path("results/quick/index.html").read_text()
    assert "failed after" in index and "02_second: not run" in index and "<luck>" not in index


def test_a_reference_run_is_published_the_same_each_time(checkout, monkeypatch):
    (checkout / "data/esci").mkdir(parents=True)
    for name in ["ubi_ecommerce_products.json.gz", "esci_us_judgments.json", "train.json", "Others.json"]:
        (checkout / "data/esci" / name).touch()
    monkeypatch.setenv("SHELFLAB_DATA", str(checkout / "data"))
    path, versions = checkout / "notebooks/01_first.ipynb", []
    for _ in range(2):
        assert shelflab("run", "--profile", "reference", "--only", "01").exit_code == 0
        versions.append(path.read_text())
    assert versions[0] == versions[1]
    assert not any(word in versions[0] for word in ["papermill", "injected", "iopub", "stderr", str(checkout)])
    cells = nbformat.read(path, as_version=4).cells[1:]
    assert [cell.execution_count for cell in cells] == [1, 2, 3, 4, 5]
    assert [output.text for output in cells[2].outputs] == ["example in ./here\n" * 3]
    assert "image/png" in cells[4].outputs[0].data

    assert shelflab("run", "--profile", "reference", "--only", "01", "--redraw", "--out", "copy").exit_code == 0
    table = "results/reference/tiny_main.csv"
    assert Path("copy", table).read_bytes() == Path(table).read_bytes()
    assert path.read_text() == versions[0] and len(computed()) == 1


def test_another_notebook_gets_an_experiment_by_name_and_reuses_its_records(checkout):
    cell = "import pandas as pd, uuid\nSIZE = 2\ndef globe_drawn(settings):\n"
    cell += "    return {'rows': pd.DataFrame({'token': [uuid.uuid4().hex] * SIZE})}\n"
    first = 'study.table("first", study.run(globe_drawn)["rows"])'
    write_notebook(checkout / "notebooks/01_first.ipynb", "%precision 2", cell + first)
    write_notebook(checkout / "notebooks/02_second.ipynb", 'study.table("second", study.run("globe_drawn")["rows"])')
    assert shelflab("run", "--only", "02").exit_code == shelflab("run", "--only", "01").exit_code == 0
    assert Path("results/quick/first.csv").read_text() == Path("results/quick/second.csv").read_text()


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["seed = 1\n# Settings\nprofile = 'quick'", "study = make()"], {"seed", "profile"}),
        (["seed = 1", "profile = 'quick'", "guard = False\nstudy = make()"], {"seed", "profile", "guard"}),
        (["profile = 'a'\nseed = 1", "profile = 'a'", "ranker = Mine()", "text = 'x'", "study = make()"], {"profile"}),
        (["profile = 'a'\nseed = 1", "# Parameters\nprofile = 'b'\nsead = 2", "1 +"], {"profile", "seed", "sead"}),
    ],
)
def test_settings_count_wherever_they_are_typed_and_other_variables_do_not(cells, names):
    assert notebook._parameter_names(cells) == names


def test_a_table_is_saved_as_latex_with_its_text_escaped(tmp_path):
    study = notebook.Study(out=str(tmp_path))
    rows = pd.DataFrame({"method": ["a_b & 5%"], "mrg": [1.0], "low": [0.5], "high": [1.5]})
    study.table("globe_t", rows, "method", "mrg")
    text = (study.results / "globe_t.tex").read_text()
    assert text.startswith("% Data: the model-written sample.") and r"a\_b \& 5\% & 1.000 [0.500, 1.500] \\" in text


def test_a_notebook_edited_during_the_run_is_not_overwritten(checkout):
    path = checkout / "notebooks/01_first.ipynb"
    executed = notebooks.load(path, {"seed": 1})
    write_notebook(path, "an_edit = 1")
    with pytest.raises(ShelflabError, match="edited during the run"):
        publish(executed, path)
    assert "an_edit" in path.read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-p batchsize 3", "Did you mean 'batch_size'?"),
        ("-p seed many", "Setting 'seed'"),
        ("-p models.gpt.model m -p models.gpt.baseurl x", "Did you mean 'base_url'?"),
        ("-p seed 1 -p seed.x 2", "Cannot set 'seed.x'"),
        ("-p profile paper", "--profile"),
        ("-p catalogue missing.csv", "there is no file missing.csv"),
        ("-p reflector nowhere:Reflector", "Could not import 'nowhere:Reflector'"),
        ("--profile slow", "No profile 'slow'"),
        ("--only 77", "There are: 01_first, 02_second"),
        ("--redraw --fresh", "Give one of them"),
        ("--profile reference -p seed 1", "Add --out DIR"),
    ],
)
def test_bad_input_is_refused_before_any_work(checkout, words, message):
    result = shelflab("run", *words.split())
    assert result.exit_code == 1 and message in result.stderr
    assert not Path("results").exists()


def test_a_paid_fresh_run_asks_first(checkout):
    model = {"model": "m", "base_url": "http://127.0.0.1:1/v1", "input_price": 1, "output_price": 1}
    result = shelflab("run", "--fresh", "-p", "models.paid", json.dumps(model), "-p", "editor", "paid")
    assert result.exit_code == 1 and "pays again" in result.stderr
    assert not Path("results").exists()


def test_dotted_names_change_one_field_of_a_toml_profile(tmp_path):
    profile = tmp_path / "mine.toml"
    profile.write_text('extends = "quick"\n[models.gpt]\nmodel = "small"\n')
    pairs = [("models.gpt.base_url", "http://127.0.0.1:1/v1"), ("models.gpt.parameters.top_p", "0.5")]
    settings = settings_from(str(profile), [*pairs, ("backbones", "e5,gpt")])
    gpt = settings.models["gpt"]
    assert (gpt.model, gpt.base_url, gpt.parameters) == ("small", "http://127.0.0.1:1/v1", {"top_p": 0.5})
    assert (settings.batch_size, settings.backbones) == (40, ["e5", "gpt"])


@given(st.text())
def test_any_text_reaches_a_notebook_as_typed(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "01_text.ipynb"
    write_notebook(path)
    variables = {}
    exec(notebooks.load(path, nested([("catalogue", f"./{text}")])).cells[2].source, variables)
    assert variables["catalogue"] == f"./{text}"


def test_plain_papermill_works_from_any_folder(checkout, tmp_path):
    def papermill(*words):
        command = [sys.executable, "-m", "papermill", checkout / "notebooks/02_second.ipynb", "out.ipynb"]
        command[3] = str(command[3]).replace("{", "{{").replace("}", "}}")  # papermill formats its paths
        return subprocess.run([*command, *words], cwd=tmp_path, capture_output=True, text=True, timeout=120)

    result = papermill("-p", "gaurd", "false")
    assert result.returncode == 1 and "Unknown setting 'gaurd'. Did you mean 'guard'?" in result.stderr
    assert not (tmp_path / "results").exists()
    assert papermill("-p", "guard", "false").returncode == 0
    assert list(pd.read_csv(tmp_path / "results/quick/again.csv").guard) == [False, False]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "shelflab", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "sweep" in result.stdout and "typer" in imported
    assert not imported & {"numpy", "pandas", "papermill", "openai", "torch"}


def test_the_estimate_is_printed_with_its_totals(monkeypatch):
    assert "costs nothing" in shelflab("estimate").stdout
    rows = [["02", "editor", "m", 1000, 30000, 500, 1.25], ["05", "shopper", "m", 200, 4000, 60, 0.5]]
    columns = ["notebook", "role", "model", "calls", "tokens_in", "tokens_out", "dollars"]
    monkeypatch.setattr("shelflab.study.estimate.estimate", lambda _: pd.DataFrame(rows, columns=columns))
    lines = shelflab("estimate").stdout.splitlines()
    assert lines[1].split() == ["02", "editor", "m", "1,000", "30,000", "500", "1.25"]
    assert lines[-1] == "Total: 1,200 calls, 34,000 tokens in, 560 tokens out, $1.75"


def test_too_little_data_skips_a_notebook_with_an_explanation(checkout):
    cell = "from shelflab.errors import TooLittleData; raise TooLittleData('Give more queries.')"
    write_notebook(checkout / "notebooks/01_first.ipynb", cell)
    result = shelflab("run", "--out", "out")
    assert result.exit_code == 0 and "skipped. Give more queries." in result.stderr
    assert (checkout / "out/results/quick/again.csv").exists()
