import csv
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer import Exit

from cocktail_listener.app.cli.score import score
from cocktail_listener.app.hearing_aid import load_fitting
from cocktail_listener.app.listener import Listener
from cocktail_listener.app.offline.scoring import ScoringConfig, score_files
from cocktail_listener.dsp.errors import InputError

SAMPLE_RATE = 16_000


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def speech(clips):
    return np.stack([clip[: 2 * SAMPLE_RATE] for clip in clips[:2]], axis=1)


@pytest.fixture
def noise(speech):
    return np.random.default_rng(0).normal(0, speech.std(axis=0), speech.shape)


def write_wav(name, samples, sample_rate=SAMPLE_RATE):
    path = Path(f"{name}.wav")
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, sample_rate, "FLOAT")
    return path


def score_output(output, reference, skip_s=0.0):
    return score_files(output, reference, None, ScoringConfig(skip_s), pytest.fail)["output"]


def test_score_reports_gain_over_front_microphones(speech, noise, capsys):
    mixture = write_wav("mix", np.hstack([speech + noise, noise]))
    files = write_wav("out", speech + noise / 10), write_wav("truth", speech), mixture
    score(*files, as_json=True)
    rows = json.loads(capsys.readouterr().out)
    assert [row["si_sdr_db"] for row in rows.values()] == pytest.approx([0, 20, 20], abs=0.1)
    assert rows["gain"]["stoi"] > 0.1
    score(*files)
    assert capsys.readouterr().out.splitlines()[-1].split()[:3] == ["gain", "+20.0", "dB"]


def test_score_ignores_skipped_start_and_padding(speech):
    output = np.pad(speech[SAMPLE_RATE // 2 :], ((SAMPLE_RATE // 2, 500), (0, 0)))
    result = score_output(write_wav("out", output), write_wav("truth", speech), 0.5)
    assert result == pytest.approx({"si_sdr_db": 100, "stoi": 1})


@pytest.mark.filterwarnings("ignore::DeprecationWarning:clarity")
def test_score_with_audiogram_fits_mixture_as_listener_does(speech, noise, capsys):
    pytest.importorskip("clarity")
    speech, mixture = speech[:SAMPLE_RATE], (speech + noise)[:SAMPLE_RATE]
    (audiogram := Path("ears.csv")).write_text("frequency,left,right\n250,20,30\n6000,60,70")
    listener = Listener(SAMPLE_RATE, focus=0, fitting=load_fitting(audiogram, calibration_db=88))
    output = listener.process(np.pad(mixture, ((0, listener.delay), (0, 0))))[listener.delay :]
    files = write_wav("out", output), write_wav("truth", speech), write_wav("mix", mixture)
    score(*files, as_json=True, audiogram=audiogram, calibration_db=88)
    rows = json.loads(capsys.readouterr().out)
    assert rows["gain"] == pytest.approx(dict.fromkeys(rows["output"], 0), abs=0.05)
    assert rows["output"]["si_sdr_db"] > -10
    assert all(0.01 < rows["output"][metric] < 0.99 for metric in ("haspi", "hasqi", "mbstoi"))


def test_score_directory_keeps_results_beside_failures(speech, noise, capsys):
    for scene, reference in ("a", "a/talker-1"), ("nested/b.1", "nested/b.1"), ("c", "other"):
        write_wav(f"out/{scene}", speech + noise / 10)
        write_wav(f"mix/{scene}", speech + noise)
        write_wav(f"truth/{reference}", speech)
    with pytest.raises(Exit):
        score(Path("out"), Path("truth"), Path("mix"), csv_path=Path("scores.csv"), jobs=1)
    first, failed, second = csv.DictReader(Path("scores.csv").read_text().splitlines())
    gains_db = [float(row["gain_si_sdr_db"]) for row in (first, second)]
    assert gains_db == pytest.approx([20, 20], abs=0.1)
    assert "found 0" in failed["error"]
    assert "Mean of 2 of 3" in capsys.readouterr().out


def test_score_rejects_reference_unrelated_to_mixture(speech):
    with pytest.raises(InputError, match=r"truth\.wav is unrelated to mix\.wav"):
        score(write_wav("out", speech), write_wav("truth", speech[::-1]), write_wav("mix", speech))


@pytest.mark.parametrize(
    ("part", "sample_rate", "message"),
    [
        (np.s_[:], 8000, "at 8000 Hz, but"),
        (np.s_[:SAMPLE_RATE], SAMPLE_RATE, "is 1.0 s of"),
        (np.s_[:, 0], SAMPLE_RATE, "1-channel audio"),
    ],
)
def test_score_rejects_mismatched_format(speech, part, sample_rate, message):
    with pytest.raises(InputError, match=message):
        score_output(write_wav("out", speech[part], sample_rate), write_wav("truth", speech))


@pytest.mark.parametrize(
    ("gain", "skip_s", "message"),
    [(0, 0, "is silent"), (1, 2, "cannot skip"), (1, -1, "cannot skip")],
)
def test_score_rejects_empty_reference(speech, gain, skip_s, message):
    with pytest.raises(InputError, match=message):
        score_output(write_wav("out", speech), write_wav("truth", gain * speech), skip_s)
