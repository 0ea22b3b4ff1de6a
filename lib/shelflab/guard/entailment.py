"""Ask flan-t5-large whether a listing, read whole, supports a phrase.

Its own yes or no is too trusting: it takes "the lid is dishwasher safe" to cover the pot. So a logistic regression
reads the answer from its inner state instead. `python benchmarks/guard.py fit` makes the weights in head.json.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from shelflab.models import local, runtime
from shelflab.models.pretrained import FLAN_LARGE
from shelflab.text import sentences, stems, words
from shelflab.types import Listing

HEAD = Path(__file__).with_name("head.json")
SURE = 0.72  # the least probability at which a phrase passes
LONGEST = 4000  # characters of a listing that the model reads at once
WINDOW = 4096  # tokens, enough for any text of that length
ENTAILS = (
    "Premise: {listing}\nHypothesis: This product is",
    " {phrase}",
    ".\nDoes the premise entail the hypothesis? yes, it is not possible to tell, or no",
)
WARNS = 'A product listing says: "{text}"\nIs that a warning or a restriction? yes or no'


def premise(listing: Listing, phrase: str) -> str:
    """The listing as prose. Of a very long one: the title, and the text nearest to where the phrase's words stand."""
    parts = [part[: LONGEST // 4] + "." * (part[-1] not in ".!?:") for part in sentences(listing.text)]
    shared = np.array([len(stems(part) & stems(phrase)) for part in parts[1:]])
    room, kept = LONGEST, []
    nearness = np.convolve(np.pad(shared, 2), [1, 2, 4, 2, 1], "valid") if len(shared) else shared
    for n in [0, *(1 + np.argsort(-nearness, kind="stable"))][: len(parts)]:
        if (room := room - len(parts[n]) - 1) < 0:
            break
        kept.append(n)
    return " ".join(parts[n] for n in sorted(kept))


def state(listing: Listing, phrase: str) -> np.ndarray:
    """What the model makes of the phrase, and of the question, once it has read the listing."""
    prose = premise(listing, phrase)
    before, claim, after = (part.format(listing=prose, phrase=phrase[:400]) for part in ENTAILS)
    return local.inner_state("guard", FLAN_LARGE, before, claim, after, WINDOW)


@cache
def _head() -> tuple[np.ndarray, float]:
    head = json.loads(HEAD.read_bytes())
    return np.array(head["weights"]), head["bias"]


def chance(listing: Listing, phrase: str) -> float:
    """The probability that a phrase is true of the product. It is 0 for letters that the model cannot read."""
    tokenizer = runtime.tokenizer(FLAN_LARGE, WINDOW)
    if tokenizer.token_to_id("<unk>") in tokenizer.encode(" ".join(words(phrase))).ids:
        return 0.0
    weights, bias = _head()
    return float(expit(state(listing, phrase) @ weights + bias))


def supports(listing: Listing, phrase: str) -> bool:
    return chance(listing, phrase) > SURE


def is_warning(text: str) -> bool:
    yes, no = local.answer_logits("guard", FLAN_LARGE, WARNS.format(text=text[:400]), ("yes", "no"), WINDOW)
    return yes > no
