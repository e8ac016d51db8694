from collections import namedtuple

import numba
import numpy as np
import pytest

from cocktail_listener.dsp.jit.state_pointer import load_state, pack_state

Inner = namedtuple("Inner", "flag matrix gain")


def test_packed_state_is_read_by_compiled_code_and_shares_arrays():
    matrix, result = np.arange(12, dtype=np.float32).reshape(3, 4)[:, ::2], np.zeros(5)
    state = np.int8(3), Inner(True, matrix, np.float32(0.5)), None, (), (1j, 2j), result
    packed = pack_state(state)
    type_key = packed.type_key

    @numba.cfunc("void(voidptr)")
    def read_state(address):
        small, inner, _, _, pair, output = load_state(address, type_key)
        output[0], output[1], output[2] = small, inner.flag, inner.matrix[2, 1]
        output[3], output[4] = inner.gain, pair[1].imag

    matrix[2, 1] = -7
    read_state.ctypes(packed.address)
    assert result.tolist() == [3, 1, -7, 0.5, 2]


def test_pack_state_rejects_reference_counted_types():
    with pytest.raises(TypeError, match="Only arrays"):
        pack_state((1, "text"))
