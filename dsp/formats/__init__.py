"""Readers and writers of audio files, audiograms and SOFA files."""
