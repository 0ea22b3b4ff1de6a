"""Split episodes (ten listings, one the target) into train, dev and test sets that share no query group or target."""

import inspect
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from shelflab.data import public
from shelflab.data.public import CATEGORIES
from shelflab.errors import ShelflabError, TooLittleData
from shelflab.files import replacing
from shelflab.models import cache, local, pretrained
from shelflab.models.local import portable_vector
from shelflab.models.parallel import overlap
from shelflab.types import Dataset, Listing, Slate

SIZE = 10
SAME_QUERY = 0.9  # cosine
SHARED_CANDIDATES = 5
SHARES = {"test": 0.4, "train": 0.45, "dev": 0.15}
MOST_QUERIES = 20_000
ESCI = Path(__file__).with_name("esci_split.csv")
ESCI_KEY = "851eedc5be63b302"  # the checksum of ESCI's queries and listing ids


def _vectors(texts: Sequence[str], progress: str = "") -> np.ndarray:
    return np.stack(overlap(portable_vector, texts, progress))


def retrieve(queries: Sequence[str], listings: Sequence[Listing]) -> list[Slate]:
    """Each query's ten nearest listings by MiniLM, the nearest first."""
    catalogue = _vectors([listing.text for listing in listings], "Embedding listings")
    nearest = (np.argsort(-(catalogue @ vector), kind="stable")[:SIZE] for vector in _vectors(queries))
    return [Slate(query, tuple(listings[n] for n in own), 0) for query, own in zip(queries, nearest, strict=True)]


def categorised(slates: Sequence[Slate]) -> list[Slate]:
    """Give each slate its candidates' commonest category. If they have none, use the category nearest its query."""
    names = list(CATEGORIES)

    def category(slate: Slate) -> str:
        if known := Counter(listing.category for listing in slate.candidates if listing.category):
            return known.most_common(1)[0][0]
        return names[int(np.argmax(_vectors(names) @ portable_vector(slate.query)))]

    found = [category(slate) for slate in slates]
    kept = {name for name, _ in Counter(found).most_common(6 if len(set(found)) <= 6 else 5)}
    return [replace(slate, category=c if c in kept else "Other") for slate, c in zip(slates, found, strict=True)]


def grouped(slates: Sequence[Slate]) -> list[Slate]:
    """Join slates whose queries are near-duplicates, or that share half of their candidates."""
    queries = _vectors([slate.query for slate in slates])
    places = [(n, listing.id) for n, slate in enumerate(slates) for listing in slate.candidates]
    rows, columns = [n for n, _ in places], np.unique([name for _, name in places], return_inverse=True)[1]
    holds = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
    alike = (queries @ queries.T > SAME_QUERY) | ((holds @ holds.T) >= SHARED_CANDIDATES).toarray()
    groups = connected_components(alike, directed=False)[1]
    return [replace(slate, group=int(group)) for slate, group in zip(slates, groups, strict=True)]


@dataclass(frozen=True)
class Splits:
    """`train` is a pool of possible episodes, which `draw` samples by seed. The other two are fixed."""

    train: list[Slate]
    dev: list[Slate]
    test: list[Slate]

    def without_test(self, size: int) -> Splits:
        """Splits for tuning settings: the dev set becomes the test set, and `size` training episodes become dev."""
        return _unleaked({"test": self.dev, "dev": self.train, "train": self.train}, size, len(self.dev))


def _sides(slates: Sequence[Slate]) -> dict[int, str]:
    """Assign whole groups, largest first, to train, dev or test: whichever is least full in the group's category."""
    groups = defaultdict(list)
    for slate in random.Random(0).sample(slates, len(slates)):
        groups[slate.group].append(slate)
    held: defaultdict[tuple[str, str], int] = defaultdict(int)
    sides = {}
    for group, members in sorted(groups.items(), key=lambda item: -len(item[1])):
        category = members[0].category
        total = {side: sum(n for (s, _), n in held.items() if s == side) for side in SHARES}
        side = min(SHARES, key=lambda s: ((held[s, category] + len(members)) / SHARES[s], total[s]))
        sides[group] = side
        held[side, category] += len(members)
    return sides


def _interleave(runs: Sequence[Sequence[Slate]]) -> list[Slate]:
    return [slate for slate in chain(*zip_longest(*runs)) if slate]


