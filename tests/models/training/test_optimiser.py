import copy

import pytest
import torch
from torch import nn

from cocktail_listener.models.training.optimiser import Muon, create_optimisers, orthogonalise


def test_muon_matches_torch():
    torch.manual_seed(0)
    layer = nn.Linear(16, 24, bias=False)
    reference, initial = copy.deepcopy(layer), layer.weight.detach().clone()
    optimisers = [
        Muon(layer.parameters(), torch.tensor(0.01), weight_decay=0.1),
        torch.optim.Muon(reference.parameters(), 0.01, 0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    for gradient in torch.randn(3, 24, 16):
        layer.weight.grad, reference.weight.grad = gradient.clone(), gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (layer.weight - reference.weight).norm() < 0.05 * (reference.weight - initial).norm()


@pytest.mark.parametrize(("is_native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_orthogonalise_uses_bfloat16_only_if_native(monkeypatch, is_native, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": is_native})
    assert orthogonalise(torch.eye(16)).dtype == dtype


def test_embedding_tables_and_biases_go_to_adamw():
    network = nn.Sequential(nn.Embedding(100, 16), nn.Linear(16, 16))
    muon, _ = create_optimisers(network, torch.tensor(0.01), weight_decay=0)
    assert [id(weight) for weight in muon.param_groups[0]["params"]] == [id(network[1].weight)]
