"""The notebooks' worked examples: real roles on the bundled sample, whose models' replies were recorded.

So an example needs no large download, and reads the same on any computer. CI replays the same requests, and fails if
today's code makes another. After a deliberate change, `python tests/replay.py` records them again.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from IPython.display import HTML

from shelflab import globe, optagent
from shelflab.cast import GlobeRoles
from shelflab.data import public
from shelflab.errors import ShelflabError
from shelflab.globe.chat import ChatOverlap, ChatReflector
from shelflab.globe.chat_editor import ChatEditor
from shelflab.models.cache import digest
from shelflab.models.chat import Chat
from shelflab.models.pretrained import FLAN_LARGE
from shelflab.optagent.lexicon import Lexicon
from shelflab.profiles import load_settings
from shelflab.types import Listing, Slate

FILE = Path(__file__).with_name("recorded_replies.json")
QUERY = "water bottle without straw"


class Examples:
    """With `live`, the models are asked, which takes minutes and a 6 GB download."""

    def __init__(self, live: bool = False) -> None:
        self.live, self.sample = live, public.sample()
        self.replies: dict[str, Any] = {} if live else json.loads(FILE.read_bytes())["replies"]
        self.asked: set[str] = set()
        self.talks: list[tuple[str, str, str]] = []  # a role, its prompt and its reply
        listings = list(self.sample.listings.values())
        engine, lexicon = optagent.BM25(listings), Lexicon(listings)
        pages = [(q.text, tuple(engine.search(q.text, 6))) for q in self.sample.queries if q.segment != "need"]
        self.slates = [Slate(query, page, 3) for query, page in pages if len(page) == 6][:20]
        self.batches = [self.slates[:10], self.slates[10:]]
        editor, reflector = ChatEditor(self.chat("editor"), faithful=False), ChatReflector(self.chat("reflector"))
        moderator = globe.TwoStageModerator(ChatOverlap(self.chat("moderator")))
        self.globe = GlobeRoles(editor, _Ranker(self), reflector, moderator)
        rewriter, rules = optagent.ChatRewriter(self.chat("rewriter")), optagent.Rules(page_size=4, mutation=0.5)
        self.optagent = optagent.Roles(engine, _Shopper(self), rewriter, rules=rules, lexicon=lexicon)

    def chat(self, role: str) -> Chat:
        return _Chat(role, self)

    def answer(self, request: object, ask: Callable[[], Any]) -> Any:
        self.asked.add(key := digest(request)[:16])
        if key not in self.replies:
            if not self.live:
                raise ShelflabError("No reply to this request was recorded. To ask the model, set live = True.")
            self.replies[key] = ask()
        return self.replies[key]

    def show(self, role: str, about: str = "") -> HTML:
        """One of a role's prompts that holds the text `about`, and its reply."""
        found = [talk[1:] for talk in self.talks if talk[0] == role and about in talk[1]]
        prompt, reply = min(found, default=("This role was not asked.", ""))
        titles = f"The {role}'s prompt", f"{'Live' if self.live else 'Recorded'} reply of SmolLM3-3B"
        style = "white-space:pre-wrap;border-left:3px solid #999;padding-left:.8em;margin:.3em 0 .8em"
        texts = zip(titles, (prompt, reply), strict=True)
        return HTML("".join(f'<b>{title}</b><pre style="{style}">{escape(text)}</pre>' for title, text in texts))


class _Chat(Chat):
    def __init__(self, role: str, examples: Examples) -> None:
        super().__init__(role, load_settings().models["smollm3"])
        self.examples = examples

    def ask(self, task: str, data: Mapping[str, object], reply: Any, **options: Any) -> Any:
        body = self._body(task, data, reply, options.get("temperature", 0), "")
        request = [body, options.get("sample", 0)]
        answer = self.examples.answer(request, lambda: Chat.ask(self, task, data, reply, **options).model_dump())
        prompt = "\n\n".join(message["content"] for message in body["messages"])
        self.examples.talks.append((self.role, prompt, json.dumps(answer, indent=1, ensure_ascii=False)))
        return reply(**answer)


class _Ranker:
    def __init__(self, examples: Examples) -> None:
        self.examples = examples

    def rank(self, query: str, listings: Sequence[Listing]) -> list[int]:
        request = [query, [listing.text for listing in listings]]
        return self.examples.answer(request, lambda: globe.LocalRanker().rank(query, listings))


class _Shopper(optagent.LocalShopper):
    def __init__(self, examples: Examples) -> None:
        self.examples = examples

    def chances(self, query: str, listing: Listing, temperature: float) -> Sequence[float]:
        def ask() -> list[float]:
            return [round(p, 4) for p in optagent.LocalShopper(FLAN_LARGE).chances(query, listing, temperature)]

        return self.examples.answer([query, listing.text, temperature], ask)