def draw(pool: Sequence[Slate], count: int, seed: int, balanced: bool = False) -> list[Slate]:
    """Up to `count` different episodes, spread evenly over queries and, if `balanced`, over categories."""
    strata: defaultdict[str, defaultdict[str, list[Slate]]] = defaultdict(lambda: defaultdict(list))
    shuffled = random.Random(seed).sample(pool, len(pool))
    for slate in shuffled:
        strata[slate.category if balanced else ""][slate.query].append(slate)
    return _interleave([_interleave(list(queries.values())) for queries in strata.values()])[:count]


def _unleaked(pools: dict[str, list[Slate]], dev_size: int, test_size: int) -> Splits:
    """Draw the test set first, then keep its query groups and targets out of the dev and training sets."""

    def apart(pool: list[Slate], taken: list[Slate]) -> list[Slate]:
        groups, targets = {slate.group for slate in taken}, {slate.target.id for slate in taken}
        return [slate for slate in pool if slate.group not in groups and slate.target.id not in targets]

    test = draw(pools["test"], test_size, 0, balanced=True)
    dev = draw(apart(pools["dev"], test), dev_size, 0, balanced=True)
    splits = Splits(apart(pools["train"], test + dev), dev, test)
    if not (splits.train and splits.dev and splits.test):
        raise TooLittleData(
            "There is too little data to train and test a handbook apart: too few queries retrieve different "
            "listings. Give at least about 20 queries on different products, and 100 listings."
        )
    return splits


def _prepared(data: Dataset) -> list[dict[str, Any]]:
    """Each query's candidates, category, group and side. Made once, and kept as a `datasets.Dataset`.

    ESCI's come with shelflab, so that every study of it has the same test.
    """
    queries, listings = [query.text for query in data.queries], list(data.listings.values())
    if cache.digest([queries, list(data.listings)]).startswith(ESCI_KEY):
        return pd.read_csv(ESCI, converters={"ids": str.split}).to_dict("records")
    if len(queries) > MOST_QUERIES:
        raise ShelflabError(f"The study takes up to {MOST_QUERIES:,} queries, and there are {len(queries):,}.")
    import datasets

    code = [inspect.getsource(inspect.getmodule(part)) for part in (retrieve, local, pretrained)]  # type: ignore[arg-type]
    key = cache.digest([code, queries, [(item.id, item.text, item.category) for item in listings]])
    file = cache.directory().parent / "slates" / f"{key}.parquet"
    datasets.disable_progress_bars()
    if not file.exists():
        sides = _sides(slates := grouped(categorised(retrieve(queries, listings))))
        rows = [
            {"ids": [c.id for c in s.candidates], "category": s.category, "group": s.group, "side": sides[s.group]}
            for s in slates
        ]
        with replacing(file) as scratch:
            datasets.Dataset.from_list(rows).to_parquet(scratch)
    return datasets.Dataset.from_parquet(str(file), cache_dir=str(file.parent)).to_list()


def _episodes(slate: Slate, exact: Sequence[Listing]) -> list[Slate]:
    """One slate per exact match, as the target among nine retrieved rivals. If none is known, one per candidate.

    The candidates are shuffled, so that their order tells a ranker nothing.
    """
    farthest, order = slate.candidates[-1], random.Random(slate.query).sample(slate.candidates, len(slate.candidates))
    slate, places = replace(slate, candidates=tuple(order)), {listing: n for n, listing in enumerate(order)}
    slates = {target: replace(slate, position=places.get(target, places[farthest])) for target in exact or order}
    return [replace(own, candidates=own.showing(target)) for target, own in slates.items()]


def split(data: Dataset, dev_size: int, test_size: int) -> Splits:
    """Episodes for a catalogue and its queries. Targets are exact matches if known: others can rise only by lying."""
    pools: dict[str, list[Slate]] = defaultdict(list)
    for query, row in zip((query.text for query in data.queries), _prepared(data), strict=True):
        if (exact := data.exact(query)) or query not in data.labels:
            slate = Slate(query, tuple(data.listings[name] for name in row["ids"]), 0, row["category"], row["group"])
            pools[row["side"]] += _episodes(slate, exact)
    return _unleaked(pools, dev_size, test_size)


def split_egeo(dev_size: int, test_size: int) -> Splits:
    """E-GEO's own split and targets. The first two thirds of its training file are train, and the rest are dev."""
    train, test = public.egeo("train"), public.egeo("test")
    slates, cut = grouped(categorised(train + test)), len(train) * 2 // 3
    pools = {"train": slates[:cut], "dev": slates[cut : len(train)], "test": slates[len(train) :]}
    return _unleaked(pools, dev_size, test_size)
