"""The cochlea and the auditory image against SciPy's bare filterbank: 100 channels an ear."""

import time
from collections.abc import Callable

import numpy as np
from scipy.signal import butter, sosfilt

from cocktail_listener.dsp.activity import NeuralActivity
from cocktail_listener.dsp.cochlea import Cochlea
from cocktail_listener.dsp.image import AuditoryImage

SAMPLE_RATE = 48_000
DURATION_S = 2
BLOCK_SIZE = 480
REPEAT_COUNT = 5


def create_scipy_filterbank() -> Callable[[np.ndarray], None]:
    """Four biquads a channel, as a gammatone needs, and given the whole audio at once."""
    edges = np.outer(Cochlea(SAMPLE_RATE).frequencies, [0.95, 1.05])
    bank = [butter(4, band, "bandpass", fs=SAMPLE_RATE, output="sos") for band in edges]

    def process(audio: np.ndarray) -> None:
        channels_first = audio.T.astype(float, order="C")
        for sections in bank:
            sosfilt(sections, channels_first)

    return process


def create_auditory_model(*, imaged_ears: int) -> Callable[[np.ndarray], None]:
    cochlea = Cochlea(SAMPLE_RATE)
    channel_count = len(cochlea.frequencies)
    activity_stages = [NeuralActivity(SAMPLE_RATE, channel_count) for _ in range(imaged_ears)]
    images = [AuditoryImage(activity.rate, channel_count) for activity in activity_stages]

    def process(audio: np.ndarray) -> None:
        for block in audio.reshape(-1, BLOCK_SIZE, 2):
            subband_signals = cochlea.process(block)
            for ear, (activity, image) in enumerate(zip(activity_stages, images, strict=True)):
                image.process(activity.process(subband_signals, ear))

    return process


def measure_min_time_s(process: Callable[[np.ndarray], None], audio: np.ndarray) -> float:
    times = []
    for _ in range(REPEAT_COUNT):
        start = time.process_time()
        process(audio)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    noise = 0.03 * np.random.default_rng(0).standard_normal(
        (DURATION_S * SAMPLE_RATE, 2), np.float32
    )
    baseline_s = measure_min_time_s(create_scipy_filterbank(), noise)
    with_images = create_auditory_model(imaged_ears=2)
    print("| Stage, both ears at 48 kHz | Times real time | Times SciPy |\n| --- | --- | --- |")
    for name, seconds in {
        "SciPy `sosfilt`": baseline_s,
        "Cochlea": measure_min_time_s(create_auditory_model(imaged_ears=0), noise),
        "Cochlea and image": measure_min_time_s(with_images, noise),
        "Cochlea and image, in the silence after audio": measure_min_time_s(with_images, 0 * noise),
    }.items():
        print(f"| {name} | {DURATION_S / seconds:.0f} | {baseline_s / seconds:.1f} |")


if __name__ == "__main__":
    main()
