from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from cocktail_listener.models.onnx_session import load_onnx_model
from cocktail_listener.models.training.onnx_export import export_onnx, read_config, restore_weights

CONFIG = {"version": 1, "sizes": [8, 4]}


def build_module(seed):
    torch.manual_seed(seed)
    module = nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4), nn.ReLU())
    module(torch.randn(16, 8))  # updates the running statistics
    return module.eval()


@pytest.mark.parametrize("store_float16", [False, True])
def test_exported_file_holds_graph_weights_and_config(tmp_path, store_float16):
    path, module, restored = tmp_path / "model.onnx", build_module(0), build_module(1)
    export_onnx(
        module,
        {"features": torch.zeros(2, 8)},
        ["scores"],
        path,
        CONFIG,
        dynamic_axes={"features": [0]},
        store_float16=store_float16,
    )
    restore_weights(restored, path)
    session, config = load_onnx_model(path)

    features = torch.randn(5, 8)
    (scores,) = session.run(None, {"features": features.numpy()})
    np.testing.assert_allclose(scores, restored(features).detach(), atol=1e-6)
    np.testing.assert_allclose(
        scores, module(features).detach(), atol=5e-3 if store_float16 else 1e-6
    )
    assert config == read_config(path) == CONFIG
    assert str(Path(torch.__file__).parent).encode() not in path.read_bytes()
