"""Exports a torch module to one ONNX file, from which its weights can also be restored."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnxscript import ir, optimizer
from torch import Tensor, nn

from ..onnx_session import CONFIG_KEY

FLOAT16_SUFFIX = ".float16"


def export_onnx(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    output_names: Sequence[str],
    path: Path,
    config: Mapping[str, Any],
    *,
    dynamic_axes: Mapping[str, Collection[int]] | None = None,
    store_float16: bool = False,
) -> None:
    """Write the inference graph of `module.forward`, with its weights and configuration.

    Args:
        module: On the CPU. It is left in evaluation mode.
        inputs: An example of each argument of `forward`, by name and in order. A dynamic axis
            needs an example size of 2 or more.
        output_names: One for each tensor that `forward` returns, distinct from the input names.
        path: The file to write.
        config: JSON-serialisable. `load_onnx_model` and `read_config` return it.
        dynamic_axes: For each input that has any, the indices of its variable axes.
        store_float16: Halves the file size. Inference still runs in float32.
    """
    dynamic_shapes = [
        dict.fromkeys((dynamic_axes or {}).get(name, {}), torch.export.Dim.DYNAMIC)
        for name in inputs
    ]
    program = torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=output_names,
        dynamic_shapes=dynamic_shapes,
        optimize=False,  # it would fuse and rename weights, which ONNX Runtime does as it loads
        verbose=False,
    )
    assert program is not None
    weight_names = module.state_dict().keys()
    _fold_constants(program.model, weight_names)
    # The exporter's metadata holds stack traces, with the paths of the machine that ran it.
    ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    ir.passes.common.RemoveUnusedNodesPass()(program.model)
    model = program.model_proto
    del model.graph.value_info[:]
    for value in (*model.graph.input, *model.graph.output, *model.graph.initializer):
        del value.metadata_props[:]
    if store_float16:
        _convert_weights_to_float16(model.graph, weight_names)
    helper.set_model_props(model, {CONFIG_KEY: json.dumps(config)})
    onnx.save(model, path)


def read_config(path: Path) -> dict[str, Any]:
    """Return the `config` that `export_onnx` stored in `path`."""
    properties = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    return json.loads(properties[CONFIG_KEY])


def restore_weights(module: nn.Module, path: Path) -> None:
    """Load the weights of an exported file into a module of the same architecture."""
    stored = {
        tensor.name.removesuffix(FLOAT16_SUFFIX): torch.tensor(numpy_helper.to_array(tensor))
        for tensor in onnx.load(path).graph.initializer
    }
    # Integer buffers, such as batch normalisation's step count, are not part of the graph.
    module.load_state_dict(
        {
            name: stored[name] if tensor.is_floating_point() else tensor
            for name, tensor in module.state_dict().items()
        }
    )


def _fold_constants(model: ir.Model, weight_names: Collection[str]) -> None:
    """Precompute the nodes that read no weight. Otherwise they block ONNX Runtime's fusions."""

    def should_fold(node: ir.Node) -> bool:
        return not any(value is not None and value.name in weight_names for value in node.inputs)

    optimizer.fold_constants(model, should_fold=should_fold)


def _convert_weights_to_float16(graph: onnx.GraphProto, weight_names: Collection[str]) -> None:
    """Store each weight in float16, behind a cast that ONNX Runtime folds when it loads."""
    for tensor in graph.initializer:
        if tensor.name in weight_names and tensor.data_type == onnx.TensorProto.FLOAT:
            name, values = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, name + FLOAT16_SUFFIX))
            cast = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
