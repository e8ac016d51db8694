import math

import numpy as np
import pytest

from cocktail_listener.dsp.hearing_aid.prescription import Audiogram, compute_nal_rp_gains

FREQUENCIES = (250, 500, 1000, 1500, 2000, 4000, 6000)


def compute_gains(left, right):
    return compute_nal_rp_gains(Audiogram(FREQUENCIES, left, right), FREQUENCIES)


def test_nal_rp_matches_worked_example_for_moderate_loss():
    left, right = compute_gains((40,) * 7, (0,) * 7)
    assert left == pytest.approx([1.4, 10.4, 19.4, 19.4, 17.4, 16.4, 16.4])
    assert right == pytest.approx([0, 0, 1, 1, 0, 0, 0])


def test_nal_rp_applies_profound_correction_to_each_ear():
    left, right = compute_gains((120,) * 7, (90,) * 7)
    assert left == pytest.approx(67.08 + np.array([-2, 1, 1, -4, -10, -11, -11]))
    assert right == pytest.approx(47.34 + np.array([-17, -8, 1, 1, -1, -2, -2]))


def test_nal_rp_adds_no_gain_for_no_response():
    measured = (40, 40, 40, 40, 40, 40, 40)
    partial, absent = compute_gains((40, 40, 40, 40, *[math.inf] * 3), (math.inf,) * 7)
    assert partial == pytest.approx([*compute_gains(measured, measured)[0, :4], 0, 0, 0])
    assert not absent.any()
