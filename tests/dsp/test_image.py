import numpy as np
import pytest

from cocktail_listener.dsp.image import AuditoryImage

SAMPLE_RATE = 8000


def test_image_adds_tapered_history_and_halves_in_30_ms():
    activity = np.zeros((400, 1), np.float32)
    activity[[318, 398]] = 1
    stage = AuditoryImage(SAMPLE_RATE, 1)
    stage.process(activity)
    expected = np.where(np.isclose(stage.intervals, 0.01), 0.975**10, 0)
    np.testing.assert_allclose(stage.image[0], expected, atol=1e-6)
    stage.process(np.zeros((240, 1), np.float32))
    np.testing.assert_allclose(stage.image[0], expected / 2, atol=1e-6)


@pytest.mark.parametrize(("height", "strobes"), [(0.55, False), (0.65, True)])
def test_strobe_threshold_decays_to_three_fifths_in_10_ms(height, strobes):
    activity = np.zeros((200, 1), np.float32)
    activity[[10, 90], 0] = 1, height
    stage = AuditoryImage(SAMPLE_RATE, 1)
    stage.process(activity)
    assert stage.image.any() == strobes


def test_image_is_independent_of_block_size():
    activity = np.random.default_rng(0).random((1000, 3), np.float32)
    whole, split = AuditoryImage(SAMPLE_RATE, 3), AuditoryImage(SAMPLE_RATE, 3)
    whole.process(activity)
    for block in np.split(activity, [0, 1, 2, 9, 640]):
        split.process(block)
    np.testing.assert_allclose(split.image, whole.image, rtol=1e-5)
