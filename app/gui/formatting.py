"""Text formats that the panels share."""


def format_azimuth(azimuth: float) -> str:
    degrees = round(azimuth)
    if degrees == 0:
        return "ahead"
    return f"{abs(degrees)}° {'left' if degrees > 0 else 'right'}"


def format_gain(gain_db: float) -> str:
    text = f"{round(gain_db):+} dB" if round(gain_db) else "0 dB"
    return text.replace("-", "\N{MINUS SIGN}")


def format_unnamed_talker(slot: int) -> str:
    return f"Talker {slot + 1}"


def format_time(time_s: float) -> str:
    minutes, seconds = divmod(int(time_s), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def format_sentence(message: str) -> str:
    """Capitalise and punctuate an error message. A leading path or name keeps its case."""
    first_word = message.partition(" ")[0]
    if first_word.isalpha() and first_word.islower():
        message = message[0].upper() + message[1:]
    return message if message.endswith((".", "?")) else f"{message}."
