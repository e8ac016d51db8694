"""Reads audiograms: tables in CSV, Clarity's listener JSON, and Apple Health's XML export."""

from .reader import ListenerRequiredError, read_audiogram

__all__ = ["ListenerRequiredError", "read_audiogram"]
