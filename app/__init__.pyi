from .listener import Listener as Listener
from .offline.recording import hear as hear
from .scene import Scene as Scene
from .scene import Talker as Talker
from .voices import Voice as Voice
from .voices import VoiceStore as VoiceStore
from .voices import enroll as enroll
from .voices.enrolment import InputError as InputError
