"""Target speaker extraction: STFT features, the network, and a mask with a beamformer."""
