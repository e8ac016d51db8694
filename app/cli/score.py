"""`cocktail score`."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from . import options
from .batch import exit_on_failure, run_and_report
from .extras import require_extra
from .messages import warn

if TYPE_CHECKING:
    from ..offline.scoring import Scores


def score(
    output: Annotated[
        Path,
        Argument(
            metavar="OUTPUT",
            help="The recording to score, as from `cocktail process`, or a directory of them.",
        ),
    ],
    reference: Annotated[
        Path,
        Argument(
            metavar="TRUTH",
            help="The talker alone, as from `cocktail mix --truth`, or a directory of them.",
        ),
    ],
    mixture: Annotated[
        Path | None,
        Option(
            "--mixture",
            metavar="PATH",
            help="The unprocessed recording, or a directory of them, to give the gain.",
        ),
    ] = None,
    skip_s: Annotated[
        float,
        Option("--skip", metavar="SECONDS", help="Omit the start, while the listener settles."),
    ] = 0.0,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    audiogram: options.Audiogram = None,
    listener_id: options.ListenerId = None,
    compression: options.Compression = True,
    calibration_db: options.Calibration = None,
    csv_path: options.Csv = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure SI-SDR and STOI, and with an audiogram HASPI, HASQI and MBSTOI."""
    from ...dsp.errors import InputError
    from ...dsp.formats.atomic_write import check_extension, check_outputs
    from ..offline import scoring
    from ..offline.batch import Outcome, find_recordings, write_results

    check_extension(csv_path, "results (CSV)", [".csv"])
    check_outputs([csv_path] if csv_path else [], [audiogram])
    config = scoring.ScoringConfig(skip_s)
    if audiogram:
        from ..hearing_aid import load_fitting

        require_extra("metrics", "clarity")
        fitting = load_fitting(audiogram, compression, calibration_db, listener_id=listener_id)
        config = replace(config, fitting=fitting)
        for message in fitting.warnings if fitting else ():
            warn(message)

    if output.is_dir():
        for directory in filter(None, (reference, mixture)):
            if not directory.is_dir():
                raise InputError(f"{directory} must be a directory, since {output} is one")
        tasks = {
            path: partial(scoring.score_scene, path, (output, reference, mixture), config)
            for path in find_recordings(output)
        }
        outcomes = run_and_report(tasks, jobs, scheduler)
    else:
        scores = scoring.score_files(output, reference, mixture, config, warn)
        outcomes = [Outcome(output, scores, ())]

    if results := [outcome.result for outcome in outcomes if outcome.result]:
        mean = scoring.average_scores(results)
        if output.is_dir() and not as_json:
            echo(f"Mean of {len(results)} of {len(outcomes)} recordings:")
        echo(json.dumps(mean) if as_json else _format_table(mean))
    if csv_path:
        rows = [
            Outcome(one.source, scoring.flatten_scores(one.result or {}), one.warnings, one.error)
            for one in outcomes
        ]
        write_results(csv_path, rows)
    exit_on_failure(outcomes)


def _format_table(scores: Scores) -> str:
    indices = [metric for metric in scores["output"] if metric != "si_sdr_db"]
    lines = [f"{'':8}{'SI-SDR':>9}" + "".join(f"{metric.upper():>9}" for metric in indices)]
    for name, row in scores.items():
        sign = "+" if name == "gain" else "-"
        cells = "".join(f"{row[metric]:{sign}9.3f}" for metric in indices)
        lines.append(f"{name:8}{row['si_sdr_db']:{sign}6.1f} dB{cells}")
    return "\n".join(lines)
