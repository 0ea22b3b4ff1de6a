"""Prompt Opt., the baseline: one prompt with no field scope, revised after each batch."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shelflab.globe.chat import ChatReflector, ChatReviser
from shelflab.globe.episode import Editor, Episode, Ranker
from shelflab.globe.handbook import SEED_HANDBOOK, Behavior, Handbook
from shelflab.globe.loop import Reflector, Step, evaluate
from shelflab.types import FIELDS, Slate

Reviser = Callable[[str, Sequence[Episode], Sequence[tuple[str, float]]], str]
START = "\n".join(behavior.instruction for behavior in SEED_HANDBOOK.behaviors)  # the prompt before training


def as_handbook(prompt: str) -> Handbook:
    """To an editor, a monolithic prompt is a single behavior that may touch every field."""
    return Handbook((Behavior("P", "The prompt", prompt, FIELDS),))


@dataclass(frozen=True)
class LineReviser:
    """Revise a prompt with a Reflector, which sees each line as a behavior used in every episode."""

    reflector: Reflector

    def __call__(self, prompt: str, episodes: Sequence[Episode], history: Sequence[tuple[str, float]]) -> str:
        lines = {str(n): line for n, line in enumerate(prompt.splitlines())}
        tried = {line for earlier, _ in history for line in earlier.splitlines()} - set(lines.values())
        behaviors = [Behavior(name, "", line, FIELDS) for name, line in lines.items()]
        behaviors += [Behavior(line, "", line, FIELDS, active=False) for line in sorted(tried)]
        shared = [replace(e, revision=replace(e.revision, behaviors=tuple(lines))) for e in episodes]
        for proposal in self.reflector.propose(Handbook(tuple(behaviors)), shared):
            lines[proposal.replaces or str(len(lines))] = proposal.instruction
        return "\n".join(lines.values())


def reviser(reflector: Reflector) -> Reviser:
    """Whoever reflects for GLOBE revises for Prompt Opt."""
    return ChatReviser(reflector.chat) if isinstance(reflector, ChatReflector) else LineReviser(reflector)


def optimise_prompt(
    batches: Iterable[Sequence[Slate]],
    validation: Sequence[Slate],
    prompt: str,
    editor: Editor,
    ranker: Ranker,
    revise: Reviser,
    guarded: bool = True,
) -> list[Step]:
    """Each round revises the best prompt so far, and keeps the revision if it wins on `validation`."""

    def scored(text: str) -> tuple[str, float]:
        gains = [e.gain for e in evaluate(validation, as_handbook(text), editor, ranker, guarded) if not e.failed]
        return text, float(np.mean(gains or [0]))

    history, steps = [scored(prompt)], []
    for batch in batches:
        episodes = evaluate(batch, as_handbook(prompt), editor, ranker, guarded)
        history.append(scored(revise(prompt, [e for e in episodes if not e.failed], history)))
        prompt = max(history, key=lambda entry: entry[1])[0]
        steps.append(Step(episodes, as_handbook(prompt)))
    return steps
