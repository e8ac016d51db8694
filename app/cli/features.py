"""`cocktail features`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from . import options
from .batch import exit_on_failure, run_and_report


def features(
    sources: Annotated[
        list[Path], Argument(metavar="FILES...", help="Recordings, or directories of them.")
    ],
    output_directory: Annotated[
        Path, Option("--out", metavar="DIR", help="For the .npz files. An earlier run is resumed.")
    ],
    interval_s: Annotated[
        float,
        Option("--every", metavar="SECONDS", help="The interval between images and vote maps."),
    ] = 0.256,
    channels: options.Channels = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Write auditory spectrograms, images, votes, F0 and formants as .npz files."""
    from ...dsp.formats.atomic_write import create_output_directory
    from ..offline.feature_batch import plan_feature_files
    from ..offline.feature_file import FeatureSettings, write_features

    settings = FeatureSettings(interval_s, options.parse_channels(channels))
    targets = plan_feature_files(sources, output_directory)
    tasks = {path: partial(write_features, path, targets[path], settings) for path in targets}
    with ExitStack() as stack:
        for directory in sorted({target.parent for target in targets.values()}):
            stack.enter_context(create_output_directory(directory))
        outcomes = run_and_report(tasks, jobs, scheduler)
    written, skipped, failed = map([one.result for one in outcomes].count, (True, False, None))
    echo(f"{written} written, {skipped} up to date, {failed} failed")
    exit_on_failure(outcomes)
