import numpy as np
import pytest
from safetensors.numpy import save_file

from cocktail_listener.assets import AVERAGE_HEAD, DEMO
from cocktail_listener.dsp.errors import InputError
from cocktail_listener.dsp.extraction.stft_config import StftConfig
from cocktail_listener.models.extractor_model import load_extractor_model, make_metadata
from cocktail_listener.models.extractors import load_output_model


def test_model_file_restores_its_configuration_and_float32_weights(tmp_path):
    stft_config, sizes = StftConfig(8, 12, 16), {"subband_units": 64}
    save_file({"w": np.ones(3, np.float16)}, tmp_path / "m", make_metadata(stft_config, sizes))
    model = load_extractor_model(tmp_path / "m")
    assert (model.stft_config, model.sizes) == (stft_config, sizes)
    assert model.weights["w"].dtype == np.float32


@pytest.mark.parametrize("path", [AVERAGE_HEAD, DEMO], ids=lambda path: path.name)
def test_other_files_are_rejected_by_name(path):
    with pytest.raises(InputError, match=path.name):
        load_extractor_model(path)


def test_unknown_size_lists_the_choices():
    with pytest.raises(InputError, match=r"small.*'huge'"):
        load_output_model("huge")
