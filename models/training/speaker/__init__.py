"""Trains the speaker embedding network."""
