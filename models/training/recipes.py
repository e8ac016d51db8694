"""The trainer and default hyperparameters behind each shipped file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .average_head import write_average_head
from .extractor import train as extractor
from .loop import Run
from .speaker import train as speaker
from .talker_detector import train as talker_detector


class Recipe(NamedTuple):
    train: Callable[[Path, Run], Path]  # from the corpus directory to the file for `assets/`
    step_count: int = 0
    learning_rate: float = 0.0


def _make_extractor_recipe(config: extractor.ExtractorConfig, learning_rate: float) -> Recipe:
    return Recipe(partial(extractor.train_extractor, config=config), 24_000, learning_rate)


RECIPES = {
    "average-head": Recipe(write_average_head),
    "extractor": _make_extractor_recipe(extractor.SMALL_EXTRACTOR, 3e-3),
    "large-extractor": _make_extractor_recipe(extractor.LARGE_EXTRACTOR, 2.5e-3),
    "track-extractor": _make_extractor_recipe(extractor.TRACK_EXTRACTOR, 4e-3),
    "filtering": Recipe(
        talker_detector.train_filtering, talker_detector.STEPS, talker_detector.LEARNING_RATE
    ),
    "naming": Recipe(speaker.train_naming, speaker.STEPS, speaker.LEARNING_RATE),
}
