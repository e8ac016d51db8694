"""The decorators that compile every kernel."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import sigutils
from numba.core.ccallback import CFunc
from numba.extending import register_jitable

from .kernel_cache import KernelCache
from .link_only import LinkOnlyCompiler

# The flags that vectorisation needs. The omitted ones would remove checks for NaN and infinity.
FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}
OPTIONS = {"fastmath": FAST_MATH, "error_model": "numpy"}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that releases the GIL, and may allocate."""
    return _create_dispatcher(function, _nrt=True)


def realtime_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that both Python and the audio callback may call.

    It is built without numba's runtime, so it counts no references. It must not allocate, as a new
    array or `a[:] = b` would. numba rejects most such code, and a test of the callback the rest.
    """
    return _create_dispatcher(function, _nrt=False)


def realtime_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Register a function that only other kernels call, under the rules of `realtime_kernel`.

    This compiles several times as fast as a kernel. numba's own inlining is not used, because it
    drops writes to an array that is reached through a tuple.
    """
    return register_jitable(_nrt=False, pipeline_class=LinkOnlyCompiler, **OPTIONS)(function)


def realtime_callback(function: Callable[..., Any], signature: Any) -> CFunc:
    """Compile a C function with a numba `signature`, under the rules of `realtime_kernel`."""
    options = OPTIONS | {"_nrt": False}
    callback = CFunc(function, sigutils.normalize_signature(signature), {}, options)
    callback._cache = KernelCache(function)
    callback.compile()
    return callback


def _create_dispatcher[Function: Callable[..., Any]](function: Function, _nrt: bool) -> Function:
    # No kernel is passed as a first-class function, so none needs the C wrapper for that.
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, _nrt=_nrt, **OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)
