"""Hearing-aid metrics from pyclarity, which the `metrics` extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from clarity.evaluator.haspi import haspi_v2_be
from clarity.evaluator.hasqi import hasqi_v2_better_ear
from clarity.evaluator.mbstoi import mbstoi
from clarity.utils import audiogram as clarity

from .fitting import Fitting

FREQUENCIES = np.array([250, 500, 1000, 2000, 4000, 6000])  # those of the auditory model
NO_RESPONSE_DB_HL = 120
SINE_CREST_DB = 3.01


def compute_hearing_aid_metrics(
    estimate: np.ndarray, reference: np.ndarray, sample_rate: int, fitting: Fitting
) -> dict[str, float]:
    """Better-ear HASPI v2 and HASQI v2, and MBSTOI, which ignores the hearing loss.

    Args:
        estimate: The amplified signal, shaped (frame_count, 2).
        reference: The clean signal, with no amplification, of the same shape.
        sample_rate: In Hz.
        fitting: Gives the audiogram and the calibration.
    """
    thresholds = fitting.audiogram.interpolate_thresholds(FREQUENCIES)
    thresholds[fitting.audiogram.find_no_response(FREQUENCIES)] = NO_RESPONSE_DB_HL
    listener = clarity.Listener(*(clarity.Audiogram(ear, FREQUENCIES) for ear in thresholds))
    signals = (*reference.T.astype(float), *estimate.T.astype(float))
    unit_rms_db_spl = fitting.calibration_db + SINE_CREST_DB
    with _seed_global_generator():
        return {
            "haspi": float(haspi_v2_be(*signals, sample_rate, listener, unit_rms_db_spl)),
            "hasqi": float(hasqi_v2_better_ear(*signals, sample_rate, listener, unit_rms_db_spl)),
            "mbstoi": float(mbstoi(*signals, sample_rate)),
        }


@contextmanager
def _seed_global_generator() -> Iterator[None]:
    """pyclarity dithers with NumPy's global generator. Seeding it makes the scores repeatable."""
    previous = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.MT19937(0))
    try:
        yield
    finally:
        np.random.set_bit_generator(previous)
