import csv
import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from cocktail_listener.app import InputError, VoiceStore, enroll
from cocktail_listener.app.cli import commands
from cocktail_listener.assets import DEFAULT_HEAD
from cocktail_listener.dsp.metrics import compute_si_sdr

SAMPLE_RATE = 16_000
COCKTAIL = Path(sys.executable).with_name("cocktail")
EXIT_TIMEOUT_S = 30
ENDLESS_PROCESSOR = """
import numpy as np

def prepare(rate):
    return np.asarray(np.memmap("flag", np.uint8, "r+"))

def process(flag, block, talkers):
    if block[0, 0] != 0:
        flag[0] = 1
        while block[0, 0] != 0:
            block[0, 0] = 1
"""


@pytest.fixture
def talkers(tmp_path, monkeypatch, clips, spatialise):
    """At 40 and -30 degrees in `in.wav`. The second starts after two seconds."""
    monkeypatch.chdir(tmp_path)
    images = (
        spatialise(clips[0], 40),
        spatialise(np.pad(clips[1], (2 * SAMPLE_RATE, 0))[: len(clips[0])], -30),
    )
    soundfile.write("in.wav", sum(images), SAMPLE_RATE, "FLOAT")
    return images


def run_process(*arguments):
    result = CliRunner().invoke(commands, ["process", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def read_audio(path):
    return soundfile.read(path, dtype="float32")[0]


def list_files(directory="."):
    return sorted(path.name for path in Path(directory).iterdir())


def parse_azimuths(report, heading):
    line = re.search(f"^{heading}: .*", report, re.MULTILINE)[0]
    return sorted(map(int, re.findall(r"at (-?\d+) degrees", line)))


@pytest.mark.parametrize("geometry", [[], ["--geometry", str(DEFAULT_HEAD)]])
def test_process_outputs_the_attended_talker(talkers, geometry):
    run_process("in.wav", "out.wav", "--attend", "-30", *geometry)
    assert compute_si_sdr(read_audio("out.wav"), talkers[1]) > 8


def test_process_selects_and_swaps_channels(talkers):
    left, right = sum(talkers).T
    soundfile.write(
        "four.wav", np.stack([0 * left, right, 0 * left, left], 1), SAMPLE_RATE, "FLOAT"
    )
    run_process("four.wav", "out.wav", "--channels", "2,4", "--swap-ears", "--attend", "40")
    assert compute_si_sdr(read_audio("out.wav"), talkers[0]) > 8


def test_process_attends_every_repeated_target(talkers, clips, spatialise):
    soundfile.write("three.wav", sum(talkers) + spatialise(clips[2], 5), SAMPLE_RATE, "FLOAT")
    report = run_process("three.wav", "out.wav", "--attend", "40", "--attend", "-30")
    before, after = (
        compute_si_sdr(read_audio(name), sum(talkers)) for name in ("three.wav", "out.wav")
    )
    assert after > before + 3
    assert parse_azimuths(report, "Kept") == pytest.approx([-30, 40], abs=8)
    assert parse_azimuths(report, "Attenuated") == pytest.approx([5], abs=8)
    assert "Geometry: head (inferred)" in report


def test_process_mutes_a_target(talkers):
    report = run_process("in.wav", "out.wav", "--mute", "40")
    assert (
        compute_si_sdr(read_audio("out.wav")[3 * SAMPLE_RATE :], talkers[1][3 * SAMPLE_RATE :]) > 6
    )
    assert parse_azimuths(report, "Attenuated") == pytest.approx([40], abs=8)


def test_process_rejects_a_talker_behind_with_rear_microphones(talkers):
    """The first talker reaches the rear microphones half a sample later, the second earlier."""
    delay = np.exp(-1j * np.pi * np.fft.rfftfreq(len(talkers[0])))[:, None]
    ahead, behind = np.fft.rfft(talkers, axis=1)
    front, rear = sum(talkers), np.fft.irfft(ahead * delay + behind / delay, axis=0)
    soundfile.write("four.wav", np.hstack([front, rear]), SAMPLE_RATE, "FLOAT")
    run_process("four.wav", "out.wav", "--rear-channels", "3,4", "--focus", "0")
    before, after = (compute_si_sdr(one, talkers[0]) for one in (front, read_audio("out.wav")))
    assert after > before + 3


def test_process_passes_dual_mono_unchanged_with_a_warning(talkers):
    soundfile.write("mono.wav", sum(talkers)[:, [0, 0]], SAMPLE_RATE, "FLOAT")
    assert "is mono" in run_process("mono.wav", "out.wav", "--attend", "40")
    assert compute_si_sdr(read_audio("out.wav"), read_audio("mono.wav")) > 60


def test_process_reports_the_fitting_shortfall(talkers):
    Path("loss.csv").write_text("frequency,left,right\n250,110,0\n1000,115,0\n4000,120,0\n")
    assert re.search("Warning: .*left", run_process("in.wav", "out.wav", "--audiogram", "loss.csv"))


def test_stems_and_labels_share_their_names(talkers, second_clips):
    VoiceStore().add(enroll("John/Doe", second_clips[1], SAMPLE_RATE))
    run_process("in.wav", "--stems", "stems", "--labels", "a.rttm", "--labels", "a.txt")
    assert list_files("stems") == ["John_Doe.wav", "residual.wav", "talker-1.wav"]
    for name, reference in zip(("talker-1", "John_Doe"), talkers, strict=True):
        assert compute_si_sdr(read_audio(f"stems/{name}.wav"), reference) > 10
    np.testing.assert_allclose(
        sum(map(read_audio, Path("stems").iterdir())), sum(talkers), atol=1e-6
    )
    for path, column in ("a.rttm", 7), ("a.txt", 2):
        assert {*np.loadtxt(path, str, usecols=column)} == {"talker-1", "John/Doe"}


def test_stems_never_replace_a_recording_with_an_enrolled_name(talkers, second_clips):
    VoiceStore().add(enroll("John", second_clips[1], SAMPLE_RATE))
    Path("John.wav").write_text("original")
    with pytest.raises(InputError, match="not a stem"):
        run_process("in.wav", "out.wav", "--stems", ".")
    assert list_files() == ["John.wav", "in.wav"]
    assert Path("John.wav").read_text() == "original"


def test_process_handles_a_directory_with_a_bad_file(talkers):
    Path("scenes/deep").mkdir(parents=True)
    soundfile.write("scenes/deep/good.flac", sum(talkers), SAMPLE_RATE)
    Path("scenes/bad.wav").write_text("not audio")
    arguments = ["scenes", "out", "--attend", "-30", "--labels", "labels/{}.rttm", "--jobs", "1"]
    result = CliRunner().invoke(commands, ["process", *arguments], catch_exceptions=False)
    assert result.exit_code == 1 and "bad.wav" in result.stderr
    assert compute_si_sdr(read_audio("out/deep/good.wav"), talkers[1]) > 8
    assert Path("labels/deep/good.rttm").read_text().startswith("SPEAKER good")
    bad, good = csv.DictReader(Path("out/results.csv").read_text().splitlines())
    assert "bad.wav" in bad["error"]
    assert (good["error"], good["geometry"], good["speaker_count"]) == ("", "head", "2")


def test_process_replays_its_own_events(talkers):
    run_process("in.wav", "first.wav", "--events", "events.jsonl")
    run_process("in.wav", "second.wav", "--steer", "events.jsonl")
    assert len(json.loads(Path("events.jsonl").read_text().splitlines()[-1])["talkers"]) == 2
    assert compute_si_sdr(read_audio("second.wav"), read_audio("first.wav")) > 30


def test_process_writes_a_plot_alone(talkers, qapp):
    run_process("in.wav", "--plot", "plot.png")
    assert list_files() == ["in.wav", "plot.png"]
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in.wav"], "Nothing to write"),
        (["in.wav", "./in.wav"], "would overwrite"),
        (["in.wav", "out.wav", "--attend", "Ada"], "No voice"),
        (["in.wav", "out.wav", "--stems", "stems", "--focus", "3"], "0 to 1"),
        (["in.wav", "out.wav", "--channels", "0,1"], "counted from 1"),
        (["in.wav", "out.wav", "--rear-channels", "2,3"], "different channel"),
        (["in.wav", "--plot", "plot.jpg"], ".png"),
        (["in.wav", "--events", "events.TextGrid"], ".jsonl"),
        (["in.wav", "--labels", "labels.json"], ".rttm"),
        (["in.wav", "--stems", "stems", "--mute", "40"], "give OUT"),
        ([".", "out"], "is inside"),
        ([".", "--labels", "labels.rttm"], "must contain"),
    ],
)
def test_process_rejects_bad_arguments_and_writes_nothing(talkers, arguments, cause):
    with pytest.raises(InputError, match=cause):
        run_process(*arguments)
    assert list_files() == ["in.wav"]


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", ""), ("empty", "empty"), ("mono", "two ears")]
)
def test_process_reports_a_bad_file_in_one_line(talkers, name, cause):
    Path("empty.wav").touch()
    soundfile.write("mono.wav", talkers[0][:, 0], SAMPLE_RATE)
    result = subprocess.run([COCKTAIL, "process", f"{name}.wav", "out.wav"], capture_output=True)
    (line,) = result.stderr.decode().splitlines()
    assert result.returncode == 1 and f"{name}.wav" in line and cause in line


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_process_is_interruptible_in_an_endless_processor(talkers, interruption):
    """The processor sets a flag in a memory-mapped file, and then never returns."""
    Path("endless.py").write_text(ENDLESS_PROCESSOR)
    Path("flag").write_bytes(bytes(1))
    Path("out.wav").write_text("original")
    expected_files = list_files()
    command = [COCKTAIL, "process", "in.wav", "out.wav", "--processor", "endless.py"]
    with subprocess.Popen(command) as run:
        try:
            while not any(Path("flag").read_bytes()):
                assert run.poll() is None
                time.sleep(0.02)
            run.send_signal(interruption)
            assert run.wait(EXIT_TIMEOUT_S) > 0
        finally:
            run.kill()
    assert list_files() == expected_files and Path("out.wav").read_text() == "original"
