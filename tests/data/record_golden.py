"""Records the golden outputs of `Listener` on the demo: `python tests/data/record_golden.py`.

Run it only after a change that is meant to alter the output, such as new weights.
"""

from pathlib import Path

import numpy as np
import soundfile
import soxr

from cocktail_listener.app import Listener, enroll
from cocktail_listener.assets import DEMO

GOLDEN_PATH = Path(__file__).parent / "golden.npz"
DURATION_S = 14
TARGET_AZIMUTH_DEG = 55
AUDIO_STRIDE = 61  # a prime, so that the stored samples fall on every position within a hop


def compute_outputs():
    """Sampled audio, a row (time, id, azimuth, activity) for each talker, and one embedding."""
    samples, sample_rate = soundfile.read(DEMO, dtype="float32")
    samples = samples[: DURATION_S * sample_rate]
    automatic, steered = Listener(sample_rate), Listener(sample_rate)
    steered.attend(TARGET_AZIMUTH_DEG)
    blocks, tracks = [], []
    for block in np.split(samples, 4 * DURATION_S):
        blocks.append(automatic.process(block))
        scene = automatic.scene
        tracks += [(scene.time, t.id, t.azimuth, t.activity) for t in scene.talkers]
    speech = soxr.resample(samples[: 5 * sample_rate], sample_rate, 16_000)
    return {
        "automatic_audio": np.concatenate(blocks)[::AUDIO_STRIDE],
        "steered_audio": steered.process(samples)[::AUDIO_STRIDE],
        "tracks": np.array(tracks, np.float32),
        "embedding": enroll("Ada", speech, 16_000).print,
    }


if __name__ == "__main__":
    np.savez_compressed(GOLDEN_PATH, **compute_outputs())
