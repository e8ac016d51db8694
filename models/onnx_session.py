"""Loads an exported network into ONNX Runtime, which is imported on first use."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CONFIG_KEY = "config"  # the metadata property that holds a network's configuration, as JSON


class OnnxModel(NamedTuple):
    """A stateless inference session, which threads may share, and the file's configuration."""

    session: InferenceSession
    config: dict[str, Any]


def load_onnx_model(path: Path) -> OnnxModel:
    """Load a file written by `export_onnx`. Inference runs on the calling thread only."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # With one thread, ONNX Runtime creates no thread pool, so nothing spins between calls.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return OnnxModel(session, json.loads(session.get_modelmeta().custom_metadata_map[CONFIG_KEY]))
