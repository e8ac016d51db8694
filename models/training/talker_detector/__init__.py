"""Trains the talker detector."""
