"""Source separation with look-ahead, for recordings."""
