"""The chat editor, briefed for a listing that will really be published."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from shelflab.apply.tidy import wanted
from shelflab.data.types import Listing
from shelflab.globe import Behavior
from shelflab.globe.chat_editor import TASK, ChatEditor
from shelflab.text import sentences, stem, stems, words

# A small model puts a word in the right place only after it has seen that done. The examples are fictional.
BRIEF = """\
A seller will publish your text. Use a word from `title_lacks` only if it is spelt right and is true of this very
product. Never name another brand. If no word is true, copy the title as it is.

A title keeps every word that it has, in order. A new word goes where a copywriter would put it, most often just
before or after the product's name. For example:
- search "womens rain boots": "Fenwick Women's Harbor Wellington, Olive, 7 M US" becomes "Fenwick Women's Harbor \
Wellington Rain Boots, Olive, 7 M US"
- search "cordless leaf blower", and it runs on a battery: "Gale GX-20 Leaf Blower, 20V, Tool Only" becomes "Gale \
GX-20 Cordless Leaf Blower, 20V, Tool Only"
- search "leather wallet", and it is canvas: "Orrin Bifold Wallet, Navy" stays "Orrin Bifold Wallet, Navy"
- search "gym bag for men": "Tovik Arena Duffel 40L Black" becomes "Tovik Arena Duffel Gym Bag 40L Black"
- search "kettle without plastic", and the details say so: "Ketta Glass Kettle 1.5 L - Auto Shut-Off" becomes "Ketta \
Plastic-Free Glass Kettle 1.5 L - Auto Shut-Off"
- search "dog shampoo oatmeal": "Pawlo Gentle Wash | Soothes Itchy Skin | 16 oz" becomes "Pawlo Gentle Oatmeal Dog \
Shampoo Wash | Soothes Itchy Skin | 16 oz"

An opening names the product in the shopper's words, and adds one fact from the listing. It has no praise. For example:
- search "womens rain boots": "Rubber rain boots for women, with a cotton lining"
- search "gym bag for men": "A 40 L gym bag with a separate shoe pocket"
- search "quiet desk fan": "Quiet desk fan that runs at 25 dB\""""


@dataclass(frozen=True)
class SellerEditor(ChatEditor):
    def request(
        self, query: str, listing: Listing, behaviors: Sequence[Behavior]
    ) -> tuple[str, dict[str, Any], dict[str, Behavior]]:
        """A model that sees only an excerpt is shown the sentences that bear on the missing words."""
        lacking = wanted(query, listing.title)
        if self.chat.endpoint.excerpt:
            parts = sentences(replace(listing, title="").text)
            parts.sort(key=lambda part: -len(stems(part) & lacking))
            listing = replace(listing, features=parts, description="")
        _, data, offered = super().request(query, listing, behaviors)
        data["title_lacks"] = [word for word in dict.fromkeys(words(query)) if stem(word) in lacking]
        return f"{TASK}\n\n{BRIEF}", data, offered

    @property
    def rewrites_whole(self) -> bool:
        return False
