import numba
import numpy as np
import pytest

from cocktail_listener.dsp.arrays import copy_as_float32
from cocktail_listener.dsp.jit.quantisation import apply_linear, prepare_weights

run_linear = numba.njit(lambda start, inputs, weights: apply_linear(start, inputs, weights, start))


@pytest.mark.parametrize("level", [0, 1e-4, 1, 1e4])
@pytest.mark.parametrize("shape", [(32, 48, 192), (1, 256, 184), (11, 6, 43)])
def test_quantisation_error_is_below_minus_60_db_at_any_level(shape, level):
    (rows, inner, outputs), rng = shape, np.random.default_rng(0)
    inputs = copy_as_float32(level * rng.normal(size=(rows, inner)))
    matrix = copy_as_float32(rng.normal(size=(outputs, inner)))
    total = np.full((rows, outputs), level, np.float32)
    run_linear(total, inputs, prepare_weights(matrix, rows))
    assert np.std(total - level - inputs @ matrix.T) <= 1e-3 * np.std(inputs @ matrix.T)


@pytest.mark.parametrize("inputs", [np.ones(256), -np.ones(256), np.eye(256)[3]])
def test_apply_linear_does_not_overflow_when_inputs_match_weights(inputs):
    total, matrix = np.zeros((1, 8), np.float32), copy_as_float32(np.tile(abs(inputs), (8, 1)))
    run_linear(total, copy_as_float32([inputs]), prepare_weights(matrix, 1))
    np.testing.assert_allclose(total, inputs.sum(), rtol=1e-3)
