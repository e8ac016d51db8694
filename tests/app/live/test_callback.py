"""The compiled callback, called as PortAudio calls it."""

import numba
import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

from cocktail_listener.app.listener import Listener
from cocktail_listener.app.live.callback import Callback
from cocktail_listener.app.live.devices import Device
from cocktail_listener.app.live.routing import Endpoint, Route
from cocktail_listener.app.live.settings import ChannelMap
from cocktail_listener.dsp.hearing_aid.fitting import Fitting
from cocktail_listener.dsp.hearing_aid.prescription import Audiogram

from .fixtures import PERIOD_FRAMES, SAMPLE_RATE


def count_allocations(function, *arguments):
    _nrt_python.memsys_enable_stats()
    before = rtsys.get_allocation_stats().alloc
    function(*arguments)
    return rtsys.get_allocation_stats().alloc - before


def test_callback_allocates_nothing_while_extracting_fitting_and_cancelling(talker_signals):
    listener = Listener(SAMPLE_RATE, fitting=Fitting(Audiogram((500, 4000), (20, 50), (30, 60))))
    listener.attend(45.0)
    listener.analyse_pending_frames()
    endpoint = Endpoint(Device(0, "both", "ALSA", 2, 2, SAMPLE_RATE), ChannelMap())
    callback = Callback(listener.audio_chain, Route(endpoint, endpoint))
    function, output = callback.function.ctypes, np.zeros((PERIOD_FRAMES, 2), np.float32)

    assert count_allocations(numba.njit(lambda: np.zeros(3))) > 0
    for source in sum(talker_signals).reshape(-1, PERIOD_FRAMES, 2):
        block = source / 10 + 2 * output
        pointers = [array.ctypes.data_as(function.argtypes[0]) for array in (block, output)]
        arguments = *pointers, PERIOD_FRAMES, None, 0, callback.user_data.address
        assert count_allocations(function, *arguments) == 0
        callback.feedback.update()
    assert callback.feedback.latency_ms == pytest.approx(2.67, abs=0.3)  # one period
