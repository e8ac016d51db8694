"""Speaker enrolment and the voice store. Importing this loads neither numba nor a model."""

from .enrolment import Voice, enroll, enroll_file
from .store import VoiceStore

__all__ = ["Voice", "VoiceStore", "enroll", "enroll_file"]
