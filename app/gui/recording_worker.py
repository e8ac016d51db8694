"""Queues the analysis and the export of the open file, with progress and cancellation."""

import shutil
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PyQt6.QtCore import QObject, Qt, pyqtSignal

from ...dsp.errors import InputError
from .recording_jobs import Analysis, AnalysisRequest, ExportRequest, analyse_file, export_files
from .subprocess_job import Progress, SubprocessJob

if TYPE_CHECKING:
    from ..live.listener_snapshot import ListenerSnapshot


class RecordingWorker(QObject):
    """Runs one job at a time. Call its methods from the GUI thread."""

    analysed = pyqtSignal(object)  # the Analysis
    exported = pyqtSignal(object)  # the directory
    failed = pyqtSignal(object)  # the exception
    _job_finished = pyqtSignal(object, object, object)  # the job, its future and its callback

    def __init__(self) -> None:
        super().__init__()
        self._jobs: list[SubprocessJob] = []  # unfinished, the oldest first
        self._analysis_job = SubprocessJob()
        self._cache: dict[AnalysisRequest, Analysis] = {}  # owned by the executor's thread
        self._executor = ThreadPoolExecutor(1, "recording")
        self._job_finished.connect(self._handle_result, Qt.ConnectionType.QueuedConnection)

    @property
    def progress(self) -> Progress | None:
        """That of the running job, or None if there is none."""
        return self._jobs[0].progress if self._jobs else None

    def start_analysis(self, request: AnalysisRequest) -> None:
        """Cancels the previous analysis, but no export."""
        self.cancel_analysis()
        self._analysis_job = self._submit_job(partial(self._analyse, request), self.analysed.emit)

    def start_export(
        self, request: ExportRequest, analysis_request: AnalysisRequest, snapshot: ListenerSnapshot
    ) -> None:
        """If the export fails or is cancelled, its directory is removed."""
        directory = request.directory
        try:
            directory.mkdir(parents=True)
        except OSError as error:
            self.failed.emit(InputError(f"cannot create {directory}: {error.strerror}"))
            return

        def export(job: SubprocessJob) -> Path:
            with ExitStack() as on_failure:
                on_failure.callback(shutil.rmtree, directory, ignore_errors=True)
                analysis = self._analyse(analysis_request, job)
                job.run(partial(export_files, request, analysis, snapshot))
                on_failure.pop_all()
            return directory

        self._submit_job(export, self.exported.emit)

    def cancel_analysis(self) -> None:
        self._analysis_job.cancel()

    def cancel_all(self) -> None:
        for job in self._jobs:
            job.cancel()

    def wait_for_jobs(self) -> None:
        self._executor.shutdown()

    def _analyse(self, request: AnalysisRequest, job: SubprocessJob) -> Analysis:
        if request not in self._cache:
            self._cache = {request: job.run(partial(analyse_file, request))}
        return self._cache[request]

    def _submit_job[Result](
        self, function: Callable[[SubprocessJob], Result], on_result: Callable[[Result], None]
    ) -> SubprocessJob:
        self._jobs.append(job := SubprocessJob())
        future = self._executor.submit(function, job)
        future.add_done_callback(lambda _: self._job_finished.emit(job, future, on_result))
        return job

    def _handle_result[Result](
        self, job: SubprocessJob, future: Future[Result], on_result: Callable[[Result], None]
    ) -> None:
        self._jobs.remove(job)
        if job.is_cancelled:
            return
        if error := future.exception():
            self.failed.emit(error)
        else:
            on_result(future.result())
