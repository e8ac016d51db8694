import subprocess
import sys

import pytest
import soundfile
import soxr
from typer.testing import CliRunner

from cocktail_listener.app.cli import commands
from cocktail_listener.app.voices import VoiceStore
from cocktail_listener.dsp.metrics import compute_si_sdr


def run_command(*arguments):
    result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def run_voices(*arguments):
    return run_command("voices", *arguments)


@pytest.fixture
def enrolled(clip_files):
    for name, path in zip(["Ada", "[b]Bo[/b]", "Cy"], clip_files, strict=True):
        assert run_voices("add", name, path).output.startswith(f"Enrolled {name} from ")


def test_list_reflects_every_change(enrolled):
    run_voices("order", "Cy", "[b]Bo[/b]")
    run_voices("rename", "Cy", "Zoë / me")
    run_voices("wearer", "Zoë / me")
    run_voices("remove", "Ada")
    first, second = run_voices("list").output.splitlines()
    assert first.startswith("1. Zoë / me (") and first.endswith("the wearer)")
    assert second.startswith("2. [b]Bo[/b] (") and "wearer" not in second


def test_voices_option_leaves_default_store_empty(clip_files, tmp_path):
    run_voices("add", "Ada", clip_files[0], "--voices", tmp_path)
    assert "Ada" in run_voices("list", "--voices", tmp_path).output
    assert "No voices" in run_voices("list").output


def test_list_reports_corrupt_voice(enrolled):
    path = min(VoiceStore().directory.glob("*.voice"))
    path.write_bytes(b"")
    result = run_voices("list")
    assert str(path) in result.stderr
    assert "Cy" in result.stdout


def test_list_loads_neither_onnxruntime_nor_numba(enrolled):
    script = (
        "import sys; from cocktail_listener.app.cli.voices import list_voices; list_voices();"
        "assert not {'onnxruntime', 'numba'} & set(sys.modules)"
    )
    assert b"1. Ada" in subprocess.check_output([sys.executable, "-c", script])


def test_process_attends_voice_enrolled_in_mono(clip_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ahead, _, ada = (path.with_stem(path.stem.replace("-1", "-2")) for path in clip_files)
    run_voices("add", "Ada", clip_files[2])
    run_command("mix", "in.wav", f"{ada}@50", f"{ahead}@-5", "--reverb", 0.3, "--truth", "truth")
    run_command("process", "in.wav", "out.wav", "--attend", "Ada")
    mixture, output, reference = (
        soundfile.read(path, start=4 * 48_000)[0]
        for path in ("in.wav", "out.wav", "truth/talker-1.wav")
    )
    assert compute_si_sdr(output, reference) > compute_si_sdr(mixture, reference) + 4


def test_add_warns_of_telephone_bandwidth(clips, clip_files, tmp_path):
    soundfile.write(tmp_path / "call.wav", soxr.resample(clips[0], 16_000, 8000), 8000)
    assert "telephone bandwidth" in run_voices("add", "Ada", tmp_path / "call.wav").stderr
    assert not run_voices("add", "Bo", clip_files[0]).stderr
