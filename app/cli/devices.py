"""`cocktail devices`."""

from typer import echo


def devices() -> None:
    """List the sound devices, for --input and --output."""
    from ..live.devices import list_devices
    from ..live.source import STREAM_DIRECTIONS

    available = list_devices()
    echo("  in  out      Hz  name" if available else "No sound devices were found.")
    for device in available:
        defaults = " and ".join(
            side for side in STREAM_DIRECTIONS if device.is_system_default(side)
        )
        echo(
            f"{device.input_channel_count:4} {device.output_channel_count:4} "
            f"{device.sample_rate:7}  {device.label}{defaults and f'  (default {defaults})'}"
        )
