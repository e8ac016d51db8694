"""The lock-free table through which the analysis thread publishes talkers to the callback."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Float32Array, Int64Array, zeros_float32
from ..constants import MAX_TALKER_COUNT
from ..jit.memory import store_release

TALKER_FIELD_COUNT = 3  # id, azimuth, and 1 if attended or else 0
BUFFER_COUNT = 32  # a buffer is reused after a second, when no callback can still be reading it


class Talker(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def azimuth(self) -> float: ...
    @property
    def attended(self) -> bool: ...


class TalkerTable(NamedTuple):
    """Multi-buffered: a buffer is complete before `read_index` points to it."""

    buffers: Float32Array  # (BUFFER_COUNT, MAX_TALKER_COUNT, TALKER_FIELD_COUNT)
    counts: Int64Array  # the number of talkers in each buffer
    read_index: Int64Array  # one value: the latest complete buffer


def prepare_talker_table() -> TalkerTable:
    buffers = zeros_float32(BUFFER_COUNT, MAX_TALKER_COUNT, TALKER_FIELD_COUNT)
    return TalkerTable(buffers, np.zeros(BUFFER_COUNT, np.int64), np.zeros(1, np.int64))


def publish_talkers(talker_table: TalkerTable, talkers: Sequence[Talker]) -> None:
    index = (talker_table.read_index[0] + 1) % BUFFER_COUNT
    for row, talker in enumerate(talkers):
        talker_table.buffers[index, row] = talker.id, talker.azimuth, talker.attended
    talker_table.counts[index] = len(talkers)
    store_release(talker_table.read_index, index)
