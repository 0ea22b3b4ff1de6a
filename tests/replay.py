"""A small run of each loop on the bundled sample, against recorded model replies.

After a deliberate change to a prompt or a method, record them again with the real models: python tests/replay.py
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

from shelflab import globe, optagent
from shelflab.data import public
from shelflab.data.types import Slate
from shelflab.globe.chat import ChatOverlap, ChatReflector
from shelflab.globe.chat_editor import ChatEditor
from shelflab.models.cache import digest
from shelflab.models.chat import Chat
from shelflab.models.pretrained import FLAN_LARGE
from shelflab.profiles import load_settings

FILE = Path(__file__).parent / "data/recorded_runs.json"
NOTE = "Recorded replies of SmolLM3-3B, the cross-encoder and flan-t5-large, on the model-written sample."
SAMPLE = public.sample()
LISTINGS = list(SAMPLE.listings.values())


@dataclass
class Tape:
    """Answers by request. Only a `live` tape asks a model."""

    replies: dict = field(default_factory=dict)
    live: bool = False
    asked: set = field(default_factory=set)

    def answer(self, request, call):
        self.asked.add(key := digest(request)[:16])
        if self.live:
            self.replies[key] = call()
        assert key in self.replies, f"This request was not recorded: {request}"
        return self.replies[key]


class TapedChat(Chat):
    def __init__(self, role, tape):
        super().__init__(role, load_settings().models["smollm3"])
        self.tape = tape

    def ask(self, task, data, reply, temperature=0, sample=0, **options):
        def live():
            return Chat.ask(self, task, data, reply, temperature=temperature, sample=sample, **options).model_dump()

        return reply(**self.tape.answer([self._body(task, data, reply, temperature, ""), sample], live))


@dataclass
class TapedRanker:
    tape: Tape

    def rank(self, query, listings):
        return self.tape.answer([query, [x.text for x in listings]], lambda: globe.LocalRanker().rank(query, listings))


class TapedShopper(optagent.LocalShopper):
    def __init__(self, tape):
        self.tape = tape

    def chances(self, query, listing, temperature):
        def live():
            return [round(x, 4) for x in optagent.LocalShopper(FLAN_LARGE).chances(query, listing, temperature)]

        return self.tape.answer([query, listing.text, temperature], live)


def train_a_handbook(tape):
    engine = optagent.BM25(LISTINGS)
    pages = [(q.text, tuple(engine.search(q.text, 6))) for q in SAMPLE.queries if q.segment != "need"]
    slates = [Slate(query, page, 3) for query, page in pages if len(page) == 6][:20]
    editor = ChatEditor(TapedChat("editor", tape), faithful=False)
    reflector = ChatReflector(TapedChat("reflector", tape))
    moderator = globe.TwoStageModerator(ChatOverlap(TapedChat("moderator", tape)))
    roles = editor, TapedRanker(tape), reflector, moderator
    steps = globe.train([slates[:10], slates[10:]], globe.SEED_HANDBOOK, *roles, guarded=False)
    edits = [[e.revision.listing.title, e.gain] for step in steps for e in step.episodes]
    return {"edits": edits, "handbook": json.loads(steps[-1].handbook.to_json())}


def evolve_a_query(tape):
    rewriter, rules = optagent.ChatRewriter(TapedChat("rewriter", tape)), optagent.Rules(page_size=4, mutation=0.5)
    roles = optagent.Roles(optagent.BM25(LISTINGS), TapedShopper(tape), rewriter, rules=rules)
    evolution = optagent.evolve("water bottle without straw", roles)
    return [[[c.text, round(c.fitness, 6)] for c in population] for population in evolution.generations]


RUNS = {"globe": train_a_handbook, "optagent": evolve_a_query}

if __name__ == "__main__":
    recorded = {"note": NOTE}
    for name, run in RUNS.items():
        result = run(tape := Tape(live=True))
        recorded[name] = {"result": result, "replies": dict(sorted(tape.replies.items()))}
    FILE.write_text(json.dumps(recorded, ensure_ascii=False, indent=0) + "\n", encoding="utf-8")
