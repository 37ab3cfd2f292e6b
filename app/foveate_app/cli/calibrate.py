"""`foveate calibrate`: measure the averages of maxima of sources, and save them in a profile."""

from itertools import chain
from typing import Any

import click

from foveate_app.cli.support.terminal import print_message, show_progress_bar
from foveate_app.cli.support.training import TrainingSession, add_training_options


@click.command()
@add_training_options
def calibrate(**training_options: Any) -> None:
    """Measure each cue's average strength in the SOURCEs, and save it as a profile.

    Long-term normalization then scales each cue by its strength in these sources, and not by that
    in photographs in general.
    """
    session = TrainingSession(**training_options)
    with show_progress_bar("Calibrating") as report_progress:
        frames = chain.from_iterable(session.get_frame_iterables(report_progress))
        calibration = session.attention.calibrate(frames)
    for cue_name in calibration.absent_cues:
        print_message(f"These sources have almost no {cue_name}, so that cue keeps factor 1.")
    rows = [
        (cue_name, f"{average:.4g}", f"{calibration.factors[cue_name]:.3f}")
        for cue_name, average in calibration.averages.items()
    ]
    session.save_profile_and_exit(
        f"Calibrated on {calibration.frame_count} frames",
        ("Cue", "Average of maxima", "Factor"),
        rows,
    )
