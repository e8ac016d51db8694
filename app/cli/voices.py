"""`cocktail voices`: enrols speakers and sets their priority."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .messages import warn
from .options import Voices

if TYPE_CHECKING:
    from ..voices import VoiceStore

commands = typer.Typer(help="Enrol speakers and set their priority.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The person's name.")]


@commands.command("add")
def add_voice(
    name: Name,
    file: Annotated[Path, typer.Argument(help="That person alone, mono or stereo: 20 s is good.")],
    wearer: Annotated[bool, typer.Option("--wearer", help="This is your own voice.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the voice of that name.")
    ] = False,
    directory: Voices = None,
) -> None:
    """Enrol a voice from a recording, at the lowest priority."""
    from ...models.speaker.features import is_narrowband
    from ..voices import enroll_file

    voice = enroll_file(name, file, wearer=wearer)
    _open_store(directory).add(voice, overwrite=replace)
    typer.echo(f"Enrolled {name} from {voice.duration_s:.0f} s of speech.")
    if is_narrowband(voice.speech):
        warn(
            f"{file} has telephone bandwidth, so {name} will be recognised much less often. "
            "Enrol from a recording at 16 kHz or more if you can."
        )


@commands.command("list")
def list_voices(directory: Voices = None) -> None:
    """Show the voices, highest priority first."""
    store = _open_store(directory)
    voices = store.load(refresh=False)
    for rank, voice in enumerate(voices, 1):
        suffix = ", the wearer" if voice.wearer else ""
        typer.echo(f"{rank}. {voice.name} ({voice.duration_s:.0f} s{suffix})")
    if not voices:
        typer.echo(f"No voices in {store.directory}. Enrol one with: cocktail voices add NAME FILE")
    for path, reason in store.damaged:
        warn(f"skipped {path}: {reason}")


@commands.command("rename")
def rename_voice(name: Name, new_name: str, directory: Voices = None) -> None:
    """Give a voice another name."""
    _open_store(directory).rename(name, new_name)
    typer.echo(f"Renamed {name} to {new_name}.")


@commands.command("remove")
def remove_voice(name: Name, directory: Voices = None) -> None:
    """Delete a voice and its speech. For a damaged one, give its file's name."""
    _open_store(directory).remove(name)
    typer.echo(f"Removed {name}.")


@commands.command("order")
def order_voices(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Highest priority first.")],
    directory: Voices = None,
) -> None:
    """Put these voices first, in this order. The rest follow as they were."""
    _open_store(directory).reorder(names)
    list_voices(directory)


@commands.command("wearer")
def mark_wearer(
    name: Name,
    clear: Annotated[bool, typer.Option("--clear", help="Clear the wearer flag.")] = False,
    directory: Voices = None,
) -> None:
    """Mark a voice as your own, so that it never takes attention from anyone."""
    _open_store(directory).mark_wearer(name, not clear)
    list_voices(directory)


def _open_store(directory: Path | None) -> VoiceStore:
    from ..voices import VoiceStore

    return VoiceStore(directory)
