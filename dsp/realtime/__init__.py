"""Lock-free structures that the audio callback shares with other threads."""
