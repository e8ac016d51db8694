import numba
import numpy as np
import pytest

from cocktail_listener.dsp.arrays import copy_as_float32
from cocktail_listener.dsp.extraction.features import get_band_weights
from cocktail_listener.dsp.jit.matmul import gemm, make_banded_matrix, matmul_banded

run_gemm = numba.njit(lambda *operands: gemm(*operands))


@pytest.mark.parametrize("shape", [(8, 5, 16), (32, 48, 192), (11, 7, 43), (1, 9, 184), (8, 3, 5)])
@pytest.mark.parametrize("transposed", [False, True])
def test_gemm_matches_numpy_for_full_and_partial_tiles(shape, transposed):
    rows, inner, columns = shape
    rng = np.random.default_rng(0)
    left, right = (
        copy_as_float32(rng.normal(size=(rows, inner))),
        copy_as_float32(rng.normal(size=(inner, columns))),
    )
    total = copy_as_float32(rng.normal(size=(rows, columns)))
    expected = total + 0.5 * left @ right
    run_gemm(total, np.asfortranarray(left) if transposed else left, right, total, np.float32(0.5))
    np.testing.assert_allclose(total, expected, atol=1e-4)


@pytest.mark.parametrize("right", [get_band_weights(), get_band_weights().T])
def test_matmul_banded_matches_dense_product(right):
    left = copy_as_float32(np.random.default_rng(0).normal(size=(8, len(right))))
    result = np.full((8, right.shape[1]), np.nan, np.float32)
    numba.njit(lambda a, b, c: matmul_banded(a, b, c))(left, make_banded_matrix(right), result)
    np.testing.assert_allclose(result, left @ right, atol=1e-4)
