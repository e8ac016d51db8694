"""`cocktail mix`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .messages import warn


def mix(
    output: Annotated[Path, Argument(metavar="OUT", help="The binaural recording to write.")],
    talkers: Annotated[
        list[str],
        Argument(
            metavar="SPEECH@DEGREES",
            help="A recording and its direction: 0 is ahead, 90 is left and -90 is right.",
        ),
    ],
    sofa: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Measured HRIRs or BRIRs, with two, four or six receivers.",
            show_default="KEMAR",
        ),
    ] = None,
    rear_spacing_mm: Annotated[
        float | None,
        Option(
            "--rear-spacing",
            metavar="MM",
            help="Simulate front and rear microphones this far apart, on a rigid sphere. "
            "The rear ones are channels 3 and 4.",
        ),
    ] = None,
    reverb_s: Annotated[
        float,
        Option("--reverb", metavar="SECONDS", help="Simulate a room with this reverberation time."),
    ] = 0.0,
    sample_rate: Annotated[
        int, Option("--rate", metavar="HZ", help="The output's sample rate.")
    ] = 48_000,
    noise: Annotated[
        Path | None, Option(metavar="FILE", help="A recording to play from all around, looped.")
    ] = None,
    snr_db: Annotated[
        float | None,
        Option(
            "--snr",
            metavar="DB",
            help="How far the talkers are above the noise: 10 unless given. "
            "Without --noise, this adds steady speech-shaped noise.",
        ),
    ] = None,
    reference_directory: Annotated[
        Path | None,
        Option(
            "--truth",
            metavar="DIR",
            help="Keep each talker alone in this directory, for `cocktail score`.",
        ),
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", min=0, help="Seeds the simulated room and the noise.")
    ] = 0,
) -> None:
    """Place recordings of single talkers around a head."""
    from ..offline.mixing import MixtureConfig, Placement, write_mixture

    placements = [Placement.parse(talker) for talker in talkers]
    config = MixtureConfig(
        placements, sample_rate, sofa, rear_spacing_mm, reverb_s, noise, snr_db, seed
    )
    write_mixture(output, config, reference_directory, warn)
