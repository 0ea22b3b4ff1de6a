"""The notebooks' worked examples, and what they gave when their models' replies were recorded.

After a deliberate change to a prompt or a method, record them again with the real models: python tests/replay.py
"""

import json

from shelflab import globe, optagent
from shelflab.globe import SEED_HANDBOOK, plus
from shelflab.optagent.population import ranked
from shelflab.study.examples import FILE, QUERY, Examples

NOTE = "Recorded replies of SmolLM3-3B, the cross-encoder and flan-t5-large, on the model-written sample."


def train(examples, batches, **variant):
    steps = globe.train(batches, SEED_HANDBOOK, guarded=False, **examples.globe._asdict() | variant)
    edits = [[e.revision.listing.title, e.gain] for step in steps for e in step.episodes]
    return {"edits": edits, "handbook": json.loads(steps[-1].handbook.to_json())}


def evolve(examples, method):
    evolution = method(QUERY, examples.optagent)
    generations = [
        [[c.text, round(c.fitness, 6)] for c in ranked(population)[:5]] for population in evolution.generations
    ]
    return [generations, round(optagent.rescore(QUERY, [evolution.best.text], examples.optagent)[0], 6)]


def judge(examples):
    return optagent.ChatShopper(examples.chat("shopper")).judge(QUERY, examples.optagent.results(QUERY)[0], 0, "").label


RUNS = {
    "episode": lambda e: globe.play(e.slates[3], SEED_HANDBOOK, e.globe.editor, e.globe.ranker, guarded=False).gain,
    "globe": lambda e: train(e, e.batches),
    "globe_plus": lambda e: train(e, [e.slates], **plus.variant(*e.globe[:3], False)),
    "chat_shopper": judge,
    "optagent": lambda examples: evolve(examples, optagent.evolve),
    "optagent_plus": lambda examples: evolve(examples, optagent.evolve_plus),
}


def record(examples):
    results = {name: run(examples) for name, run in RUNS.items()}
    recorded = {
        "note": NOTE,
        "results": results,
        "replies": {key: examples.replies[key] for key in sorted(examples.asked)},
    }
    FILE.write_text(json.dumps(recorded, ensure_ascii=False, indent=0) + "\n", encoding="utf-8")


if __name__ == "__main__":
    record(Examples(live=True))
