"""Constants that several stages share. Importing this module does not load numba."""

import numpy as np

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = (
    16_000,
    96_000,
)  # Hz: the sample rates that the audio chain accepts

# Localisation and speaker identification run on frames of 32 ms at 16 kHz.
ANALYSIS_SAMPLE_RATE = 16_000
FRAME_LENGTH = 512
FRAME_S = FRAME_LENGTH / ANALYSIS_SAMPLE_RATE

# The STFT keeps the same 256 bins below 8 kHz at every sample rate.
FRAME_MS = 32
BIN_COUNT = 256
BIN_HZ = np.arange(BIN_COUNT) * 1000 / FRAME_MS

# The direction-of-arrival (DOA) grid, in degrees, positive to the left.
AZIMUTH_STEP_DEG = 5.0
AZIMUTHS = np.arange(-90.0, 90.1, AZIMUTH_STEP_DEG)
AZIMUTHS.flags.writeable = False  # every `Scene` exposes this array
AZIMUTH_TOLERANCE_DEG = 15.0  # azimuths this close are treated as the same position

MAX_TALKER_COUNT = 6
