"""Runs one task per file through joblib: on this machine's cores, or on a Dask cluster."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ...dsp.errors import InputError
from ...dsp.formats.atomic_write import atomic_write

WORKER_TIMEOUT_S = 60  # for a cluster that starts its workers on demand
AUDIO_EXTENSIONS = {
    *(".wav", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".ogg", ".oga", ".opus", ".mp3"),
    *(".m4a", ".mp4", ".mov", ".mka", ".mkv", ".webm"),
}

type Task[Result] = Callable[[Callable[[str], None]], Result]
"""A picklable callable. Its one argument is the function that it reports warnings to."""


@dataclass(frozen=True)
class Outcome[Result]:
    """What one task returned, or the message of the exception that it raised."""

    source: Path
    result: Result | None
    warnings: tuple[str, ...]
    error: str | None = None


def find_recordings(directory: Path) -> list[Path]:
    """List the audio and video files under `directory`, sorted, without hidden ones."""
    paths = [
        path
        for path in sorted(directory.rglob("*"))
        if path.suffix.lower() in AUDIO_EXTENSIONS and not path.is_dir()
        if not any(part.startswith(".") for part in path.relative_to(directory).parts)
    ]
    if not paths:
        raise InputError(f"{directory} contains no audio files")
    return paths


def run_batch[Result](
    tasks: Mapping[Path, Task[Result]], jobs: int | None = None, scheduler: str | None = None
) -> Iterator[Outcome[Result]]:
    """Yield each task's outcome in order of completion. A task that raises stops no other.

    Args:
        tasks: The task for each source file.
        jobs: The number of local processes; one per core by default.
        scheduler: The address of a Dask scheduler to use instead of local processes.
    """
    from joblib import Parallel, delayed, effective_n_jobs

    with _use_cluster(scheduler) if scheduler else nullcontext():
        process_count = -1 if scheduler else min(effective_n_jobs(jobs or -1), len(tasks) or 1)
        parallel = Parallel(process_count, return_as="generator_unordered")
        yield from parallel(delayed(_run_task)(source, task) for source, task in tasks.items())


def write_results(path: Path, outcomes: Iterable[Outcome[Mapping[str, object]]]) -> None:
    """Write a CSV file with the columns `file`, each key of the results, `warnings`, `error`."""
    outcomes = list(outcomes)
    keys = dict.fromkeys(key for outcome in outcomes for key in outcome.result or ())
    with (
        atomic_write(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        writer = csv.DictWriter(file, ["file", *keys, "warnings", "error"])
        writer.writeheader()
        for outcome in outcomes:
            messages = {"warnings": "; ".join(outcome.warnings), "error": outcome.error}
            writer.writerow({"file": outcome.source, **(outcome.result or {}), **messages})


def _run_task[Result](source: Path, task: Task[Result]) -> Outcome[Result]:
    warnings: list[str] = []
    try:
        return Outcome(source, task(warnings.append), tuple(warnings))
    except InputError as error:
        return Outcome(source, None, tuple(warnings), str(error))
    except Exception as error:
        return Outcome(source, None, tuple(warnings), f"{source}: {error!r}")


@contextmanager
def _use_cluster(scheduler: str) -> Iterator[None]:
    from joblib import parallel_config

    try:
        from dask.distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install the package's `dask` extra") from error
    try:
        client = Client(scheduler)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
    try:
        with client, parallel_config("dask", wait_for_workers_timeout=WORKER_TIMEOUT_S):
            yield
    except TimeoutError as error:
        raise InputError(f"no worker joined the Dask cluster at {scheduler}") from error
