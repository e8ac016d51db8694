"""Trains the target speaker extractors."""
