"""Acoustic features that only the papers' experiments use."""
