"""A real PortAudio stream, on JACK's dummy driver."""

import ctypes
import json
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from cocktail_listener.app.events import EventPlayer
from cocktail_listener.app.listener import Listener
from cocktail_listener.app.live.portaudio import call_portaudio, rescan_devices
from cocktail_listener.app.live.source import Source
from cocktail_listener.dsp.errors import InputError

from .fixtures import PERIOD_FRAMES, SAMPLE_RATE, wait_until

NOISE = np.random.default_rng(0).normal(0, 0.03, (2 * SAMPLE_RATE, 4)).astype(np.float32)
STEREO_NOISE = NOISE[: SAMPLE_RATE // 2, :2]


def compute_snr_db(audio, expected):
    return 10 * np.log10((expected**2).sum() / ((audio - expected) ** 2).sum())


def estimate_lag(early, late):
    return correlate(late[:, 0], early[:, 0]).argmax() - (len(early) - 1)


def compute_level_db(audio):
    return 20 * np.log10(audio.std() + 1e-12)


def test_engine_extracts_target_with_reported_latency(start_live, loopback, talker_signals):
    engine, mixture = start_live(attend=45.0, geometry="head"), sum(talker_signals)
    output = loopback.play(mixture)[:, :2]
    delay = estimate_lag(talker_signals[0], output)
    assert 1000 * delay / SAMPLE_RATE == pytest.approx(engine.status.latency_ms, abs=0.05)

    expected, settled = talker_signals[0][SAMPLE_RATE:-delay], output[SAMPLE_RATE + delay :]
    assert (
        compute_snr_db(settled, expected)
        > compute_snr_db(mixture[SAMPLE_RATE:-delay], expected) + 3
    )
    assert engine.scene.attended.azimuth == pytest.approx(45, abs=15)


def test_portaudio_is_called_from_one_thread(loopback, open_engine, monkeypatch):
    calls = []

    class RecordingLibrary:
        def __init__(self, library):
            self._library = library

        def __getattr__(self, name):
            calls.append((name, threading.current_thread().name))
            return getattr(self._library, name)

    sounddevice = call_portaudio(lambda sounddevice: sounddevice)
    monkeypatch.setattr(sounddevice, "_lib", RecordingLibrary(sounddevice._lib))
    with ThreadPoolExecutor() as executor:
        engine = executor.submit(open_engine, Source(input="mics", output="phones")).result()
    engine.list_devices(rescan=True)
    wait_until(lambda: engine.status.load)
    engine.close()
    names, thread_names = map(set, zip(*calls, strict=True))
    assert {"Pa_Initialize", "Pa_OpenStream", "Pa_IsStreamActive", "Pa_CloseStream"} <= names
    assert thread_names == {"portaudio"}


def test_latency_includes_device_latency(jack_server, open_engine):
    engine = open_engine(Source(input="system", output="system"))
    ports = subprocess.check_output(["jack_lsp", "-l"])
    capture = re.search(rb"capture_1.*?capture latency = \[ (\d+)", ports, re.DOTALL)[1]
    playback = re.search(rb"playback_1.*?playback latency = \[ (\d+)", ports, re.DOTALL)[1]
    frames = int(capture) + engine.listener.delay + int(playback)
    assert engine.status.latency_ms == pytest.approx(1000 * frames / SAMPLE_RATE)
    assert not engine.status.has_problem("delay")


def test_status_reports_high_latency(jack_server, open_engine):
    with jack_server.create_client("settings") as client:
        period, client.blocksize = client.blocksize, 2048
        try:
            rescan_devices()
            engine = open_engine(Source(input="system", output="system"))
            wait_until(lambda: engine.status.has_problem("delay") and engine.status.elapsed_s > 0.2)
            assert any("Bluetooth" in problem.text for problem in engine.status.problems)
            engine.close()
        finally:
            client.blocksize = period


def test_live_output_matches_offline_output(start_live, loopback, talker_signals, tmp_path):
    engine = start_live(attend=-45.0, geometry="head", record=tmp_path / "input.wav")
    output = loopback.play(sum(talker_signals))[:, :2]
    engine.close()
    recorded = soundfile.read(tmp_path / "input.wav", dtype="float32")[0]
    start = estimate_lag(sum(talker_signals), recorded)
    assert recorded[start : start + len(output)] == pytest.approx(sum(talker_signals), abs=1e-6)

    listener = Listener(SAMPLE_RATE, geometry="head")
    listener.attend(-45.0)
    expected = listener.process(recorded)[start : start + len(output)]
    # A median, since live decisions lag: the leading silence's pass-through ends later, for one.
    snrs_db = map(compute_snr_db, np.split(output, 16), np.split(expected, 16), strict=True)
    assert np.median(list(snrs_db)) > 40


def test_recording_and_events_reproduce_live_output(start_live, loopback, talker_signals, tmp_path):
    record, events = tmp_path / "input.wav", tmp_path / "events.jsonl"
    engine = start_live(attend=45.0, geometry="head", record=record, events=events)
    loopback.start(sum(talker_signals))
    loopback.wait_for_output(1.9)
    engine.listener.attend(-45.0)
    loopback.wait_for_output(4)
    engine.close()
    lines = [json.loads(line) for line in events.read_text().splitlines()]
    assert (lines[0]["direction"], lines[-1]["direction"]) == (45, -45)

    recorded, output = soundfile.read(record, dtype="float32")[0], loopback.output[:, :2]
    replayed = EventPlayer(events).process(Listener(SAMPLE_RATE, geometry="head"), recorded)
    replayed = replayed[estimate_lag(sum(talker_signals), recorded) :][: len(output)]
    # The analysis thread's lag delays the switch and the end of the leading silence's pass-through,
    # so the transients after both are excluded.
    settled = slice(round(0.7 * SAMPLE_RATE), round(1.6 * SAMPLE_RATE))
    assert compute_snr_db(output[settled], replayed[settled]) > 20
    assert compute_snr_db(output[-SAMPLE_RATE // 2 :], replayed[-SAMPLE_RATE // 2 :]) > 10


def test_callback_runs_without_gil_while_analysis_skips(jack_server, open_engine):
    engine = open_engine(Source(input="system", output="system"))
    wait_until(lambda: engine.status.elapsed_s)
    before = engine.status.elapsed_s
    ctypes.PyDLL(None).sleep(2)  # holds the GIL
    assert engine.status.elapsed_s - before > 0.6
    wait_until(lambda: engine.status.has_problem("late"))
    assert engine.status.skipped_s > 0.4
    assert engine.status.failure is None
    wait_until(lambda: engine.status.elapsed_s - engine.scene.time < 0.1)


def test_engine_selects_and_swaps_channels(start_live, loopback):
    engine = start_live({"channels": (2, 3), "swap_ears": True, "output_channels": (1, 2)}, focus=0)
    audio, delay = NOISE[: SAMPLE_RATE // 2], engine.listener.delay
    output = loopback.play(audio)[delay:]
    assert output[:, 1:3] == pytest.approx(audio[:-delay, [3, 2]], abs=1e-4)
    assert not output[:, [0, 3]].any()


def test_output_recording_matches_device_output(start_live, loopback, tmp_path):
    engine = start_live(focus=0, volume_db=-6, record_output=tmp_path / "output.wav")
    output = loopback.play(STEREO_NOISE)[:, :2]
    engine.close()
    recorded = soundfile.read(tmp_path / "output.wav")[0]
    assert recorded[estimate_lag(output, recorded) :][: len(output)] == pytest.approx(
        output, abs=1e-6
    )


def test_new_device_pair_is_muted_until_confirmed(start_live, loopback):
    engine = start_live({"confirmed": False, "swap_ears": True}, focus=0)
    assert engine.status.has_problem("unconfirmed")
    assert not loopback.play(STEREO_NOISE).any()

    engine.confirm_output()
    fade_in = loopback.play(NOISE[:, :2])[:, :2]
    assert compute_level_db(fade_in[: SAMPLE_RATE // 10]) < compute_level_db(NOISE) - 6
    assert compute_level_db(fade_in[-SAMPLE_RATE // 2 :]) == pytest.approx(
        compute_level_db(NOISE), abs=0.2
    )

    engine.close()
    status = start_live({"input": None, "output": None, "confirmed": False}).status
    assert not status.has_problem("unconfirmed")
    assert status.source.input.startswith("mics")
    assert status.source.swap_ears


def test_volume_mute_and_ceiling_bound_output(start_live, loopback):
    engine = start_live(focus=0, volume_db=-12, ceiling_db=-20)
    assert compute_level_db(loopback.play(STEREO_NOISE)[480:, :2]) == pytest.approx(
        compute_level_db(STEREO_NOISE) - 12, abs=0.2
    )
    assert abs(loopback.play(8 * STEREO_NOISE[: SAMPLE_RATE // 5])).max() == pytest.approx(0.1)
    engine.set_muted(True)
    assert not loopback.play(STEREO_NOISE)[SAMPLE_RATE // 5 :].any()


def test_audiogram_can_change_while_streaming(start_live, loopback, tmp_path):
    (tmp_path / "ears.csv").write_text("frequency,left,right\n250,40,0\n6000,40,0\n")
    engine = start_live(focus=0, compression=False)
    quiet = NOISE[: SAMPLE_RATE * 3 // 2, :2] / 30
    engine.set_audiogram(tmp_path / "ears.csv")
    left, right = loopback.play(quiet)[-SAMPLE_RATE // 4 :, :2].T
    assert compute_level_db(left) - compute_level_db(right) == pytest.approx(16.5, abs=1)
    frequencies, gains = engine.gain_curve
    assert np.interp(1000, frequencies, gains[0]) == pytest.approx(19.4)

    engine.set_audiogram(None)
    output = loopback.play(quiet)[-SAMPLE_RATE // 4 :, :2]
    assert compute_level_db(output) == pytest.approx(compute_level_db(quiet), abs=0.3)


def test_processor_runs_in_callback(start_live, loopback, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def prepare(rate):\n    return 0.5\n"
        "def process(state, block, talkers):\n    block[:, 1] *= state\n"
    )
    delay = start_live(focus=0, processor=tmp_path / "mine.py").listener.delay
    assert loopback.play(STEREO_NOISE)[delay:, :2] == pytest.approx(
        STEREO_NOISE[:-delay] * [1, 0.5], abs=1e-4
    )


def test_status_reports_cancelled_feedback(start_live, loopback):
    engine = start_live()
    assert engine.status.feedback_latency_ms is None
    loopback.feedback_gain = 2.0
    loopback.start(np.tile(NOISE[:, :2], (10, 1)) / 30)
    latency_ms = wait_until(lambda: engine.status.feedback_latency_ms)
    assert latency_ms == pytest.approx(1000 * PERIOD_FRAMES / SAMPLE_RATE, abs=0.5)


def test_status_reports_ducking_until_volume_is_set(start_live, loopback):
    engine = start_live()
    loopback.feedback_gain, loopback.feedback_delays = 1.5, (4, 16, 28, 40)  # too long to cancel
    loopback.start(np.tile(NOISE[:, :2], (10, 1)) / 30)
    wait_until(lambda: engine.status.has_problem("howl"))

    loopback.feedback_gain = 0.0
    loopback.play(STEREO_NOISE)
    engine.set_volume(0)
    loopback.play(STEREO_NOISE)
    assert not engine.status.has_problem("howl")


@pytest.mark.parametrize(
    ("code", "corrupt"),
    [
        ("silent", lambda stereo: 0 * stereo),
        ("mono", lambda stereo: stereo[:, [0, 0]]),
        ("one-sided", lambda stereo: stereo * np.float32([1, 0])),
        ("clipping", lambda stereo: np.clip(100 * stereo, -1, 1)),
    ],
)
def test_status_reports_channel_fault(start_live, loopback, talker_signals, code, corrupt):
    engine = start_live()
    loopback.start(corrupt(talker_signals[0]))
    loopback.wait_for_output(2.4)
    wait_until(lambda: engine.status.has_problem(code))
    others = {"silent", "mono", "one-sided", "clipping"} - {code}
    assert not any(map(engine.status.has_problem, others))
    assert code == "clipping" or not engine.scene.talkers


def test_non_finite_input_is_treated_as_silence(start_live, loopback):
    engine, corrupted = start_live(attend=0.0), NOISE[:SAMPLE_RATE, :2].copy()
    corrupted[100:200], corrupted[300], corrupted[400] = np.nan, np.inf, 1e30
    output = loopback.play(corrupted)
    assert abs(output).max() < 1
    assert output[-1000:].any()
    assert np.isfinite(engine.status.input_peaks_db).all()


def test_rescan_finds_new_device_and_never_substitutes_lost_one(
    start_live, jack_server, open_engine
):
    engine = start_live(attend=[30.0], mute=[-30.0])
    with jack_server.create_client("headset") as headset:
        for ear in "lr":
            headset.inports.register(ear)
        assert "headset" not in [device.name for device in engine.list_devices()]
        assert "headset" in [device.name for device in engine.list_devices(rescan=True)]
        assert engine.status.failure is None
        assert (engine.listener.targets, engine.listener.gains) == ((30,), {-30: -np.inf})
        engine.open(Source(output="headset"))
    engine.list_devices(rescan=True)
    assert "headset" in engine.status.failure
    with pytest.raises(InputError, match=r"headset.* was not found"):
        open_engine(Source())


def test_file_is_resampled_to_device_rate(loopback, open_engine, tmp_path):
    tone = np.sin(2 * np.pi * 1000 * np.arange(16_000) / 16_000)[:, None] * [0.1, 0.05]
    soundfile.write(tmp_path / "tone.wav", tone, 16_000)
    source = Source(tmp_path / "tone.wav", output="phones", loop=True, swap_ears=True)
    engine = open_engine(source, focus=0)
    output = loopback.play(np.zeros((2 * SAMPLE_RATE, 2)))[-SAMPLE_RATE // 2 :, :2]
    assert engine.status.sample_rate == SAMPLE_RATE
    assert abs(np.fft.rfft(output[:, 0])).argmax() == 500
    assert output.std(axis=0) == pytest.approx(tone.std(axis=0)[::-1], rel=0.02)
