"""Every experiment that calls a chat model, at a tiny size: python chat_study.py URL OUT"""

import sys
from unittest.mock import patch

from shelflab.spending import GLOBE, OPTAGENT
from shelflab.study.notebook import Study

SIZES = {
    "batches": 2,
    "long_batches": 3,
    "batch_size": 6,
    "dev_episodes": 4,
    "test_episodes": 3,
    "held_out_episodes": 3,
}
SIZES |= {"test_queries": 2, "page_size": 2, "population": 3, "generations": 2}
CONNECTIONS = 8
GLOBES = ["training", "main", "course", "case_study", "transfer", "backbones", "controls", "replay"]
GLOBES += ["efficiency", "gepa_peer", "ideas"]
EXPERIMENTS = [f"globe_{name}" for name in GLOBES]
EXPERIMENTS += [
    f"optagent_{name}"
    for name in ("comparison", "plus", "ablations", "agreement", "reasoning", "noise", "confirmation")
]


def chat_study(url, out, budget=100, **endpoint):
    model = {"base_url": url, "key_variable": "STUDY_KEY", "connections": CONNECTIONS}
    model |= {"input_price": 1, "output_price": 1} | endpoint
    return Study(
        models={name: model | {"model": name} for name in ("main", "other")},
        **dict.fromkeys(GLOBE + OPTAGENT, "main") | SIZES,
        held_out_rankers=["other"],
        backbones=["main", "other"],
        held_out_judge="other",
        guard=False,
        budget=budget,
        out=str(out),
    )


def all_records(study):
    """The controls use the guard whatever the settings say, and its model is large."""
    with patch("shelflab.guard._objections", lambda *edit: iter([])):
        return {(name, part): frame for name in EXPERIMENTS for part, frame in study.run(name).items()}


if __name__ == "__main__":
    all_records(chat_study(*sys.argv[1:]))
