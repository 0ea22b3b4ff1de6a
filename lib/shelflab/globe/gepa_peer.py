"""GEPA (arXiv 2507.19457), a general optimiser of prompts, run through its own package on GLOBE's roles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import gepa
import numpy as np

from shelflab.globe.chat import ChatReflector
from shelflab.globe.episode import Editor, Ranker
from shelflab.globe.handbook import Handbook
from shelflab.globe.loop import Reflector, credited, curate, evaluate
from shelflab.globe.plus import winner_alone
from shelflab.types import Slate

MOST_ROUNDS = 40  # a round that repeats earlier requests costs nothing, so a budget alone may never end


@dataclass
class Adapter:
    """GEPA's candidate is a handbook, as JSON. GLOBE's Reflector proposes the next one."""

    editor: Editor
    ranker: Ranker
    reflector: Reflector
    guarded: bool
    alone: bool  # whether one proposal takes the place of the handbook's behaviors, or all of them join it
    error: Exception | None = None

    def evaluate(self, batch: list[Slate], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        episodes = evaluate(batch, Handbook.from_json(candidate["handbook"]), self.editor, self.ranker, self.guarded)
        scores = np.nan_to_num([episode.gain for episode in episodes]).tolist()
        return gepa.EvaluationBatch(episodes, scores, episodes if capture_traces else None)

    def make_reflective_dataset(self, candidate: dict[str, str], played: Any, components: list[str]) -> dict:
        return {"handbook": [{"episode": episode} for episode in played.trajectories if not episode.failed]}

    def propose_new_texts(self, candidate: dict[str, str], evidence: dict, components: list[str]) -> dict[str, str]:
        episodes = [row["episode"] for row in evidence["handbook"]]
        handbook = credited(Handbook.from_json(candidate["handbook"]), episodes)
        reflector = self.reflector
        if self.alone and isinstance(reflector, ChatReflector):  # no work goes on proposals that are not used
            reflector = replace(reflector, draws=1, repairs=False)
        try:
            proposals = reflector.propose(handbook, episodes)
        except Exception as error:  # GEPA would only log it, and go on without the proposal
            self.error = error
            raise
        new = winner_alone(curate(handbook, proposals[:1]), handbook) if self.alone else curate(handbook, proposals)
        return {"handbook": new.to_json()}


def optimise(
    start: Handbook,
    adapter: Adapter,
    slates: Sequence[Slate],
    minibatch: int,
    validation: int,
    seed: int,
    enough: Callable[[Handbook], bool],
) -> None:
    """Run GEPA. Before each round, `enough` is shown its best handbook so far, and says whether to stop."""
    validation = max(1, min(validation, len(slates) // 3))

    def stop(state: Any) -> bool:
        if adapter.error:
            raise adapter.error
        best = state.program_candidates[int(np.argmax(state.program_full_scores_val_set))]
        return enough(Handbook.from_json(best["handbook"])) or state.i >= MOST_ROUNDS

    gepa.optimize(
        {"handbook": start.to_json()},
        trainset=list(slates[validation:] or slates),
        valset=list(slates[:validation]),
        adapter=adapter,  # type: ignore[arg-type]
        skip_perfect_score=False,
        reflection_minibatch_size=min(minibatch, max(1, len(slates) - validation)),
        stop_callbacks=stop,  # type: ignore[arg-type]
        logger=SimpleNamespace(log=lambda message: None),
        seed=seed,
    )
