"""The user's own stage: a Python file whose `process` function is compiled into the audio chain."""

import ast
import re
import traceback
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.extending import is_jitted, register_jitable
from rich.text import Text

from ..dsp.arrays import copy_as_float32, zeros_float32
from ..dsp.audio_chain import MAX_BLOCK_FRAMES
from ..dsp.errors import InputError
from ..dsp.hearing_aid.limiter import sanitise_samples
from ..dsp.jit.plugin_abi import PLUGIN_SIGNATURE
from ..dsp.jit.state_pointer import load_state, pack_state, view_as_matrix
from ..dsp.realtime.plugin import Plugin
from ..dsp.realtime.talker_table import TALKER_FIELD_COUNT

# With bounds checks, a wrong index raises an exception instead of corrupting memory.
JIT_OPTIONS = {"boundscheck": True, "error_model": "numpy"}
NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
MATRIX = numba.float32[:, ::1]
TRIAL_TALKERS = (zeros_float32(0, TALKER_FIELD_COUNT), copy_as_float32([[1, 30, 1], [2, -30, 0]]))

# Calls in the LLVM IR that are not real-time safe.
ALLOCATION_CALL = re.compile(r"call [^\n]*@NRT_(Allocate|MemInfo_alloc|MemInfo_new)")
GIL_CALL = re.compile(r"call [^\n]*@numba_gil_ensure")


class Processor:
    """Loads a file that defines `prepare(rate)` and `process(state, block, talkers)`.

    Pass it as `Listener(processor=...)`. The file is a program, and runs with the user's rights.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._exception_count = np.zeros(1, np.int64)
        self._functions: dict[str, CFunc] = {}  # by the state's type key
        try:
            source = self.path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        module = types.ModuleType(self.path.stem)
        module.__file__ = str(self.path)
        with self._translate_errors():
            self._tree = _InPlaceSliceRewriter().visit(ast.parse(source, self.path))
            exec(compile(ast.fix_missing_locations(self._tree), self.path, "exec"), vars(module))
        for name, parameters in ("prepare", "rate"), ("process", "state, block, talkers"):
            if not callable(getattr(module, name, None)):
                raise InputError(f"{path} must define {name}({parameters}).")
        for helper in vars(module).values():
            if isinstance(helper, types.FunctionType) and helper.__globals__ is vars(module):
                register_jitable(**JIT_OPTIONS)(helper)
        self._prepare = module.prepare
        self._process = module.process.py_func if is_jitted(module.process) else module.process

    @property
    def error_message(self) -> str | None:
        """Set once `process` has raised an exception in the audio chain."""
        if not self._exception_count[0]:
            return None
        return (
            f"{self.path}: process raised an exception, such as an index out of range. "
            "The blocks in which it did so were silenced."
        )

    def create_plugin(self, sample_rate: int) -> Plugin:
        """Raises InputError, naming the line, if the code does not compile or fails a trial."""
        with self._translate_errors():
            state = self._prepare(sample_rate)
        try:
            packed_state = pack_state((state, self._exception_count))
        except (ValueError, TypeError, numba.NumbaError) as error:
            reason = "prepare must return arrays, numbers, or tuples of them."
            raise self._make_error(self._find_line("prepare"), reason) from error
        type_key = packed_state.type_key
        if type_key not in self._functions:
            self._functions[type_key] = _compile_plugin(self._compile_process(state), type_key)
        self._run_compiled_trials(self._functions[type_key], state)
        return Plugin(self._functions[type_key], packed_state)

    def _compile_process(self, state: object) -> Callable[..., None]:
        signature = numba.typeof(state), MATRIX, MATRIX
        try:
            process = numba.njit([signature], **NO_WRAPPERS, **JIT_OPTIONS)(self._process)
        except Exception as error:  # numba raises many types for unsupported code
            self._run_python_trials(state)
            summary = Text.from_ansi(str(error)).plain.split("\n\n")[0]
            reason = f"numba cannot compile this: {' '.join(summary.split())}"
            raise self._make_error(self._find_compiler_line(error), reason) from error
        code = process.inspect_llvm(signature)
        if GIL_CALL.search(code):
            line = self._find_line("process", "print", "objmode")
            raise self._make_error(line, "print and objmode would block the audio on the GIL.")
        if ALLOCATION_CALL.search(code):
            line = self._find_line("process")
            try:  # without its runtime, numba fails at the line that allocates
                numba.njit([signature], _nrt=False, **NO_WRAPPERS, **JIT_OPTIONS)(self._process)
            except numba.NumbaError as error:
                line = self._find_compiler_line(error)
            raise self._make_error(
                line,
                "this allocates a new array, which the audio callback must not do. Allocate arrays "
                "in prepare, and modify them in a loop or in place, as in `block *= gain`.",
            )
        return process

    def _run_compiled_trials(self, function: CFunc, state: object) -> None:
        """Process silence, with a copy of the state."""
        exception_count, pointer_type = np.zeros(1, np.int64), function.ctypes.argtypes[1]
        for talkers in TRIAL_TALKERS:
            packed_state = pack_state((deepcopy(state), exception_count))
            block = zeros_float32(MAX_BLOCK_FRAMES, 2)
            function.ctypes(
                packed_state.address,
                block.ctypes.data_as(pointer_type),
                len(block),
                talkers.ctypes.data_as(pointer_type),
                len(talkers),
            )
        if exception_count[0]:
            self._run_python_trials(state)
            raise self._make_error(self._find_line("process"), "it fails on a silent block.")

    def _run_python_trials(self, state: object) -> None:
        """Repeat a failure in the interpreter, whose traceback has the line and a short message."""
        with self._translate_errors():
            for talkers in TRIAL_TALKERS:
                self._process(deepcopy(state), zeros_float32(MAX_BLOCK_FRAMES, 2), talkers)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert any exception from the user's code to a one-line InputError."""
        try:
            yield
        except SyntaxError as error:
            raise self._make_error(error.lineno, error.msg) from error
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            raise self._make_error(lines[-1] if lines else None, reason) from error

    def _find_compiler_line(self, error: Exception) -> int | None:
        """Most of numba's errors have their location only in their text."""
        match = re.search(re.escape(self.path.name) + r'(?:", line | \()(\d+)', str(error))
        return int(match[1]) if match else self._find_line("process")

    def _find_line(self, function_name: str, *names: str) -> int | None:
        """The line on which a function first uses any of `names`, or else its first line."""
        for definition in self._tree.body:
            if isinstance(definition, ast.FunctionDef) and definition.name == function_name:
                lines = [
                    node.lineno
                    for node in ast.walk(definition)
                    if isinstance(node, ast.Name) and node.id in names
                ]
                return min(lines, default=definition.lineno)
        return None

    def _make_error(self, line: int | None, reason: str) -> InputError:
        return InputError(f"{self.path}{f', line {line}' if line else ''}: {reason}")


