from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from operator import methodcaller
from pathlib import Path

import pytest

from cocktail_listener.app.gui.recording_jobs import AnalysisRequest, analyse_file
from cocktail_listener.app.gui.subprocess_job import SubprocessJob
from cocktail_listener.assets import DEMO
from cocktail_listener.dsp.errors import InputError

from ..live.fixtures import wait_until


def make_analysis_job(path):
    return partial(
        analyse_file, AnalysisRequest(path, None, None, False, None, None, frozenset(), ())
    )


def test_job_reports_progress_and_ignores_working_directory(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit('imported from the working directory')")
    monkeypatch.chdir(tmp_path)
    job = SubprocessJob()
    assert job.run(methodcaller("__call__", "Halfway", 0.5)) is None
    assert job.progress == ("Halfway", 0.5)


def test_job_raises_exception_of_child():
    with pytest.raises(InputError, match=r"missing\.wav"):
        SubprocessJob().run(make_analysis_job(Path("missing.wav")))


def test_cancel_interrupts_running_job():
    job = SubprocessJob()
    with ThreadPoolExecutor() as executor:
        future = executor.submit(job.run, make_analysis_job(DEMO))
        wait_until(lambda: job.progress.fraction)
        job.cancel()
    assert isinstance(future.exception(), CancelledError)
