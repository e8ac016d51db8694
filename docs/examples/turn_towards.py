"""A processor: a high-pass filter, and attenuation of the ear farther from the attended talker.

cocktail listen --processor docs/examples/turn_towards.py
"""

import numpy as np

CUTOFF_HZ = 150
GAIN_TIME_CONSTANT_S = 0.1  # a step in gain would click


def prepare(rate):
    """Plain Python, run once. State that persists between blocks must be in arrays."""
    lowpass, gains = np.zeros(2), np.ones(2)
    return lowpass, gains, 2 * np.pi * CUTOFF_HZ / rate, 1 / (GAIN_TIME_CONSTANT_S * rate)


def process(state, block, talkers):
    """Compiled. Modify `block`, (frames, 2), in place. A talker is a row: id, azimuth, attended."""
    lowpass, gains, lowpass_step, gain_step = state
    pan = 0.0
    for _id, azimuth, attended in talkers:
        if attended:
            pan = azimuth / 90
    targets = (1 + 0.5 * min(pan, 0), 1 - 0.5 * max(pan, 0))
    for n in range(len(block)):
        for ear in range(2):
            lowpass[ear] += lowpass_step * (block[n, ear] - lowpass[ear])
            gains[ear] += gain_step * (targets[ear] - gains[ear])
            block[n, ear] = gains[ear] * (block[n, ear] - lowpass[ear])
