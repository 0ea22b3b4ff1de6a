"""GLOBE's roles and episodes, as the settings name them."""

from dataclasses import dataclass
from functools import partial

from shelflab import globe
from shelflab.data import splits
from shelflab.globe.chat import ChatOverlap, ChatReflector
from shelflab.globe.chat_editor import ChatEditor
from shelflab.globe.rankers import ChatRanker
from shelflab.models.local import SCORERS
from shelflab.profiles import GlobeSettings
from shelflab.study import inputs


@dataclass(frozen=True)
class Cast:
    editor: globe.Editor
    ranker: globe.Ranker
    reflector: globe.Reflector
    moderator: globe.Moderator


def editor(settings: GlobeSettings) -> globe.Editor:
    chat = partial(ChatEditor, faithful=settings.guard)
    return inputs.role("editor", settings.editor, settings, chat, {"local": globe.LocalEditor})


def ranker(name: str, settings: GlobeSettings) -> globe.Ranker:
    return inputs.role("ranker", name, settings, ChatRanker, {m: partial(globe.LocalRanker, m) for m in SCORERS})


def roles(settings: GlobeSettings) -> Cast:
    return Cast(
        editor(settings),
        ranker(settings.ranker, settings),
        inputs.role("reflector", settings.reflector, settings, ChatReflector, {"local": globe.LocalReflector}),
        inputs.role(
            "moderator",
            settings.moderator,
            settings,
            lambda chat: globe.TwoStageModerator(ChatOverlap(chat)),
            {"local": lambda: globe.TwoStageModerator(globe.same_edits)},
        ),
    )


def episodes(settings: GlobeSettings) -> splits.Splits:
    developing = settings.query_split == "development"
    sizes = settings.test_episodes if developing else settings.dev_episodes, settings.test_episodes
    if settings.globe_data == "egeo" and not settings.queries:
        found = splits.split_egeo(*sizes)
    else:
        found = splits.split(inputs.dataset(settings.globe_data, settings), *sizes)
    return found.without_test(settings.dev_episodes) if developing else found
