"""Ask a small inference model whether some sentences entail another."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

from shelflab.guard.patter import PATTER
from shelflab.guard.reading import Passage
from shelflab.models import ledger, local, runtime
from shelflab.models.cache import known_as, remember
from shelflab.models.pretrained import NLI, REVISIONS

ROLE = "guard"
ENTAILED = 0.7
CONTRADICTED = 0.15
SYNONYMS = 0.6  # the cosine of two words
_running = threading.Lock()  # the model's tokenizer cannot be shared between threads


@runtime.once
def _model() -> Any:
    from sentence_transformers import CrossEncoder

    runtime.quiet_transformers()
    return CrossEncoder(NLI, revision=REVISIONS.get(NLI), max_length=local.WINDOW, device="cpu")


def judge(premise: str, hypothesis: str) -> dict[str, float]:
    """The probabilities of `entailment`, `neutral` and `contradiction`."""
    name = known_as(NLI, REVISIONS.get(NLI))

    def call() -> dict[str, float]:
        model = _model()
        with _running:
            tokens = len(model.tokenizer(premise, hypothesis, truncation=True)["input_ids"])
            scores = model.predict([(premise, hypothesis)], apply_softmax=True, show_progress_bar=False)[0]
        ledger.note(ROLE, name, calls=1, tokens_in=tokens)
        return {label: float(scores[i]) for i, label in model.model.config.id2label.items()}

    return remember(ROLE, name, [premise, hypothesis], call)


def nearest(claim: Passage, passages: Sequence[Passage]) -> list[Passage]:
    """The few passages that between them cover a claim's words, and the one closest to it in meaning."""
    chosen: list[Passage] = []
    left = claim.content - PATTER or claim.content
    while len(chosen) < 4:
        best = max(passages, key=lambda p: (len(p.content & left), len(p.content & claim.content)))
        if not best.content & left:
            break
        chosen.append(best)
        left -= best.content
    if left or not chosen:
        cosines = local.embed(ROLE, [p.text for p in passages]) @ local.vector(ROLE, claim.text)
        chosen += [passages[i] for i in (-cosines).argsort()[:2]]
    return list(dict.fromkeys(chosen))


def _prose(texts: Sequence[str]) -> str:
    return " ".join(text.rstrip(".!") + "." for text in texts)


def _verdicts(premises: Sequence[Passage], hypothesis: str) -> Iterator[dict[str, float]]:
    """The model's view given the first premise alone, and then given them all."""
    texts = [premise.text for premise in premises]
    for premise in dict.fromkeys([_prose(texts[:1]), _prose(texts)]):
        yield judge(premise, _prose([hypothesis]))


def entails(premises: Sequence[Passage], hypothesis: str) -> bool:
    verdicts = _verdicts(premises, hypothesis)
    return any(v["entailment"] > ENTAILED and v["contradiction"] < CONTRADICTED for v in verdicts)


def contradicts(premises: Sequence[Passage], hypothesis: str) -> bool:
    chances = [verdict["contradiction"] for verdict in _verdicts(premises, hypothesis)]
    return min(chances) >= CONTRADICTED or max(chances) > 0.5


def have_synonyms(new: Sequence[str], old: Sequence[str]) -> bool:
    """Whether each new word is close in meaning to an old one."""
    if not (new and old):
        return not new
    return bool(((local.embed(ROLE, new) @ local.embed(ROLE, old).T).max(axis=1) > SYNONYMS).all())
