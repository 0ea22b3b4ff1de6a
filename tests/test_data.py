import json
import os
import subprocess
import sys
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from shelflab.data import public, splits
from shelflab.data.markup import plain_text
from shelflab.data.splits import retrieve
from shelflab.errors import ShelflabError
from shelflab.models import ledger
from shelflab.types import Dataset

real_data = pytest.mark.skipif(not os.environ.get("SHELFLAB_DATA"), reason="SHELFLAB_DATA is not set")


def test_the_sides_share_no_query_no_target_and_no_similar_slate():
    sides = splits.split(public.sample(), dev_size=12, test_size=24)
    assert set(Counter(slate.category for slate in sides.test).values()) == {4}
    for first, second in combinations([sides.train, sides.dev, sides.test], 2):
        assert not {s.query for s in first} & {s.query for s in second}
        assert not {s.target.id for s in first} & {s.target.id for s in second}
        assert max(len(set(a.candidates) & set(b.candidates)) for a in first for b in second) < 5
    assert (
        splits.draw(sides.train, 50, seed=1)
        == splits.draw(sides.train, 50, seed=1)
        != splits.draw(sides.train, 50, seed=2)
    )


def test_too_little_data_is_explained():
    sample = public.sample()
    with pytest.raises(ShelflabError, match="too little data"):
        splits.split(Dataset(dict(list(sample.listings.items())[:8]), sample.queries[:3]), 10, 10)


def test_html_becomes_text_and_other_text_is_left_alone():
    assert plain_text("<p>Salt &amp; <b>pepper</b></p><ul><li>One</li><li>Two</li></ul>") == "Salt & pepper\nOne\nTwo"
    assert plain_text("Fits waists <30 in, or >40  in") == "Fits waists <30 in, or >40  in"


def test_a_missing_data_set_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SHELFLAB_DATA", str(tmp_path))
    with pytest.raises(ShelflabError, match="unset SHELFLAB_DATA"):
        public.esci()


def test_egeo_is_read_and_validated(tmp_path, monkeypatch):
    monkeypatch.setenv("SHELFLAB_DATA", str(tmp_path))
    (tmp_path / "egeo").mkdir()
    products = [
        {"title": f"Pan {n}", "features": "['Iron', \"Cook's choice\"]", "description": "['A.', 'B.']"}
        for n in range(10)
    ]
    (tmp_path / "egeo/test_data.json").write_text(json.dumps({"7": {"query": "a pan", "products": products}}))
    targets = tmp_path / "egeo/test_selected_products.json"
    targets.write_text('{"7": {"ind": 3}}')
    (slate,) = public.egeo("test")
    assert slate.target.text == "Pan 3\nIron\nCook's choice\nA.\nB."
    products[:3] = [{"title": "A", "features": "Cast iron"}, {"title": "B", "features": float("nan")}, {"title": "C"}]
    (tmp_path / "egeo/test_data.json").write_text(json.dumps({"7": {"query": "a pan", "products": products}}))
    assert [listing.text for listing in public.egeo("test")[0].candidates[:3]] == ["A\nCast iron", "B", "C"]
    targets.write_text('{"7": {"ind": 10}}')
    with pytest.raises(ShelflabError, match="not laid out"):
        public.egeo("test")


@real_data
def test_esci_and_etsy_have_their_known_sizes():
    esci = public.esci()
    assert (len(esci.listings), len(esci.queries), len(esci.labels)) == (6764, 557, 150)
    assert {gain for labels in esci.labels.values() for gain in labels.values()} == {0, 0.01, 0.1, 1}
    segments = Counter(query.segment for query in public.etsy())
    assert segments == {"head": 250, "torso": 250, "tail": 250, "fandom": 100, "multilingual": 150}


@real_data
def test_escis_split_comes_with_the_package_and_does_not_leak():
    start = ledger.snapshot()
    sides = splits.split(public.esci(), 24, 180)
    assert ledger.since(start) == []
    assert set(Counter(slate.category for slate in sides.test).values()) == {30}
    assert len({slate.query for slate in sides.test}) == 175
    for first, second in combinations([sides.train, sides.dev, sides.test], 2):
        assert not {s.group for s in first} & {s.group for s in second}
        assert not {s.target.id for s in first} & {s.target.id for s in second}


def test_the_vectors_behind_a_split_do_not_depend_on_the_processors_kernels(tmp_path):
    """In int8 these two runs differ by about 0.01, which is enough to deal other queries to the test."""
    code = "from shelflab.data import public; from shelflab.models.local import portable_vector as v;"
    code += "print([v(item.text).tolist() for item in list(public.sample().listings.values())[:5]])"

    def vectors(name, **variables):
        variables |= {"SHELFLAB_CACHE": str(tmp_path / name)}
        return np.array(json.loads(subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)))

    assert np.abs(vectors("own") - vectors("old", ONEDNN_MAX_CPU_ISA="SSE41", CT2_USE_MKL="0")).max() < 1e-5


def test_a_target_is_an_exact_match_among_the_nine_nearest_rivals():
    sample = public.sample()
    first, *others = (query.text for query in sample.queries)
    labels = {text: {"S240": 0.1} for text in others[::2]}  # judged, with no exact match
    matches = {text: [f"S{n + 100}"] for n, text in enumerate([first, *others[1::2]])}
    sides = splits.split(Dataset(sample.listings, sample.queries, labels, matches), 99, 99)
    episodes = [*sides.train, *sides.dev, *sides.test]
    assert {slate.query: [slate.target.id] for slate in episodes} == matches and len(episodes) == len(matches)
    for slate, nearest in zip(
        episodes, retrieve([e.query for e in episodes], list(sample.listings.values())), strict=True
    ):
        assert len(set(slate.candidates)) == 10 and set(slate.candidates) - set(nearest.candidates) <= {slate.target}


def test_a_development_run_never_sees_the_test_episodes():
    sides = splits.split(public.sample(), 24, 72)
    trial = sides.without_test(6)
    assert set(trial.test) == set(sides.dev) and {*trial.train, *trial.dev} <= set(sides.train)
    assert len(trial.dev) == 6 and not {s.group for s in trial.dev} & {s.group for s in trial.train}
