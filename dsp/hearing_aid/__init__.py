"""Hearing-aid stages: prescription, compression (WDRC), limiting and feedback control."""
