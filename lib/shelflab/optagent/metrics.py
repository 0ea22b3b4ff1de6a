"""Score a ranking against human labels."""

import math
from collections.abc import Iterable, Mapping, Sequence

from shelflab.optagent.roles import TOP

DISCOUNTS = [1 / math.log2(place + 2) for place in range(TOP)]  # what each place in the top ten is worth
DEPTH = 100  # results read, so that ten labelled ones can be found among them


def _discounted(gains: Iterable[float]) -> float:
    return sum(gain * discount for discount, gain in zip(DISCOUNTS, gains, strict=False))


def ndcg10(ranking: Sequence[str], labels: Mapping[str, float]) -> float:
    """Linear gains, with an unlabelled result as 0. NaN if no product is labelled relevant."""
    ideal = _discounted(sorted(labels.values(), reverse=True))
    return _discounted(labels.get(product, 0.0) for product in ranking) / ideal if ideal else math.nan


def human_scores(ranking: Sequence[str], labels: Mapping[str, float]) -> dict[str, float]:
    """nDCG@10, the same with unlabelled results skipped, and the share of the top ten that has no label."""
    top = ranking[:TOP]
    return {
        "ndcg10": ndcg10(ranking, labels),
        "ndcg10_labelled": ndcg10([product for product in ranking if product in labels], labels),
        "unlabelled": sum(product not in labels for product in top) / len(top) if top and labels else math.nan,
    }
