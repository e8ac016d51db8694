"""Speaker diarisation of a whole recording: who spoke when, and from where."""
