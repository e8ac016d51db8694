"""`cocktail train`."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from ...dsp.errors import InputError
from .extras import require_extra


class RecipeName(StrEnum):
    AVERAGE_HEAD = "average-head"
    EXTRACTOR = "extractor"
    LARGE_EXTRACTOR = "large-extractor"
    TRACK_EXTRACTOR = "track-extractor"
    TALKER_DETECTOR = "filtering"
    SPEAKER_NETWORK = "naming"


def train(
    name: Annotated[
        RecipeName, Argument(metavar="NETWORK", help="Which of the shipped files to make.")
    ],
    corpus_root: Annotated[
        Path, Option("--corpus", metavar="DIR", help="Speech, heads, rooms and noise.")
    ],
    runs_directory: Annotated[
        Path, Option("--runs", metavar="DIR", help="For checkpoints. An existing run resumes.")
    ] = Path("runs"),
    step_count: Annotated[
        int | None, Option("--steps", min=1, show_default="the recipe's, unless --minutes is given")
    ] = None,
    minutes: Annotated[
        float | None, Option(min=0, help="Fit the learning-rate schedule into this much time.")
    ] = None,
    learning_rate: Annotated[float | None, Option(min=0, show_default="the recipe's")] = None,
    initial_weights: Annotated[
        Path | None,
        Option("--start-from", exists=True, dir_okay=False, help="Fine-tune this model file."),
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    use_gpu: Annotated[
        bool, Option("--gpu", help="Train on an NVIDIA GPU, in larger batches.")
    ] = False,
    worker_count: Annotated[
        int | None,
        Option(
            "--workers",
            min=0,
            help="Processes that simulate scenes.",
            show_default="0; with --gpu, all cores but one",
        ),
    ] = None,
) -> None:
    """Train one of the networks from a corpus directory."""
    require_extra("train", "torch", "onnx", "onnxscript")
    if minutes is not None and not math.isfinite(minutes):
        raise InputError(f"--minutes must be finite, got {minutes}")
    from ...models.training.device import DeviceConfig
    from ...models.training.loop import Run
    from ...models.training.recipes import RECIPES

    recipe = RECIPES[name]
    run = Run(
        directory=runs_directory / (f"{name}-seed-{seed}" if seed else name),
        step_count=step_count or (recipe.step_count if minutes is None else None),
        learning_rate=recipe.learning_rate if learning_rate is None else learning_rate,
        seed=seed,
        initial_weights=initial_weights,
        device_config=(
            DeviceConfig.with_gpu(worker_count)
            if use_gpu
            else DeviceConfig("cpu", worker_count or 0)
        ),
        time_limit_s=math.inf if minutes is None else 60 * minutes,
    )
    echo(f"Wrote {recipe.train(corpus_root, run)}")
