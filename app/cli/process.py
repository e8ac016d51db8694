"""`cocktail process`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from ...assets import DEFAULT_EXTRACTOR
from ...dsp.errors import InputError
from . import options
from .batch import exit_on_failure, run_and_report
from .messages import warn
from .progress import progress_bars

if TYPE_CHECKING:
    from ..offline.processing_plan import OutputPaths, ProcessSettings
    from ..offline.source import ProgressCallback

RESULTS_NAME = "results.csv"


def process(
    source: Annotated[
        Path, Argument(metavar="IN", help="A two-channel recording, or a directory of them.")
    ],
    output: Annotated[
        Path | None,
        Argument(metavar="[OUT]", help="For the listener's output; a directory if IN is one."),
    ] = None,
    attend: options.Attend = None,
    mute: options.Mute = None,
    focus: options.Focus = 1.0,
    bypass: options.Bypass = False,
    extractor: options.Extractor = DEFAULT_EXTRACTOR,
    geometry: options.Geometry = None,
    channels: options.Channels = None,
    swap_ears: options.SwapEars = None,
    voices: options.Voices = None,
    stems: Annotated[
        Path | None,
        Option("--stems", metavar="DIR", help="Write a WAV file per speaker, and the residual."),
    ] = None,
    labels: Annotated[
        list[Path] | None,
        Option(
            "--labels",
            metavar="FILE",
            help="Write who spoke when: .rttm, .TextGrid or .txt (Audacity). Repeatable.",
        ),
    ] = None,
    speaker_count: Annotated[
        int | None,
        Option(
            "--speakers",
            metavar="N",
            min=1,
            help="The number of speakers, for stems, labels and the plot.",
            show_default="estimated",
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        Option("--plot", metavar="FILE.png", help="Draw the speakers, the votes and the image."),
    ] = None,
    events: options.Events = None,
    steer: Annotated[
        Path | None,
        Option("--steer", metavar="EVENTS", help="Replay the attention in an event log."),
    ] = None,
    rear_channels: options.RearChannels = None,
    audiogram: options.Audiogram = None,
    listener_id: options.ListenerId = None,
    compression: options.Compression = True,
    calibration: options.Calibration = None,
    processor: options.Processor = None,
    csv_path: options.Csv = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Write a recording's processed audio, its stems, or labels of who spoke when."""
    from ...dsp.formats.atomic_write import check_extension
    from ..offline.processing_plan import OutputPaths, ProcessSettings

    if not (output or stems or labels or plot or events):
        raise InputError("Nothing to write: give OUT, --stems, --labels, --plot or --events.")
    if steer and (attend or mute):
        raise InputError("--steer replays the attention, so it excludes --attend and --mute.")
    if (attend or mute or steer) and not (output or plot or events):
        raise InputError("--attend, --mute and --steer do not change stems or labels: give OUT.")
    if speaker_count and not (stems or labels or plot):
        raise InputError("--speakers needs --stems, --labels or --plot.")
    if csv_path and not source.is_dir():
        raise InputError(f"--csv needs a directory of recordings, got {source}")
    if events:
        from ..events import validate_event_log_path

        validate_event_log_path(events, overwrite=True)
    check_extension(csv_path, "results (CSV)", [".csv"])
    outputs = OutputPaths(output, stems, labels or (), plot, events)
    settings = ProcessSettings(
        attend=options.parse_targets(attend),
        mute=options.parse_targets(mute),
        focus=focus,
        bypass=bypass,
        extractor=extractor,
        steer=steer,
        speaker_count=speaker_count,
        voices=voices,
        geometry=geometry,
        channels=options.parse_channels(channels),
        rear_channels=options.parse_channels(rear_channels),
        swap_ears=bool(swap_ears),
        audiogram=audiogram,
        listener_id=listener_id,
        compression=compression,
        calibration_db=calibration,
        processor=processor,
    )
    if source.is_dir():
        directory = output or stems
        csv_path = csv_path or (directory and directory / RESULTS_NAME)
        _process_directory(source, outputs, settings, csv_path, jobs, scheduler)
    else:
        _process_file(source, outputs, settings)


def _process_file(source: Path, outputs: OutputPaths, settings: ProcessSettings) -> None:
    from ..offline.processing_plan import check_plan

    check_plan({source: outputs}, settings)
    with _show_stages() as on_progress:
        from ..offline.processing import process_file

        report = process_file(source, outputs, settings, warn, on_progress)
    for line in report.describe(settings):
        echo(line)


def _process_directory(
    directory: Path,
    outputs: OutputPaths,
    settings: ProcessSettings,
    csv_path: Path | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    from ...dsp.formats.atomic_write import atomic_write, create_output_directory
    from ..offline.batch import write_results
    from ..offline.processing import process_to_row
    from ..offline.processing_plan import check_plan, plan_directory

    plan = plan_directory(directory, outputs)
    check_plan(plan, settings, csv_path)
    tasks = {path: partial(process_to_row, path, plan[path], settings) for path in plan}
    files = [csv_path, *(path for paths in plan.values() for path in (*paths.files, paths.stems))]
    with ExitStack() as stack:
        for parent in sorted({path.parent for path in files if path}):
            stack.enter_context(create_output_directory(parent))
        temporary_csv_path = csv_path and stack.enter_context(atomic_write(csv_path))
        outcomes = run_and_report(tasks, jobs, scheduler)
        if temporary_csv_path:
            write_results(temporary_csv_path, outcomes)
    failed = sum(bool(outcome.error) for outcome in outcomes)
    location = f"; results in {csv_path}" if csv_path else ""
    echo(f"{len(outcomes) - failed} processed, {failed} failed{location}")
    exit_on_failure(outcomes)


@contextmanager
def _show_stages() -> Iterator[ProgressCallback]:
    with progress_bars() as progress:
        task = progress.add_task("Starting (the first run compiles the kernels)", total=None)

        def update(stage: str, fraction: float) -> None:
            if not fraction:
                progress.reset(task, description=stage, total=1)
            progress.update(task, completed=fraction)

        yield update
