"""Binaural synthesis: HRIRs, room simulation and mixtures."""
