import numpy as np
import pytest

from cocktail_listener.dsp.dereverberator import LPC_SAMPLE_RATE
from cocktail_listener.dsp.formants import FormantTracker


def make_polynomial(resonances):
    """From (frequency, bandwidth) pairs, with one real pole as well."""
    poles = [np.exp((2j * hertz - width) * np.pi / LPC_SAMPLE_RATE) for hertz, width in resonances]
    return np.poly([*poles, *np.conj(poles), 0.6]).real


def track_to_convergence(resonances):
    tracker = FormantTracker(order=2 * len(resonances) + 1)
    return [tracker.process(make_polynomial(resonances)) for _ in range(10)][-1]


@pytest.mark.parametrize("vowel", [(270, 2290, 3010), (730, 1090, 2440), (300, 870, 2240)])
def test_formants_match_root_angles(vowel):
    assert track_to_convergence([(hertz, 80) for hertz in (*vowel, 3700, 4600)]) == pytest.approx(
        vowel, 1e-3
    )


def test_formant_tracker_skips_broad_root():
    resonances = [(500, 80), (950, 900), (1600, 90), (2500, 120), (3600, 150)]
    assert track_to_convergence(resonances) == pytest.approx((500, 1600, 2500), 1e-3)


def test_formant_tracker_accepts_root_outside_unit_circle():
    resonances = [(500, -20), (1500, 90), (2500, 120), (3500, 150), (4500, 200)]
    assert track_to_convergence(resonances) == pytest.approx((500, 1500, 2500), 1e-3)


def test_formant_tracker_needs_three_resonances():
    assert track_to_convergence([(500, 80), (1500, 90)]) == ()
