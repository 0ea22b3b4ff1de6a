"""The small pretrained models that score and embed text. Every call is cached and counted against a role.

The cache key is the tokens that the model reads, so a change to text past its context window needs no new call.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from shelflab.models import ledger, runtime, work
from shelflab.models.cache import known_as, remember
from shelflab.models.pretrained import CROSS_ENCODER, E5, FLAN, FLAN_LARGE, MINILM, REVISIONS
from shelflab.types import Listing

WINDOW = 256
FLAN_READS = 400  # characters of a product or a query, so that the question always fits in the window
# flan-t5 was trained on entailment, whose three answers make three labels. The question must come last.
ENTAILS = """\
Premise: {product}
Hypothesis: This product is {query}.
Does the premise entail the hypothesis? yes, it is not possible to tell, or no"""
ANSWERS = ("yes", "it", "no")


def _call[T](role: str, model: str, request: Sequence[object], tokens: int, run: Callable[[], T]) -> T:
    model = known_as(model, REVISIONS.get(model)) + runtime.how(model)

    def counted() -> T:
        ledger.note(role, model, calls=1, tokens_in=tokens)
        return run()

    return remember(role, model, request, counted)


@lru_cache(maxsize=100_000)
def vector(role: str, text: str, model: str = MINILM) -> np.ndarray:
    """A text's embedding at unit length, so that a dot product is a cosine."""
    ids = runtime.tokenizer(model, WINDOW).encode(text).ids
    return _call(role, model, ids, len(ids), lambda: runtime.embedding(model, ids))


def embed(role: str, texts: Sequence[str], model: str = MINILM) -> np.ndarray:
    """One row for each text."""
    return np.stack([vector(role, text, model) for text in texts])


@lru_cache(maxsize=100_000)
def portable_vector(text: str) -> np.ndarray:
    """MiniLM's embedding, as any computer would make it. Slates are built from these, so that splits can be shared."""
    ids = runtime.tokenizer(MINILM, WINDOW).encode(text).ids
    return _call("retriever", MINILM, ["portable", ids], len(ids), lambda: runtime.embedding(MINILM, ids, True))


def cross_encode(role: str, query: str, text: str) -> float:
    work.note(role, CROSS_ENCODER, f"{query} {text}"[: WINDOW * work.CHARACTERS])
    return _cross_encoded(role, query, text)


@lru_cache(maxsize=100_000)
def _cross_encoded(role: str, query: str, text: str) -> float:
    pair = runtime.tokenizer(CROSS_ENCODER, WINDOW).encode(query, text)
    ids, types = pair.ids, pair.type_ids
    return _call(role, CROSS_ENCODER, ids, len(ids), lambda: runtime.relevance(CROSS_ENCODER, ids, types))


def answer_logits(role: str, model: str, prompt: str, answers: Sequence[str], window: int = WINDOW) -> list[float]:
    """flan-t5's logits for opening its reply to `prompt` with each of `answers`."""
    work.note(role, model, prompt)
    return _logits(role, model, prompt, tuple(answers), window)


@lru_cache(maxsize=100_000)
def _logits(role: str, model: str, prompt: str, answers: tuple[str, ...], window: int) -> list[float]:
    tokenizer = runtime.tokenizer(model, window)
    ids, choices = tokenizer.encode(prompt).ids, [tokenizer.encode(answer).ids[0] for answer in answers]
    return _call(role, model, [ids, choices], len(ids), lambda: runtime.first_token_logits(model, ids, choices))


def inner_state(role: str, model: str, head: str, middle: str, tail: str, window: int) -> np.ndarray:
    """flan-t5's mean encoder state over a prompt's `middle`, concatenated with its first decoder state."""
    work.note(role, model, head + middle + tail)
    tokenizer = runtime.tokenizer(model, window)
    start, end = (len(tokenizer.encode(text).ids) - 1 for text in (head, head + middle))
    ids = tokenizer.encode(head + middle + tail).ids
    return _call(role, model, ["state", ids, start, end], len(ids), lambda: runtime.inner_state(model, ids, start, end))


def fit(role: str, query: str, product: str, model: str = FLAN) -> list[float]:
    """flan-t5's logits for whether a product is what a query asks for: yes, unclear, no."""
    return answer_logits(role, model, ENTAILS.format(product=product[:FLAN_READS], query=query[:FLAN_READS]), ANSWERS)


def is_cut(listing: Listing) -> bool:
    """Whether a listing runs past the cross-encoder's window."""
    return len(runtime.tokenizer(CROSS_ENCODER, WINDOW).encode(listing.text).ids) == WINDOW


def _flan_score(role: str, query: str, text: str, model: str = FLAN) -> float:
    yes, _, no = fit(role, query, " ".join(text.splitlines()), model)
    return yes - no


def _e5_score(role: str, query: str, text: str) -> float:
    work.note(role, E5, text[: WINDOW * work.CHARACTERS])
    return float(vector(role, f"query: {query}", E5) @ vector(role, f"passage: {text}", E5))


# How relevant is a text to a query? Each scorer takes (role, query, text).
SCORERS: dict[str, Callable[[str, str, str], float]] = {
    "cross-encoder": cross_encode,
    "flan-t5": _flan_score,
    "flan-t5-large": partial(_flan_score, model=FLAN_LARGE),
    "e5": _e5_score,
}
