"""`foveate learn`: learn weights from marks or from the model's own spots, and save a profile."""

from typing import Any, Literal

import click

from foveate.errors import SourceError
from foveate_app.cli.support.options import make_choice_type
from foveate_app.cli.support.terminal import show_progress_bar
from foveate_app.cli.support.training import TrainingSession, add_training_options
lazy from foveate import Weights
lazy from foveate_app.cli.support.marked_frames import iter_marked_frames

# By mode, the error message for sources in which no frame contributes.
_NO_SPOTS_MESSAGES = {
    "unsupervised": "These sources have no spots to learn from",
    "robust": "No spot in these sources persists, so there is nothing to learn from; "
    "for separate images, use --mode unsupervised",
}
_WEIGHT_TABLE_HEADER = ("", "Before", "After", "Scales after, fine to coarse")


@click.command()
@click.option(
    "--mode",
    type=make_choice_type(("supervised", "unsupervised", "robust")),
    help="Learn from marks, from all spots, or from persistent spots. The default is supervised "
    "with --marks, and robust without.",
)
@click.option(
    "--marks",
    "marks_path",
    metavar="F.csv",
    help="A table of x, y and one of frame, time or image. Boxes add box_width and box_height.",
)
@add_training_options
@click.pass_context
def learn(
    context: click.Context,
    /,
    mode: Literal["supervised", "unsupervised", "robust"] | None,
    marks_path: str | None,
    **training_options: Any,
) -> None:
    """Learn from marks, or from the SOURCEs' own spots, and save a profile."""
    if mode is not None and (mode == "supervised") != bool(marks_path):
        context.fail("--marks and --mode supervised go together.")
    session = TrainingSession(marks_path=marks_path, **training_options)
    initial_weights = session.attention.weights
    if marks_path:
        summary = _learn_from_marks(session, marks_path)
    else:
        summary = _learn_from_spots(session, "unsupervised" if mode == "unsupervised" else "robust")
    rows = _format_weight_rows(initial_weights, session.attention.weights)
    session.save_profile_and_exit("Weights", _WEIGHT_TABLE_HEADER, rows, summary)


def _learn_from_marks(session: TrainingSession, marks_path: str) -> str:
    """Teach the session's model from the table at `marks_path`, and return a summary line."""
    attention = session.attention
    teaching = attention.teach(iter_marked_frames(marks_path, session.inputs))
    if attention.settings.weigh_rivals and not attention.has_appearance_classifier:
        raise click.ClickException(f"Every mark in {marks_path} is not_this; mark the target too")
    marks_text = "1 mark" if teaching.mark_count == 1 else f"{teaching.mark_count} marks"
    return (
        f"Of {marks_text}, the first spot hits "
        f"{teaching.hits_before:.0%} before, {teaching.hits_after:.0%} after."
    )


def _learn_from_spots(session: TrainingSession, mode: Literal["unsupervised", "robust"]) -> str:
    """Learn from the spots of the session's sources in `mode`, and return a summary line."""
    with show_progress_bar("Learning, pass by pass") as report_progress:
        frame_count = session.attention.learn(session.get_frame_iterables(report_progress), mode)
    if frame_count == 0:
        raise SourceError(_NO_SPOTS_MESSAGES[mode])
    return f"Learned from the spots of {frame_count} frames."


def _format_weight_rows(initial: Weights, learned: Weights) -> list[tuple[str, ...]]:
    """Return a table row for each cue of `learned`, followed by a row for each of its features."""
    initial = initial.remap_to_hierarchy(learned.hierarchy)  # Teaching adds the likeness cue.
    rows: list[tuple[str, ...]] = []
    for cue, feature_names in learned.features_by_cue.items():
        rows.append((cue, f"{initial.cues[cue]:.3f}", f"{learned.cues[cue]:.3f}", ""))
        for feature in feature_names:
            initial_text = f"{initial.features[feature]:.3f}"
            learned_text = f"{learned.features[feature]:.3f}"
            scales_text = " ".join(f"{weight:.2f}" for weight in learned.scales[feature])
            rows.append((f"  {feature}", initial_text, learned_text, scales_text))
    return rows
