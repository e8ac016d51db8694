"""The feedback canceller's added stable gain (ASG), in a simulated closed loop.

python benchmarks/feedback.py CORPUS [TRIAL_COUNT]

For each path the gain rises in steps, from the gain at which the loop becomes unstable without
cancellation. The ASG is the last step at which speech is not ducked, is within 3 dB of its level,
and has an SI-SDR of at least 8 dB. The first seconds of each step are left for adaptation.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import fft, signal

from cocktail_listener.dsp.audio_chain import AudioChain
from cocktail_listener.dsp.metrics import compute_si_sdr
from cocktail_listener.dsp.spatial.room import Room
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser, scale_to_level
from cocktail_listener.dsp.spatial.sphere import make_sphere_hrirs
from cocktail_listener.models.extractors import create_output_extractor

SAMPLE_RATE = 48_000
STEP_DB, MAX_GAIN_DB = 5, 30
SETTLING_S, MEASURED_S = 4, 4
SPEECH_DBFS, NOISE_DBFS = -60, -100  # so that the highest gain does not reach the limiter
PATHS = {  # the arguments of `make_path`
    "Vent, 10 ms round trip": {"latency_s": 0.01},
    "Vent, 150 ms round trip": {"latency_s": 0.15},
    "Open headphones": {"band_hz": (500, 9000), "decay_s": 0.015, "crosstalk_db": -10},
    "Loudspeakers, RT60 0.3 s": {"band_hz": (200, 12_000), "crosstalk_db": -3, "room_db": -10},
}


class ClosedLoop:
    """An audio chain whose output returns to its microphones, which clip at full scale.

    Attributes:
        path: (tap, microphone, loudspeaker). Its first `BLOCK_FRAMES` taps must be zero.
    """

    BLOCK_FRAMES = 256

    def __init__(self, path, sample_rate=SAMPLE_RATE, **chain_options):
        self.chain = AudioChain(sample_rate, create_output_extractor(sample_rate), **chain_options)
        self.feedback, self.path = self.chain.enable_feedback_control(), path
        self._pending = np.zeros((sample_rate, self.chain.channel_count))

    def run(self, source):
        """Returns the output, and the ducking in dB after each block."""
        output, ducking_db = np.zeros((len(source), 2), np.float32), []
        lead = np.abs(self.path).sum(axis=(1, 2)).astype(bool).argmax() or self.BLOCK_FRAMES
        length = fft.next_fast_len(len(self.path) - lead + self.BLOCK_FRAMES, real=True)
        response = fft.rfft(self.path[lead:], length, axis=0)
        pending = np.pad(self._pending, ((0, len(source)), (0, 0)))
        for start in range(0, len(source), self.BLOCK_FRAMES):
            span = slice(start, min(start + self.BLOCK_FRAMES, len(source)))
            block = np.clip(source[span] + pending[span], -1, 1).astype(np.float32, order="C")
            self.chain.process(block, output[span])
            spectrum = np.einsum("fms,fs->fm", response, fft.rfft(output[span], length, axis=0))
            pending[start + lead :][:length] += fft.irfft(spectrum, length, axis=0)
            self.feedback.update()
            ducking_db.append(self.feedback.ducking_db)
        self._pending = pending[len(source) :]
        return output, np.array(ducking_db)

    def compare(self, output, source):
        """The output's SI-SDR and relative level, both in dB."""
        delay = self.chain.extractor.delay
        output, source = output[delay:], source[:-delay, :2]
        return compute_si_sdr(output, source), 20 * np.log10(output.std() / source.std())


def make_path(
    latency_s=0.01,
    band_hz=(2000, 5000),
    decay_s=0.005,
    crosstalk_db=-30,
    room_db=None,
    seed=0,
    sample_rate=SAMPLE_RATE,
):
    """A random band-limited path that is at the limit of stability at unity gain.

    `decay_s` is the time to decay by 60 dB. `room_db` is the relative energy of a room's tail.
    """
    rng = np.random.default_rng(seed)
    times = np.arange(round(sample_rate * (0.2 if room_db else 0.02)))[:, None, None] / sample_rate
    path = rng.standard_normal((len(times), 2, 2)) * 1000 ** (-times / decay_s)
    if room_db:
        tail = rng.standard_normal(path.shape) * 1000 ** (-times / 0.3)
        path += tail * np.linalg.norm(path) / np.linalg.norm(tail) * 10 ** (room_db / 20)
    path *= np.where(np.eye(2), 1, 10 ** (crosstalk_db / 20))
    sos = signal.butter(2, band_hz, "bandpass", fs=sample_rate, output="sos")
    path = signal.sosfilt(sos, path, axis=0)
    path /= np.abs(np.linalg.eigvals(fft.rfft(path, 2 * len(path), axis=0))).max()
    return np.pad(path, ((round(latency_s * sample_rate), 0), (0, 0), (0, 0)))


def measure_added_stable_gain(path, source):
    loop, added_db, si_sdr_db = ClosedLoop(path), 0, np.nan
    for gain_db, step in zip(range(STEP_DB, MAX_GAIN_DB + 1, STEP_DB), source, strict=True):
        loop.chain.set_volume(gain_db)
        for _ in range(2 if gain_db == STEP_DB else 1):  # the first step includes the detection
            loop.run(step[: SETTLING_S * SAMPLE_RATE])
        output, ducking_db = loop.run(step[SETTLING_S * SAMPLE_RATE :])
        score_db, level_db = loop.compare(output, step[SETTLING_S * SAMPLE_RATE :])
        if ducking_db.any() or score_db < 8 or abs(level_db - gain_db) > 3:
            break
        added_db, si_sdr_db = gain_db, score_db
    return added_db, si_sdr_db


def make_source(corpus, seed):
    """(step, frame, ear): a different talker and direction for each step, in a room."""
    rng = np.random.default_rng(seed)
    spatialiser = Spatialiser(make_sphere_hrirs(SAMPLE_RATE), Room(0.3), rng)
    files = sorted((corpus / "speech" / "validation").rglob("*.opus"))
    steps = []
    for file in rng.choice(files, MAX_GAIN_DB // STEP_DB, replace=False):
        speech = soxr.resample(*soundfile.read(file, dtype="float32"), SAMPLE_RATE)
        speech = np.resize(speech, (SETTLING_S + MEASURED_S) * SAMPLE_RATE)
        image = scale_to_level(spatialiser.spatialise(speech, rng.uniform(-60, 60)), SPEECH_DBFS)
        steps.append(image + rng.normal(0, 10 ** (NOISE_DBFS / 20), image.shape))
    return steps


def main(corpus, trial_count=1):
    print("| Path | ASG in each trial, dB | SI-SDR at that gain, dB |\n| --- | --- | --- |")
    for name, options in PATHS.items():
        trials = [
            measure_added_stable_gain(make_path(**options, seed=seed), make_source(corpus, seed))
            for seed in range(trial_count)
        ]
        columns = (", ".join(f"{value:.0f}" for value in row) for row in zip(*trials, strict=True))
        print(f"| {name} | {' | '.join(columns)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