class _InPlaceSliceRewriter(ast.NodeTransformer):
    """Within `process`, rewrites `block[:, 0] *= gain` as `view = block[:, 0]; view *= gain`.

    The original also assigns the view back to itself, for which numba allocates a copy.
    """

    def visit_Module(self, module: ast.Module) -> ast.Module:
        for node in module.body:
            if isinstance(node, ast.FunctionDef) and node.name == "process":
                self.generic_visit(node)
        return module

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt | list[ast.stmt]:
        target = node.target
        if not isinstance(target, ast.Subscript):
            return node
        indices = target.slice.elts if isinstance(target.slice, ast.Tuple) else [target.slice]
        if not any(isinstance(index, ast.Slice) for index in indices):
            return node
        view = ast.Name(f"_view_{node.lineno}_{node.col_offset}", ast.Store())
        binding = ast.Assign([view], ast.Subscript(target.value, target.slice, ast.Load()))
        update = ast.AugAssign(view, node.op, node.value)
        return [ast.copy_location(statement, node) for statement in (binding, update)]


def _compile_plugin(process: Callable[..., None], type_key: str) -> CFunc:
    def stage(address: Any, samples: Any, frame_count: int, talkers: Any, count: int) -> None:
        state, exception_count = load_state(address, type_key)
        block = view_as_matrix(samples, frame_count, 2)
        try:
            process(state, block, view_as_matrix(talkers, count, TALKER_FIELD_COUNT))
        except Exception:  # uncaught, it would acquire the GIL to be printed
            exception_count[0] += 1
            block.fill(np.float32(0))
        sanitise_samples(block, block)

    return numba.cfunc(PLUGIN_SIGNATURE, _nrt=False)(stage)
