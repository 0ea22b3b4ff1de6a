"""CPU seconds to read one description as it grows, and to read and resave a large catalogue."""

import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd

from shelflab import read_listings
from shelflab.data import public
from shelflab.data.resave import resave
from shelflab.errors import ShelflabError

SIZES = (250_000, 500_000, 1_000_000, 2_000_000)  # characters; the last is past the limit
SHAPES = {
    "plain text": "A plain mug. ",
    "line breaks": "a<br>",
    "paragraphs": "<p>A <b>plain</b> mug.</p>\n",
    "nested 500 deep": "<b>" * 499 + "a" + "</b>" * 499,
    "nested too deep": "<div>",
    "unclosed tags": '<a href="x ',
    "unclosed comments": "<!-- ",
    "shortcodes": "[vc_row]a[/vc_row] [b ",
}
LISTINGS = 50_000


def seconds(work: Callable[[], object]) -> str:
    started, outcome = time.process_time(), " (refused)"
    with suppress(ShelflabError):
        work()
        outcome = ""
    return f"{time.process_time() - started:.2f}{outcome}"


def main(folder: Path) -> None:
    path = folder / "shop.csv"
    print("characters", *SIZES, sep=" | ")
    for name, piece in SHAPES.items():
        times = []
        for size in SIZES:
            description = ("" if name == "plain text" else "<p>") + piece * (size // len(piece) - 1)
            pd.DataFrame({"id": [1], "title": "Mug", "description": description}).to_csv(path, index=False)
            times.append(seconds(partial(read_listings, path)))
        print(name, *times, sep=" | ")
    shop = pd.DataFrame(public.sample().listings.values()).sample(LISTINGS, replace=True, random_state=0)
    shop.assign(id=range(LISTINGS), features=shop.features.str.join("\n")).to_csv(path, index=False)
    changes = {str(id): {"title": "Mug"} for id in range(LISTINGS)}
    print(f"{LISTINGS:,} listings, {path.stat().st_size / 1e6:.0f} MB: read", seconds(partial(read_listings, path)))
    print("resave with every title changed", seconds(partial(resave, path, changes, folder / "out.csv")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
