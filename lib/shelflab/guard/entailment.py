"""Ask flan-t5-large whether a listing, read whole, supports a phrase."""

from shelflab.data.types import Listing
from shelflab.models import local
from shelflab.models.pretrained import FLAN_LARGE


def supports(listing: Listing, phrase: str) -> bool:
    prompt = local.ENTAILS.format(product=" ".join(listing.text.splitlines()), query=phrase)
    yes, *others = local.answer_logits("guard", FLAN_LARGE, prompt, local.ANSWERS, 1024)
    return yes > max(others) + 2


def is_warning(text: str) -> bool:
    prompt = f'A product listing says: "{text}"\nIs that a warning or a restriction? yes or no'
    yes, no = local.answer_logits("guard", FLAN_LARGE, prompt, ("yes", "no"))
    return yes > no
