"""One recurrent state for each target, so that all targets share one network's weights."""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, Int64Array
from ..jit.compiler import realtime_helper
from ..jit.memory import copy_vector, zeros_aligned
from .network import Network


class NetworkStates(NamedTuple):
    views: tuple[Float32Array, ...]  # flat views of the network's hidden and cell states
    saved: Float32Array  # (slot, value): `views` end to end
    loaded_slot: Int64Array  # one value: the slot whose state is in the network


def prepare_network_states(network: Network, slot_count: int) -> NetworkStates:
    lstms = network.subband_lstm_1, network.fullband_lstm, network.subband_lstm_2
    views = tuple(state.reshape(-1) for lstm in lstms for state in (lstm.hidden, lstm.cell))
    saved = zeros_aligned(slot_count, sum(map(len, views)))
    return NetworkStates(views, saved, np.zeros(1, np.int64))


@realtime_helper
def load_network_state(states: NetworkStates, slot: int) -> None:
    """Save the network's state, and replace it with that of `slot`. One target needs no copy."""
    previous_slot, start = states.loaded_slot[0], 0
    if slot == previous_slot:
        return
    for view in states.views:
        copy_vector(view, states.saved[previous_slot, start:])
        copy_vector(states.saved[slot, start : start + len(view)], view)
        start += len(view)
    states.loaded_slot[0] = slot
