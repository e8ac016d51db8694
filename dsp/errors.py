"""The exception for errors that the user can correct."""


class InputError(ValueError):
    """A file, device or argument cannot be used. The message is one line that names the cause."""
