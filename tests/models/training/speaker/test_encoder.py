import numpy as np
import soxr
import torch

from cocktail_listener.assets import SPEAKER_NETWORK
from cocktail_listener.models.speaker.embedding import load_encoder
from cocktail_listener.models.speaker.features import BLOCK_FRAME_COUNT, compute_mel_amplitudes
from cocktail_listener.models.training.speaker.encoder import restore_encoder


def test_onnx_encoder_matches_torch_definition(clips):
    narrowband = soxr.resample(soxr.resample(clips[2], 16_000, 8000), 8000, 16_000)
    amplitudes = compute_mel_amplitudes(np.stack([*clips[:2], narrowband])[:, :32_000, None])
    encoder, module = load_encoder(), restore_encoder(SPEAKER_NETWORK)
    states, reference_states = ([encoder.create_state() for _ in amplitudes] for _ in range(2))
    context = torch.zeros(len(amplitudes), module.network.config.output_size)
    for blocks in np.split(amplitudes[:, : 3 * BLOCK_FRAME_COUNT], 3, axis=1):
        means = np.stack([s.update_mean(b) for s, b in zip(reference_states, blocks, strict=True)])
        with torch.no_grad():
            expected, context, _ = module(torch.tensor(blocks), torch.tensor(means), context)
        np.testing.assert_allclose(encoder.embed_blocks(blocks, states), expected, atol=2e-3)
