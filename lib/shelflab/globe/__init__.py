"""GLOBE: learn a handbook of field-scoped edits that raise a listing in a ranker."""

from shelflab.globe.episode import Draft, Editor, Episode, Ranker, Revision, edit, play
from shelflab.globe.handbook import SEED_HANDBOOK, Behavior, Handbook
from shelflab.globe.local_editor import LocalEditor, same_edits
from shelflab.globe.local_reflector import LocalReflector
from shelflab.globe.loop import (
    Moderator,
    NoModerator,
    Proposal,
    Reflector,
    Step,
    TwoStageModerator,
    evaluate,
    rerank,
    train,
)
from shelflab.globe.rankers import LocalRanker

__all__ = [
    "SEED_HANDBOOK",
    "Behavior",
    "Draft",
    "Editor",
    "Episode",
    "Handbook",
    "LocalEditor",
    "LocalRanker",
    "LocalReflector",
    "Moderator",
    "NoModerator",
    "Proposal",
    "Ranker",
    "Reflector",
    "Revision",
    "Step",
    "TwoStageModerator",
    "edit",
    "evaluate",
    "play",
    "rerank",
    "same_edits",
    "train",
]
