import sys
from pathlib import Path

import pandas as pd
import pytest
from distributed import LocalCluster
from tiny_study import EXAMPLE, TABLE, computed, shelflab, write_notebook

from shelflab.errors import ShelflabError
from shelflab.models.account import Account
from shelflab.profiles import load_settings
from shelflab.runner import gather, point
from shelflab.runner.point import Share, Shares, workplace
from shelflab.runner.sweep import points_of
from shelflab.study import shelf
from shelflab.study.notebook import Study

HOME = Path("results/sweeps/quick_02_tiny")


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    path = tmp_path / "notebooks/02_tiny.ipynb"
    write_notebook(path, EXAMPLE, TABLE)  # the example would fail here, so it must be dropped
    monkeypatch.setattr(shelf, "HOME", path.parent)
    monkeypatch.setenv("SHELFLAB_NOTEBOOKS", str(path.parent))
    monkeypatch.chdir(tmp_path)
    return path


@pytest.fixture
def scheduler(notebook):
    """A scheduler and two worker processes, on loopback."""
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster:
        yield cluster.scheduler_address


def test_a_failed_point_spares_the_rest_and_only_it_is_rerun(scheduler, notebook):
    words = ["sweep", "02", "-p", "seed", "1,13,2", "-p", "batch_size", "50", "-p", "budget", "6"]
    Path("broken").touch()
    result = shelflab(*words, "--scheduler", scheduler)
    assert result.exit_code == 1
    assert "Failed at seed=13, batch_size=50: ValueError: unlucky <seed>" in result.stderr
    assert list(pd.read_csv(HOME / "sweep.csv").mrg) == [0, 1.5, 0, 2.5]

    Path("broken").unlink()
    result = shelflab(*words)  # on a local cluster
    assert result.exit_code == 0, result.output
    assert sorted(row[:2] for row in computed()) == [["1", "2.0"], ["13", "6.0"], ["2", "2.0"]]
    table, figure = map(Path, result.stdout.splitlines())
    rows = pd.read_csv(table)
    assert list(rows.columns[:4]) == ["seed", "batch_size", "method", "mrg"]
    assert list(rows.mrg) == [0, 1.5, 0, 13.5, 0, 2.5]
    assert figure.read_bytes().startswith(b"\x89PNG")
    kept = sorted((HOME / "notebooks").iterdir())
    assert [path.name.split(".")[0] for path in kept] == [f"seed={n},batch_size=50" for n in (1, 13, 2)]
    assert "13.5" in kept[1].read_text()

    assert "3 points, 0 to run" in shelflab(*words).stderr and len(computed()) == 3

    write_notebook(notebook, TABLE.replace("tiny_main", "renamed_main"))  # new tables, from the same records
    assert "3 points, 3 to run" in shelflab(*words, "--scheduler", scheduler).stderr and len(computed()) == 3
    assert [table.name for table in (HOME / "tables").iterdir()] == ["renamed_main.csv"]


def test_a_wider_grid_gets_only_what_finished_and_failed_points_left(scheduler, notebook):
    spend = """from shelflab.models.account import Account
from shelflab.spending import run_name
Account(run_name(study.settings), study.settings.budget).reserve(1)"""
    write_notebook(notebook, spend, TABLE)
    Path("broken").touch()
    words = ["sweep", "02", "-p", "budget", "6", "--scheduler", scheduler, "-p", "seed"]
    assert shelflab(*words, "1,13").exit_code == 1
    Path("broken").unlink()
    result = shelflab(*words, "1,13,2")
    assert result.exit_code == 0, result.output
    assert sorted(row[:2] for row in computed()) == [["1", "3.0"], ["13", "3.0"], ["2", "2.0"]]  # 13 had spent 1
    assert sum(share.spent for share in Shares(HOME, "quick").of.values()) == 4


@pytest.mark.parametrize(("local", "left"), [(True, 5), (False, 0)])
def test_an_interrupted_point_keeps_its_share_unless_its_account_can_be_read(empty_cache, tmp_path, local, left):
    shares = Shares(tmp_path, "quick")
    shares.allot(6, ["old"], local)
    Account(str(workplace(shares.name("old")) / "quick"), 6).reserve(1)
    later = Shares(tmp_path, "quick")
    later.allot(6, ["new"], local)
    assert later.of["new"] == Share(0, left, local)


def test_text_in_a_table_is_no_formula_and_numbers_keep_their_sign(tmp_path):
    study = Study(out=str(tmp_path))
    shown = study.table("t", pd.DataFrame({"segment": ["=1+1"], "@mrg": [-1.5], "n": [1234567]}), source="s")
    text = (study.results / "t.csv").read_text()
    assert text == "segment,'@mrg,n,source\n'=1+1,-1.5,1234567,s\n" and shown.segment[0] == "=1+1"
    assert gather.as_csv(gather.stacked([({"x": "=a"}, text)])).endswith("\n'=a,'=1+1,-1.5,1234567,s\n")


def test_a_point_is_new_when_its_settings_notebook_role_or_data_change(notebook, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "swept_role", raising=False)
    Path("swept_role.py").write_text("class Reflector: ...")
    Path("listings.csv").write_text("id,title\n1,mug\n")

    def key(*pairs):
        fixed = [("reflector", "swept_role:Reflector"), ("catalogue", "listings.csv")]
        return points_of(notebook, [*fixed, *pairs], "quick")[0].key

    keys = [key(), key(("seed", "1"))]
    assert key(("budget", "3")) == keys[0]
    for change in [
        lambda: write_notebook(notebook, TABLE, "more = 1"),
        lambda: Path("swept_role.py").write_text("class Reflector: pass"),
        lambda: Path("listings.csv").write_text("id,title\n1,cup\n"),
    ]:
        change()
        keys.append(key())
    assert len(set(keys)) == 5


def test_a_worker_with_other_code_refuses_its_point():
    settings = load_settings()
    with pytest.raises(ShelflabError, match="do not have the same code"):
        point.check_worker(settings, point.made_from(settings) | {"code": "older"})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-p sead 1,2", "Did you mean 'seed'?"),
        ("-p seed 1,two", "Setting 'seed'"),
        ("-p budget 1,2", "Give one budget"),
        ("-p seed " + ",".join(map(str, range(1001))), "at most 1,000"),
    ],
    ids=["name", "value", "budgets", "size"],
)
def test_a_bad_grid_is_refused_before_any_work(notebook, words, message):
    result = shelflab("sweep", "02", *words.split())
    assert result.exit_code == 1 and message in result.stderr
    assert not Path("results").exists()


def test_gathering_keeps_text_and_draws_the_headline_rows():
    text = "method,ranker,held_out,mrg,low,high,id,source\n"
    text += "static,a,False,1,0,2,007,N/A\nglobe,a,False,3,2,4,007,N/A\nglobe,b,True,9,8,10,007,N/A\n"
    table = gather.stacked([({"ranker": "x"}, text), ({"ranker": "y"}, text)])
    assert list(table.ranker + table.ranker_in_table) == ["xa", "xa", "xb", "ya", "ya", "yb"]
    assert set(table.id) == {"007"} and set(table.source) == {"N/A"}
    figure, caption = gather.figure(table, ["ranker"])
    assert [ax.get_title() for ax in figure.axes] == ["Static handbook", "GLOBE"]
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["ranker=x", "ranker=y"]
    assert list(figure.axes[1].lines[0].get_xdata()) == [2, 4]
    assert "held_out is False" in caption


def test_a_table_without_intervals_is_drawn_and_one_without_numbers_is_not():
    counts = gather.stacked([({"seed": "1"}, "group,n,p,source\nlow,9,0.25,s\n")])
    assert gather.figure(counts, ["seed"])[0].axes[0].get_xlabel() == "p"
    assert gather.figure(counts.drop(columns=["n", "p"]), ["seed"]) is None
